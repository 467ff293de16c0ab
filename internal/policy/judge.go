package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/shell"
)

// A judgement is the work on one command.
type judgement struct {
	*Host
	c    *Command
	d    *Decision
	text string
	now  int64 // Unix milliseconds
	// strict is strictInlineEval, unless this command is exempt.
	strict bool

	plan     *shell.Plan
	findings []finding

	copiers, changers earliest
	patternTime       time.Duration
	digests           map[string]string
	written           map[string]bool
	pathDirs          []shell.File
	namesakes         []namesake
	looked            bool // for namesakes
}

// standing is how a part fares, from best to worst.
type standing uint8

const (
	covered standing = iota
	missed           // nothing allows it
	held             // it needs a person whatever allows it
	refused
)

// finding is a Part with what an offer needs to know of it.
type finding struct {
	Part
	standing standing
	fix      string
	program  *shell.Program
	// unbound says what code it runs that no file holds.
	unbound string
	// unread says that it may do things that the plan does not list.
	unread bool
}

// Judge decides on a command without running it.
func (h *Host) Judge(c *Command) *Decision { return h.judge(c).d }

func (h *Host) judge(c *Command) *judgement {
	d := &Decision{Parts: []Part{}, Policy: h.policy.tightened(c), Unattended: Deny}
	j := &judgement{Host: h, c: c, d: d, text: c.Text(), now: cmp.Or(c.Now, time.Now()).UnixMilli()}
	if d.Reason, d.Fix = j.refusal(); d.Reason != "" {
		d.Verdict = Deny
		return j
	}
	d.Env = h.environment(c)
	unlimited := d.Policy.Security.Value == securityFull && d.Policy.Ask.Value != askAlways
	j.strict = h.exec.StrictInlineEval.Value && (!c.ElevatedFull || !unlimited || d.Policy.Ask.Value != askOff)
	if unlimited && !j.strict && !h.hasLists() {
		d.Verdict, d.Reason, d.Argv = Allow, describe("security", d.Policy.Security), j.launch(c.Line, c.Argv)
		return j
	}

	if j.tooLong(c.Line) {
		return j
	}
	j.makePlan()
	j.findings = make([]finding, 0, len(j.plan.Programs)+len(j.plan.Writes))
	j.judgePrograms()
	j.judgeWrites()
	j.judgeVariables()
	j.judgeDoubts()
	j.applyExactRules()
	j.conclude()
	switch {
	case d.Verdict == Deny:
		d.Used = nil
	case c.Line != "":
		if line := j.plan.Line(); !j.tooLong(line) {
			d.Argv = j.launch(line, nil)
		}
	default:
		d.Argv = j.launch("", j.plan.Argv())
	}
	return j
}

// tooLong denies a line that bash could not be handed, before or after it is pinned.
func (j *judgement) tooLong(line string) bool {
	if len(line) <= shell.MaxLength {
		return false
	}
	j.d.Verdict, j.d.Unattended, j.d.Used = Deny, Deny, nil
	j.d.Reason = fmt.Sprintf("with the paths of its programs, the line is longer than the limit of %d bytes", shell.MaxLength)
	j.d.Fix = "split it, or put its text in a file with the write tool"
	return true
}

func (j *judgement) makePlan() {
	start := shell.Start{Dir: j.c.Dir, Env: j.d.Env}
	if j.c.Line != "" {
		j.plan = shell.Line(j.c.Line, start)
	} else {
		j.plan = shell.Words(j.c.Argv, start)
	}
}

