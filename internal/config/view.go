package config

import (
	"math"
	"slices"
	"time"

	"github.com/creel/creel/internal/json5"
)

// place is a key of the config, and its value if it has one.
type place struct {
	node *json5.Node
	key  json5.Path
}

func (p place) source() Source {
	return Source{File: p.node.Pos.File, Line: p.node.Pos.Line, Column: p.node.Pos.Column, Key: p.key.String()}
}

// children returns the members of an object or a list.
func (p place) children() []place {
	children := make([]place, len(p.node.Entries()))
	for i, m := range p.node.Entries() {
		children[i] = place{m.Value, p.key.With(p.node.Step(i))}
	}
	return children
}

func (p place) name() string { return p.key[len(p.key)-1].Key }

// view is one key in all the places that may set it, the most general first.
type view struct {
	places []place
	field  field
}

func (c *Config) view() view {
	return view{[]place{{node: c.root}}, field{rule: schema()}}
}

func (v view) get(names ...string) view {
	for _, name := range names {
		inner := view{places: make([]place, len(v.places))}
		inner.field, _ = v.field.field(json5.Key(name))
		for i, p := range v.places {
			inner.places[i] = place{p.node.Get(name), p.key.With(json5.Key(name))}
		}
		v = inner
	}
	return v
}

// under returns v with the places of over on top.
func (v view) under(over view) view {
	return view{slices.Concat(v.places, over.places), v.field}
}

// general returns v without its overrides.
func (v view) general() view { return view{v.places[:1], v.field} }

// winner returns the most specific place that has a value, else the most general.
func (v view) winner() place {
	for _, p := range slices.Backward(v.places) {
		if p.node != nil {
			return p
		}
	}
	return v.places[0]
}

// children returns the members in every place, so that later ones override.
func (v view) children() []place {
	var all []place
	for _, p := range v.places {
		all = append(all, p.children()...)
	}
	return all
}

// setting reads the value that wins, or else the schema's default.
func setting[T any](v view, read func(*json5.Node) T) Setting[T] {
	winner := v.winner()
	if winner.node != nil {
		return settingAt(winner, read)
	}
	s := Setting[T]{ChangeWith: winner.key.String()}
	if fallback := v.field.defaultValue(); fallback != nil {
		s.Value = read(fallback)
	}
	return s
}

func settingAt[T any](p place, read func(*json5.Node) T) Setting[T] {
	source := p.source()
	return Setting[T]{Value: read(p.node), Source: source, ChangeWith: source.Key}
}

func (f field) defaultValue() *json5.Node {
	if f.fallback == "" {
		return nil
	}
	doc, err := json5.Parse("", []byte(f.fallback))
	if err != nil {
		panic(err) // the schema is a constant
	}
	return doc.Root
}

func (v view) text() Setting[string]    { return setting(v, asText) }
func (v view) texts() Setting[[]string] { return setting(v, asTexts) }
func (v view) flag() Setting[bool]      { return setting(v, func(n *json5.Node) bool { return n.Bool }) }

func (v view) count() Setting[int64] {
	return setting(v, func(n *json5.Node) int64 { return int64(min(parseSize(n), maxExact)) })
}

func (v view) duration(unit time.Duration) Setting[time.Duration] {
	const longest = 100 * 365 * 24 * time.Hour // can be added to a time without overflow
	return setting(v, func(n *json5.Node) time.Duration {
		return time.Duration(math.Ceil(min(n.Number*float64(unit), float64(longest))))
	})
}

func asText(n *json5.Node) string { return n.Text }

func asTexts(n *json5.Node) []string {
	texts := make([]string, len(n.Entries()))
	for i, m := range n.Entries() {
		texts[i] = m.Value.Text
	}
	return texts
}
