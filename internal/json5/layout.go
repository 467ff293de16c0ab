package json5

import "strings"

// styleAt works out how a person would write something new at path: each habit
// is taken from the nearest enclosing value that shows it.
func (d *Document) styleAt(path Path) style {
	s := style{newline: "\n", unit: "  ", singleQuotes: d.firstQuote(d.Root) == '\''}
	if i := strings.IndexAny(d.text, "\r\n"); i >= 0 {
		if s.newline = d.text[i : i+1]; strings.HasPrefix(d.text[i:], "\r\n") {
			s.newline = "\r\n"
		}
	}
	oneLine := false
	for depth := range len(path) + 1 {
		n := d.Root.At(path[:depth])
		if len(n.Entries()) == 0 {
			break
		}
		first, last := n.Members[0], n.Members[len(n.Members)-1]
		if n.Kind == Object {
			d.learnFromKeys(&s, n)
			s.padded = isBlank(rune(d.text[n.Pos.offset+1]))
			s.tight = d.text[last.Value.Pos.offset-1] == ':'
		}
		if oneLine = !d.startsLine(last.Pos.offset); !oneLine {
			s.trailingComma = last.comma != 0
			if unit, ok := strings.CutPrefix(d.indentAt(first.Pos.offset), d.indentAt(n.Pos.offset)); ok && unit != "" {
				s.unit = unit
			}
		}
	}
	if oneLine {
		s.newline = ""
	}
	return s
}

// learnFromKeys sees whether an object's keys are quoted where they need not be.
func (d *Document) learnFromKeys(s *style, object *Node) {
	for _, m := range object.Members {
		if isIdentifier(m.Key) {
			s.bareKeys = !isQuote(d.text[m.Pos.offset])
		}
		if m.Value.Kind == String {
			s.singleQuotes = d.text[m.Value.Pos.offset] == '\''
		}
	}
}

// firstQuote returns the mark of the first quoted key or string in n, or 0.
func (d *Document) firstQuote(n *Node) byte {
	if n.Kind == String {
		return d.text[n.Pos.offset]
	}
	for _, m := range n.Members {
		if mark := d.text[m.Pos.offset]; isQuote(mark) {
			return mark
		}
		if mark := d.firstQuote(m.Value); mark != 0 {
			return mark
		}
	}
	return 0
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

func (d *Document) lineStart(offset int) int {
	return strings.LastIndexAny(d.text[:offset], "\r\n") + 1
}

// indentAt returns the indentation of the line that holds offset.
func (d *Document) indentAt(offset int) string {
	start := d.lineStart(offset)
	return d.text[start:d.skipSpaces(start)]
}

func (d *Document) startsLine(offset int) bool { return d.skipSpaces(d.lineStart(offset)) == offset }

func (d *Document) skipSpaces(offset int) int {
	return len(d.text) - len(strings.TrimLeft(d.text[offset:], " \t"))
}

func (d *Document) skipSpacesBack(offset int) int {
	return len(strings.TrimRight(d.text[:offset], " \t"))
}

// lineEndAt returns the length of the line end at offset, or 0.
func (d *Document) lineEndAt(offset int) int {
	for _, end := range []string{"\r\n", "\n", "\r"} {
		if strings.HasPrefix(d.text[offset:], end) {
			return len(end)
		}
	}
	return 0
}
