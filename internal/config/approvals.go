package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/statedir"
)

const (
	approvalsFile   = "exec-approvals.json"
	approvalsSocket = "exec-approvals.sock"
	noApprovals     = "{\n  \"version\": 1\n}\n"
	fixReplace      = "`creel approvals set --file FILE` replaces the file, and keeps a backup"
)

// Approvals is a valid approvals file. It never changes, and is safe for concurrent use.
type Approvals struct {
	file string
	read *snapshot // nil if there is no file
	doc  *json5.Document
	// sections holds, by agent, the members of agents that stand for it, the weakest first.
	sections map[string][]place
	socket   string

	agents sync.Map // id, or "" for one with no section, to *HostRules
}

// ApprovalsFile returns where a state directory's approvals file is, or would be.
func ApprovalsFile(state statedir.Dir) string { return filepath.Join(state.Own, approvalsFile) }

// LoadApprovals reads the approvals file. If there is none, it is empty.
func LoadApprovals(state statedir.Dir) (*Approvals, error) {
	file := ApprovalsFile(state)
	if !exists(file) {
		if state.Config != state.Own {
			return nil, fault.Policy.Errorf("%s is OpenClaw's own state directory, and its exec approvals have not been brought over to %s", state.Config, file).
				WithFix("run `creel import`, as in: openclaw approvals get --json | creel import --approvals -")
		}
		return parseApprovals(file, []byte(noApprovals))
	}
	read, err := takeSnapshot(file, json5.MaxSize, 0)
	if err != nil {
		return nil, fault.Input.Errorf("cannot read the approvals file %s: %w", file, err).WithFix("make it a file that you can read, or remove it")
	}
	if owner := int(read.stat.Uid); owner != os.Geteuid() && owner != 0 {
		return nil, fault.Input.Errorf("the approvals file %s belongs to another user, who could change it", file).WithFix("check its rules, and make it yours with chown")
	}
	if read.stat.Mode&0o022 != 0 {
		return nil, fault.Input.Errorf("the approvals file %s can be written by other users (mode %04o)", file, read.stat.Mode&0o777).
			WithFix("check its rules, and run `creel doctor --fix` or chmod 600 on it")
	}
	a, err := parseApprovals(file, read.data)
	if err != nil {
		damage := fault.From(err)
		return nil, damage.WithFix("%s\nUntil then nothing runs on the host. Or start again: %s", damage.Fix, fixReplace)
	}
	a.read = read
	return a, nil
}

func parseApprovals(file string, data []byte) (*Approvals, error) {
	doc, err := parseDocument(file, data)
	if err != nil {
		return nil, err
	}
	if err := checkApprovals(doc.Root); err != nil {
		return nil, err
	}
	a := &Approvals{file: file, doc: doc, sections: sectionsOf(doc.Root), socket: approvalsSocket}
	if path := doc.Root.Get("socket").Get("path"); textOf(path) != "" {
		if a.socket, err = newVariables(Env{"HOME": os.Getenv("HOME")}, nil).expandHome(textOf(path)); err != nil {
			return nil, report([]problem{{path.Pos, keys("socket", "path"), err.Error(), "write the path in full"}})
		}
	}
	return a, nil
}

// parseDocument refuses a blank file, which is what a failed write leaves behind.
func parseDocument(file string, data []byte) (*json5.Document, error) {
	doc, err := json5.Parse(file, data)
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		return nil, report([]problem{{syntax.Pos, nil, syntax.Cause, syntax.Fix}})
	}
	if doc.Blank() {
		return nil, report([]problem{{doc.Root.Pos, nil, "the file is empty", `restore it, or write {} if nothing is meant to be set`}})
	}
	return doc, nil
}

func checkApprovals(root *json5.Node) error {
	var found findings
	if version := root.Get("version"); version != nil && version.Number > approvalsVersion {
		found.fail(version.Pos, keys("version"), fmt.Sprintf("version %s is newer than this Creel, which reads version %d", version.Text, approvalsVersion), "upgrade Creel")
	} else {
		(&checker{findings: &found, top: approvalsSchema()}).value(approvalsSchema(), root, nil)
	}
	if len(found.problems) > 0 {
		return reportOn("the approvals file", found.problems)
	}
	return nil
}

