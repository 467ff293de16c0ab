// Package skill finds an agent's skills, which are folders with a SKILL.md, and says which
// of them are eligible, by OpenClaw's rules.
//
// List gives every skill. TrustedBins gives the programs that autoAllowSkills allows: those
// that eligible skills require, leaving out whatever a sandbox could have had a hand in.
// Both keep what they read until it changes, so a call costs a stat for each skill, each
// folder of skills and each folder on PATH.
package skill

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
)

// Skill is one skill. Its slices are shared between callers, and must not be changed.
type Skill struct {
	Name string
	// Dir is the real path of its folder.
	Dir string
	// Bins must all be on PATH, and one of AnyBins.
	Bins, AnyBins []string
	// WhyNot is empty if the skill is eligible.
	WhyNot string
}

// Eligible reports whether the agent has the skill.
func (s Skill) Eligible() bool { return s.WhyNot == "" }

// List returns the skills in the workspace's skills folder, then the state directory's, then
// skills.load.extraDirs. The workspace may be empty; env is the environment on the host.
func List(agent *config.Agent, workspace, stateDir string, env map[string]string) []Skill {
	return list(agent, workspace, stateDir, env, nil)
}

// TrustedBins returns, sorted, the plain names of the programs that eligible skills require.
// A skill does not count if it lies within a writable path, or is reached by a link that does.
func TrustedBins(agent *config.Agent, workspace, stateDir string, env map[string]string, writable []string) []string {
	var bins []string
	for _, skill := range list(agent, workspace, stateDir, env, writable) {
		if skill.Eligible() {
			bins = append(append(bins, skill.Bins...), skill.AnyBins...)
		}
	}
	slices.Sort(bins)
	return slices.DeleteFunc(slices.Compact(bins), func(name string) bool { return !plainName(name) })
}

// plainName rules out paths, globs and options.
func plainName(name string) bool {
	return name != "" && name[0] != '-' && name[0] != '.' && !strings.ContainsFunc(name, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("_-.+", r)
	})
}

func list(agent *config.Agent, workspace, stateDir string, env map[string]string, writable []string) []Skill {
	where := search{
		linkTargets: agent.Skills.LinkTargets, writable: writable,
		path: slices.Concat(agent.Tools.Exec.PathPrepend.Value, filepath.SplitList(env["PATH"])),
	}
	if workspace != "" {
		where.roots = append(where.roots, filepath.Join(workspace, "skills"))
	}
	where.managed = filepath.Join(stateDir, "skills")
	where.roots = append(where.roots, where.managed)
	// As in OpenClaw, the last of these wins a name.
	for _, dir := range slices.Backward(agent.Skills.ExtraDirs) {
		where.roots = append(where.roots, dir)
	}

	found := where.cached().skills
	skills := make([]Skill, len(found))
	for i, f := range found {
		skills[i] = Skill{f.name, f.dir, f.bins, f.anyBins, cmp.Or(f.problem, f.whyNot(&agent.Skills, env))}
	}
	return skills
}

func (f *found) whyNot(settings *config.Skills, env map[string]string) string {
	key := cmp.Or(f.key, f.name)
	switch {
	case settings.Only.Source.IsSet() && !slices.Contains(settings.Only.Value, f.name):
		return "it is not in " + settings.Only.Source.String()
	case settings.Disabled(key):
		return "skills.entries." + key + ".enabled is false"
	case len(f.os) > 0 && !slices.Contains(f.os, runtime.GOOS):
		return "it is only for " + strings.Join(f.os, ", ")
	case f.always:
		return ""
	}
	for _, name := range f.env {
		if strings.TrimSpace(env[name]) == "" && !settings.Provides(key, name, name == f.primaryEnv) {
			return "the variable " + name + " is not set"
		}
	}
	for _, path := range f.config {
		if !settings.IsOn(path) {
			return path + " is not on in the config"
		}
	}
	return f.lacks
}
