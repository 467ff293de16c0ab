package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/shell"
)

// Offer returns what a person is asked to agree to. It looks at the disk afresh.
func (h *Host) Offer(c *Command, d *Decision) (*Offer, error) {
	j := h.judge(c)
	if j.d.Verdict == Deny {
		return nil, fault.Policy.Errorf("%s", j.d.Reason).WithFix("%s", j.d.Fix)
	}
	if j.plan == nil { // the policy has been loosened since it asked
		j.makePlan()
	}
	bound, err := j.bound(d)
	if err != nil {
		return nil, err
	}
	offer := &Offer{Bound: bound}
	var misses []*finding
	for i := range j.findings {
		switch f := &j.findings[i]; f.standing {
		case held:
			offer.Limit = excerpt(f.Text) + ": " + f.Reason
			return offer, nil
		case missed:
			misses = append(misses, f)
		}
	}
	if ask := j.d.Policy.Ask; ask.Value == askAlways {
		offer.Limit = describe("ask", ask) + ", so a saved rule would have no effect"
		return offer, nil
	}
	if offer.Rules, err = j.rulesFor(misses); err != nil {
		return nil, err
	}
	if len(j.d.Unbound) > 0 {
		offer.Limit = j.d.Unbound[0] + ", and that code can change unseen"
	} else if i := slices.IndexFunc(misses, func(f *finding) bool { return f.unread }); i >= 0 {
		offer.Limit = excerpt(misses[i].Text) + " is not understood, so what it runs can change unseen"
	}
	offer.Always = offer.Limit == "" && len(offer.Rules) > 0
	return offer, nil
}

// bound returns all that must stay as it is between the question and the start.
func (j *judgement) bound(asked *Decision) ([]Bound, error) {
	bound := []Bound{
		{boundDirectory, j.c.Dir, hostpath.Real(j.c.Dir) + " " + hostpath.Identity(j.c.Dir)},
		{Kind: boundEnvironment, Digest: digestOf(j.d.Env)},
	}
	paths := map[string]bool{"": true}
	for _, p := range j.plan.Programs {
		paths[p.Path] = true
		if !p.Builtin {
			digest, err := j.identity(p.File)
			if err != nil {
				return nil, err
			}
			name := p.Path
			if name == "" {
				name = p.Name
			}
			bound = append(bound, Bound{boundProgram, name, digest})
		}
		scripts, _ := j.scripts(p, p.Code())
		for _, script := range scripts {
			digest, err := j.content(script, true)
			if err != nil {
				return nil, err
			}
			bound = append(bound, Bound{boundScript, script.Path, digest})
		}
	}
	// The decision is what will run, so it must have found the same programs.
	for _, part := range asked.Parts {
		if part.Kind == PartProgram && !paths[part.Path] {
			return nil, changed("the program " + part.Path + " is no longer the one that the command would run")
		}
	}
	seen := map[Bound]bool{}
	return slices.DeleteFunc(append(bound, j.places()...), func(b Bound) bool {
		repeated := seen[b]
		seen[b] = true
		return repeated
	}), nil
}

// identity tells a program from any other, without reading a large one that is out of reach.
func (j *judgement) identity(file shell.File) (string, error) {
	content, err := j.content(file, hostpath.WithinAny(file.Real, j.c.Writable))
	if content != "" || err != nil {
		return strings.TrimSpace(file.Real + " " + content), err
	}
	info, err := os.Stat(file.Real)
	if err != nil {
		return "", changed("the program " + file.Path + " has gone")
	}
	return fmt.Sprintf("%s %s %d %d", file.Real, hostpath.Identity(file.Real), info.Size(), info.ModTime().UnixNano()), nil
}

// rulesFor returns a rule for each program that missed or, if that would not be enough or
// would allow more, one for the exact text.
func (j *judgement) rulesFor(misses []*finding) (rules []config.Rule, err error) {
	seen := map[config.Rule]bool{}
	for _, f := range misses {
		rule, ok, err := j.ruleFor(f.program)
		if err != nil {
			return nil, err
		}
		if !ok {
			return j.exactRule()
		}
		if !seen[rule] {
			seen[rule], rules = true, append(rules, rule)
		}
	}
	return rules, nil
}

func (j *judgement) ruleFor(p *shell.Program) (rule config.Rule, ok bool, err error) {
	if p == nil || !p.Regular || len(p.Dirs) != 1 {
		return rule, false, nil
	}
	args, known := writtenArgs(p)
	t, err := j.programTies(p)
	if !known || err != nil || j.beyondArguments(p, t) != "" {
		return rule, false, err
	}
	dir := j.plan.Disk.Resolve(p.Dirs[0]).Real
	return config.Rule{
		Pattern: p.Real, ArgPattern: argvHash(dir, args), Source: config.SourceAllowAlways, Binding: t.digest(),
		Description: shell.Join(append([]string{p.Name}, args...)) + " in " + dir + whileUnchanged(t),
	}, true, nil
}

func (j *judgement) exactRule() ([]config.Rule, error) {
	t, err := j.lineTies()
	if err != nil {
		return nil, err
	}
	return []config.Rule{{
		Pattern: exactPattern(j.text), ArgPattern: argvHash(j.c.Dir, []string{j.text}), Source: config.SourceAllowAlways, Binding: t.digest(),
		Description: "exactly " + j.text + " in " + j.c.Dir + whileUnchanged(t),
	}}, nil
}

func whileUnchanged(t ties) string {
	var files []string
	for _, b := range t.bound {
		if b.Path != "" && strings.HasPrefix(b.Digest, "sha256:") {
			files = append(files, b.Path)
		}
	}
	if len(files) == 0 {
		return ""
	}
	slices.Sort(files)
	return ", until a change to " + strings.Join(slices.Compact(files), " or ")
}

// Drift returns an error that names what has changed since an approval, if anything has.
func Drift(approved, now []Bound) error {
	for _, lists := range [][2][]Bound{{approved, now}, {now, approved}} {
		others := map[Bound]bool{}
		for _, b := range lists[1] {
			others[b] = true
		}
		for _, b := range lists[0] {
			if !others[b] {
				return changed(strings.TrimSpace("the "+b.Kind+" "+b.Path) + " has changed since the command was approved")
			}
		}
	}
	return nil
}

func changed(what string) error {
	return fault.Policy.Errorf("%s", what).WithFix("send the command again, so that it is judged as things are now")
}
