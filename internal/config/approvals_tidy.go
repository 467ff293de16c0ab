package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/creel/creel/internal/json5"
)

// Document returns the file as JSON in today's form, without the socket's token.
func (a *Approvals) Document() []byte {
	d := a.draft()
	d.Modernize()
	document := &json5.Node{Kind: json5.Object}
	document.Put("version", d.root.Get("version"))
	if socket := d.root.Get("socket"); textOf(socket.Get("path")) != "" {
		socket.Drop("token")
		document.Put("socket", socket)
	}
	document.Put("defaults", d.root.Ensure("defaults", json5.Object))
	document.Put("agents", d.root.Ensure("agents", json5.Object))
	return document.JSON()
}

// Modernize rewrites the older forms, which changes nothing of what the file means, and
// says what each was.
func (d *ApprovalsDraft) Modernize() (older []string) {
	if d.root.Get("version") == nil {
		d.root.Put("version", json5.NewInteger(approvalsVersion))
		older = append(older, "version is missing, and is taken as 1")
	}
	sections, agents := sectionsOf(d.root), d.root.Get("agents")
	folded, renamed := map[string]bool{}, map[string]string{}
	for _, id := range slices.Sorted(maps.Keys(sections)) {
		places := sections[id]
		strongest := places[len(places)-1]
		renamed[strongest.name()] = id
		for _, p := range slices.Backward(places) {
			if p.name() != id {
				older = append(older, fmt.Sprintf("%s stands for %s", p.key, keys("agents", id)))
			}
			if p.node != strongest.node {
				mergeSection(strongest.node, p.node, nil, new(Merged))
				folded[p.name()] = true
			}
		}
	}
	agents.Delete(func(m json5.Member) bool { return folded[m.Key] })
	for i, m := range agents.Entries() {
		agents.Members[i].Key = renamed[m.Key]
	}

	eachList(d.root, func(_ string, list place) {
		count := 0
		for _, m := range list.node.Members {
			// Creel's own lists have no older form.
			bare := m.Value.Kind == json5.String && list.name() == Allowlist
			if bare {
				spellOut(m.Value)
			}
			if m.Value.Delete(isLeftover) > 0 || bare {
				count++
			}
		}
		if count > 0 {
			older = append(older, fmt.Sprintf("%s has %s in an older form (a bare string, a null or commandText)", list.key, countEntries(count)))
		}
	})
	return older
}

func isLeftover(m json5.Member) bool { return m.Key == "commandText" || m.Value.Kind == json5.Null }

func countEntries(count int) string {
	if count == 1 {
		return "1 entry"
	}
	return fmt.Sprint(count, " entries")
}

// mergeSection adds to into the settings and entries of from that it lacks.
func mergeSection(into, from *json5.Node, at json5.Path, merged *Merged) {
	for _, m := range from.Entries() {
		key, own := at.With(json5.Key(m.Key)), into.Get(m.Key)
		switch {
		case m.Value.Kind == json5.Array && (own == nil || own.Kind == json5.Array):
			if count := mergeList(into, m); count > 0 {
				merged.Added = append(merged.Added, fmt.Sprintf("%s: %s", key, countEntries(count)))
			}
		case own == nil:
			into.Put(m.Key, m.Value)
			merged.Added = append(merged.Added, fmt.Sprintf("%s: %s", key, m.Value.JSON()))
		case !same(own, m.Value):
			merged.Kept = append(merged.Kept, fmt.Sprintf("%s: %s, not %s", key, own.JSON(), m.Value.JSON()))
		}
	}
}

func mergeList(section *json5.Node, list json5.Member) (count int) {
	identity := func(n *json5.Node) Rule {
		rule := asRule(n)
		if rule.Pattern == "" { // it is of mcpTools
			return Rule{Pattern: exactText(n.Get("server")), ArgPattern: exactText(n.Get("tool"))}
		}
		rule.ID, rule.Reason, rule.Description = "", "", ""
		return rule
	}
	known := map[Rule]bool{}
	for _, m := range section.Get(list.Key).Entries() {
		known[identity(m.Value)] = true
	}
	for _, m := range list.Value.Members {
		if !known[identity(m.Value)] {
			section.Ensure(list.Key, json5.Array).Append(m.Value)
			count++
		}
	}
	return count
}
