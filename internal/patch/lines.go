package patch

import (
	"slices"
	"strings"
)

// lines is a text and where its lines start. Lines are numbered from 0 and
// include their ends.
type lines struct {
	text   string
	starts []int32 // and then len(text)
}

func index(text string) lines {
	starts := make([]int32, 1, strings.Count(text, "\n")+2)
	at := 0
	for line := range strings.Lines(text) {
		at += len(line)
		starts = append(starts, int32(at))
	}
	return lines{text, starts}
}

func (l lines) count() int               { return len(l.starts) - 1 }
func (l lines) start(n int) int          { return int(l.starts[n]) }
func (l lines) span(from, to int) string { return l.text[l.starts[from]:l.starts[to]] }
func (l lines) line(n int) string        { return l.span(n, n+1) }

// at returns the line that holds offset. The end of the text belongs to the last
// line only if that has no line end.
func (l lines) at(offset int) int {
	n, exact := slices.BinarySearch(l.starts, int32(offset))
	if !exact || offset == len(l.text) && unended(l.text) {
		n--
	}
	return n
}

// endNear returns the line end of line n, or of the nearest line that has one.
func (l lines) endNear(n int) string {
	last := l.count() - 1
	if unended(l.text) {
		last--
	}
	if last < 0 {
		return ""
	}
	_, end := cutEnd(l.line(min(max(n, 0), last)))
	return end
}

// restyle makes added fit in the place of removed, which starts in line n. Each
// line takes the end of the one it replaces, and further lines that of the last.
func (d *document) restyle(n int, removed, added []string) (string, error) {
	var out strings.Builder
	for i, line := range added {
		body, end := cutEnd(line)
		if own := d.endNear(n + min(i, len(removed)-1)); end != "" && own != "" {
			end = own
		}
		out.WriteString(body)
		out.WriteString(end)
	}
	return restoreBytes(d.name, strings.Join(removed, ""), out.String())
}

func cutEnd(line string) (body, end string) {
	body, ended := strings.CutSuffix(line, "\n")
	if ended {
		body = strings.TrimSuffix(body, "\r")
	}
	return body, line[len(body):]
}

// unended reports whether the last line of text lacks a line end.
func unended(text string) bool { return text != "" && text[len(text)-1] != '\n' }

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func split(text string) []string { return slices.Collect(strings.Lines(text)) }
