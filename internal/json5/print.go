package json5

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// style is how new text is written. Its zero value is JSON on one line.
type style struct {
	bareKeys      bool
	singleQuotes  bool
	trailingComma bool
	padded        bool   // { a: 1 } rather than {a: 1}
	tight         bool   // {a:1,b:2}
	newline       string // empty to stay on one line
	unit          string // one level of indentation
}

// JSON returns the value as compact JSON. Infinity and NaN become null.
func (n *Node) JSON() []byte { return []byte(style{tight: true}.value(n, "")) }

// Indented returns the value as a file of JSON for people to edit.
func (n *Node) Indented() []byte { return []byte(style{newline: "\n", unit: "  "}.value(n, "") + "\n") }

// value writes n, for a line that is indented by indent.
func (s style) value(n *Node, indent string) string {
	switch n.Kind {
	case Null:
		return "null"
	case Bool:
		return strconv.FormatBool(n.Bool)
	case Number:
		return number(n)
	case String:
		return s.quote(n.Text)
	}
	opener, closer := "{", "}"
	if n.Kind == Array {
		opener, closer = "[", "]"
	}
	if len(n.Members) == 0 {
		return opener + closer
	}
	parts := s.members(n, indent+s.unit)
	scalars := n.Kind == Array && !slices.ContainsFunc(n.Members, func(m Member) bool { return m.Value.Kind >= Array })
	if s.newline == "" || scalars {
		if s.padded && n.Kind == Object {
			opener, closer = "{ ", " }"
		}
		return opener + strings.Join(parts, ","+s.space()) + closer
	}
	if s.trailingComma {
		parts[len(parts)-1] += ","
	}
	line := s.newline + indent + s.unit
	return opener + line + strings.Join(parts, ","+line) + s.newline + indent + closer
}

func (s style) members(n *Node, indent string) []string {
	parts := make([]string, len(n.Members))
	for i, m := range n.Members {
		if parts[i] = s.value(m.Value, indent); n.Kind == Object {
			parts[i] = s.key(m.Key) + ":" + s.space() + parts[i]
		}
	}
	return parts
}

func (s style) key(name string) string {
	if s.bareKeys && isIdentifier(name) {
		return name
	}
	return s.quote(name)
}

func (s style) space() string {
	if s.tight {
		return ""
	}
	return " "
}

func (s style) quote(text string) string {
	if s.singleQuotes {
		return quote(text, '\'')
	}
	return quote(text, '"')
}

func quote(text string, mark rune) string {
	var out strings.Builder
	out.WriteRune(mark)
	for _, r := range text {
		switch i := strings.IndexRune("\n\r\t", r); {
		case i >= 0:
			out.WriteString(`\` + "nrt"[i:i+1])
		case r == mark || r == '\\':
			out.WriteString(`\` + string(r))
		case unicode.IsControl(r) || strings.ContainsRune(lineEnds, r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	out.WriteRune(mark)
	return out.String()
}

func number(n *Node) string {
	switch {
	case json.Valid([]byte(n.Text)):
		return n.Text // a 19-digit chat id would not survive a float
	case math.IsInf(n.Number, 0) || math.IsNaN(n.Number):
		return "null"
	}
	return strconv.FormatFloat(n.Number, 'f', -1, 64)
}

func isIdentifier(key string) bool {
	fits := isIdentifierStart
	for _, r := range key {
		if !fits(r) {
			return false
		}
		fits = isIdentifierPart
	}
	return key != ""
}
