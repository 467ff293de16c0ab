package config

import (
	"math"
	"slices"
	"strings"

	"github.com/creel/creel/internal/json5"
)

// rule says what a value may be. The tree of rules in schema.go drives
// validation, suggestions, defaults and the JSON Schema alike.
type rule struct {
	kind json5.Kind
	// either, if set, stands for the rest: the value follows the first of its own
	// kind, and among objects, of its own "source".
	either []*rule

	enum     []string
	pattern  string // a regular expression that Go and ECMAScript read alike
	example  string // of the pattern
	nonEmpty bool
	fill     fill

	whole    bool
	min, max float64

	fields   []field
	required []string
	foreign  []string          // OpenClaw's keys here, which are passed over
	moved    map[string]string // keys that are not valid here, with their fix
	openness openness
	names    *rule // for the keys of a map
	each     *rule // for the values of a map, or the elements of a list

	// check sees a container as written, and a scalar once it passed all the rest.
	check func(*json5.Node) *flaw
}

// field is a named member of an object.
type field struct {
	name string
	*rule
	fallback string // the default, as JSON, or empty
	doc      string
}

// fill says what is done to a string after ${NAME} is replaced.
type fill uint8

const (
	fillNothing fill = iota
	fillHome         // a leading ~
	fillPath         // that, and a relative path is taken from the config's directory
)

// openness says what becomes of a key that an object's rule does not list.
type openness uint8

const (
	// closed makes it an error.
	closed openness = iota
	// shared is for an object that is mostly OpenClaw's and gains keys with each
	// release: only what looks like one of Creel's keys gone astray is an error.
	shared
	// named is for keys that others choose: only a near miss is an error.
	named
)

// flaw is what a rule's check found.
type flaw struct {
	what, fix string
	doubt     bool // only worth a warning
}

func boolean() *rule  { return &rule{kind: json5.Bool} }
func anyText() *rule  { return &rule{kind: json5.String} }
func text() *rule     { return &rule{kind: json5.String, nonEmpty: true} }
func hostPath() *rule { return &rule{kind: json5.String, nonEmpty: true, fill: fillPath} }
func texts() *rule    { return listOf(anyText()) }

func oneOf(values ...string) *rule { return &rule{kind: json5.String, enum: values} }

func matching(pattern, example string) *rule {
	return &rule{kind: json5.String, pattern: pattern, example: example}
}

func number(least float64) *rule { return &rule{kind: json5.Number, min: least, max: math.Inf(1)} }

func integer(least float64) *rule { return between(least, math.Inf(1)) }

func between(least, most float64) *rule {
	return &rule{kind: json5.Number, whole: true, min: least, max: most}
}

func listOf(each *rule) *rule       { return &rule{kind: json5.Array, each: each} }
func mapOf(names, each *rule) *rule { return &rule{kind: json5.Object, names: names, each: each} }
func object(fields ...field) *rule  { return &rule{kind: json5.Object, fields: fields} }
func either(rules ...*rule) *rule   { return &rule{either: rules} }

func (r *rule) checked(check func(*json5.Node) *flaw) *rule {
	r.check = check
	return r
}

func (r *rule) withHome() *rule {
	r.fill = fillHome
	return r
}

func (r *rule) requires(names ...string) *rule {
	r.required = names
	return r
}

// beside names OpenClaw's keys in the same object, separated by blanks.
func (r *rule) beside(openness openness, foreign string) *rule {
	r.openness, r.foreign = openness, strings.Fields(foreign)
	return r
}

func (r *rule) redirects(moved map[string]string) *rule {
	r.moved = moved
	return r
}

func (r *rule) alternatives() []*rule {
	if r.either != nil {
		return r.either
	}
	return []*rule{r}
}

// takes reports whether a value of this kind can be valid.
func (r *rule) takes(kind json5.Kind) bool {
	return slices.ContainsFunc(r.alternatives(), func(r *rule) bool { return r.kind == kind })
}

// field returns the rule for one step into a value, if Creel has one.
func (r *rule) field(step json5.Step) (field, bool) {
	for _, r := range r.alternatives() {
		if r.each != nil && step.IsKey() == (r.kind == json5.Object) {
			return field{rule: r.each}, true
		}
		for _, f := range r.fields {
			if f.name == step.Key {
				return f, true
			}
		}
	}
	return field{}, false
}

// nearest follows path as far as Creel's rules go, and returns the steps left.
func (r *rule) nearest(path json5.Path) (field, json5.Path) {
	last := field{rule: r}
	for ; len(path) > 0; path = path[1:] {
		next, ok := last.field(path[0])
		if !ok {
			break
		}
		last = next
	}
	return last, path
}

func (r *rule) fieldNames() []string {
	names := make([]string, len(r.fields))
	for i, f := range r.fields {
		names[i] = f.name
	}
	return names
}
