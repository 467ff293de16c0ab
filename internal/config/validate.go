package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/spelling"
)

// sourceKey tells apart the objects that one rule may stand for.
const sourceKey = "source"

// checker holds a tree against the schema, and copies out Creel's part of it.
type checker struct {
	*findings
	top *rule
	// vars is nil for a file that has neither ${NAME} nor $include.
	vars     *variables
	dir      string
	unusable map[*json5.Node]problem
}

// value returns n with its strings filled in and only the members that are
// Creel's and valid; or nil, if n itself is not valid.
func (c *checker) value(r *rule, n *json5.Node, at json5.Path) *json5.Node {
	before := len(c.problems)
	chosen := c.choose(r, n, at)
	if chosen == nil {
		return nil
	}
	check := chosen.check
	if check == nil {
		check = r.check
	}
	if n.Kind >= json5.Array {
		// This comes first, and from n as written, so that mending a member never
		// uncovers a problem and gets refused for it.
		if check != nil {
			c.report(n, at, check(n))
		}
		return c.members(chosen, n, at)
	}
	out := n
	switch n.Kind {
	case json5.String:
		out = c.text(chosen, n, at)
	case json5.Number:
		c.report(n, at, checkNumber(chosen, n.Number))
	}
	if _, unusable := c.unusable[out]; check != nil && !unusable && len(c.problems) == before {
		c.report(n, at, check(out))
	}
	if len(c.problems) > before {
		return nil
	}
	return out
}

// report records a flaw of n, quoting a scalar as it was written.
func (c *checker) report(n *json5.Node, at json5.Path, f *flaw) {
	if f == nil {
		return
	}
	what := f.what
	if n.Kind < json5.Array && !holdsSecret(at) {
		what = brief(n) + " " + what
	}
	if f.doubt {
		c.warn(n.Pos, at, what, f.fix)
	} else {
		c.fail(n.Pos, at, what, f.fix)
	}
}

// holdsSecret reports whether the value at a key may be a secret in plain text.
func holdsSecret(at json5.Path) bool {
	if len(at) < 2 {
		return false
	}
	return at[len(at)-2].Key == "env" || strings.HasSuffix(at[len(at)-1].Key, "Data")
}

func brief(n *json5.Node) string {
	const most = 80
	if n.Kind == json5.String {
		return fmt.Sprintf("%.*q", most, n.Text)
	}
	return fmt.Sprintf("%.*s", most, n.Text)
}

// choose returns the alternative of r that n must follow, or nil.
func (c *checker) choose(r *rule, n *json5.Node, at json5.Path) *rule {
	var sources []string
	for _, option := range r.alternatives() {
		if option.kind != n.Kind {
			continue
		}
		tag, tagged := option.field(json5.Key(sourceKey))
		if !tagged || tag.name == "" || tag.enum == nil {
			return option
		}
		if source := n.Get(sourceKey); source != nil && source.Text == tag.enum[0] {
			return option
		}
		sources = append(sources, tag.enum[0])
	}
	switch source := n.Get(sourceKey); {
	case c.failedInclude(n):
	case sources == nil:
		c.fail(n.Pos, at, fmt.Sprintf("must be %s, not %s", r.wants(), n.Kind), fixKind(r, n, holdsSecret(at)))
	case source == nil:
		c.fail(n.Pos, at, "has no source", "add source, with one of: "+strings.Join(sources, ", "))
	default:
		c.value(oneOf(sources...), source, at.With(json5.Key(sourceKey)))
	}
	return nil
}

// failedInclude reports whether n lacks what an $include was to give, which is reported.
func (c *checker) failedInclude(n *json5.Node) bool { return c.vars != nil && n.Get(includeKey) != nil }

func (r *rule) wants() string {
	var kinds []string
	for _, option := range r.alternatives() {
		kinds = append(kinds, option.kind.String())
	}
	return strings.Join(slices.Compact(kinds), " or ")
}

func fixKind(r *rule, n *json5.Node, secret bool) string {
	_, notNumber := strconv.ParseFloat(n.Text, 64)
	switch {
	case r.enum != nil:
		return "use one of: " + strings.Join(r.enum, ", ")
	case n.Kind == json5.Null:
		return "give it a value, or remove the key"
	case n.Kind == json5.String && (r.takes(json5.Number) && notNumber == nil || r.takes(json5.Bool) && (n.Text == "true" || n.Text == "false")):
		return "remove the quotes"
	case n.Kind < json5.String && r.takes(json5.String):
		return "put it in quotes"
	case r.kind == json5.Array && r.each.takes(n.Kind):
		return "put it in square brackets"
	case r.fields != nil:
		return "write an object with some of these keys: " + strings.Join(r.fieldNames(), ", ")
	case secret:
		return `write text, or a SecretRef such as { source: "env", id: "API_TOKEN" }`
	}
	return "write " + r.wants()
}

