package json5

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// smartQuotes are what word processors and chat programs turn quotes into.
const smartQuotes = "“”„‘’‚«»"

func isIdentifierStart(r rune) bool {
	return r == '$' || r == '_' || unicode.IsLetter(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Nl, r)
}

func isIdentifierPart(r rune) bool {
	return isIdentifierStart(r) || unicode.IsDigit(r) ||
		r >= utf8.RuneSelf && (r == '\u200c' || r == '\u200d' || unicode.In(r, unicode.Mn, unicode.Mc, unicode.Pc))
}

func isWordPart(r rune) bool { return r == '+' || r == '-' || r == '.' || isIdentifierPart(r) }

func (p *parser) identifier() (string, error) {
	var name strings.Builder
	for fits := isIdentifierStart; ; fits = isIdentifierPart {
		start, r := p.at, p.peek()
		if p.take(`\u`) {
			r = p.hex(4)
		} else if fits(r) {
			p.at += utf8.RuneLen(r)
		}
		if !fits(r) {
			p.at = start
			break
		}
		name.WriteRune(r)
	}
	if name.Len() == 0 {
		return "", p.unexpected("a key", "write key: value, with one comma between members; put an unusual key in quotes")
	}
	return name.String(), nil
}

// word reads a keyword or a number. It takes the whole word first, so that
// 512m is reported as text without quotes, not as a number and a stray letter.
func (p *parser) word(n *Node) error {
	for r := p.peek(); isWordPart(r); r = p.peek() {
		p.at += utf8.RuneLen(r)
	}
	n.Text = p.text[n.Pos.offset:p.at]
	switch n.Text {
	case "null":
		return nil
	case "true", "false":
		n.Kind, n.Bool = Bool, n.Text == "true"
		return nil
	}
	var ok bool
	n.Kind = Number
	if n.Number, ok = parseNumber(n.Text); ok {
		return nil
	}
	if p.peek() == eof && len(p.open) > 0 {
		return p.unexpected("a value", fixTruncated)
	}
	// The word is left out, as it may be a secret that lost its quotes.
	return &SyntaxError{n.Pos, "this word is not a number, true, false or null", "put text in quotes"}
}

func parseNumber(text string) (float64, bool) {
	sign := 1.0
	switch text[0] {
	case '-':
		sign, text = -1, text[1:]
	case '+':
		text = text[1:]
	}
	switch {
	case text == "Infinity":
		return sign * math.Inf(1), true
	case text == "NaN":
		return math.NaN(), true
	case strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X"):
		if strings.Trim(text[2:], "0123456789abcdefABCDEF") != "" {
			return 0, false
		}
		text += "p0"
	case text == "", text[0] == '+', text[0] == '-', strings.Trim(text, "0123456789.eE+-") != "",
		len(text) > 1 && text[0] == '0' && unicode.IsDigit(rune(text[1])):
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return sign * value, err == nil || errors.Is(err, strconv.ErrRange)
}

func (p *parser) quoted() (string, error) {
	start, closer := p.pos(), p.peek()
	p.at++
	// Most strings have no escape, and so need no copy.
	if text, _, closed := strings.Cut(p.text[p.at:], string(closer)); closed && !strings.ContainsAny(text, "\\\r\n") && utf8.ValidString(text) {
		p.at += len(text) + 1
		return text, nil
	}
	var out strings.Builder
	for {
		r, size := utf8.DecodeRuneInString(p.text[p.at:])
		switch {
		case r == closer:
			p.at++
			return out.String(), nil
		case size == 0:
			return "", &SyntaxError{start, "the file ends inside this string", fixTruncated}
		case r == utf8.RuneError && size == 1:
			return "", p.unexpected("text", fixEncoding)
		case r == '\n' || r == '\r':
			if strings.ContainsAny(out.String(), smartQuotes) {
				return "", &SyntaxError{start, "this string is closed by a smart (curly) quote, which JSON5 does not take", "use the straight quote " + string(closer)}
			}
			return "", &SyntaxError{start, "this string is not closed on its line", `add the closing quote; write a line break as \n`}
		case r == '\\':
			if err := p.escape(&out); err != nil {
				return "", err
			}
		default:
			out.WriteRune(r)
			p.at += size
		}
	}
}

// escape reads from a backslash to the end of what it changes.
func (p *parser) escape(out *strings.Builder) error {
	start := p.pos()
	p.at++
	r := p.peek()
	switch i := strings.IndexRune("bfnrtv", r); {
	case i >= 0:
		r = rune("\b\f\n\r\t\v"[i])
		p.at++
	case p.take("\r\n"), p.take("\n"), p.take("\r"), p.take("\u2028"), p.take("\u2029"):
		return nil
	case p.take("x"):
		r = p.hex(2)
	case p.take("u"):
		r = p.pair(p.hex(4))
	case '0' <= r && r <= '9':
		p.at++
		if next := p.peek(); r == '0' && (next < '0' || next > '9') {
			r = 0
		} else {
			r = -1
		}
	case p.take(`\`), p.take(`"`), p.take(`'`):
	default:
		return nil // any other character stands for itself
	}
	if r < 0 {
		return &SyntaxError{start, "this backslash does not start a valid escape", `write a backslash as \\`}
	}
	out.WriteRune(r)
	return nil
}

// pair joins a high surrogate with the low one that follows, if one does.
func (p *parser) pair(high rune) rune {
	start := p.at
	if p.take(`\u`) {
		if r := utf16.DecodeRune(high, p.hex(4)); r != utf8.RuneError {
			return r
		}
	}
	p.at = start
	return high
}

// hex reads so many hexadecimal digits, or returns -1.
func (p *parser) hex(digits int) rune {
	if p.at+digits > len(p.text) {
		return -1
	}
	value, err := strconv.ParseUint(p.text[p.at:p.at+digits], 16, 16)
	if err != nil {
		return -1
	}
	p.at += digits
	return rune(value)
}
