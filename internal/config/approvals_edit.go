package config

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/statedir"
)

const (
	approvalsLock = ".exec-approvals.lock"
	// maxLastCommand keeps long commands from growing the file to its limit.
	maxLastCommand = 1000
)

// ApprovalsDraft is the approvals file while it is locked and being changed.
type ApprovalsDraft struct {
	base *Approvals
	root *json5.Node
}

func (a *Approvals) draft() *ApprovalsDraft {
	return &ApprovalsDraft{base: a, root: a.doc.Root.Clone()}
}

// plan returns the new file once it is known to load, or nothing if it is the same.
func (d *ApprovalsDraft) plan() ([]fileWrite, error) {
	data, err := d.base.doc.Rewrite(d.root)
	if err != nil {
		return nil, err
	}
	old := []byte(noApprovals)
	if d.base.read != nil {
		old = d.base.read.data
	}
	if bytes.Equal(data, old) {
		return nil, nil
	}
	if len(data) > json5.MaxSize {
		return nil, fault.Limit.Errorf("%s would be larger than %d MB", d.base.file, json5.MaxSize>>20).WithFix("remove the rules that are no longer needed")
	}
	if _, err := parseApprovals(d.base.file, data); err != nil {
		return nil, fault.Input.Errorf("the change was not made, since it would damage the file: %s", fault.From(err).Message).WithFix("%s", fault.From(err).Fix)
	}
	return []fileWrite{{path: d.base.file, data: data, private: true}}, nil
}

// EditApprovals lets change work on the approvals file under its lock, and saves the
// result if it differs. A damaged file is an error, and stays as it is.
func EditApprovals(ctx context.Context, state statedir.Dir, change func(*ApprovalsDraft) error) (changed bool, err error) {
	unlock, err := lock(ctx, state.Own, approvalsLock)
	if err != nil {
		return false, err
	}
	defer unlock()
	loaded, err := LoadApprovals(state)
	if err != nil {
		return false, err
	}
	draft := loaded.draft()
	if err := change(draft); err != nil {
		return false, err
	}
	writes, err := draft.plan()
	if err != nil {
		return false, err
	}
	_, err = commit(writes)
	return err == nil && len(writes) > 0, err
}

