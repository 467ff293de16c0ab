package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
)

// Snapshot is the approvals file without its socket's token, in OpenClaw's shape.
type Snapshot struct {
	Path   string          `json:"path"`
	Exists bool            `json:"exists"`
	Hash   string          `json:"hash"`
	File   json.RawMessage `json:"file"`
	// Warnings point out the entries that do not do what they seem to.
	Warnings []string `json:"warnings,omitempty"`
	// Backup is where a replacement put the old file.
	Backup string `json:"backup,omitempty"`
	// Effective is left out after a change.
	Effective *EffectivePolicy `json:"effectivePolicy,omitempty"`

	Entries []config.Entry `json:"-"`
}

func (a Admin) snapshot() (*Snapshot, *config.Approvals, error) {
	approvals, err := config.LoadApprovals(a.State)
	if err != nil {
		return nil, nil, err
	}
	s := &Snapshot{Path: approvals.File(), Exists: approvals.Exists(), Hash: approvals.Hash(), File: approvals.Document(), Entries: approvals.Entries()}
	for _, entry := range s.Entries {
		if flaw := flawOf(entry); flaw != "" {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s: %s", entry.Where, flaw))
		}
	}
	return s, approvals, nil
}

// flawOf says what keeps an entry from working as written, if anything does.
func flawOf(entry config.Entry) string {
	rule, effect := entry.Rule, "it allows nothing: "
	if !allows(entry) {
		// Here it does not matter what wrote the entry, only whether its argPattern compiles.
		rule, effect = config.Rule{Pattern: "*", ArgPattern: rule.ArgPattern}, "it matches whatever the arguments are: "
		if strings.HasPrefix(rule.ArgPattern, "sha256:") {
			return ""
		}
	}
	if why := policy.Inactive(rule); why != "" {
		return effect + why
	}
	return ""
}

func allows(entry config.Entry) bool {
	return entry.List == config.Allowlist || entry.List == config.Grants
}

// Approvals returns the file, and the policy that it and the config come to.
func (a Admin) Approvals() (*Snapshot, error) {
	s, approvals, err := a.snapshot()
	if err != nil {
		return nil, err
	}
	loaded, err := config.Load(a.State.Config, a.Env)
	if err != nil {
		s.Effective = &EffectivePolicy{Scopes: []Scope{}, Note: "Nothing runs until the config is mended: " + err.Error()}
		return s, nil //nolint:nilerr // the file is still worth showing
	}
	s.Effective = effectivePolicy(loaded, approvals)
	return s, nil
}

// SetApprovals replaces the file, damaged or not, with a document of this name.
func (a Admin) SetApprovals(ctx context.Context, name string, data []byte) (*Snapshot, error) {
	with, err := config.ParseApprovals(name, data)
	if err != nil {
		return nil, err
	}
	saved, err := config.Update(ctx, a.State, a.Env, func(c *config.Change) error { return c.ReplaceApprovals(with) })
	if err != nil {
		return nil, err
	}
	if err := a.recordSaved(saved, nil, []string{"replaced from " + name + " with " + summary(with)}); err != nil {
		return nil, err
	}
	s, _, err := a.snapshot()
	if err == nil && len(saved) > 0 {
		s.Backup = saved[0].Backup
	}
	return s, err
}

// summary says for the audit log what a whole file comes to.
func summary(approvals *config.Approvals) string {
	parts := []string{fmt.Sprintf("%d entries", len(approvals.Entries()))}
	seen := map[config.Source]bool{}
	for _, id := range append([]string{config.EveryAgent}, approvals.AgentIDs()...) {
		rules := approvals.Agent(id)
		for _, s := range []config.Setting[string]{rules.Security, rules.Ask, rules.AskFallback} {
			if s.Source.IsSet() && !seen[s.Source] {
				parts, seen[s.Source] = append(parts, s.Source.Key+" "+s.Value), true
			}
		}
	}
	return strings.Join(parts, ", ")
}

// ListEdit is the outcome of adding to a list or removing from it.
type ListEdit struct {
	*Snapshot
	// Changed holds the entries added or removed. If there are none, nothing was written.
	Changed []config.Entry `json:"-"`
}

