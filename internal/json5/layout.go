package json5

import (
	"slices"
	"strings"
)

// habits are how a person would write something new at one place: each is taken
// from the nearest enclosing value that shows it.
type habits struct {
	style
	oneLine bool
}

func (h habits) forNewText() style {
	if h.oneLine {
		h.newline = ""
	}
	return h.style
}

func (d *Document) rootHabits() habits {
	s := style{newline: "\n", unit: "  ", singleQuotes: d.firstQuote(d.Root) == '\''}
	if i := strings.IndexAny(d.text, "\r\n"); i >= 0 {
		s.newline = d.text[i : i+d.lineEndAt(i)]
	}
	return habits{style: s}
}

// within returns the habits inside n, given those around it.
func (w *rewriter) within(n *Node, h habits) habits {
	if len(n.Members) == 0 {
		return h
	}
	first, last := n.Members[0], n.Members[len(n.Members)-1]
	if n.Kind == Object {
		w.learnFromKeys(&h.style, n)
		h.padded = isBlank(rune(w.text[n.Pos.offset+1]))
		h.tight = w.text[last.Value.Pos.offset-1] == ':'
	}
	if h.oneLine = !w.startsLine(last.Pos.offset); !h.oneLine {
		h.trailingComma = last.comma != 0
		if unit, ok := strings.CutPrefix(w.indentAt(first.Pos.offset), w.indentAt(n.Pos.offset)); ok && unit != "" {
			h.unit = unit
		}
	}
	return h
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

// lineStarts indexes the lines, since a search back from each of many edits would
// be quadratic in a file of one line.
func lineStarts(text string) []int {
	starts := []int{0}
	for i := range len(text) {
		if text[i] == '\n' || text[i] == '\r' {
			starts = append(starts, i+1)
		}
	}
	return starts
}

func (w *rewriter) lineStart(offset int) int {
	next, _ := slices.BinarySearch(w.lineStarts, offset+1)
	return w.lineStarts[next-1]
}

// indentAt returns the indentation of the line that holds offset.
func (w *rewriter) indentAt(offset int) string {
	start := w.lineStart(offset)
	return w.text[start:w.skipSpaces(start)]
}

func (w *rewriter) startsLine(offset int) bool {
	return w.skipSpacesBack(offset) == w.lineStart(offset)
}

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
