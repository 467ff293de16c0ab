package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/spelling"
)

// unknownKey judges a member of an object whose rule does not list it.
func (c *checker) unknownKey(r *rule, m json5.Member, key json5.Path) {
	if slices.Contains(r.foreign, m.Key) {
		return
	}
	best, near := spelling.Nearest(m.Key, r.fieldNames())
	first, _, dotted := strings.Cut(m.Key, ".")
	var home json5.Path
	if r.openness != named && spelling.Squash(best) != spelling.Squash(m.Key) {
		home = homeOf(c.top, m.Value, key)
	}
	if home == nil && !near && r.openness == closed {
		home = homeInMap(r, m.Value, key)
	}
	switch {
	case r.moved[m.Key] != "":
		c.fail(m.Pos, key, "this key is no longer in use", r.moved[m.Key])
	case dotted && slices.Contains(r.fieldNames(), first):
		c.fail(m.Pos, key, "a key with dots in it is one name, not a path", fmt.Sprintf("nest it, as %s: { ... }", first))
	case home != nil:
		c.fail(m.Pos, key, "this key belongs under "+orTop(home[:len(home)-1]), "move it to "+home.String())
	case near && r.openness != closed:
		c.fail(m.Pos, key, fmt.Sprintf("unknown key; the nearest valid name is %q", best), "rename it to "+best)
	case r.openness == closed:
		best, _ = spelling.Nearest(m.Key, slices.Concat(r.fieldNames(), r.foreign))
		c.fail(m.Pos, key, fmt.Sprintf("unknown key; the nearest valid name is %q", best),
			"rename or remove it; Creel's keys here are: "+strings.Join(r.fieldNames(), ", "))
	case r.openness == shared:
		c.warn(m.Pos, key, "neither Creel nor OpenClaw 2026.9.6 has this key, so it is passed over", "check its name")
	}
}

func orTop(path json5.Path) string {
	if len(path) == 0 {
		return "the top level"
	}
	return path.String()
}

// homeOf returns the place where a value written at key would be valid under the
// same name, or nil. It prefers a place that the value fits, then one whose path
// ends most like key, then the closest.
func homeOf(top *rule, value *json5.Node, key json5.Path) json5.Path {
	var home json5.Path
	var best []int
	var search func(r *rule, at json5.Path)
	search = func(r *rule, at json5.Path) {
		for _, f := range r.fields {
			if f.name == key[len(key)-1].Key {
				place := at.With(json5.Key(f.name))
				if score := []int{misfit(f.rule, value), -commonSuffix(place, key)}; home == nil || slices.Compare(score, best) < 0 {
					home, best = place, score
				}
			}
			if f.fields != nil {
				search(f.rule, at.With(json5.Key(f.name)))
			}
		}
	}
	for depth := range slices.Backward(key) {
		enclosing, _ := top.nearest(key[:depth])
		search(enclosing.rule, key[:depth])
	}
	return home
}

// homeInMap is homeOf for an entry written beside its map, as agents.build is.
func homeInMap(r *rule, value *json5.Node, key json5.Path) json5.Path {
	for _, f := range r.fields {
		if f.names != nil && len(value.Members) > 0 && misfit(f.each, value) == 0 {
			return key[:len(key)-1].With(json5.Key(f.name), key[len(key)-1])
		}
	}
	return nil
}

// misfit counts what is wrong with value under r, looking one level deep.
func misfit(r *rule, value *json5.Node) int {
	if !r.takes(value.Kind) || r.enum != nil && !slices.Contains(r.enum, value.Text) {
		return 1 + len(value.Members)
	}
	count := 0
	for i := range value.Members {
		if _, ok := r.field(value.Step(i)); !ok {
			count++
		}
	}
	return count
}

func commonSuffix(a, b json5.Path) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
