package patch

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const contextLines = 3

// change replaces the lines from start to end.
type change struct {
	start, end int
	added      []string
}

// changes restates ordered splices in whole lines. Only the lines that they
// touch are compared, so the cost does not grow with the file.
func (l lines) changes(splices []splice) []change {
	var changes []change
	for len(splices) > 0 {
		first, last, n := l.at(splices[0].start), l.at(splices[0].end), 1
		for ; n < len(splices) && l.at(splices[n].start) <= last; n++ {
			last = l.at(splices[n].end)
		}
		from, to := l.start(first), l.start(min(last+1, l.count()))
		after := split(l.spliced(from, to, splices[:n]))
		for _, c := range lcs.DiffLines(split(l.text[from:to]), after) {
			changes = append(changes, change{first + c.Start, first + c.End, after[c.ReplStart:c.ReplEnd]})
		}
		splices = splices[n:]
	}
	return changes
}

// diff returns the splices as a unified diff, stopping somewhere past limit bytes.
func (d *document) diff(splices []splice, limit int) string {
	changes := d.changes(splices)
	if len(changes) == 0 {
		return ""
	}
	var out strings.Builder
	put := func(sign byte, text string) {
		for line := range strings.Lines(text) {
			if out.Len() > limit {
				return
			}
			out.WriteByte(sign)
			out.WriteString(line[:min(len(line), limit)])
			if unended(line) {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	fmt.Fprintf(&out, "--- %s\n+++ %[1]s\n", d.name)
	for shift := 0; len(changes) > 0 && out.Len() <= limit; {
		n := 1
		for n < len(changes) && changes[n].start-changes[n-1].end <= 2*contextLines {
			n++
		}
		from, to := max(changes[0].start-contextLines, 0), min(changes[n-1].end+contextLines, d.count())
		growth := 0
		for _, c := range changes[:n] {
			growth += len(c.added) - (c.end - c.start)
		}
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", lineRange(from, to-from), lineRange(from+shift, to-from+growth))
		for _, c := range changes[:n] {
			put(' ', d.span(from, c.start))
			put('-', d.span(c.start, c.end))
			put('+', strings.Join(c.added, ""))
			from = c.end
		}
		put(' ', d.span(from, to))
		changes, shift = changes[n:], shift+growth
	}
	return out.String()
}

// lineRange is one side of a hunk's header. An empty range names the line before it.
func lineRange(start, count int) string {
	return fmt.Sprintf("%d,%d", start+min(count, 1), count)
}
