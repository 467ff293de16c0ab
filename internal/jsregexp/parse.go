package jsregexp

import (
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/creel/creel/internal/fault"
)

type operator uint8

const (
	opSet       operator = iota // one code unit
	opSequence                  // all of parts
	opChoice                    // one of parts
	opCapture                   // parts[0], as group number
	opRepeat                    // parts[0], from least to most times
	opLook                      // parts[0], ahead or behind
	opAnchor                    // ^ $ \b \B
	opReference                 // the text of group number, or of the groups called name
)

const unbounded = -1

type node struct {
	op    operator
	parts []*node
	units set

	number int
	name   string

	least, most int
	lazy        bool

	behind, negated bool

	anchor    rune
	multiline bool
}

// tree is a parsed pattern.
type tree struct {
	root       *node
	references []*node
	names      map[string][]int // the numbers of the groups with each name
}

// modifiers are the flags that (?ims-ims:...) sets for a part of the pattern.
type modifiers struct{ ignoreCase, multiline, dotAll bool }

type parser struct {
	tree
	modifiers
	units []rune // UTF-16 code units
	at    int
	err   error

	// What \1 and \k mean depends on the whole pattern, so these two are found first.
	groups   int
	hasNames bool

	opened int
	depth  int
	// taken holds the names of the groups that can match along with one that starts here.
	taken []string
}

// end is what the parser reads past the pattern, and after an error.
const end = -1

func parse(pattern string) (*tree, error) {
	p := &parser{tree: tree{names: map[string][]int{}}}
	for _, unit := range utf16.Encode([]rune(pattern)) {
		p.units = append(p.units, rune(unit))
	}
	p.countGroups()
	p.root = p.choice()
	if p.peek(0) == ')' {
		p.fail("a ) closes no group")
	}
	for _, reference := range p.references {
		if reference.name != "" && p.names[reference.name] == nil {
			p.fail("no group is called " + reference.name)
		}
	}
	return &p.tree, p.err
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *parser) fail(why string) {
	p.stop(fault.Input.Errorf("not a JavaScript pattern: %s, near character %d", why, max(1, min(p.at, len(p.units)))).
		WithFix(`write it as for new RegExp(), without flags; a \ before a symbol makes it plain`))
}

func (p *parser) peek(ahead int) rune {
	if p.err != nil || p.at+ahead >= len(p.units) {
		return end
	}
	return p.units[p.at+ahead]
}

func (p *parser) next() rune {
	unit := p.peek(0)
	p.at++
	return unit
}

// eat passes over text, which is ASCII, if it comes next.
func (p *parser) eat(text string) bool {
	for i, r := range text {
		if p.peek(i) != r {
			return false
		}
	}
	p.at += len(text)
	return true
}

func (p *parser) countGroups() {
	for inClass := false; p.peek(0) != end; {
		switch p.next() {
		case '\\':
			p.at++
		case '[':
			inClass = true
		case ']':
			inClass = false
		case '(':
			named := p.peek(0) == '?' && p.peek(1) == '<' && p.peek(2) != '=' && p.peek(2) != '!'
			if !inClass && (named || p.peek(0) != '?') {
				p.groups++
				p.hasNames = p.hasNames || named
			}
		}
	}
	p.at = 0
}

func (p *parser) choice() *node {
	choice := &node{op: opChoice}
	outer := len(p.taken)
	var inner []string
	for more := true; more; more = p.eat("|") {
		sequence := &node{op: opSequence}
		for p.peek(0) != end && p.peek(0) != '|' && p.peek(0) != ')' {
			sequence.parts = append(sequence.parts, p.term())
		}
		choice.parts = append(choice.parts, sequence)
		inner, p.taken = append(inner, p.taken[outer:]...), p.taken[:outer]
	}
	p.taken = append(p.taken, inner...)
	return choice
}

func (p *parser) term() *node {
	if p.quantifier() != nil {
		p.fail("there is nothing to repeat")
	}
	atom := p.atom()
	if atom.op == opAnchor || atom.behind {
		return atom
	}
	repeat := p.quantifier()
	if repeat == nil {
		return atom
	}
	repeat.parts, repeat.lazy = []*node{atom}, p.eat("?")
	return repeat
}

