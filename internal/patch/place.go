package patch

import (
	"fmt"
	"slices"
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
	// behind holds the anchors that were found not to come again.
	behind map[string]bool
}

// spot is where a hunk goes, in lines of the file.
type spot struct {
	*hunk
	start, end int
	needle     string
	ledBy      []string // those of the hunk's anchors that led here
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
	p := d.placer(exactly)
	spots := p.earliest(hunks)
	if len(spots) < len(hunks) {
		p = d.placer(loosely)
		hunks = slices.Clone(hunks)
		for i := range hunks {
			hunks[i].dropBlankContext()
		}
		if spots = p.earliest(hunks); len(spots) < len(hunks) {
			return nil, p.missing(d, &hunks[len(spots)], len(spots))
		}
	}
	return spots, p.checkUnique(spots)
}

func (d *document) placer(fold func(string) string) *placer {
	return &placer{d.name, index("\n" + fold(d.text)), fold, map[string]bool{}}
}

// dropBlankContext removes the empty line that models see after a file's last.
func (h *hunk) dropBlankContext() {
	kept := *h
	if n := len(h.lines) - 1; n > 0 && h.lines[n].isContext() && trimRight(h.lines[n].text) == "" {
		kept.lines = h.lines[:n]
	}
	if kept.old() != "" {
		*h = kept
	}
}

func (p *placer) count() int          { return p.view.count() - 1 }
func (p *placer) before(line int) int { return p.view.start(line+1) - 1 }

// earliest puts each hunk as early as it can go, and stops at one that fits nowhere.
func (p *placer) earliest(hunks []hunk) []spot {
	spots := make([]spot, 0, len(hunks))
	last, drift := spot{hunk: &hunk{}}, 0
	for i := range hunks {
		s, ok := p.find(&hunks[i], last, drift)
		if !ok {
			break
		}
		if s.how != byDrift && s.stated >= 0 {
			drift = s.start - s.stated
		}
		spots, last = append(spots, s), s
	}
	return spots
}

// overlap is how many of its last lines the next hunk may use again: those that
// are only context, but never all.
func (s spot) overlap() int {
	n := 0
	for n < s.end-s.start-1 && s.lines[len(s.lines)-1-n].isContext() {
		n++
	}
	return n
}

// find places a hunk below the last one.
func (p *placer) find(h *hunk, last spot, drift int) (spot, bool) {
	s := spot{hunk: h, needle: "\n" + p.fold(h.old()), how: byClaim}
	size, floor := strings.Count(s.needle, "\n")-1, last.end-last.overlap()
	at := func(start int) bool {
		s.start, s.end = start, start+size
		return start >= floor && s.end <= p.count() && strings.HasPrefix(p.view.text[p.before(start):], s.needle)
	}
	var ok bool
	switch {
	case h.atEnd, size == 0 && h.stated < 0 && len(h.anchors) == 0:
		ok = at(p.count()-size) && p.absent(h.anchors) == ""
	case h.stated >= 0 && drift != 0 && at(h.stated+drift):
		s.how, ok = byDrift, true
	case h.stated >= 0 && at(h.stated):
		ok = true
	case h.stated < 0 || size > 0:
		s.how, s.ledBy = bySearch, h.anchors
		for size > 0 && len(s.ledBy) > 0 && p.passed(s.ledBy[0], last, floor) {
			s.ledBy = s.ledBy[1:]
		}
		s.start, ok = p.search(s.ledBy, s.needle, floor, p.count())
		s.end = s.start + size
	}
	return s, ok
}

// passed reports whether an anchor belongs to the last hunk and does not come
// again. Models repeat one for each hunk in the same function.
func (p *placer) passed(anchor string, last spot, floor int) bool {
	if !slices.Contains(last.anchors, anchor) && p.anchor(anchor, last.start, floor) < 0 {
		return false
	}
	p.behind[anchor] = p.behind[anchor] || p.anchor(anchor, floor, p.count()) < 0
	return p.behind[anchor]
}

// search returns the first match of needle within the lines from and to that
// follows the anchors.
func (p *placer) search(anchors []string, needle string, from, to int) (start int, ok bool) {
	for _, anchor := range anchors {
		line := p.anchor(anchor, from, to)
		if line < 0 {
			return 0, false
		}
		from = line + 1
	}
	if needle == "\n" { // nothing but an insertion, which goes below its anchor
		return from, true
	}
	if len(anchors) > 0 {
		from-- // the hunk may repeat its anchor as its first line
	}
	if from < to {
		for offset := range occurrences(p.view.text[p.before(from):p.before(to)+1], needle) {
			return p.view.at(p.before(from) + offset), true
		}
	}
	return 0, false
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
func (p *placer) checkUnique(spots []spot) error {
	next := p.count()
	for i, s := range slices.Backward(spots) {
		if s.how == bySearch {
			from, to := min(s.start+1, s.end), min(next+s.overlap(), p.count())
			if other, ok := p.search(s.ledBy, s.needle, from, to); ok {
				return fault.Input.Errorf("%s fits %s in more than one place, at lines %d and %d, and nothing was changed", s.title(i), p.name, s.start+1, other+1).
					WithFix("add context lines until it fits one place, or put the line that opens its function or class after `@@`")
			}
		}
		if s.how != byDrift {
			next = s.start
		}
	}
	return nil
}

func (h *hunk) title(i int) string {
	return fmt.Sprintf("hunk %d (line %d of the patch)", i+1, h.source)
}

// missing explains why h, which is hunk i, fits nowhere.
func (p *placer) missing(d *document, h *hunk, i int) error {
	failed := func(format string, args ...any) *fault.Error {
		return fault.Input.Errorf("%s does not fit %s, and nothing was changed.\n%s", h.title(i), p.name, fmt.Sprintf(format, args...))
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
	if start, ok := p.search(nil, "\n"+p.fold(old), 0, p.count()); ok {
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