// refusal says why a command is denied before it is even read.
func (j *judgement) refusal() (reason, fix string) {
	security := j.d.Policy.Security
	switch {
	case security.Value != securityFull && security.Value != securityAllowlist:
		return "host commands are turned off: " + describe("security", security), changeIt(security)
	case j.c.Line == "" && (len(j.c.Argv) == 0 || j.c.Argv[0] == ""):
		return "the command is empty", "give a command to run"
	case strings.Contains(j.text, "\x00"):
		return "the command holds a NUL byte, which no program can be given", `write it as an escape, such as printf '\0'`
	case !strings.HasPrefix(j.c.Dir, "/"):
		return "the working directory is not an absolute path", "give an absolute workdir"
	case j.bash(j.c) == "":
		return "this host has no bash in /bin, /usr/bin or /usr/local/bin that is out of a sandbox's reach", "install bash, or narrow the workspace"
	}
	if names := refusedOverrides(j.c.Overrides); len(names) > 0 {
		return "a host command's env may not set " + strings.Join(names, ", "),
			"leave it out of env, and set it in the line, where it is judged; tools.exec.pathPrepend adds to PATH"
	}
	return "", ""
}

// launch returns what to start for a line, or else for words.
func (j *judgement) launch(line string, argv []string) []string {
	bash := []string{j.bash(j.c), "--noprofile", "--norc", "-c", "--", line}
	if line != "" {
		return bash
	}
	if path, _, _ := new(shell.Disk).Look(argv[0], j.c.Dir, j.d.Env["PATH"]); path != "" {
		return append([]string{path}, argv[1:]...)
	}
	// The shell says that there is no such program, with the usual words and exit code.
	bash[len(bash)-1] = `exec -- "$@"`
	return slices.Concat(bash, []string{"bash"}, argv)
}

func (j *judgement) part(kind string, at shell.Span, path string) Part {
	return Part{Kind: kind, Text: j.text[at.Start:at.End], Start: at.Start, End: at.End, Path: path}
}

func (j *judgement) use(rule *rule, path string) {
	// One entry a rule is enough, and a line can hold thousands of commands.
	if !slices.ContainsFunc(j.d.Used, func(use config.RuleUse) bool { return use.Rule == *rule.Rule }) {
		j.d.Used = append(j.d.Used, config.RuleUse{Rule: *rule.Rule, Command: j.text, ResolvedPath: path})
	}
}

func (j *judgement) judgeDoubts() {
	for _, doubt := range j.plan.Doubts {
		f := finding{Part: j.part(PartUnknown, doubt.Span, ""), standing: missed}
		f.Reason = doubt.Why
		switch doubt.Kind {
		case shell.Planted:
			if !j.pathIsWritable() {
				continue
			}
			j.couldBeAnything(&f)
		case shell.Computed:
			f.unbound = doubt.Why
			j.couldBeAnything(&f)
		case shell.Unread:
			j.couldBeAnything(&f)
		case shell.Sourced:
			j.couldBeAnything(&f)
			f.unread = false // its script is bound
		}
		j.findings = append(j.findings, f)
	}
}

// couldBeAnything holds a part that may hide what a list or strict mode is there to stop.
// A person can tell, so it is asked about and not denied.
func (j *judgement) couldBeAnything(f *finding) {
	f.standing, f.unread, f.fix = missed, true, "write that part out in plain commands"
	switch {
	case j.hasLists():
		first := j.rules.Denylist
		if len(first) == 0 {
			first = j.rules.Asklist
		}
		f.standing, f.Reason = held, f.Reason+", so it may be what a denylist or asklist names, such as "+where(&first[0])
	case j.strict:
		f.standing, f.Reason = held, f.Reason+", so it may be inline code ("+j.exec.StrictInlineEval.Source.String()+")"
	}
}

