package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/json5"
)

// extract returns the part of the config that Creel reads, as one tree that means the
// same in another directory. Variables stay as written, so no secret is filled in.
func (c *Config) extract() *json5.Node {
	root := c.copyOut(schema(), c.written, c.root)
	if agents := root.Get("agents"); len(c.roster.ids) > 0 {
		entries := &json5.Node{Kind: json5.Object}
		for _, id := range c.roster.ids {
			agent := root.At(c.roster.byID[id].key)
			agent.Drop("id")
			entries.Members = append(entries.Members, json5.Member{Key: id, Value: agent})
		}
		agents.Drop("list")
		agents.Put("entries", entries)
	}

	// The other providers serve OpenClaw's channels and models, and may hold their keys.
	used := map[string]bool{}
	eachValue(root.Get("agents"), func(n *json5.Node) {
		if source := exactText(n.Get(sourceKey)); source != "" && n.Get("id") != nil {
			used[cmp.Or(exactText(n.Get("provider")), exactText(c.root.Get("secrets").Get("defaults").Get(source)), "default")] = true
		}
	})
	root.Get("secrets").Drop("egressProxy")
	root.Get("secrets").Get("providers").Delete(func(m json5.Member) bool { return !used[m.Key] })
	if len(used) == 0 {
		root.Drop("secrets")
	}

	vars := newVariables(nil, nil)
	eachValue(root, func(n *json5.Node) { vars.substitute(exactText(n)) })
	for _, m := range inlineVars(c.written).Entries() {
		if _, needed := vars.consulted[m.Key]; needed {
			root.Ensure("env", json5.Object).Ensure("vars", json5.Object).Put(m.Key, m.Value)
		}
	}
	return root
}

// copyOut returns as much of written as the checker kept.
func (c *Config) copyOut(r *rule, written, kept *json5.Node) *json5.Node {
	out := &json5.Node{Kind: written.Kind, Bool: written.Bool, Number: written.Number, Text: written.Text}
	if path := textOf(written); r.fill == fillPath && !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "${") {
		out.Text = fromDir(filepath.Dir(c.file), path)
	}
	rest := kept.Members
	for i, m := range written.Members {
		if len(rest) == 0 || rest[0].Pos != m.Pos {
			continue
		}
		f, _ := r.field(written.Step(i))
		value := c.copyOut(f.rule, m.Value, rest[0].Value)
		if rest = rest[1:]; f.name == "" || value.Kind != json5.Object || len(value.Members) > 0 || len(m.Value.Members) == 0 {
			out.Members = append(out.Members, json5.Member{Key: m.Key, Value: value})
		}
	}
	return out
}

func eachValue(n *json5.Node, visit func(*json5.Node)) {
	for _, m := range n.Entries() {
		visit(m.Value)
		eachValue(m.Value, visit)
	}
}

// ReplaceConfig makes Creel's part of from the whole of creel.json, and backs up what was there.
func (c *Change) ReplaceConfig(from *Config) error {
	file, data := filepath.Join(c.state.Config, creelFile), from.extract().Indented()
	if err := (&loader{dir: c.state.Config, file: file}).mayWrite(file); err != nil {
		return err
	}
	if _, err := Parse(file, data, c.env); err != nil {
		return err
	}
	if old, err := takeSnapshot(file, json5.MaxSize, 0); err != nil || !slices.Equal(old.data, data) {
		c.replaced = append(c.replaced, fileWrite{path: file, data: data, backUp: true})
	}
	return nil
}

// MergeConfig adds what Creel's part of from says and the config does not.
func (c *Change) MergeConfig(from *Config) (Merged, error) {
	d, err := c.Config()
	if err != nil {
		return Merged{}, err
	}
	check := *d.loader
	own, err := check.config()
	if err != nil {
		return Merged{}, err
	}
	m := configMerger{Draft: d, agents: own.roster, Merged: Merged{Occupied: len(own.extract().Members) > 0}}
	m.merge(from.extract(), d.loader.root, nil)
	return m.Merged, nil
}

type configMerger struct {
	*Draft
	Merged
	agents roster
}

func (m *configMerger) merge(from, own *json5.Node, at json5.Path) {
	switch {
	case own == nil:
		m.Set(at, from)
		m.noteAdded(from, at)
	case !isBlock(from) || !isBlock(own):
		if !same(from, own) {
			m.Kept = append(m.Kept, at.String())
		}
	default:
		for _, member := range from.Members {
			key, value := at.With(json5.Key(member.Key)), own.Get(member.Key)
			switch {
			case slices.Equal(key, keys("agents", "entries")):
				m.mergeAgents(member.Value)
			case value == nil && setsPolicy(own, key):
				m.Kept = append(m.Kept, key.String())
			default:
				m.merge(member.Value, value, key)
			}
		}
	}
}

// mergeAgents finds each agent wherever the config lists it.
func (m *configMerger) mergeAgents(entries *json5.Node) {
	for _, agent := range entries.Members {
		own, listed := m.agents.byID[agent.Key]
		if listed {
			m.merge(agent.Value, m.Written(own.key), own.key)
		} else {
			m.merge(agent.Value, nil, keys("agents", "entries", agent.Key))
		}
	}
}

// setsPolicy reports whether key is one form of an exec policy that block has in another.
func setsPolicy(block *json5.Node, key json5.Path) bool {
	forms := []string{"mode", "security", "ask"}
	return len(key) > 1 && key[len(key)-2].Key == "exec" && slices.Contains(forms, key[len(key)-1].Key) &&
		slices.ContainsFunc(forms, func(name string) bool { return block.Get(name) != nil })
}

// isBlock is false of a SecretRef or a provider, whose parts only make sense together.
func isBlock(n *json5.Node) bool { return n.Kind == json5.Object && n.Get(sourceKey) == nil }

func (m *configMerger) noteAdded(value *json5.Node, at json5.Path) {
	switch key := at.String(); {
	case isBlock(value) && len(value.Members) > 0:
		for _, member := range value.Members {
			m.noteAdded(member.Value, at.With(json5.Key(member.Key)))
		}
	case MayLog(key):
		m.Added = append(m.Added, key+": "+string(value.JSON()))
	default:
		m.Added = append(m.Added, key)
	}
}
