package patch

import (
	"cmp"
	"strings"

	"github.com/creel/creel/internal/fault"
)

// Apply returns what a file holds after the op's hunks. For Add the file is
// empty; for Delete, Apply only checks that it holds what the patch removes.
func (op *Op) Apply(name string, file []byte) ([]byte, error) {
	if op.Action == Add {
		return op.content(), nil
	}
	d, err := open(name, file)
	if err != nil {
		return nil, err
	}
	if d.encoding == UTF8BOM && len(op.hunks) > 0 && strings.HasPrefix(op.hunks[0].old(), bom) {
		// The patch knows of the mark, as git's do, so it is text like any other.
		d.lines, d.encoding = index(string(file)), Plain
	}
	spots, err := d.place(op.hunks)
	if err != nil {
		return nil, err
	}
	text, err := d.patched(op, spots)
	if err != nil {
		return nil, err
	}
	if op.Action == Delete && text != "" {
		return nil, fault.Input.Errorf("%s holds lines that the patch which deletes it does not list, and nothing was changed", name).
			WithFix("read the file again; to delete it whatever it holds, use `*** Delete File:` with no lines")
	}
	return d.save(text), nil
}

func (op *Op) content() []byte {
	var content []byte
	for _, h := range op.hunks {
		for _, l := range h.lines {
			content = append(content, l.text...)
		}
	}
	return content
}

// patched returns the text with each hunk applied at its spot.
func (d *document) patched(op *Op, spots []spot) (string, error) {
	var out strings.Builder
	out.Grow(len(d.text))
	put := func(text string) {
		if text != "" && unended(out.String()) {
			out.WriteString(cmp.Or(d.endNear(d.count()), "\n"))
		}
		out.WriteString(text)
	}
	copied, keepUnended := 0, unended(d.text)
	for _, s := range spots {
		keepUnended = keepUnended && !s.setsEnd
		literal := op.unified && s.knowsLineEnds(d.span(s.start, s.end))
		for _, c := range s.changes(s.start) {
			text := strings.Join(c.added, "")
			if !literal {
				var err error
				if text, err = d.restyle(c.start, split(d.span(c.start, c.end)), c.added); err != nil {
					return "", err
				}
			}
			put(d.span(copied, c.start))
			put(text)
			copied = c.end
		}
	}
	put(d.span(copied, d.count()))
	if keepUnended {
		text, _ := cutEnd(out.String())
		return text, nil
	}
	return out.String(), nil
}

// knowsLineEnds reports whether the hunk shows that it was made from the file's
// real bytes, so that the line ends of what it adds are meant.
func (h *hunk) knowsLineEnds(actual string) bool {
	return h.old() == actual && strings.Contains(actual, "\n")
}

// changes returns the hunk's runs of changed lines, if it starts at the given line.
func (h *hunk) changes(line int) []change {
	var changes []change
	inRun := false
	for _, l := range h.lines {
		if l.isContext() {
			line, inRun = line+1, false
			continue
		}
		if !inRun {
			changes, inRun = append(changes, change{start: line, end: line}), true
		}
		if c := &changes[len(changes)-1]; l.sign == '+' {
			c.added = append(c.added, l.text)
		} else {
			line++
			c.end = line
		}
	}
	return changes
}
