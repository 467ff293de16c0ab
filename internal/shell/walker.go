package shell

import (
	"math"
	"slices"
	"strings"
)

// A walker goes through a line in the order in which it runs.
type walker struct {
	start Start
	plan  *Plan
	src   *source

	// facts are about the whole line. prior has those of the first walk, during the second.
	facts facts
	prior *facts

	at     place
	seen   place // every place that it has been at
	moves  moves
	adrift moves // made by a function or a trap, and so possible at any time
	input  Input

	// scope holds the constants and functions that are sure to be defined here.
	scope []binding
	// abortAt is the size of scope when this line first could have been abandoned, or -1.
	abortAt int
	needs   []need

	// placeholders are what xargs or find will replace in the words being walked.
	placeholders []string
	fragile      bool // in backquotes or a here-document, where not all text can be added
	repeated     bool // in a loop, a function or a trap
	started      bool // a program may have run
	lost         bool // code has run in this shell that may have changed anything

	depth, scripts, steps, expanded, pipes int
}

// facts hold wherever in the line they were found.
type facts struct {
	variables map[string]*variable
	functions map[string]bool
	deferred  bool // it has a function or a trap
	moved     moves
	// fickle says that any command may fail or be cut short: a variable is read-only, or a signal has a trap.
	fickle bool
	unsets bool // which can remove a function

	readsFile     bool // some standard input is a file
	replacesInput bool // exec redirects the shell's own
	oddStreams    bool // descriptor 1 or 2 may be a file that was opened for reading
	usesStreams   bool // it writes to /dev/stdout or /dev/stderr
}

// place is what decides the meaning of a name.
type place struct {
	dirs      []string // as $PWD would have them; nil if not known
	path      string
	pathKnown bool
	dead      bool // the shell has exited
}

// moves counts changes of place.
type moves struct{ dir, path int }

// outcome is where a command leaves the shell, by whether it succeeded.
type outcome struct{ ok, failed place }

func newWalker(start Start, disk *Disk, prior *facts) *walker {
	at := place{dirs: []string{start.Dir}}
	at.path, at.pathKnown = start.Env["PATH"]
	return &walker{start: start, plan: &Plan{Disk: disk}, prior: prior, at: at, seen: at, abortAt: -1}
}

func (p place) join(other place) place {
	if p.dead {
		return other
	}
	if other.dead {
		return p
	}
	p.pathKnown = p.pathKnown && other.pathKnown && p.path == other.path
	if p.dirs == nil || other.dirs == nil {
		p.dirs = nil
		return p
	}
	for _, dir := range other.dirs {
		if !slices.Contains(p.dirs, dir) {
			p.dirs = append(slices.Clip(p.dirs), dir)
		}
	}
	if len(p.dirs) > maxDirs {
		p.dirs = nil
	}
	return p
}

// blurred forgets what has changed between two counts.
func (p place) blurred(before, after moves) place {
	if after.dir != before.dir {
		p.dirs = nil
	}
	if after.path != before.path {
		p.pathKnown = false
	}
	return p
}

func (o outcome) either() place { return o.ok.join(o.failed) }

func (w *walker) here() outcome { return outcome{w.at, w.at} }

func (w *walker) setDirs(dirs []string) {
	w.at.dirs = dirs
	w.seen = w.seen.join(w.at)
	w.moves.dir++
	w.facts.moved.dir++
}

func (w *walker) setPath(value Arg) {
	w.at.path, w.at.pathKnown = value.Value, value.Known
	w.seen = w.seen.join(w.at)
	w.moves.path++
	w.facts.moved.path++
}

// lose gives up what is known of this shell, so that nothing after it is pinned wrongly.
func (w *walker) lose() {
	w.lost = true
	w.setDirs(nil)
	w.setPath(anyWord())
}

// mayAbort notes an expansion or a builtin at whose failure bash skips to the next line.
func (w *walker) mayAbort() {
	if w.abortAt < 0 {
		w.abortAt = len(w.scope)
	}
}

// forget drops what was defined since the scope had this size.
func (w *walker) forget(size int) {
	w.scope = w.scope[:min(size, len(w.scope))]
	w.abortAt = min(w.abortAt, size)
}

