package shell

import (
	"cmp"
	"slices"
	"strings"
)

// edit replaces part of a source with one of: words, a script, a guarded target, or syntax.
type edit struct {
	at     Span
	words  []string
	script *source
	write  *Write
	syntax string
}

// Line returns the line to run: the one that was given, with each program that was found
// pinned to its path.
func (p *Plan) Line() string { return p.top.render(false) }

// Argv is Line for a plan that was made from Words.
func (p *Plan) Argv() []string {
	var argv []string
	edits := p.top.ordered()
	for _, word := range p.top.words {
		replaced := false
		for ; len(edits) > 0 && edits[0].at.End <= word.at.End; edits = edits[1:] {
			if edits[0].at.Start == edits[0].at.End && !replaced {
				argv = append(argv, word.Value)
			}
			argv, replaced = append(argv, edits[0].replacement(false)...), true
		}
		if !replaced {
			argv = append(argv, word.Value)
		}
	}
	return argv
}

// Guard makes the redirection fail if, when its turn comes, a link has appeared on the way
// to its file. It reports whether that could be arranged.
func (w *Write) Guard() bool {
	w.guarded = w.guard != ""
	return w.guarded
}

// guardedTarget returns a word for path that leads nowhere if any of the steps is a link.
// A command that follows must find $? as it was.
func guardedTarget(path string, steps []string, keepStatus bool) string {
	var word strings.Builder
	word.WriteString(`"$(set -- $?; if false`)
	for _, step := range steps {
		word.WriteString(" || test -h " + Quote(step))
	}
	word.WriteString("; then echo creel: a link has appeared on the way to this file >&2; echo /dev/null/; fi")
	if keepStatus {
		word.WriteString(`; exit "$1"`)
	}
	return word.String() + `)"` + Quote(path)
}

func (s *source) ordered() []edit {
	if s.unsure {
		return nil
	}
	slices.SortStableFunc(s.edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.at.Start, b.at.Start), cmp.Compare(a.at.End, b.at.End))
	})
	return s.edits
}

func (e edit) replacement(allGuards bool) []string {
	if e.script != nil {
		return []string{e.script.render(allGuards)}
	}
	return e.words
}

func (s *source) render(allGuards bool) string {
	var out strings.Builder
	out.Grow(len(s.text) + 32*len(s.edits))
	done := 0
	for _, edit := range s.ordered() {
		if edit.write != nil && (edit.write.guard == "" || !edit.write.guarded && !allGuards) {
			continue
		}
		out.WriteString(cut(s.text, Span{done, edit.at.Start}))
		done = edit.at.End
		out.WriteString(edit.syntax)
		if edit.write != nil {
			out.WriteString(edit.write.guard)
		}
		for i, word := range edit.replacement(allGuards) {
			if i > 0 || edit.at.Start == edit.at.End {
				out.WriteByte(' ')
			}
			out.WriteString(Quote(word))
		}
	}
	out.WriteString(cut(s.text, Span{done, len(s.text)}))
	return out.String()
}

// fits reports whether text that is put into the source here reaches the shell unchanged.
func (w *walker) fits(text string) bool {
	return !containsAny(text, w.placeholders...) && (!w.fragile || !strings.ContainsAny(text, "`\\\n"))
}

// pin replaces the text at a place with words.
func (w *walker) pin(at Span, words ...string) {
	if slices.ContainsFunc(words, func(word string) bool { return !w.fits(word) }) {
		w.doubt(Unread, at, "the program's path cannot be written into the line here")
		return
	}
	w.src.edits = append(w.src.edits, edit{at: at, words: words})
}

// embedded walks a script that words of the current source spell, and pins it in their place.
func (w *walker) embedded(text string, at Span, posix bool) {
	if w.scripts >= maxScripts {
		w.doubt(Unread, at, "scripts are nested too deeply")
		return
	}
	outer, placeholders, fragile := w.src, w.placeholders, w.fragile
	inner := outer.inner(text, at, posix)
	w.src, w.placeholders, w.fragile = inner, nil, false
	w.scripts++
	w.script()
	w.scripts--
	w.src, w.placeholders, w.fragile = outer, placeholders, fragile
	switch {
	case len(inner.edits) == 0:
	case (fragile || len(placeholders) > 0) && !w.fits(inner.render(true)):
		w.doubt(Unread, at, "the paths of this script's programs cannot be written into the line here")
	default:
		outer.edits = append(outer.edits, edit{at: at, script: inner})
	}
}
