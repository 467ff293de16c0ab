package json5

import (
	"cmp"
	"slices"
	"strings"
)

// splice replaces the text from start up to end.
type splice struct {
	start, end int
	text       string
}

// rewriter collects what turns a document's text into that of a changed tree.
type rewriter struct {
	*Document
	lineStarts []int
	splices    []splice
}

// Rewrite returns the file as root has it, where root is a Clone of d.Root with any
// number of changes. Only the bytes that must change do: new members go last, in the
// style of the text around them, and the comments in a removed member stay where it
// was. The document itself is unchanged.
func (d *Document) Rewrite(root *Node) ([]byte, error) {
	w := &rewriter{Document: d, lineStarts: lineStarts(d.text)}
	w.value(d.Root, root, w.rootHabits())
	slices.SortStableFunc(w.splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	out.Grow(len(d.text))
	at := 0
	for _, s := range w.splices { // neighbours may both claim the blanks between them
		out.WriteString(d.text[at:max(at, s.start)])
		out.WriteString(s.text)
		at = max(at, s.end)
	}
	out.WriteString(d.text[at:])
	return d.encode(out.String())
}

func (w *rewriter) put(start, end int, text string) {
	w.splices = append(w.splices, splice{start, end, text})
}

func (w *rewriter) value(old, now *Node, outer habits) {
	switch {
	case now.Pos != old.Pos || now.Kind != old.Kind || now.Text != old.Text:
		w.replace(old, now, w.within(old, outer))
	case len(old.Members)+len(now.Members) > 0:
		w.members(old, now, w.within(old, outer))
	}
}

func (w *rewriter) replace(old, now *Node, h habits) {
	s, start := h.forNewText(), old.Pos.offset
	if old.Kind == String {
		s.singleQuotes = w.text[start] == '\''
	}
	text := s.value(now, w.indentAt(start))
	if w.Blank() {
		if w.lineStart(start) != start {
			text = s.newline + text
		}
		text += s.newline
	}
	w.put(start, old.end, text)
}

func (w *rewriter) members(old, now *Node, h habits) {
	stays := len(old.Members) > 0 && len(now.Members) > 0 && now.Members[0].Pos.offset > 0
	if !stays && len(w.comments(old)) == 0 {
		w.replace(old, now, h)
		return
	}
	if len(old.Members) == 0 {
		w.addAfterComments(old, now, h.forNewText())
		return
	}
	var lastKept *Member
	rest := now.Members
	for i, m := range old.Members {
		if len(rest) == 0 || rest[0].Pos != m.Pos {
			w.remove(m, lastKept != nil, h)
			continue
		}
		if rest[0].Key != m.Key {
			w.put(m.Pos.offset, w.keyEnd(m), h.key(rest[0].Key))
		}
		w.value(m.Value, rest[0].Value, h)
		lastKept, rest = &old.Members[i], rest[1:]
	}
	last := &old.Members[len(old.Members)-1]
	switch {
	case lastKept == nil:
	case len(rest) > 0 && lastKept.comma == 0:
		w.put(last.Value.end, last.Value.end, ",")
	case len(rest) == 0 && lastKept != last && last.comma == 0: // it may have to stay plain JSON
		w.put(lastKept.comma, lastKept.comma+1, "")
	}
	if len(rest) > 0 {
		w.addLast(old, &Node{Kind: old.Kind, Members: rest}, lastKept, h.forNewText())
	}
}

// addLast writes the members of added after the last one of n.
func (w *rewriter) addLast(n, added *Node, lastKept *Member, s style) {
	last, closer := &n.Members[len(n.Members)-1], n.end-1
	indent := w.indentAt(last.Pos.offset)
	gap := s.space()
	if s.newline != "" {
		gap = s.newline + indent
	}
	text, at := strings.Join(s.members(added, indent), ","+gap), last.Value.end
	if last.comma != 0 {
		text, at = text+",", last.comma+1
	}
	switch ownLine := s.newline != "" && w.startsLine(closer); {
	case lastKept == last:
		if text = gap + text; ownLine { // comments after the last member are about it, so they stay beside it
			at += len(strings.TrimRight(w.text[at:w.lineStart(closer)], "\r\n"))
		}
	case ownLine:
		at, text = w.lineStart(closer), indent+text+s.newline
	case lastKept != nil && s.newline == "":
		at, text = w.skipSpacesBack(closer), gap+text
	default:
		at = w.skipSpacesBack(closer)
	}
	w.put(at, at, text)
}

// addAfterComments adds the first members of an n that holds only comments.
func (w *rewriter) addAfterComments(n, added *Node, s style) {
	closer := n.end - 1
	if s.newline == "" || !w.startsLine(closer) {
		s.newline = ""
		w.put(closer, closer, strings.Join(s.members(added, ""), ","+s.space()))
		return
	}
	indent := w.indentAt(closer) + s.unit
	text := indent + strings.Join(s.members(added, indent), ","+s.newline+indent)
	if s.trailingComma {
		text += ","
	}
	w.put(w.lineStart(closer), w.lineStart(closer), text+s.newline)
}

func (w *rewriter) remove(m Member, follows bool, h habits) {
	start, end := m.Pos.offset, m.Value.end
	switch {
	case m.comma == w.skipSpaces(end):
		end = m.comma + 1
	case m.comma != 0:
		w.put(m.comma, m.comma+1, "")
	}
	if comments := append(w.commentsIn(w.keyEnd(m), m.Value.Pos.offset), w.comments(m.Value)...); len(comments) > 0 {
		gap := h.newline + w.indentAt(start)
		if w.lineEndAt(w.skipSpaces(end)) == 0 {
			comments = append(comments, "")
		}
		w.put(start, w.skipSpaces(end), strings.Join(comments, gap))
		return
	}
	switch next := w.skipSpaces(end); {
	case w.startsLine(start) && w.lineEndAt(next) > 0:
		start, end = w.lineStart(start), next+w.lineEndAt(next)
	case !w.startsLine(start) && (w.lineEndAt(next) > 0 || follows):
		start = w.skipSpacesBack(start)
	default:
		end = next
	}
	w.put(start, end, "")
}

// keyEnd returns where a member's key ends, or where an element starts.
func (d *Document) keyEnd(m Member) int {
	p := &parser{text: d.text, at: m.Pos.offset}
	switch { // it was parsed once, so it cannot fail
	case m.Pos == m.Value.Pos:
	case isQuote(d.text[p.at]):
		_, _ = p.quoted()
	default:
		_, _ = p.identifier()
	}
	return p.at
}

// comments returns those inside n, at any depth.
func (d *Document) comments(n *Node) (found []string) {
	if n.Kind < Array {
		return nil
	}
	at := n.Pos.offset
	for _, m := range n.Members {
		found = append(found, d.commentsIn(at, m.Pos.offset)...)
		found = append(found, d.commentsIn(d.keyEnd(m), m.Value.Pos.offset)...)
		found, at = append(found, d.comments(m.Value)...), m.Value.end
	}
	return append(found, d.commentsIn(at, n.end)...)
}

// commentsIn returns those in a stretch that holds no key and no value.
func (d *Document) commentsIn(start, end int) (found []string) {
	for text := d.text[start:end]; strings.Contains(text, "/"); {
		text = strings.TrimLeftFunc(text, func(r rune) bool { return r != '/' })
		size := strings.IndexAny(text, lineEnds)
		if text[1] == '*' {
			size = strings.Index(text[2:], "*/") + len("/**/")
		}
		found, text = append(found, text[:size]), text[size:]
	}
	return found
}
