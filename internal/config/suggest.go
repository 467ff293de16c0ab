package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/creel/creel/internal/json5"
)

// unknownKey judges a member of an object whose rule does not list it.
func (c *checker) unknownKey(r *rule, m json5.Member, key json5.Path) {
	if slices.Contains(r.foreign, m.Key) {
		return
	}
	best, near := nearest(m.Key, r.fieldNames())
	first, _, dotted := strings.Cut(m.Key, ".")
	var home json5.Path
	if r.openness != named && squash(best) != squash(m.Key) {
		home = homeOf(m.Value, key)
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
		best, _ = nearest(m.Key, slices.Concat(r.fieldNames(), r.foreign))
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
func homeOf(value *json5.Node, key json5.Path) json5.Path {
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
		enclosing, _ := schema().nearest(key[:depth])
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

// suggest is the fix for a word that is not one of valid.
func suggest(word string, valid []string) string {
	best, _ := nearest(word, valid)
	return fmt.Sprintf("the nearest valid value is %q; use one of: %s", best, strings.Join(valid, ", "))
}

// nearest returns the name most like word, and whether it is so close that word
// is surely a slip for it.
func nearest(word string, names []string) (best string, near bool) {
	const longest = 64 // no name is longer, and the distance is quadratic
	word = squash(word[:min(len(word), longest)])
	least := -1
	for _, name := range names {
		plain := squash(name)
		distance := levenshtein.ComputeDistance(word, plain)
		slip := distance <= 1 || distance == 2 && len(word) >= 4 && len(plain) >= 4 && word[0] == plain[0]
		if common := min(len(word), len(plain)); common >= 3 {
			// timeout is nearer to timeoutSeconds than to any short name.
			distance = min(distance, 2+levenshtein.ComputeDistance(word[:common], plain[:common]))
		}
		if least < 0 || distance < least || distance == least && slip && !near {
			best, near, least = name, slip, distance
		}
	}
	return best, near
}

// squash makes workspace_access, workspace-access and workspaceAccess one word.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, fold(name))
}
