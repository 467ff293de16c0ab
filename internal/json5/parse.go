package json5

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxDepth is far beyond any config, and bounds the recursion.
const maxDepth = 100

const (
	fixEncoding  = "save the file as UTF-8"
	fixTruncated = "add what is missing; if the file was cut short, restore it"
	lineEnds     = "\n\r\u2028\u2029"
	eof          = -1
)

type parser struct {
	text string
	at   int
	last Pos   // the latest position worked out, from which the next is counted
	open []Pos // the brackets not yet closed
}

func newParser(name, text string) *parser {
	return &parser{text: text, last: Pos{File: name, Line: 1, Column: 1}}
}

func (p *parser) document() (*Node, error) {
	if err := p.skipBlanks(); err != nil {
		return nil, err
	}
	if p.peek() == eof {
		return &Node{Kind: Object, Pos: p.pos(), end: p.at}, nil
	}
	root, err := p.value()
	if err != nil {
		return nil, err
	}
	if err := p.skipBlanks(); err != nil {
		return nil, err
	}
	if p.peek() != eof {
		return nil, p.unexpected("the end of the file", "put everything inside one pair of braces, and check that they match")
	}
	return root, nil
}

func (p *parser) value() (n *Node, err error) {
	n = &Node{Pos: p.pos()}
	switch r := p.peek(); {
	case r == '{':
		n.Kind, err = Object, p.members(n, "}")
	case r == '[':
		n.Kind, err = Array, p.members(n, "]")
	case r == '"' || r == '\'':
		n.Kind = String
		n.Text, err = p.quoted()
	case isWordPart(r):
		err = p.word(n)
	default:
		err = p.unexpected("a value", "write a value there; text goes in quotes")
	}
	n.end = p.at
	return n, err
}

func (p *parser) members(n *Node, closer string) error {
	if p.open = append(p.open, n.Pos); len(p.open) > maxDepth {
		return &SyntaxError{n.Pos, fmt.Sprintf("values are nested more than %d deep", maxDepth), "flatten them"}
	}
	p.at++
	seen := map[string]int{}
	for separated := true; ; {
		if err := p.skipBlanks(); err != nil {
			return err
		}
		if p.take(closer) {
			p.open = p.open[:len(p.open)-1]
			return nil
		}
		if !separated {
			return p.unexpected("a comma or "+closer, "add the missing comma or bracket before it")
		}
		m := Member{Pos: p.pos()}
		var err error
		if closer == "}" {
			if m.Key, err = p.key(); err != nil {
				return err
			}
			// JSON5 lets the last one win, which would drop a rule without a word.
			if line, twice := seen[m.Key]; twice {
				return &SyntaxError{m.Pos, fmt.Sprintf("duplicate key %q, first written on line %d", m.Key, line), "merge the two, or remove one"}
			}
			seen[m.Key] = m.Pos.Line
		}
		if m.Value, err = p.value(); err != nil {
			return err
		}
		if err := p.skipBlanks(); err != nil {
			return err
		}
		if separated = p.take(","); separated {
			m.comma = p.at - 1
		}
		n.Members = append(n.Members, m)
	}
}

// key reads a member's name and its colon, up to the value.
func (p *parser) key() (key string, err error) {
	if r := p.peek(); r == '"' || r == '\'' {
		key, err = p.quoted()
	} else {
		key, err = p.identifier()
	}
	if err != nil {
		return "", err
	}
	if err := p.skipBlanks(); err != nil {
		return "", err
	}
	if !p.take(":") {
		return "", p.unexpected("a colon after the key", "write key: value, and put a key that has a dash, dot or space in quotes")
	}
	return key, p.skipBlanks()
}

func (p *parser) skipBlanks() error {
	for {
		switch r := p.peek(); {
		case isBlank(r):
			p.at += utf8.RuneLen(r)
		case r != '/':
			return nil
		case p.take("//"):
			if n := strings.IndexAny(p.text[p.at:], lineEnds); n >= 0 {
				p.at += n
			} else {
				p.at = len(p.text)
			}
		case strings.HasPrefix(p.text[p.at:], "/*"):
			n := strings.Index(p.text[p.at+2:], "*/")
			if n < 0 {
				return &SyntaxError{p.pos(), "the file ends inside this comment, which has no */", fixTruncated}
			}
			p.at += n + len("/**/")
		default:
			return nil
		}
	}
}

func isBlank(r rune) bool {
	if r < utf8.RuneSelf {
		return r == ' ' || '\t' <= r && r <= '\r'
	}
	return r == '\ufeff' || unicode.In(r, unicode.Zs, unicode.Zl, unicode.Zp)
}

func (p *parser) peek() rune {
	if p.at == len(p.text) {
		return eof
	}
	r, _ := utf8.DecodeRuneInString(p.text[p.at:])
	return r
}

func (p *parser) take(prefix string) bool {
	if !strings.HasPrefix(p.text[p.at:], prefix) {
		return false
	}
	p.at += len(prefix)
	return true
}

// pos counts on from the last position asked for, which keeps parsing linear.
func (p *parser) pos() Pos {
	for i, r := range p.text[p.last.offset:p.at] {
		p.last.Column++
		if r == '\n' || r == '\r' && !strings.HasPrefix(p.text[p.last.offset+i:], "\r\n") {
			p.last.Line, p.last.Column = p.last.Line+1, 1
		}
	}
	p.last.offset = p.at
	return p.last
}

// unexpected reports the next character, by its likely cause if it has one.
func (p *parser) unexpected(want, fix string) error {
	r := p.peek()
	cause := fmt.Sprintf("expected %s, found %q", want, r)
	switch {
	case r == eof && len(p.open) > 0:
		open := p.open[len(p.open)-1]
		cause, fix = fmt.Sprintf("the file ends before the %c on line %d is closed", p.text[open.offset], open.Line), fixTruncated
	case strings.ContainsRune(smartQuotes, r):
		cause, fix = fmt.Sprintf("%c is a smart (curly) quote, which JSON5 does not take", r), `use the straight quote "`
	case r == '#':
		cause, fix = "# does not start a comment in JSON5", "use //"
	case r == 0 || r == utf8.RuneError:
		cause, fix = "the file is not UTF-8 text", fixEncoding
	case strings.HasPrefix(p.text[p.at:], "<<<<<<<"):
		cause, fix = "a merge conflict is left in the file", "resolve it and remove the markers"
	}
	return &SyntaxError{p.pos(), cause, fix}
}