func checkNumber(r *rule, value float64) *flaw {
	if value >= r.min && value <= r.max && !math.IsInf(value, 0) && (!r.whole || value == math.Trunc(value)) {
		return nil
	}
	want := "a number"
	if r.whole {
		want = "a whole number"
	}
	if math.IsInf(r.max, 0) {
		return wrong("is out of range", fmt.Sprintf("use %s, %v or more", want, r.min))
	}
	return wrong("is out of range", fmt.Sprintf("use %s from %.0f to %.0f", want, r.min, r.max))
}

func (c *checker) text(r *rule, n *json5.Node, at json5.Path) *json5.Node {
	out := *n
	var unset []string
	if c.vars != nil {
		out.Text, unset = c.vars.substitute(n.Text)
	}
	for _, name := range unset {
		c.warn(n.Pos, at, "${"+name+"} is not set, so it stays as written", "set it, or write $${"+name+"} if that text is meant")
	}
	if f := checkText(r, out.Text); f != nil {
		c.report(n, at, f)
		return &out
	}
	if r.fill == fillNothing {
		return &out
	}
	path, err := c.vars.expandHome(strings.TrimSpace(out.Text))
	switch {
	case unset != nil:
		c.unusable[&out] = problem{n.Pos, at, "the path needs ${" + unset[0] + "}, which is not set", "set it, or write the path in full"}
	case err != nil:
		c.unusable[&out] = problem{n.Pos, at, err.Error(), "write the path in full"}
		c.warnings = append(c.warnings, c.unusable[&out])
	case r.fill == fillPath:
		out.Text = fromDir(c.dir, path)
	default:
		out.Text = path
	}
	return &out
}

func checkText(r *rule, text string) *flaw {
	switch {
	case r.enum != nil && !slices.Contains(r.enum, text):
		return wrong("is not valid here", spelling.Advice(text, r.enum))
	case r.nonEmpty && strings.TrimSpace(text) == "":
		return wrong("is empty", "give it a value, or remove it")
	case r.pattern != "" && !compiled(r.pattern).MatchString(text):
		return wrong("does not match "+r.pattern, fmt.Sprintf("write it like %q", r.example))
	case r.fill != fillNothing:
		return checkNoNUL(&json5.Node{Text: text})
	}
	return nil
}

var patterns sync.Map // a rule's pattern to its *regexp.Regexp

func compiled(pattern string) *regexp.Regexp {
	re, ok := patterns.Load(pattern)
	if !ok {
		re, _ = patterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return re.(*regexp.Regexp)
}

func (c *checker) members(r *rule, n *json5.Node, at json5.Path) *json5.Node {
	out := *n
	out.Members = make([]json5.Member, 0, len(n.Members))
	for i, m := range n.Members {
		if m.Key == includeKey && c.vars != nil {
			continue // it failed, and that is reported
		}
		key := at.With(n.Step(i))
		f, known := r.field(n.Step(i))
		if !known {
			c.unknownKey(r, m, key)
			continue
		}
		if r.names != nil {
			c.name(r.names, m, key)
		}
		m.Value = c.value(f.rule, m.Value, key)
		if m.Value == nil && n.Kind == json5.Array {
			m.Value = &json5.Node{} // holds the place, so that later indexes stay true
		}
		if m.Value != nil {
			out.Members = append(out.Members, m)
		}
	}
	for _, name := range r.required {
		if n.Get(name) == nil && !c.failedInclude(n) {
			c.fail(n.Pos, at, "has no "+name, "add "+name)
		}
	}
	return &out
}

// name checks a key of a map.
func (c *checker) name(r *rule, m json5.Member, at json5.Path) {
	f := checkText(r, m.Key)
	if f == nil && r.check != nil {
		f = r.check(&json5.Node{Kind: json5.String, Text: m.Key})
	}
	if f != nil {
		c.fail(m.Pos, at, "the name "+f.what, f.fix)
	}
}
