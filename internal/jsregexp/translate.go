package jsregexp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
)

// translator writes a tree in regexp2's own syntax, which is that of .NET. It spells out
// every class and anchor, and captures only the groups that are referred to.
type translator struct {
	strings.Builder
	*tree
	referred map[int]bool
	err      error
}

// context is what surrounds a node.
type context struct {
	backward bool // within a look-behind, which matches from right to left
	// ordered is set where it matters which way of matching is tried first: within a
	// look-around, which is never tried again, whose captures are referred to.
	ordered bool
	times   int // how often the repeats around it must run
}

func translate(parsed *tree) (string, error) {
	t := &translator{tree: parsed, referred: map[int]bool{}}
	for _, reference := range t.references {
		for _, number := range t.targets(reference) {
			t.referred[number] = true
		}
	}
	t.WriteString(forget(t.captures(t.root)))
	t.node(t.root, context{times: 1})
	return t.String(), t.err
}

func (t *translator) targets(reference *node) []int {
	if reference.name != "" {
		return t.names[reference.name]
	}
	return []int{reference.number}
}

// captures lists the groups in n that are referred to.
func (t *translator) captures(n *node) (numbers []int) {
	if n.op == opCapture && t.referred[n.number] {
		numbers = append(numbers, n.number)
	}
	for _, part := range n.parts {
		numbers = append(numbers, t.captures(part)...)
	}
	return numbers
}

func (t *translator) node(n *node, around context) {
	switch n.op {
	case opSet:
		t.WriteString(n.units.class())
	case opSequence:
		for _, part := range n.parts {
			t.node(part, around)
		}
	case opChoice:
		t.WriteString("(?:")
		for i, part := range n.parts {
			if i > 0 {
				t.WriteByte('|')
			}
			t.node(part, around)
		}
		t.WriteByte(')')
	case opCapture:
		if !t.referred[n.number] {
			t.node(n.parts[0], around)
			return
		}
		fmt.Fprintf(t, "(?<g%d>", n.number)
		t.node(n.parts[0], around)
		t.WriteByte(')')
	case opRepeat:
		t.repeat(n, around)
	case opLook:
		t.WriteString("(?" + when(n.behind, "<") + when(n.negated, "!") + when(!n.negated, "="))
		t.node(n.parts[0], context{n.behind, len(t.captures(n)) > 0, around.times})
		t.WriteByte(')')
	case opAnchor:
		t.WriteString(anchor(n))
	case opReference:
		for _, number := range t.targets(n) {
			fmt.Fprintf(t, `\k<g%d>`, number)
		}
	}
}

func (t *translator) repeat(n *node, around context) {
	body, captures := n.parts[0], t.captures(n)
	if around.times *= max(n.least, 1); max(around.times, n.most) > maxRepeats {
		t.err = fault.Limit.Errorf("the pattern counts more than %d repeats", maxRepeats).WithFix("use * or + in place of the number")
		return
	}
	// JavaScript refuses a round that matches nothing, while .NET takes it and stops. Only
	// a back-reference can tell the two apart.
	if body.canBeEmpty() && (around.ordered || len(captures) > 0) {
		t.err = unsupported("a back-reference to a group whose text depends on a repeat of something that can be empty")
		return
	}
	// Each round starts without the captures of the one before.
	t.WriteString("(?:" + when(!around.backward, forget(captures)))
	t.node(body, around)
	fmt.Fprintf(t, "%s){%d,%s}%s", when(around.backward, forget(captures)), n.least, when(n.most != unbounded, fmt.Sprint(n.most)), when(n.lazy, "?"))
}

// forget makes groups empty. To a back-reference in JavaScript, that is the same as never
// having matched, while in .NET such a reference fails.
func forget(groups []int) string {
	var text strings.Builder
	for _, number := range groups {
		fmt.Fprintf(&text, "(?<g%d>)", number)
	}
	return text.String()
}

func (n *node) canBeEmpty() bool {
	switch n.op {
	case opSet:
		return false
	case opSequence, opCapture:
		return !slices.ContainsFunc(n.parts, func(part *node) bool { return !part.canBeEmpty() })
	case opChoice:
		return slices.ContainsFunc(n.parts, (*node).canBeEmpty)
	case opRepeat:
		return n.least == 0 || n.parts[0].canBeEmpty()
	}
	return true
}

func anchor(n *node) string {
	switch {
	case n.anchor == 'b':
		return fmt.Sprintf("(?:(?<=%s)(?!%[1]s)|(?<!%[1]s)(?=%[1]s))", wordUnits().class())
	case n.anchor == 'B':
		return fmt.Sprintf("(?:(?<=%s)(?=%[1]s)|(?<!%[1]s)(?!%[1]s))", wordUnits().class())
	case n.multiline:
		return "(?" + when(n.anchor == '^', "<") + "!" + lineEnds().inverse().class() + ")"
	case n.anchor == '^':
		return `\A`
	}
	return `\z`
}

// class writes a set, with the surrogates where splitPairs puts them.
func (s set) class() string {
	if len(s) == 1 && s[0].low == s[0].high && (isLetter(s[0].low) || isDigit(s[0].low)) {
		return string(s[0].low)
	}
	var members strings.Builder
	for _, in := range s.merged() {
		for _, part := range [...]span{
			{in.low, min(in.high, firstSurrogate-1)},
			{max(in.low, lastSurrogate+1), in.high},
			{max(in.low, firstSurrogate) + surrogateShift, min(in.high, lastSurrogate) + surrogateShift},
		} {
			if part.low <= part.high {
				fmt.Fprintf(&members, `\x{%x}-\x{%x}`, part.low, part.high)
			}
		}
	}
	if members.Len() == 0 {
		return `\x{10ffff}` // no text holds it
	}
	return "[" + members.String() + "]"
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