func sectionsOf(root *json5.Node) map[string][]place {
	sections := map[string][]place{}
	for _, p := range (place{root.Get("agents"), keys("agents")}).children() {
		id := SectionID(p.name())
		sections[id] = append(sections[id], p)
	}
	for id, places := range sections {
		// The old name of main is the weakest, and the id as Creel writes it the strongest.
		strength := func(p place) int { return map[string]int{legacyMainAgent: -1, id: 1}[p.name()] }
		slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(strength(a), strength(b)) })
	}
	return sections
}

// textOf returns a string without the blanks around it, or "" for anything else.
func textOf(n *json5.Node) string { return strings.TrimSpace(exactText(n)) }

func exactText(n *json5.Node) string {
	if n == nil || n.Kind != json5.String {
		return ""
	}
	return n.Text
}

// Current reports whether loading again would give the same. It costs one stat.
func (a *Approvals) Current() bool {
	if a.read == nil {
		return !exists(a.file)
	}
	return !a.read.changed()
}

// File returns the file's path, whether or not it exists.
func (a *Approvals) File() string { return a.file }

// Exists reports whether there was a file.
func (a *Approvals) Exists() bool { return a.read != nil }

// Hash tells one content of the file from another, as OpenClaw's does.
func (a *Approvals) Hash() string {
	if a.read == nil {
		return fmt.Sprintf("missing:%x", sha256.Sum256(nil))
	}
	return fmt.Sprintf("%x", sha256.Sum256(a.read.data))
}

// Socket returns where a companion listens, and the token shared with it, if any.
func (a *Approvals) Socket() (path, token string) {
	return fromDir(filepath.Dir(a.file), a.socket), textOf(a.doc.Root.Get("socket").Get("token"))
}

// AgentIDs returns the agents that have a part of their own, in order.
func (a *Approvals) AgentIDs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.sections)), func(id string) bool { return id == EveryAgent })
}

// Agent returns what the file says about one agent. For EveryAgent, that is what
// holds for one with no part of its own.
func (a *Approvals) Agent(id string) *HostRules {
	if id = SectionID(id); a.sections[id] == nil || id == EveryAgent {
		id = ""
	}
	rules, ok := a.agents.Load(id)
	if !ok {
		rules, _ = a.agents.LoadOrStore(id, a.resolve(id))
	}
	return rules.(*HostRules)
}

func (a *Approvals) resolve(id string) *HostRules {
	v := view{[]place{{node: a.doc.Root}}, field{rule: approvalsSchema()}}.get("defaults")
	v = v.under(view{places: slices.Concat(a.sections[EveryAgent], a.sections[id])})
	list := func(name string) []Rule {
		var rules []Rule
		for _, p := range v.get(name).children() {
			rules = append(rules, ruleAt(p))
		}
		return rules
	}
	rules := &HostRules{
		Security: v.get("security").text(), Ask: v.get("ask").text(), AskFallback: v.get("askFallback").text(),
		AutoAllowSkills: v.get("autoAllowSkills").flag(),
		Allowlist:       list(Allowlist), Denylist: list(Denylist), Asklist: list(Asklist), Grants: list(Grants),
	}
	for _, p := range v.get(WritePaths).children() {
		rules.WritePaths = append(rules.WritePaths, settingAt(p, textOf))
	}
	return rules
}

func ruleAt(p place) Rule {
	rule := asRule(p.node)
	rule.Where = p.source()
	return rule
}

// asRule reads an entry of any list. A bare string is its pattern.
func asRule(n *json5.Node) Rule {
	rule := Rule{Pattern: textOf(n)}
	for _, m := range n.Members {
		switch text := exactText(m.Value); m.Key {
		case "id":
			rule.ID = text
		case "pattern":
			rule.Pattern = strings.TrimSpace(text)
		case "argPattern":
			rule.ArgPattern = text
		case sourceKey:
			if text == SourceAllowAlways { // as in OpenClaw, any other is a manual entry
				rule.Source = text
			}
		case "binding":
			rule.Binding = text
		case "reason":
			rule.Reason = text
		case "description":
			rule.Description = text
		case "expiresAt":
			rule.ExpiresAt = int64(m.Value.Number)
		}
	}
	return rule
}