// EnsureSocketToken returns the token shared with a companion, making one if need be.
func EnsureSocketToken(ctx context.Context, state statedir.Dir) (token string, err error) {
	_, err = EditApprovals(ctx, state, func(d *ApprovalsDraft) error {
		if _, token = d.base.Socket(); token == "" {
			token = base64.RawURLEncoding.EncodeToString(randomBytes(24))
			d.root.Ensure("socket", json5.Object).Put("token", json5.NewString(token))
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

// SaveRules adds rules to an agent's allowlist, or those that end to its grants. Each
// takes the place of an entry with the same pattern, argPattern and source. Grants that
// have ended are removed.
func SaveRules(ctx context.Context, state statedir.Dir, agent string, rules []Rule) error {
	_, err := EditApprovals(ctx, state, func(d *ApprovalsDraft) error {
		var lasting, timed []Rule
		for _, rule := range rules {
			if rule.ExpiresAt == 0 {
				lasting = append(lasting, rule)
			} else {
				timed = append(timed, rule)
			}
		}
		err := cmp.Or(d.Put(agent, Allowlist, lasting), d.Put(agent, Grants, timed))
		d.PruneGrants(time.Now())
		return err
	})
	return err
}

// RecordUses notes in each rule's entry that it matched. The entry is found by what it
// says, since the file may have changed; one that is gone stays gone.
func RecordUses(ctx context.Context, state statedir.Dir, agent string, uses []RuleUse, at time.Time) error {
	type version struct {
		ruleKey
		list string
	}
	latest := map[version]RuleUse{}
	for _, use := range uses {
		latest[version{use.Rule.key(), use.Rule.list()}] = use
	}
	_, err := EditApprovals(ctx, state, func(d *ApprovalsDraft) error {
		sections := sectionsOf(d.root)
		for _, section := range slices.Concat([]place{{node: d.root.Get("defaults")}}, sections[EveryAgent], sections[SectionID(agent)]) {
			for _, list := range ruleLists() {
				for _, m := range section.node.Get(list).Entries() {
					key := version{asRule(m.Value).key(), list}
					if use, found := latest[key]; found {
						noteUse(m.Value, use, at)
						delete(latest, key)
					}
				}
			}
		}
		return nil
	})
	return err
}

func ruleLists() []string { return []string{Allowlist, Grants, Denylist, Asklist} }

// ruleKey is what makes two entries the same rule.
type ruleKey struct{ pattern, argPattern, source string }

func (r Rule) key() ruleKey { return ruleKey{strings.TrimSpace(r.Pattern), r.ArgPattern, r.Source} }

// list names the list that a rule came from, or else the one that SaveRules would use.
func (r Rule) list() string {
	switch name, _, _ := strings.Cut(r.Where.Key[strings.LastIndex(r.Where.Key, ".")+1:], "["); {
	case name == Denylist || name == Asklist:
		return name
	case r.ExpiresAt != 0:
		return Grants
	}
	return Allowlist
}

func noteUse(entry *json5.Node, use RuleUse, at time.Time) {
	spellOut(entry)
	if last := entry.Get("lastUsedAt"); last != nil && last.Number > float64(at.UnixMilli()) && last.Number <= float64(time.Now().UnixMilli()) {
		return // a later use got here first
	}
	entry.Put("lastUsedAt", json5.NewInteger(at.UnixMilli()))
	// A hash is there to keep the arguments, which may be secret, out of the file.
	if strings.HasPrefix(use.Rule.ArgPattern, "sha256:") || strings.HasPrefix(use.Rule.Pattern, "=") {
		entry.Drop("lastUsedCommand")
	} else {
		putText(entry, "lastUsedCommand", fmt.Sprintf("%.*s", maxLastCommand, use.Command))
	}
	putText(entry, "lastResolvedPath", use.ResolvedPath)
}

// spellOut turns an entry that is a bare string into an object.
func spellOut(entry *json5.Node) {
	if entry.Kind == json5.String {
		*entry = json5.Node{Kind: json5.Object, Members: []json5.Member{{Key: "pattern", Value: json5.NewString(textOf(entry))}}}
	}
}

// putText leaves a member alone if it says text already, and removes it for no text.
func putText(object *json5.Node, key, text string) {
	if text == "" {
		object.Drop(key)
	} else if exactText(object.Get(key)) != text {
		object.Put(key, json5.NewString(text))
	}
}

// Put adds rules to one of an agent's lists, each in the place of an entry with the
// same pattern, argPattern and source if there is one.
func (d *ApprovalsDraft) Put(agent, list string, rules []Rule) error {
	if len(rules) == 0 {
		return nil
	}
	section, err := d.section(agent)
	if err != nil {
		return err
	}
	known := map[ruleKey]*json5.Node{}
	for _, p := range sectionsOf(d.root)[SectionID(agent)] {
		for _, m := range p.node.Get(list).Entries() {
			known[asRule(m.Value).key()] = m.Value
		}
	}
	for _, rule := range rules {
		entry := known[rule.key()]
		if entry == nil {
			entry = &json5.Node{Kind: json5.Object}
			known[rule.key()] = entry
			section.Ensure(list, json5.Array).Append(entry)
		}
		if list == WritePaths {
			*entry = *json5.NewString(rule.key().pattern)
		} else {
			writeRule(entry, rule)
		}
	}
	return nil
}

func writeRule(entry *json5.Node, rule Rule) {
	spellOut(entry)
	putText(entry, "id", cmp.Or(rule.ID, exactText(entry.Get("id")), newUUID()))
	putText(entry, "pattern", rule.key().pattern)
	putText(entry, "argPattern", rule.ArgPattern)
	putText(entry, sourceKey, rule.Source)
	putText(entry, "binding", rule.Binding)
	putText(entry, "reason", rule.Reason)
	putText(entry, "description", rule.Description)
	if rule.ExpiresAt != 0 {
		entry.Put("expiresAt", json5.NewInteger(rule.ExpiresAt))
	}
}

// section returns the part that an agent's changes go to, adding it if need be.
func (d *ApprovalsDraft) section(agent string) (*json5.Node, error) {
	id := SectionID(agent)
	if id == "" {
		return nil, fault.Input.Errorf("%.80q is not an agent id", agent).WithFix(fixAgentID)
	}
	if places := sectionsOf(d.root)[id]; len(places) > 0 {
		return places[len(places)-1].node, nil
	}
	return d.root.Ensure("agents", json5.Object).Ensure(id, json5.Object), nil
}

// Entry is a rule with the place in the file that holds it.
type Entry struct {
	Rule
	// Agent is an id, EveryAgent, or empty for the entries under defaults.
	Agent string `json:"agentId"`
	List  string `json:"list"`

	LastUsedAt      int64  `json:"lastUsedAt,omitempty"`
	LastUsedCommand string `json:"lastUsedCommand,omitempty"`
}

// Entries returns every entry of every list. A write path is one with only a pattern.
func (a *Approvals) Entries() (entries []Entry) {
	eachList(a.doc.Root, func(agent string, list place) {
		for _, p := range list.children() {
			entries = append(entries, entryAt(agent, list.name(), p))
		}
	})
	return entries
}

// Before returns the file as it was when it was locked.
func (d *ApprovalsDraft) Before() *Approvals { return d.base }

func entryAt(agent, list string, p place) Entry {
	entry := Entry{Rule: ruleAt(p), Agent: agent, List: list, LastUsedCommand: exactText(p.node.Get("lastUsedCommand"))}
	if at := p.node.Get("lastUsedAt"); at != nil {
		entry.LastUsedAt = int64(min(max(at.Number, 0), maxExact))
	}
	return entry
}

func eachList(root *json5.Node, visit func(agent string, list place)) {
	lists := func(agent string, section place) {
		for _, p := range section.children() {
			if p.name() == WritePaths || slices.Contains(ruleLists(), p.name()) {
				visit(agent, p)
			}
		}
	}
	lists("", place{root.Get("defaults"), keys("defaults")})
	for _, section := range (place{root.Get("agents"), keys("agents")}).children() {
		lists(SectionID(section.name()), section)
	}
}

// Remove takes out the entries that unwanted picks, and returns them. A list or an agent
// that this leaves empty goes too.
func (d *ApprovalsDraft) Remove(unwanted func(Entry) bool) (removed []Entry) {
	emptied := map[*json5.Node]bool{}
	eachList(d.root, func(agent string, list place) {
		gone := map[*json5.Node]bool{}
		for _, p := range list.children() {
			if entry := entryAt(agent, list.name(), p); unwanted(entry) {
				removed, gone[p.node] = append(removed, entry), true
			}
		}
		if list.node.Delete(func(m json5.Member) bool { return gone[m.Value] }) > 0 && len(list.node.Members) == 0 {
			emptied[list.node] = true
		}
	})
	isEmptied := func(m json5.Member) bool { return emptied[m.Value] }
	d.root.Get("defaults").Delete(isEmptied)
	d.root.Get("agents").Delete(func(m json5.Member) bool { return m.Value.Delete(isEmptied) > 0 && len(m.Value.Members) == 0 })
	return removed
}

// PruneGrants removes the grants that have ended, and counts them.
func (d *ApprovalsDraft) PruneGrants(now time.Time) (count int) {
	eachList(d.root, func(_ string, list place) {
		if list.name() == Grants {
			count += list.node.Delete(func(m json5.Member) bool { return asRule(m.Value).ExpiresAt <= now.UnixMilli() })
		}
	})
	return count
}

// SetDefault sets security, ask or askFallback under defaults.
func (d *ApprovalsDraft) SetDefault(name, value string) {
	putText(d.root.Ensure("defaults", json5.Object), name, value)
}

func randomBytes(count int) []byte {
	random := make([]byte, count)
	rand.Read(random)
	return random
}

func newUUID() string {
	b := randomBytes(16)
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // version 4
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
