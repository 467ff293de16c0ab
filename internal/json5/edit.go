package json5

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// splice replaces the text from start up to end.
type splice struct {
	start, end int
	text       string
}

// Set returns the file with value at path, in the style of the text around it.
// It adds the objects and arrays that are missing on the way; an index just past
// the end of an array appends. The document itself is unchanged.
func (d *Document) Set(path Path, value *Node) ([]byte, error) {
	n, missing := d.Root.Nearest(path)
	if len(missing) == 0 {
		return d.apply(d.replace(path, n, value))
	}
	path = path[:len(path)-len(missing)]
	step := missing[0]
	switch {
	case n.Kind != step.into():
		return nil, fmt.Errorf("the value at %s is %s, not %s", n.Pos, n.Kind, step.into())
	case step.Index > len(n.Members):
		return nil, fmt.Errorf("the next free index of the list at %s is %d", n.Pos, len(n.Members))
	}
	for _, outer := range slices.Backward(missing[1:]) {
		if outer.Index > 0 {
			return nil, errors.New("a new list starts at index 0")
		}
		value = wrap(outer, value)
	}
	switch {
	case len(n.Members) > 0:
		return d.apply(d.addLast(path, n, step, value)...)
	case d.Blank() || strings.TrimFunc(d.text[n.Pos.offset+1:n.end-1], isBlank) == "":
		return d.apply(d.replace(path, n, wrap(step, value)))
	}
	return d.apply(d.addAfterComments(path, n, step, value))
}

func wrap(step Step, value *Node) *Node {
	return &Node{Kind: step.into(), Members: []Member{{Key: step.Key, Value: value}}}
}

func (d *Document) replace(path Path, old, value *Node) splice {
	s, start := d.styleAt(path), old.Pos.offset
	if old.Kind == String {
		s.singleQuotes = d.text[start] == '\''
	}
	text := s.value(value, d.indentAt(start))
	if d.Blank() {
		if d.lineStart(start) != start {
			text = s.newline + text
		}
		text += s.newline
	}
	return splice{start, old.end, text}
}

// addLast adds a member after the last one of n.
func (d *Document) addLast(path Path, n *Node, step Step, value *Node) []splice {
	s, last := d.styleAt(path), n.Members[len(n.Members)-1]
	indent := d.indentAt(last.Pos.offset)
	text := s.member(step, value, indent)

	at := last.Value.end
	var edits []splice
	if last.comma == 0 {
		edits = append(edits, splice{at, at, ","})
	} else {
		at, text = last.comma+1, text+","
	}
	if s.newline == "" {
		return append(edits, splice{at, at, s.space() + text})
	}
	// Comments after the last member are about it, so they stay beside it.
	if closer := n.end - 1; d.startsLine(closer) {
		at += len(strings.TrimRight(d.text[at:d.lineStart(closer)], "\r\n"))
	}
	return append(edits, splice{at, at, s.newline + indent + text})
}

// addAfterComments adds the first member of an n that holds only comments.
func (d *Document) addAfterComments(path Path, n *Node, step Step, value *Node) splice {
	s, closer := d.styleAt(path), n.end-1
	if s.newline == "" || !d.startsLine(closer) {
		s.newline = ""
		return splice{closer, closer, s.member(step, value, "")}
	}
	indent := d.indentAt(closer) + s.unit
	text := indent + s.member(step, value, indent)
	if s.trailingComma {
		text += ","
	}
	return splice{d.lineStart(closer), d.lineStart(closer), text + s.newline}
}

// Remove returns the file without the member or element at path. Comments
// outside it stay. The document itself is unchanged.
func (d *Document) Remove(path Path) ([]byte, error) {
	if len(path) == 0 || d.Root.At(path) == nil {
		return nil, fmt.Errorf("%s has no member %s", d.Root.Pos.File, path)
	}
	n := d.Root.At(path[:len(path)-1])
	i := n.Find(path[len(path)-1])
	m := n.Members[i]

	start, end := m.Pos.offset, m.Value.end
	var before, after []splice
	switch {
	case m.comma == d.skipSpaces(end):
		end = m.comma + 1
	case m.comma != 0:
		after = []splice{{m.comma, m.comma + 1, ""}}
	case i > 0: // a file with no trailing commas may have to stay plain JSON
		comma := n.Members[i-1].comma
		before = []splice{{comma, comma + 1, ""}}
	}
	switch next := d.skipSpaces(end); {
	case d.startsLine(start) && d.lineEndAt(next) > 0:
		start, end = d.lineStart(start), next+d.lineEndAt(next)
	case !d.startsLine(start) && (d.lineEndAt(next) > 0 || i > 0):
		start = d.skipSpacesBack(start)
	default:
		end = next
	}
	return d.apply(slices.Concat(before, []splice{{start, end, ""}}, after)...)
}

// apply makes edits, which are in order and do not overlap.
func (d *Document) apply(edits ...splice) ([]byte, error) {
	var out strings.Builder
	at := 0
	for _, edit := range edits {
		out.WriteString(d.text[at:edit.start])
		out.WriteString(edit.text)
		at = edit.end
	}
	out.WriteString(d.text[at:])
	return d.encode(out.String())
}
