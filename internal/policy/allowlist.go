package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/shell"
)

// patternBudget is the time that one decision may spend matching argPatterns. Once it is
// spent, each further pattern fails.
const patternBudget = 500 * time.Millisecond

// allows returns an allow rule or a grant for a program, or else why the nearest did not
// match. With exactly set, only a rule that names the arguments will do.
func (j *judgement) allows(p *shell.Program, exactly bool) (_ *rule, why string) {
	groups, why := j.candidates(p)
	for _, g := range groups {
		if i := slices.IndexFunc(g.plain, j.unconditional); i >= 0 && !exactly {
			return g.plain[i], ""
		}
	}
	args, known := writtenArgs(p)
	for _, g := range groups {
		if len(g.lengths) == 0 {
			continue
		}
		nearest := g.rules[slices.IndexFunc(g.rules, func(r *rule) bool { return r.ArgPattern != "" })]
		if !known {
			why = "some of its arguments are only known when the line runs, so the argPattern of " + where(nearest.Rule) + " cannot be checked"
			continue
		}
		why = ""
		for _, r := range g.patternsFor(args) {
			if !j.unconditional(r) {
				continue
			}
			if matched, err := j.matchArgs(r, args); matched {
				return r, ""
			} else if err != nil {
				why = "the argPattern of " + where(r.Rule) + " failed: " + fault.From(err).Message
			}
		}
		if why == "" && j.live(nearest) {
			why = "its arguments do not match the argPattern " + nearest.ArgPattern + " of " + where(nearest.Rule)
		}
	}
	if known && len(j.allow.saved) > 0 && p.Regular {
		if saved, changed := j.savedRule(p, args); saved != nil || changed != "" {
			return saved, changed
		}
	}
	return nil, why
}

func (j *judgement) live(r *rule) bool { return r.ExpiresAt > j.now || r.ExpiresAt == 0 && !r.grant }

// unconditional is false for a Binding beside anything but a hash, which cannot be checked.
func (j *judgement) unconditional(r *rule) bool { return r.Binding == "" && j.live(r) }

// writtenArgs returns a program's arguments, if the line alone decides them.
func writtenArgs(p *shell.Program) (args []string, known bool) {
	args, known = shell.Values(p.Args)
	return args, known && !slices.ContainsFunc(p.Args, func(a shell.Arg) bool { return a.Inherited })
}

// candidates returns the allow rules whose pattern matches a program.
func (j *judgement) candidates(p *shell.Program) (found []*group, why string) {
	set, writable := j.allow, j.c.canWrite(p.File)
	byName := set.names.find(filepath.Base(p.Name), nil)
	switch {
	case len(byName) == 0 || p.Builtin:
		found = byName
	case writable || p.Path == "" && j.pathIsWritable():
		why = "a sandbox can write to this program, so a rule must name its path"
	case p.OnPath && p.Regular:
		found = byName
	default:
		found = slices.DeleteFunc(byName, func(g *group) bool { return g.pattern != "*" || len(g.plain) == 0 })
		if p.Exists {
			why = "a rule without a path covers only a program that is found on PATH"
		}
	}
	switch {
	case !p.Regular:
	case j.c.canRelink(p.File):
		// A sandbox chooses where this leads, so only a rule for this very path speaks for it.
		found = set.paths.literally(p.Path, found)
		if hostpath.WithinAny(p.Real, j.c.Writable) {
			found = set.paths.find(p.Real, found)
		}
	default:
		found = set.paths.find(p.Real, found)
	}
	return found, why
}

func (j *judgement) matchArgs(r *rule, args []string) (bool, error) {
	if j.patternTime > patternBudget {
		return false, fault.Limit.Errorf("matching patterns took over %v", patternBudget)
	}
	regexp, err := r.compile()
	if err != nil {
		return false, err
	}
	text := strings.Join(args, " ")
	if strings.Contains(r.ArgPattern, "\x00") {
		if text = strings.Join(args, "\x00") + "\x00"; len(args) == 0 {
			text = "\x00\x00"
		}
	}
	began := time.Now()
	matched, err := regexp.Match(text)
	j.patternTime += time.Since(began)
	return matched && err == nil, err
}

// savedRule returns a rule with the hash of these arguments, if each directory that the
// program may run in has one.
func (j *judgement) savedRule(p *shell.Program, args []string) (found *rule, why string) {
	for _, dir := range p.Dirs {
		found = nil
		for _, r := range j.allow.saved[argvHash(j.plan.Disk.Resolve(dir).Real, args)] {
			if !j.live(r) || !j.namesProgram(r, p) {
				continue
			}
			if why = j.unlikeSaved(r, p); why == "" {
				found = r
				break
			}
		}
		if found == nil {
			break
		}
	}
	return found, why
}

func (j *judgement) namesProgram(r *rule, p *shell.Program) bool {
	switch {
	case r.Pattern == p.Real:
		return true
	case r.Source != "" && r.Binding != "":
		return false // a * in a saved path is part of the name
	case r.namesPath():
		return matchPath(r.pattern, p.Real)
	}
	return p.OnPath && !j.c.canWrite(p.File) && matchPath(r.pattern, p.Name)
}

// applyExactRules looks for rules about the command's whole text.
func (j *judgement) applyExactRules() {
	if len(j.allow.exact)+len(j.deny.exact)+len(j.ask.exact) == 0 {
		return
	}
	pattern := exactPattern(j.text)
	for level, set := range []*ruleSet{held: j.ask, refused: j.deny} {
		if set != nil && len(set.exact[pattern]) > 0 {
			f := finding{Part: j.part(PartProgram, shell.Span{End: len(j.text)}, ""), standing: standing(level)}
			f.Reason = "it matches " + where(set.exact[pattern][0].Rule)
			j.findings = append(j.findings, f)
		}
	}
	if !slices.ContainsFunc(j.findings, func(f finding) bool { return f.standing == missed }) {
		return
	}
	for _, r := range j.allow.exact[pattern] {
		if !j.live(r) || r.ArgPattern != "" && r.ArgPattern != argvHash(j.c.Dir, []string{j.text}) {
			continue
		}
		ties, err := j.lineTies()
		unchanged := err == nil && ties.accepts(r.Binding)
		for i := range j.findings {
			switch f := &j.findings[i]; {
			case f.standing != missed:
			case unchanged:
				f.standing, f.Reason = covered, "the whole command matches "+where(r.Rule)
			case !strings.HasSuffix(f.Reason, whyChanged):
				f.Reason += "; " + whyChanged
			}
		}
		if unchanged {
			j.use(r, "")
			return
		}
	}
}
