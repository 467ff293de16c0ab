package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/shell"
)

func (j *judgement) judgePrograms() {
	for _, program := range j.plan.Programs {
		f := finding{Part: j.part(PartProgram, program.Span, program.Path), program: program}
		j.judgeProgram(&f, program)
		j.findings = append(j.findings, f)
	}
}

func (j *judgement) judgeProgram(f *finding, p *shell.Program) {
	if rule, why := j.holds(j.deny, p); rule != nil {
		f.standing, f.Reason, f.fix = refused, "it is on the denylist: "+why, "do without it, or remove "+where(rule.Rule)
		return
	}
	if rule, why := j.holds(j.ask, p); rule != nil {
		f.standing, f.Reason, f.fix = held, "it is on the asklist: "+why, "have a person approve it, or remove "+where(rule.Rule)
		return
	}
	switch {
	case p.Inert:
		f.Reason = "it is a builtin that needs no rule"
	case changesPolicy(p):
		f.standing, f.Reason = held, "it can change what Creel allows, which no rule can approve"
		f.fix = "ask the user to run it"
	case j.strict && p.Code().Inline:
		f.standing, f.Reason = held, "it runs inline code, which needs approval each time ("+j.exec.StrictInlineEval.Source.String()+")"
		f.fix = "put the code in a file, and run that"
	case p.Unresolved:
		f.Reason = "which program this is depends on a directory or a PATH that is only known when the line runs"
		j.couldBeAnything(f)
	case !p.Exists && !p.Builtin && j.hasLists() && j.copiers.precede(j.plan, p, copies):
		f.Reason = "the line may make this program out of another"
		j.couldBeAnything(f)
	default:
		j.cover(f, p)
	}
}

// cover looks for what allows a program, and otherwise says what came nearest.
func (j *judgement) cover(f *finding, p *shell.Program) {
	if p.Wrapper && j.isSystemProgram(p) {
		f.Reason = "it is a wrapper that needs no rule"
		return
	}
	script := shellScript(p)
	rule, why := j.allows(p, script != nil)
	path := p.Real
	if rule == nil && script != nil {
		// A script is a program that a shell is handed, so a rule for the shell alone is not enough.
		general, _ := j.allows(p, false)
		if named := j.scriptAsProgram(p, script); named != nil && (general != nil || j.isSystemProgram(p)) {
			// One saved for the script was approved for its own interpreter, not for any shell.
			if rule, _ = j.allows(named, false); rule != nil && rule.isHash() {
				rule = nil
			}
			path = named.Real
		}
		if general != nil {
			why = "a rule for a shell does not cover the script that it is handed"
		}
	}
	if rule != nil {
		j.use(rule, path)
		f.Reason = "it matches " + where(rule.Rule)
		return
	}
	safe, unsafe := j.isSafeBin(p)
	switch {
	case safe:
		f.Reason = "it is a safe bin that only filters its input"
		return
	case script == nil && j.isSkillBin(p):
		f.Reason = "a skill needs it (" + j.rules.AutoAllowSkills.Source.String() + ")"
		return
	case why != "":
	case unsafe != "":
		why = "no rule allows it, and as a safe bin " + unsafe
	case !p.Exists && !p.Builtin:
		why = "there is no such program yet"
	default:
		why = "no rule allows it"
	}
	f.standing, f.Reason = missed, why
	pattern := p.Name
	if !p.OnPath || j.c.canWrite(p.File) {
		pattern = p.Real
		if j.c.canRelink(p.File) {
			pattern = p.Path
		}
	}
	if pattern != "" && script == nil && p.Name != "." && p.Name != "source" {
		f.fix = "have a person approve it, or add a rule: creel approvals allowlist add " + shell.Quote(pattern)
	}
}

func shellScript(p *shell.Program) []shell.Arg {
	if strings.HasSuffix(p.Family, "sh") {
		if code := p.Code(); code.Shell {
			return code.Scripts
		}
	}
	return nil
}

// scriptAsProgram returns a shell's script as if the line had started it by its path.
func (j *judgement) scriptAsProgram(p *shell.Program, script []shell.Arg) *shell.Program {
	paths := p.Paths(script[0])
	if len(paths) != 1 {
		return nil
	}
	file := j.plan.Disk.Resolve(paths[0])
	if !file.Regular {
		return nil
	}
	args := p.Args[slices.IndexFunc(p.Args, func(a shell.Arg) bool { return a.Value == script[0].Value })+1:]
	return &shell.Program{Span: p.Span, Name: paths[0], Args: args, File: file, Dirs: p.Dirs, Before: p.Before}
}

// isSystemProgram reports whether a program lies, under the name that it was called by,
// in a directory that is trusted for safe bins.
func (j *judgement) isSystemProgram(p *shell.Program) bool {
	name := filepath.Base(p.Name)
	return p.Regular && !j.c.canWrite(p.File) && slices.ContainsFunc(append(slices.Clip(p.Aliases), p.Real), func(path string) bool {
		return filepath.Base(path) == name && slices.Contains(j.trustedDirs, filepath.Dir(path))
	})
}

func (j *judgement) isSkillBin(p *shell.Program) bool {
	return j.rules.AutoAllowSkills.Value && j.c.SkillBins != nil && p.OnPath && p.Regular && !j.c.canWrite(p.File) &&
		slices.Contains(j.c.SkillBins(), p.Name)
}

// changesPolicy reports whether a program is Creel or OpenClaw, in any form but those that
// plainly only read.
func changesPolicy(p *shell.Program) bool {
	args := p.Args
	if !isOwn(p) {
		// As in npx openclaw, or node openclaw.mjs.
		i := slices.IndexFunc(args, func(a shell.Arg) bool { return isOwnName(filepath.Base(a.Value)) })
		if i < 0 || !slices.Contains([]string{"npx", "pnpx", "bunx", "npm", "pnpm", "yarn", "node", "bun"}, p.Family) {
			return false
		}
		args = args[i+1:]
	}
	words, known := shell.Values(args)
	for len(words) > 0 && strings.HasPrefix(words[0], "--state-dir") {
		if words[0] == "--state-dir" && len(words) > 1 {
			words = words[1:]
		}
		words = words[1:]
	}
	if !known || len(words) == 0 {
		return !known
	}
	switch words[0] {
	case "version", "help", "audit":
		return false
	case "--version", "--help", "-h":
		return len(words) > 1
	case "doctor":
		return slices.ContainsFunc(words[1:], func(word string) bool { return word != "--json" })
	}
	switch strings.Join(words[:min(2, len(words))], " ") {
	case "config get", "config validate", "config schema", "approvals get", "approvals check", "approvals pending",
		"exec-policy show", "sandbox list", "sandbox explain", "gateway status":
		return false
	}
	return true
}

func isOwn(p *shell.Program) bool {
	if p.Exists && !p.Builtin && (p.ID == ownFile() || p.Real == ownPath()) {
		return true
	}
	return slices.ContainsFunc(p.Names(), isOwnName)
}

func isOwnName(name string) bool {
	name, _, _ = strings.Cut(strings.TrimSuffix(name, ".mjs"), "@")
	return strings.EqualFold(name, "creel") || strings.EqualFold(name, "openclaw")
}