// isolated walks what runs in a process of its own.
func (w *walker) isolated(walk func()) {
	at, seen, moves, input, scope, abortAt, lost := w.at, w.seen, w.moves, w.input, w.scope, w.abortAt, w.lost
	placeholders := w.placeholders
	w.scope = slices.Clip(scope)
	walk()
	w.placeholders = placeholders
	w.at, w.seen, w.moves, w.input, w.scope, w.abortAt, w.lost = at, seen, moves, input, scope, abortAt, lost
}

// mark is how much had been found at some point.
type mark struct{ programs, writes, assignments, doubts, needs, edits int }

func (w *walker) mark() mark {
	p := w.plan
	return mark{len(p.Programs), len(p.Writes), len(p.Assignments), len(p.Doubts), len(w.needs), len(w.src.edits)}
}

func (w *walker) rewind(m mark) {
	p := w.plan
	p.Programs, p.Writes, p.Assignments, p.Doubts = p.Programs[:m.programs], p.Writes[:m.writes], p.Assignments[:m.assignments], p.Doubts[:m.doubts]
	w.needs, w.src.edits = w.needs[:m.needs], w.src.edits[:m.edits]
}

// unordered says that what was found since m may happen in any order.
func (w *walker) unordered(m mark) { w.delay(m, len(w.plan.Programs)) }

// anytime says that what was found since m may happen after anything in the line.
func (w *walker) anytime(m mark) { w.delay(m, math.MaxInt) }

func (w *walker) delay(m mark, before int) {
	for _, program := range w.plan.Programs[m.programs:] {
		program.Before = max(program.Before, before)
	}
	for _, write := range w.plan.Writes[m.writes:] {
		write.Before = max(write.Before, before)
	}
}

func (w *walker) doubt(kind DoubtKind, at Span, why string) {
	w.note(Doubt{w.src.place(at), kind, why})
}

func (w *walker) note(doubt Doubt) {
	if doubts := w.plan.Doubts; len(doubts) == 0 || doubts[len(doubts)-1] != doubt {
		w.plan.Doubts = append(w.plan.Doubts, doubt)
	}
}

// spend counts one step, and reports whether the limits allow it.
func (w *walker) spend() bool {
	if w.steps++; w.depth > maxDepth {
		w.steps = maxSteps + 1
	}
	return w.steps <= maxSteps
}

// misled reports whether the walk relied on something that the line changes elsewhere.
func (w *walker) misled() bool {
	f := &w.facts
	for _, variable := range f.variables {
		if variable.reliedOnOnce && variable.assigned > 1 || variable.reliedOnNever && variable.assigned > 0 {
			return true
		}
	}
	return f.usesStreams && f.oddStreams || f.deferred && (f.moved != moves{} || f.unsets) || f.fickle ||
		slices.ContainsFunc(w.plan.Programs, func(p *Program) bool { return f.functions[p.Name] })
}

// settle finishes what could only be told from the whole line.
func (w *walker) settle() {
	plan := w.plan
	w.checkNeeds()
	if w.steps > maxSteps {
		w.note(Doubt{plan.top.outer, Unread, "it has too many commands, or is nested too deeply"})
	}
	for _, program := range plan.Programs {
		program.Before = min(program.Before, len(plan.Programs))
		switch called := program.Input.Kind == fromCall; {
		case w.facts.replacesInput || called && w.facts.readsFile:
			program.Input = Input{FromFile, anyWord()}
		case called:
			program.Input.Kind = FromPipe
		}
	}
	for _, write := range plan.Writes {
		write.Before = min(write.Before, len(plan.Programs))
	}
}

// source is a text that a shell reads: the line, or a script within it.
type source struct {
	text string
	// outer is where it lies in the line: byte for byte if exact, or else quoted somehow.
	outer Span
	exact bool
	posix bool
	// unsure says that the parser may have misread it, so that it must not be edited.
	unsure bool
	words  []Arg // if it was given as words
	edits  []edit
}

// place returns where a part of the source is in the line.
func (s *source) place(at Span) Span {
	if !s.exact {
		return s.outer
	}
	end := min(s.outer.Start+at.End, s.outer.End)
	return Span{min(s.outer.Start+at.Start, end), end}
}

// inner returns the source of a script that the words at a place spell.
func (s *source) inner(text string, at Span, posix bool) *source {
	inner := &source{text: text, outer: s.place(at), posix: posix}
	if i := strings.Index(cut(s.text, at), text); i >= 0 && s.exact {
		inner.outer, inner.exact = s.place(Span{at.Start + i, at.Start + i + len(text)}), true
	}
	return inner
}