// quantifier reads one if it comes next. A { that starts none is a plain character.
func (p *parser) quantifier() *node {
	start := p.at
	repeat := &node{op: opRepeat, most: unbounded}
	switch p.next() {
	case '*':
		return repeat
	case '+':
		repeat.least = 1
		return repeat
	case '?':
		repeat.most = 1
		return repeat
	case '{':
		repeat.least = p.decimal()
		if repeat.most = repeat.least; p.eat(",") {
			repeat.most = p.decimal()
		}
		if repeat.least != unbounded && p.eat("}") {
			if repeat.most != unbounded && repeat.most < repeat.least {
				p.fail("the numbers in {} are out of order")
			}
			return repeat
		}
	}
	p.at = start
	return nil
}

// decimal reads a number, which stops growing past every limit. With no digit it is unbounded.
func (p *parser) decimal() int {
	number := unbounded
	for isDigit(p.peek(0)) {
		number = min(max(number, 0)*10+int(p.next()-'0'), maxRepeats+1)
	}
	return number
}

func (p *parser) atom() *node {
	switch unit := p.next(); unit {
	case '^', '$':
		return &node{op: opAnchor, anchor: unit, multiline: p.multiline}
	case '.':
		if p.dotAll {
			return &node{units: set{}.inverse()}
		}
		return &node{units: lineEnds().inverse()}
	case '(':
		return p.group()
	case '[':
		return p.class()
	case '\\':
		return p.atomEscape()
	default:
		return &node{units: p.cased(only(unit))}
	}
}

func (p *parser) cased(units set) set {
	if p.ignoreCase {
		return units.anyCase()
	}
	return units
}

func (p *parser) group() *node {
	if p.depth++; p.depth > maxDepth {
		p.stop(fault.Limit.Errorf("the pattern nests more than %d groups", maxDepth).WithFix("split it into several rules"))
	}
	outer := p.modifiers
	group := &node{op: opSequence}
	switch {
	case p.eat("?="), p.eat("?!"):
		group.op, group.negated = opLook, p.peek(-1) == '!'
	case p.eat("?<="), p.eat("?<!"):
		group.op, group.negated, group.behind = opLook, p.peek(-1) == '!', true
	case p.eat("?<"):
		name := p.groupName()
		if slices.Contains(p.taken, name) {
			p.fail("two groups are called " + name)
		}
		p.opened++
		group.op, group.number = opCapture, p.opened
		p.taken, p.names[name] = append(p.taken, name), append(p.names[name], p.opened)
	case p.eat("?"):
		p.readModifiers()
	default:
		p.opened++
		group.op, group.number = opCapture, p.opened
	}
	group.parts = []*node{p.choice()}
	if !p.eat(")") {
		p.fail("a group is not closed")
	}
	p.modifiers = outer
	p.depth--
	return group
}

// readModifiers reads the rest of "(?:" or "(?i-s:".
func (p *parser) readModifiers() {
	seen := ""
	for !p.eat(":") {
		unit := p.next()
		if !strings.ContainsRune("ims-", unit) || strings.ContainsRune(seen, unit) || seen == "" && unit == '-' && p.peek(0) == ':' {
			p.fail("(? starts no kind of group")
			return
		}
		seen += string(unit)
		switch on := !strings.Contains(seen, "-"); unit {
		case 'i':
			p.ignoreCase = on
		case 'm':
			p.multiline = on
		case 's':
			p.dotAll = on
		}
	}
}

func (p *parser) class() *node {
	negated := p.eat("^")
	var units set
	for !p.eat("]") && p.err == nil {
		from, fromOne := p.classAtom()
		if p.peek(0) != '-' || p.peek(1) == ']' {
			units = append(units, from...)
			continue
		}
		p.at++
		switch to, toOne := p.classAtom(); {
		case !fromOne || !toOne: // [\w-.] is no range
			units = append(append(units, span{'-', '-'}), slices.Concat(from, to)...)
		case from[0].low > to[0].low:
			p.fail("a range in [] is out of order")
		default:
			units = append(units, span{from[0].low, to[0].low})
		}
	}
	if units = p.cased(units); negated {
		units = units.inverse()
	}
	return &node{units: units}
}

// classAtom reads a member of a class, and says if it is a single character.
func (p *parser) classAtom() (units set, single bool) {
	unit := p.next()
	switch {
	case unit == end:
		p.fail("a [ is not closed")
	case unit != '\\':
	case classEscape(p.peek(0)) != nil:
		return classEscape(p.next()), false
	case p.eat("b"):
		unit = '\b'
	default:
		unit = p.characterEscape(true)
	}
	return only(unit), true
}
