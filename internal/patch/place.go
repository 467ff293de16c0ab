package patch

import (
	"fmt"
	"strings"

	"github.com/creel/creel/internal/fault"
)

// placer finds where hunks go. Each search starts where the last one ended, so
// the cost is the size of the file plus that of the patch.
type placer struct {
	name string
	// view has the lines of the file in the form that fold gives them, after one
	// empty line. So line n of the file follows the "\n" that before(n) points at.
	view lines
	fold func(string) string
}

// spot is where a hunk goes, in lines of the file.
type spot struct {
	start, end int
	needle     string
	anchors    []string // those of the hunk's anchors that led here
	lead       int      // the line of the first of them, or else start
	how        placement
}

type placement int

const (
	bySearch placement = iota // the first match; others must be ruled out
	byDrift                   // as far from its stated line as the last one searched for
	byClaim                   // at its stated line, or the end of the file
)

// exactly leaves only line ends out of a comparison.
func exactly(text string) string {
	if text = toLF(text); unended(text) {
		text += "\n"
	}
	return text
}

// loosely also leaves out what a model cannot see: white space at the ends of
// lines, and the bytes behind U+FFFD. Indentation always counts.
func loosely(text string) string {
	var out strings.Builder
	out.Grow(len(text) + 1)
	for line := range strings.Lines(Shown(text)) {
		out.WriteString(trimRight(line))
		out.WriteByte('\n')
	}
	return out.String()
}

// place returns the only way in which the hunks fit the document in order.
func (d *document) place(hunks []hunk) ([]spot, error) {
	var p placer
	var spots []spot
	for _, fold := range []func(string) string{exactly, loosely} {
		p = placer{d.name, index("\n" + fold(d.text)), fold}
		if spots = p.earliest(hunks); len(spots) == len(hunks) {
			return spots, p.checkUnique(hunks, spots)
		}
	}
	return nil, p.missing(d, hunks, spots)
}

func (p *placer) count() int          { return p.view.count() - 1 }
func (p *placer) before(line int) int { return p.view.start(line+1) - 1 }

// earliest puts each hunk as early as it can go, and stops at one that fits nowhere.
func (p *placer) earliest(hunks []hunk) []spot {
	spots := make([]spot, 0, len(hunks))
	next, shared, drift := 0, 0, 0
	for i := range hunks {
		h := &hunks[i]
		s, ok := p.find(h, next, shared, drift)
		if !ok {
			break
		}
		if s.how != byDrift && h.stated >= 0 {
			drift = s.start - h.stated
		}
		next, shared = s.end, h.context(len(h.lines)-1, -1)
		spots = append(spots, s)
	}
	return spots
}

// context counts the unchanged lines at one edge of the hunk.
func (h *hunk) context(from, step int) int {
	n := 0
	for i := from; i >= 0 && i < len(h.lines) && h.lines[i].sign != '+' && h.lines[i].sign != '-'; i += step {
		n++
	}
	return n
}

// find places a hunk at or after line next. If it must, it may use the last
// shared lines before that, which were only context to the previous hunk.
func (p *placer) find(h *hunk, next, shared, drift int) (spot, bool) {
	s := spot{needle: "\n" + p.fold(h.old()), how: byClaim}
	size := strings.Count(s.needle, "\n") - 1
	floor := next - shared
	at := func(start int) bool {
		s.start, s.end, s.lead = start, start+size, start
		return start >= floor && s.end <= p.count() && strings.HasPrefix(p.view.text[p.before(start):], s.needle)
	}
	switch {
	case h.atEnd, size == 0 && h.stated < 0 && len(h.anchors) == 0:
		return s, at(p.count()-size) && p.allExist(h.anchors)
	case h.stated >= 0 && drift != 0 && at(h.stated+drift):
		s.how = byDrift
		return s, true
	case h.stated >= 0 && at(h.stated):
		return s, true
	case h.stated >= 0 && size == 0:
		return s, false
	}
	s.how = bySearch
	// Models repeat an anchor for a second hunk below it, when it is already behind.
	for s.anchors = h.anchors; ; s.anchors = s.anchors[1:] {
		for _, from := range []int{next, floor} {
			if lead, start, ok := p.search(s.anchors, s.needle, from, p.count()); ok {
				s.start, s.end, s.lead = start, start+size, lead
				return s, true
			}
		}
		if len(s.anchors) == 0 || size == 0 || p.anchor(s.anchors[0], 0, next) < 0 {
			return s, false
		}
	}
}

