package policy

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/shell"
)

// holds returns an entry of a denylist or an asklist that matches a program or may do so.
func (j *judgement) holds(set *ruleSet, p *shell.Program) (_ *rule, why string) {
	if set.size == 0 {
		return nil, ""
	}
	candidates := j.naming(set, p)
	if script := shellScript(p); script != nil {
		if named := j.scriptAsProgram(p, script); named != nil {
			if r, why := j.holds(set, named); r != nil {
				return r, why
			}
		}
	}
	for _, g := range candidates {
		if r, doubt := j.holdsArguments(g, p); r != nil {
			if why = "it matches " + where(r.Rule) + doubt; r.Reason != "" {
				why += ": " + r.Reason
			}
			return r, why
		}
	}
	return nil, ""
}

// holdsArguments returns a rule of a group that matches, or that cannot be shown not to.
func (j *judgement) holdsArguments(g *group, p *shell.Program) (_ *rule, doubt string) {
	args, known := shell.Values(p.Args)
	switch {
	case len(g.plain) > 0:
		return g.plain[0], ""
	case !known:
		return g.rules[0], ", since some arguments are only known when the line runs"
	case len(g.hashed) > 0 && p.Dirs == nil:
		return g.hashed[0], ", since its directory is only known when the line runs"
	}
	for i := 0; len(g.hashed) > 0 && i < len(p.Dirs); i++ {
		if same := g.byStart[argvHash(j.plan.Disk.Resolve(p.Dirs[i]).Real, args)]; len(same) > 0 {
			return same[0], ""
		}
	}
	for _, r := range g.patternsFor(args) {
		if matched, err := j.matchArgs(r, args); err != nil {
			return r, ", since its argPattern failed: " + fault.From(err).Message
		} else if matched {
			return r, ""
		}
	}
	return nil, ""
}

// naming returns the rules whose pattern matches any name or path of a program.
func (j *judgement) naming(set *ruleSet, p *shell.Program) (found []*group) {
	for _, name := range p.Names() {
		found = set.names.find(name, found)
	}
	if p.Real == "" {
		return found
	}
	found = set.paths.find(p.Real, found)
	for _, path := range append(slices.Clip(p.Aliases), p.Path) {
		if path != p.Real {
			found = set.paths.find(path, found)
		}
	}
	if !p.Exists || p.Builtin || p.MultiCall() {
		return found
	}
	for _, other := range j.listedOnPath() {
		if other.id == p.ID && other.path != p.Path {
			found = set.paths.literally(other.path, set.names.literally(other.name, found))
		}
	}
	return found
}

// namesake is a program on PATH that a denylist or an asklist names. A line may reach the
// same file under a name that no rule has, as python3.11 for python3.
type namesake struct {
	name, path string
	id         shell.FileID
}

func (j *judgement) listedOnPath() []namesake {
	if j.looked {
		return j.namesakes
	}
	j.looked = true
	for dir := range strings.SplitSeq(j.d.Env["PATH"], ":") {
		dir = shell.Under(j.c.Dir, dir)
		for _, name := range j.listedIn(dir) {
			path := shell.Under(dir, name)
			j.namesakes = append(j.namesakes, namesake{name, path, shell.Identify(path)})
		}
	}
	return j.namesakes
}

// listing is the listed names that a directory had. It holds while the directory is unchanged.
type listing struct {
	of    os.FileInfo
	names []string
}

func (h *Host) listedIn(dir string) (names []string) {
	sets := []*ruleSet{h.deny, h.ask}
	info, err := os.Stat(dir)
	if err != nil {
		return nil
	}
	if cached, ok := h.listings.Load(dir); ok {
		if old := cached.(listing); os.SameFile(old.of, info) && old.of.ModTime().Equal(info.ModTime()) {
			return old.names
		}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if slices.ContainsFunc(sets, func(s *ruleSet) bool {
			return s.names.groups[name] != nil || s.paths.groups[shell.Under(dir, name)] != nil
		}) {
			names = append(names, name)
		}
	}
	// A further change within the clock's tick would not show.
	if hostpath.Settled(info.ModTime(), time.Now()) {
		h.listings.Store(dir, listing{info, names})
	}
	return names
}
