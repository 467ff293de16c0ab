// Package shell turns a bash line into a plan: every program that it can start, every
// file that it can write, every variable that it sets, and whatever it could not
// understand. It runs nothing, and reads the disk only to resolve names.
//
// Listed syntax is accepted, and the rest becomes a Doubt.
package shell

import (
	"strings"
)

// The limits on what is understood.
const (
	// MaxLength is the most that Linux passes in one argument.
	MaxLength   = 128<<10 - 1
	maxSteps    = 10_000 // statements and redirections
	maxDepth    = 100
	maxScripts  = 5 // sh -c within sh -c
	maxHeredocs = 500
	maxDirs     = 8
	maxBindings = 256
	maxExpanded = 1 << 20
)

// Start is where a command begins.
type Start struct {
	Dir string // a real path
	Env map[string]string
}

// Span is a range of bytes in the command's text.
type Span struct{ Start, End int }

// Plan is everything that a command can do, unless it has Doubts.
type Plan struct {
	Programs    []*Program
	Writes      []*Write
	Assignments []Assignment
	Doubts      []Doubt
	// Disk is the view of the disk that the plan was made with.
	Disk *Disk

	top *source
}

// Program is one start of a program or a builtin.
type Program struct {
	Span
	Name string // as typed
	Args []Arg
	// File is the program, or for a builtin the program of the same name, if there is one.
	File
	// Family is the name under which this package knows how it reads its arguments.
	Family string
	// OnPath says that it was named without a path, and not found by a relative entry.
	OnPath bool
	// Unresolved says that which file it is will only be known when the line runs.
	Unresolved bool
	Builtin    bool
	// Inert marks a builtin that acts only on the shell, in ways that the plan follows.
	Inert bool
	// Launcher says that the plan lists what it starts. A Wrapper does nothing else.
	Launcher, Wrapper bool

	// Dirs are the directories that it may run in, and nil if they are not known.
	Dirs  []string
	Input Input
	// Before says that Programs[:Before] may run before it or beside it.
	Before int

	code *Code // if the walk has found it already
}

// Input is where a program's standard input comes from.
type Input struct {
	Kind InputKind
	File Arg // for FromFile
}

// InputKind is a kind of Input.
type InputKind uint8

// The kinds of Input.
const (
	FromCaller InputKind = iota
	FromPipe             // or text with expansions in it
	FromText             // written out in the line
	FromFile
	fromCall // whatever a function is called with
)

// Write is a redirection into a file.
type Write struct {
	Span
	// Files has the target for each directory that it may be opened in, and is nil if
	// the target is not known.
	Files []File
	// Before says that Programs[:Before] may run before it or beside it.
	Before int

	guard   string // the target, behind a check for new links
	guarded bool
}

// Assignment is a change to a variable. One that is unset has the empty value.
type Assignment struct {
	Span
	Name     string
	Value    Arg
	Exported bool
}

// Doubt is something that is not understood.
type Doubt struct {
	Span
	Kind DoubtKind
	Why  string
}

// DoubtKind says what may be behind a Doubt.
type DoubtKind uint8

// The kinds of Doubt.
const (
	Unread   DoubtKind = iota // anything: the text was not followed
	Computed                  // anything: code that is only known when it runs
	Sourced                   // anything, from a script that the plan lists
	Network                   // a connection, and no program
	Planted                   // nothing, unless someone can add programs to PATH
)

// Line returns the plan of a line for bash.
func Line(line string, start Start) *Plan {
	return analyse(start, func(w *walker) {
		w.src = &source{text: line, exact: true, outer: Span{0, len(line)}}
		w.plan.top = w.src
		w.script()
	})
}

// Words returns the plan of a program and its arguments, which no shell reads. Its spans
// refer to Join(argv).
func Words(argv []string, start Start) *Plan {
	text := Join(argv)
	return analyse(start, func(w *walker) {
		w.src = &source{text: text, exact: true, outer: Span{0, len(text)}}
		w.plan.top = w.src
		offset := 0
		for i, word := range argv {
			arg := literal(word)
			arg.at = Span{offset, offset + len(quoteWord(word, i == 0))}
			offset = arg.at.End + 1
			w.src.words = append(w.src.words, arg)
		}
		w.program(w.src.words, w.src.outer)
	})
}

// analyse walks once on the hope that what it has seen stays so. If a later part of the
// line undoes that, it walks again, knowing of it.
func analyse(start Start, walk func(*walker)) *Plan {
	disk := &Disk{}
	w := newWalker(start, disk, &facts{})
	walk(w)
	if w.misled() {
		w = newWalker(start, disk, &w.facts)
		walk(w)
	}
	w.settle()
	return w.plan
}

// Quote returns a word as any POSIX shell reads it back. It adds no backslash, which
// backquotes would take away, and no $'...', which dash does not know.
func Quote(word string) string {
	if word != "" && only(word, wordBytes+"/.,:+-=@%") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}

// Join returns words as a shell line.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quoteWord(word, i == 0)
	}
	return strings.Join(quoted, " ")
}

func quoteWord(word string, first bool) string {
	quoted := Quote(word)
	if first && quoted == word && strings.Contains(word, "=") {
		return "'" + word + "'" // else it would be an assignment
	}
	return quoted
}