// search returns the first match of needle within the lines from and to that
// follows the anchors, and the line of the first anchor.
func (p *placer) search(anchors []string, needle string, from, to int) (lead, start int, ok bool) {
	for i, anchor := range anchors {
		line := p.anchor(anchor, from, to)
		if line < 0 {
			return 0, 0, false
		}
		if i == 0 {
			lead = line
		}
		from = line + 1
	}
	if needle == "\n" { // nothing but an insertion, which goes below its anchor
		return lead, from, true
	}
	if len(anchors) > 0 {
		from-- // the hunk may repeat its anchor as its first line
	}
	if from >= to {
		return 0, 0, false
	}
	for offset := range occurrences(p.view.text[p.before(from):p.before(to)+1], needle) {
		start = p.view.at(p.before(from) + offset)
		if len(anchors) == 0 {
			lead = start
		}
		return lead, start, true
	}
	return 0, 0, false
}

// anchor returns the first line between from and to that holds text as whole
// words, or -1. So "def run" leads to "def run(self):" but not to "def runner".
func (p *placer) anchor(text string, from, to int) int {
	if from >= to {
		return -1
	}
	within := p.view.text[p.before(from) : p.before(to)+1]
	joined := func(i int) bool { return isWordByte(within[i-1]) && isWordByte(within[i]) }
	for offset := range occurrences(within, text) {
		if !joined(offset) && !joined(offset+len(text)) {
			return p.view.at(p.before(from)+offset) - 1
		}
	}
	return -1
}

func isWordByte(c byte) bool { return c == '_' || !endsWord(rune(c)) }

func (p *placer) allExist(anchors []string) bool { return p.absent(anchors) == "" }

// absent returns the first of the anchors that the file does not hold.
func (p *placer) absent(anchors []string) string {
	for _, anchor := range anchors {
		if p.anchor(anchor, 0, p.count()) < 0 {
			return anchor
		}
	}
	return ""
}

// checkUnique fails if a hunk that was searched for could also go later. The
// last such hunk would have to do so without disturbing those after it, so it is
// enough to look as far as the next hunk that was placed in its own right.
func (p *placer) checkUnique(hunks []hunk, spots []spot) error {
	limit := p.count()
	for i := len(spots) - 1; i >= 0; i-- {
		s := spots[i]
		if s.how == bySearch {
			from := s.lead + 1
			if len(s.anchors) > 0 {
				from = max(from, s.start) // an anchor above the match leads to the same match
			}
			if _, other, ok := p.search(s.anchors, s.needle, from, limit); ok && other != s.start {
				return fault.Input.Errorf("%s fits %s in more than one place, at lines %d and %d, and nothing was changed", hunks[i].title(i), p.name, s.start+1, other+1).
					WithFix("add context lines until it fits one place, or put the line that opens its function or class after `@@`")
			}
		}
		if s.how != byDrift {
			limit = min(s.start+hunks[i].context(0, 1), p.count())
		}
	}
	return nil
}

func (h *hunk) title(i int) string {
	return fmt.Sprintf("hunk %d (line %d of the patch)", i+1, h.source)
}

// missing explains why the hunk after the placed ones fits nowhere.
func (p *placer) missing(d *document, hunks []hunk, placed []spot) error {
	h := &hunks[len(placed)]
	failed := func(format string, args ...any) *fault.Error {
		return fault.Input.Errorf("%s does not fit %s, and nothing was changed.\n%s", h.title(len(placed)), p.name, fmt.Sprintf(format, args...))
	}
	view, old := index(exactly(d.text)), exactly(h.old())
	if anchor := p.absent(h.anchors); anchor != "" {
		return failed("No line holds %q, which follows its `@@`. %s", excerpt(anchor, 0), closest(view, anchor, true)).
			WithFix("after `@@` put a line of the file that stands above the change, or nothing")
	}
	if old == "" {
		return failed("It has no context, and its place is not in the file's %d lines or not below the previous hunk.", p.count()).
			WithFix("give the hunk context lines, each starting with a space")
	}
	if _, start, ok := p.search(nil, "\n"+p.fold(old), 0, p.count()); ok {
		if h.atEnd {
			return failed("It is marked as reaching the end of the file, but its lines stand at line %d of %d.", start+1, p.count()).
				WithFix("remove the mark, or give the file's last lines as context")
		}
		return failed("Its lines stand at line %d, which is not below the previous hunk and its own `@@` line.", start+1).
			WithFix("give the hunks in the order of the file, and merge those that overlap")
	}
	return failed("%s", closest(view, old, false)).
		WithFix("read the file again, and copy the context and `-` lines exactly as they are now")
}