// conclude gives the verdict on each part, and on the whole.
func (j *judgement) conclude() {
	d, policy := j.d, j.d.Policy
	full := policy.Security.Value == securityFull
	// A call's own ask setting cannot turn a denial into a question.
	neverAsks := j.policy.Security.Value == securityAllowlist && j.policy.Ask.Value == askOff
	slices.SortStableFunc(j.findings, func(a, b finding) int { return cmp.Compare(a.Start, b.Start) })

	worst, uncovered := &finding{}, false
	d.Parts = make([]Part, len(j.findings))
	for i := range j.findings {
		f := &j.findings[i]
		if uncovered = uncovered || f.standing != covered; full && f.standing == missed {
			f.standing, f.Reason = covered, "security is full"
		}
		switch {
		case f.standing == covered:
			f.Verdict = Allow
		case f.standing == refused || neverAsks:
			f.Verdict = Deny
		default:
			f.Verdict = Ask
		}
		if d.Parts[i] = f.Part; f.standing > worst.standing {
			worst = f
		}
	}

	if worst.standing != covered {
		d.Verdict, d.Reason, d.Fix = worst.Verdict, excerpt(worst.Text)+": "+worst.Reason, worst.fix
	}
	switch {
	case worst.standing == refused:
	case worst.standing != covered && neverAsks:
		d.Reason += "; " + describe("security", j.policy.Security) + " and " + describe("ask", j.policy.Ask)
		d.Fix = strings.TrimPrefix(d.Fix+", or ", ", or ") + changeIt(j.policy.Ask)
	case worst.standing == missed:
		d.Reason += "; " + describe("security", policy.Security)
	case worst.standing == held:
	case policy.Ask.Value == askAlways:
		d.Verdict, d.Reason, d.Fix = Ask, describe("ask", policy.Ask), changeIt(policy.Ask)
		if fallback := policy.AskFallback.Value; fallback == securityFull || fallback == securityAllowlist && !uncovered {
			d.Unattended = Allow
		}
	case full:
		d.Verdict, d.Reason = Allow, describe("security", policy.Security)
	default:
		d.Verdict, d.Reason = Allow, "every part is covered"
	}
	if d.Verdict == Ask {
		j.noteUnbound()
	}
}

// noteUnbound lists the code that a person would be approving unseen.
func (j *judgement) noteUnbound() {
	d, seen := j.d, map[string]bool{}
	for i := range j.findings {
		f := &j.findings[i]
		if f.standing == covered && d.Policy.Ask.Value != askAlways {
			continue
		}
		if f.program != nil {
			f.unbound = j.unboundCode(f.program)
		}
		if f.unbound == "" {
			continue
		}
		sentence := excerpt(f.Text) + ": " + f.unbound
		if !seen[sentence] {
			seen[sentence], d.Unbound = true, append(d.Unbound, sentence)
		}
		if setting := j.exec.UnboundCode; setting.Value == Deny {
			d.Parts[i].Verdict, d.Parts[i].Reason = Deny, f.unbound
			d.Verdict, d.Unattended = Deny, Deny
			d.Reason = d.Unbound[0] + ", so no approval can be tied to it, and " + describe("unboundCode", setting)
			d.Fix = "run a script that exists, by its path, or add a rule for the program, or " + changeIt(setting)
		}
	}
}

func describe(name string, s setting) string {
	origin := s.Source.String()
	switch {
	case s.Source.IsSet():
	case s.ChangeWith == byCap:
		origin = "a sandboxed session's local caller is held to it unless " + byCap + " is set"
	case s.ChangeWith == byCall:
		origin = byCall
	}
	return name + " is " + s.Value + " (" + origin + ")"
}

func changeIt(s setting) string {
	if s.Source.IsSet() {
		return "change " + s.Source.String()
	}
	return "change " + cmp.Or(s.ChangeWith, "tools.exec.mode")
}

// where names a rule as its file has it.
func where(rule *config.Rule) string {
	if !rule.Where.IsSet() {
		return `the rule "` + rule.Pattern + `"`
	}
	return `the rule "` + rule.Pattern + `" (` + rule.Where.String() + ")"
}

// excerpt shortens a part for a sentence. Parts has it whole.
func excerpt(text string) string {
	const most = 120
	first, _, more := strings.Cut(text, "\n")
	if len(first) > most {
		first, more = strings.ToValidUTF8(first[:most], ""), true
	}
	if more {
		first += " ..."
	}
	return "`" + first + "`"
}
