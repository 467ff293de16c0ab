package patch

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/creel/creel/internal/fault"
)

// Replacement swaps the one place where OldText stands for NewText.
type Replacement struct {
	OldText string
	NewText string
}

// Edited is the outcome of Edit.
type Edited struct {
	File    []byte
	Diff    string // unified, and valid UTF-8
	DiffCut bool
}

// splice replaces the bytes from start to end.
type splice struct {
	start, end int
	text       string
	edit       int // the replacement that asked for it
}

// Edit makes replacements in a file, each matched against the file as it was.
// The diff is cut at maxDiff bytes.
func Edit(name string, file []byte, edits []Replacement, maxDiff int) (Edited, error) {
	d, err := open(name, file)
	if err != nil {
		return Edited{}, err
	}
	splices, err := d.locate(edits)
	if err != nil {
		return Edited{}, err
	}
	for i := range splices {
		s := &splices[i]
		if s.text, err = d.rewrite(*s, edits[s.edit]); err != nil {
			return Edited{}, err
		}
	}
	diff := Shown(d.diff(splices, maxDiff))
	return Edited{
		File:    d.save(d.spliced(0, len(d.text), splices)),
		Diff:    Clip(diff, maxDiff),
		DiffCut: len(diff) > maxDiff,
	}, nil
}

// locate returns the bytes that each edit replaces, in the order of the file.
func (d *document) locate(edits []Replacement) ([]splice, error) {
	if len(edits) == 0 {
		return nil, fault.Input.Errorf("no edits were given for %s", d.name).
			WithFix("pass `edits` as a list of {oldText, newText}")
	}
	needles := make([]string, len(edits))
	standIns := false
	for i, e := range edits {
		if needles[i] = toLF(e.OldText); d.encoding != Plain {
			needles[i] = strings.TrimPrefix(needles[i], bom)
		}
		if needles[i] == "" {
			return nil, fault.Input.Errorf("edits[%d].oldText is empty", i).
				WithFix("to insert, put a neighbouring line in both oldText and newText; to create or fill a file, use `write`")
		}
		standIns = standIns || strings.Contains(e.OldText, standIn)
	}
	view := toLF(d.text)
	if standIns {
		view = Shown(view)
	}

	splices := make([]splice, len(edits))
	for i, at := range soleOccurrences(view, needles) {
		if at < 0 {
			return nil, d.unmatched(index(view), i, needles[i], toLF(edits[i].NewText))
		}
		splices[i] = splice{start: at, end: at + len(needles[i]), edit: i}
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(splices); i++ {
		if a, b := splices[i-1], splices[i]; b.start < a.end {
			return nil, fault.Input.Errorf("edits[%d] and edits[%d] overlap at line %d of %s", a.edit, b.edit, index(view).at(b.start)+1, d.name).
				WithFix("merge them into one edit; every oldText is matched against the file as it was before the call")
		}
	}
	if view != d.text {
		d.fromView(splices, standIns)
	}
	return splices, nil
}

// fromView turns ordered offsets in the view that locate searches into offsets
// in the text.
func (d *document) fromView(splices []splice, standIns bool) {
	inText, inView := 0, 0
	advance := func(offset int) int {
		for inView < offset {
			own, seen := 1, 1
			if c := d.text[inText]; c == '\r' && strings.HasPrefix(d.text[inText:], "\r\n") {
				own = 2
			} else if c >= utf8.RuneSelf && standIns {
				var r rune
				r, own = utf8.DecodeRuneInString(d.text[inText:])
				seen = utf8.RuneLen(r)
			}
			inText, inView = inText+own, inView+seen
		}
		return inText
	}
	for i, s := range splices {
		splices[i].start, splices[i].end = advance(s.start), advance(s.end)
	}
}

// rewrite returns the bytes that go in the place of s. Lines that the edit only
// repeats keep their own bytes.
func (d *document) rewrite(s splice, e Replacement) (string, error) {
	old := d.text[s.start:s.end]
	if old == e.OldText && toLF(old) == toLF(e.NewText) {
		return e.NewText, nil // a change of line ends is all that can be meant
	}
	removed, added := split(old), split(e.NewText)
	first, kept := d.at(s.start), 0
	var out strings.Builder
	for _, c := range lcs.DiffLines(split(Shown(toLF(old))), split(toLF(e.NewText))) {
		text, err := d.restyle(first+c.Start, removed[c.Start:c.End], added[c.ReplStart:c.ReplEnd])
		if err != nil {
			return "", err
		}
		out.WriteString(strings.Join(removed[kept:c.Start], ""))
		out.WriteString(text)
		kept = c.End
	}
	// A line that merely moved may hold stand-ins for bytes elsewhere in old.
	return restoreBytes(d.name, old, out.String()+strings.Join(removed[kept:], ""))
}

// spliced returns the text between two offsets with the splices made.
func (l lines) spliced(from, to int, splices []splice) string {
	size := to - from
	for _, s := range splices {
		size += len(s.text) - (s.end - s.start)
	}
	var out strings.Builder
	out.Grow(size)
	for _, s := range splices {
		out.WriteString(l.text[from:s.start])
		out.WriteString(s.text)
		from = s.end
	}
	out.WriteString(l.text[from:to])
	return out.String()
}

// unmatched explains why an edit has no single place.
func (d *document) unmatched(view lines, edit int, oldText, newText string) error {
	const listed = 10
	found := firstFew(view.text, oldText, listed+1)
	if len(found) == 0 {
		hint := closest(view, oldText, true)
		if len(newText) > len(oldText)/2 {
			if done := firstFew(view.text, newText, 2); len(done) == 1 {
				hint += fmt.Sprintf("\nnewText already stands at line %d, so the edit may have been made before.", view.at(done[0])+1)
			}
		}
		return fault.Input.Errorf("edits[%d].oldText was not found in %s, and nothing was changed.\n%s", edit, d.name, hint).
			WithFix("copy oldText exactly from the file as it is now, whitespace included and without line numbers")
	}
	var numbers []string
	for _, at := range found[:min(len(found), listed)] {
		numbers = append(numbers, strconv.Itoa(view.at(at)+1))
	}
	times := strconv.Itoa(len(numbers))
	if len(found) > listed {
		times, numbers = "more than "+times, append(numbers, "...")
	}
	return fault.Input.Errorf("edits[%d].oldText matches %s places in %s, at lines %s, and nothing was changed", edit, times, d.name, strings.Join(numbers, ", ")).
		WithFix("add neighbouring text to oldText and newText until it matches one place; to change every place, give an edit for each")
}
