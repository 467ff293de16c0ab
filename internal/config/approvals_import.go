package config

import (
	"bytes"
	"slices"

	"github.com/creel/creel/internal/json5"
)

// ParseApprovals reads an approvals document held in memory, or the one inside what
// `approvals get --json` prints. Its name appears in messages.
func ParseApprovals(name string, data []byte) (*Approvals, error) {
	doc, err := parseDocument(name, data)
	if err != nil {
		return nil, err
	}
	if !isReport(doc.Root) {
		return parseApprovals(name, data)
	}
	inner := doc.Root.Get("file")
	if err := checkApprovals(inner); err != nil {
		return nil, err
	}
	return parseApprovals(name, inner.Indented())
}

func isReport(root *json5.Node) bool {
	return root.Get("file") != nil && (root.Get("hash") != nil || root.Get("path") != nil || root.Get("exists") != nil)
}

// FileKind is what a file holds.
type FileKind string

// The kinds of file. One that is unclear has only keys that both kinds have.
const (
	UnclearKind   FileKind = ""
	ConfigKind    FileKind = "a config"
	ApprovalsKind FileKind = "exec approvals"
)

// Identify tells a config from exec approvals by their keys.
func Identify(name string, data []byte) (FileKind, error) {
	doc, err := parseDocument(name, data)
	if err != nil {
		return UnclearKind, err
	}
	kind := UnclearKind
	for _, m := range doc.Root.Members {
		switch {
		case m.Key == "agents":
		case m.Key == includeKey || slices.Contains(schema().fieldNames(), m.Key) || slices.Contains(schema().foreign, m.Key):
			return ConfigKind, nil
		case isReport(doc.Root) || slices.Contains(approvalsSchema().fieldNames(), m.Key):
			kind = ApprovalsKind
		}
	}
	if agents := doc.Root.Get("agents").Entries(); kind == UnclearKind && len(agents) > 0 {
		ofConfig := func(m json5.Member) bool {
			return slices.Contains([]string{"defaults", "entries", "list", "ownership", includeKey}, m.Key)
		}
		if kind = ApprovalsKind; slices.ContainsFunc(agents, ofConfig) {
			kind = ConfigKind
		}
	}
	return kind, nil
}

// WithoutSocket returns the document in today's form, for another state directory, which
// must have a socket and a token of its own.
func (a *Approvals) WithoutSocket() (*Approvals, error) {
	d := a.draft()
	d.Modernize()
	d.root.Drop("socket")
	data, err := a.doc.Rewrite(d.root)
	if err != nil {
		return nil, err
	}
	return parseApprovals(a.file, data)
}

// ReplaceApprovals makes with the whole file, but for the socket's path and token, which
// stay unless it has its own. A file that is damaged, or would lose an entry, is backed up.
func (c *Change) ReplaceApprovals(with *Approvals) error {
	file, root := ApprovalsFile(c.state), with.doc.Root.Clone()
	read, _ := takeSnapshot(file, json5.MaxSize, 0) // if it cannot be read, saving says so
	if read != nil {
		if old, err := json5.Parse(file, read.data); err == nil {
			for _, name := range []string{"path", "token"} {
				if kept := textOf(old.Root.Get("socket").Get(name)); kept != "" && textOf(root.Get("socket").Get(name)) == "" {
					root.Ensure("socket", json5.Object).Put(name, json5.NewString(kept))
				}
			}
		}
	}
	root.Put("version", json5.NewInteger(approvalsVersion))
	data, err := with.doc.Rewrite(root)
	if err != nil {
		return err
	}
	if _, err := parseApprovals(file, data); err != nil { // the damage was in what was kept
		root.Get("socket").Drop("path")
		if data, err = with.doc.Rewrite(root); err != nil {
			return err
		}
	}
	old, damage := LoadApprovals(c.state)
	if damage != nil || read == nil || !bytes.Equal(read.data, data) {
		c.replaced = append(c.replaced, fileWrite{path: file, data: data, private: true, backUp: damage != nil || !with.holdsEntriesOf(old)})
	}
	return nil
}

func (a *Approvals) holdsEntriesOf(other *Approvals) bool {
	type placed struct {
		ruleKey
		agent, list string
	}
	held := map[placed]bool{}
	for _, e := range a.Entries() {
		held[placed{e.key(), e.Agent, e.List}] = true
	}
	return !slices.ContainsFunc(other.Entries(), func(e Entry) bool { return !held[placed{e.key(), e.Agent, e.List}] })
}

// Merged says how one file was added to another.
type Merged struct {
	// Added is what was not set before, and Kept what stays although it differs.
	Added, Kept []string
	// Occupied is set if the file had settings of its own.
	Occupied bool
}

// MergeApprovals adds what from says and the approvals file does not.
func (c *Change) MergeApprovals(from *Approvals) (merged Merged, err error) {
	var d *ApprovalsDraft
	if exists(ApprovalsFile(c.state)) {
		if d, err = c.Approvals(); err != nil {
			return merged, err
		}
	} else {
		// Taken whole, it keeps its comments. The draft only serves to list what it has.
		if err = c.ReplaceApprovals(from); err != nil {
			return merged, err
		}
		d = &ApprovalsDraft{root: &json5.Node{Kind: json5.Object}}
	}
	merged.Occupied = len(d.root.Get("defaults").Entries()) > 0 ||
		slices.ContainsFunc(d.root.Get("agents").Entries(), func(m json5.Member) bool { return len(m.Value.Members) > 0 })

	d.Modernize() // so that each agent has one part
	source := from.doc.Root.Clone()
	if defaults := source.Get("defaults"); len(defaults.Entries()) > 0 {
		mergeSection(d.root.Ensure("defaults", json5.Object), defaults, keys("defaults"), &merged)
	}
	own := sectionsOf(d.root)
	for _, section := range (place{source.Get("agents"), keys("agents")}).children() {
		id := SectionID(section.name())
		if own[id] == nil {
			own[id] = []place{{node: &json5.Node{Kind: json5.Object}}}
			d.root.Ensure("agents", json5.Object).Put(id, own[id][0].node)
		}
		mergeSection(own[id][0].node, section.node, section.key, &merged)
	}
	if len(merged.Added) == 0 {
		c.approvals = nil
	}
	return merged, nil
}