// AddEntry puts an entry in its agent's list, unless it is there.
func (a Admin) AddEntry(ctx context.Context, entry config.Entry) (*ListEdit, error) {
	entry, err := cleaned(entry)
	if err != nil {
		return nil, err
	}
	if flaw := flawOf(entry); flaw != "" {
		return nil, fault.Input.Errorf("%s was not added, as %s", Describe(entry), flaw).WithFix("correct it, and put it in single quotes so that the shell leaves it alone")
	}
	if entry.Agent != config.EveryAgent {
		loaded, err := config.Load(a.State.Config, a.Env)
		if err == nil {
			_, err = loaded.Agent(entry.Agent)
		}
		if err != nil {
			return nil, err
		}
	}
	return a.editList(ctx, "added", func(d *config.ApprovalsDraft) ([]config.Entry, error) {
		if slices.ContainsFunc(d.Before().Entries(), func(old config.Entry) bool {
			return samePattern(old, entry) && old.ArgPattern == entry.ArgPattern && old.Source == "" && cmp.Or(entry.Reason, old.Reason) == old.Reason
		}) {
			return nil, nil
		}
		return []config.Entry{entry}, d.Put(entry.Agent, entry.List, []config.Rule{entry.Rule})
	})
}

// RemoveEntry takes from an agent's list the entries with this pattern: all of them, or
// if it has an ArgPattern, those with that too.
func (a Admin) RemoveEntry(ctx context.Context, entry config.Entry) (*ListEdit, error) {
	entry, err := cleaned(entry)
	if err != nil {
		return nil, err
	}
	return a.editList(ctx, "removed", func(d *config.ApprovalsDraft) ([]config.Entry, error) {
		return d.Remove(func(old config.Entry) bool {
			return samePattern(old, entry) && cmp.Or(entry.ArgPattern, old.ArgPattern) == old.ArgPattern
		}), nil
	})
}

func cleaned(entry config.Entry) (config.Entry, error) {
	agent := entry.Agent
	entry.Pattern, entry.Agent = strings.TrimSpace(entry.Pattern), config.SectionID(agent)
	switch {
	case entry.Pattern == "":
		return entry, fault.Input.Errorf("the pattern is empty").WithFix("give a name such as rg, or a glob such as '~/.local/bin/*'")
	case entry.Agent == "":
		return entry, fault.Input.Errorf("%.80q is not an agent id", agent).WithFix("name an agent, or '*' for all")
	}
	return entry, nil
}

// samePattern counts an entry under defaults as one for every agent, which it is.
func samePattern(old, entry config.Entry) bool {
	return old.List == entry.List && old.Pattern == entry.Pattern && cmp.Or(old.Agent, config.EveryAgent) == entry.Agent
}

func (a Admin) editList(ctx context.Context, verb string, change func(*config.ApprovalsDraft) ([]config.Entry, error)) (*ListEdit, error) {
	edit := new(ListEdit)
	_, err := config.EditApprovals(ctx, a.State, func(d *config.ApprovalsDraft) (err error) {
		edit.Changed, err = change(d)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(edit.Changed) > 0 {
		changes := make([]string, len(edit.Changed))
		for i, entry := range edit.Changed {
			changes[i] = verb + " " + Describe(entry)
		}
		if err := a.recordSaved([]config.Saved{{File: config.ApprovalsFile(a.State)}}, nil, changes); err != nil {
			return nil, err
		}
	}
	edit.Snapshot, _, err = a.snapshot()
	return edit, err
}

// Describe names an entry and its place.
func Describe(entry config.Entry) string {
	text := fmt.Sprintf("%q", entry.Pattern)
	if entry.ArgPattern != "" {
		text += fmt.Sprintf(" with argPattern %q", entry.ArgPattern)
	}
	if entry.Agent == "" || entry.Agent == config.EveryAgent {
		return fmt.Sprintf("%s (%s of every agent)", text, entry.List)
	}
	return fmt.Sprintf("%s (%s of agent %s)", text, entry.List, entry.Agent)
}
