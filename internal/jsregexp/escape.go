package jsregexp

import (
	"strings"
	"unicode"
	"unicode/utf16"
)

func isDigit(unit rune) bool  { return '0' <= unit && unit <= '9' }
func isOctal(unit rune) bool  { return '0' <= unit && unit <= '7' }
func isLetter(unit rune) bool { return 'a' <= unit|0x20 && unit|0x20 <= 'z' }

// atomEscape reads what follows a backslash outside a class.
func (p *parser) atomEscape() *node {
	start := p.at
	switch unit := p.peek(0); {
	case unit == 'b' || unit == 'B':
		return &node{op: opAnchor, anchor: p.next()}
	case classEscape(unit) != nil:
		return &node{units: classEscape(p.next())}
	case p.hasNames && p.eat("k<"):
		return p.reference(&node{name: p.groupName()})
	case isDigit(unit) && unit != '0':
		if number := p.decimal(); number <= p.groups {
			return p.reference(&node{number: number})
		}
		p.at = start
	}
	return &node{units: p.cased(only(p.characterEscape(false)))}
}

func (p *parser) reference(reference *node) *node {
	if p.ignoreCase {
		p.stop(unsupported("a back-reference within (?i:)"))
	}
	reference.op = opReference
	p.references = append(p.references, reference)
	return reference
}

// characterEscape reads an escape that stands for one unit. By Annex B, one that is
// unknown or incomplete is the character itself.
func (p *parser) characterEscape(inClass bool) rune {
	unit := p.next()
	switch control := strings.IndexRune("tnvfr", unit); {
	case control >= 0:
		return '\t' + rune(control)
	case unit == end:
		p.fail(`it ends in \`)
	case unit == 'k' && p.hasNames:
		p.fail(`\k needs a <name>, outside []`)
	case unit == 'c':
		if letter := p.peek(0); isLetter(letter) || inClass && (isDigit(letter) || letter == '_') {
			return p.next() % 32
		}
		p.at--
		return '\\'
	case unit == 'x':
		return p.hex(2, unit)
	case unit == 'u':
		return p.hex(4, unit)
	case isOctal(unit):
		unit -= '0'
		for digits := 1; digits < 3 && unit < 0o40 && isOctal(p.peek(0)); digits++ {
			unit = unit*8 + p.next() - '0'
		}
	}
	return unit
}

// hex reads so many hexadecimal digits, or else nothing.
func (p *parser) hex(digits int, otherwise rune) (value rune) {
	for i := range digits {
		digit := strings.IndexRune("0123456789abcdef", unicode.ToLower(p.peek(i)))
		if digit < 0 || value > unicode.MaxRune {
			return otherwise
		}
		value = value*16 + rune(digit)
	}
	p.at += digits
	return value
}

// groupName reads a name and the > after it.
func (p *parser) groupName() string {
	var units []uint16
	for !p.eat(">") && p.err == nil {
		unit := p.next()
		if unit == '\\' {
			unit = p.nameEscape()
		}
		if unit == end || unit > unicode.MaxRune {
			p.fail("a group's name is not valid")
		}
		units = utf16.AppendRune(units, unit)
		if utf16.IsSurrogate(unit) {
			units[len(units)-1] = uint16(unit)
		}
	}
	name := string(utf16.Decode(units))
	for i, r := range name {
		switch {
		case r == '$' || r == '_' || unicode.In(r, unicode.L, unicode.Nl) && !unicode.Is(unicode.Pattern_Syntax, r):
		case i > 0 && unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc):
		case r > unicode.MaxASCII:
			p.stop(unsupported("a symbol in a group's name"))
		default:
			p.fail("a group's name is not valid")
		}
	}
	if name == "" {
		p.fail("a group's name is empty")
	}
	return name
}

// nameEscape reads the rest of \uXXXX or \u{X}, or returns end.
func (p *parser) nameEscape() rune {
	if !p.eat("u") {
		return end
	}
	if !p.eat("{") {
		return p.hex(4, end)
	}
	digits := 0
	for p.peek(digits) != '}' && p.peek(digits) != end {
		digits++
	}
	if value := p.hex(digits, end); !utf16.IsSurrogate(value) && p.eat("}") {
		return value
	}
	return end
}
