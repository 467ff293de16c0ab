package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// simple walks a simple command in bash's order: words, redirections and assignments, command.
func (w *walker) simple(call *syntax.CallExpr, stmt *syntax.Stmt) outcome {
	args := make([]Arg, len(call.Args))
	for i, word := range call.Args {
		args[i] = w.word(word)
	}
	outerInput, begin := w.input, w.mark()
	w.redirections(stmt)
	// Shells differ on whether redirections or assignments come first, so both are allowed for.
	input := w.input
	if input.Kind != FromFile {
		w.input = outerInput
	}
	if w.facts.fickle || w.prior.fickle {
		w.mayAbort()
	}

	var path *Arg
	for _, assign := range call.Assigns {
		name, value, at := assign.Name.Value, w.assigned(assign), spanOf(assign)
		switch {
		case len(args) == 0:
			w.define(name, value, at, false)
		case name == "IFS" && args[0].is("read"): // it only tells read where to split
		case w.record(name, value, at, true) && name == "PATH":
			path = &value
		}
	}
	w.unordered(begin)
	if len(args) == 0 {
		return w.here()
	}
	w.input = input
	c := invocation{args: args, at: spanOf(call), bare: len(stmt.Redirs) == 0 && len(call.Assigns) == 0, setsInput: input.Kind == FromFile}
	switch {
	case path == nil:
		return w.dispatch(c)
	case args[0].Known && !isBuiltin(args[0].Value):
		w.isolated(func() {
			w.setPath(*path)
			w.dispatch(c)
		})
		return w.here()
	}
	// Before some builtins, an assignment outlasts the command.
	w.setPath(anyWord())
	return w.dispatch(c)
}

// invocation is a simple command after expansion.
type invocation struct {
	args      []Arg
	at        Span
	bare      bool // it has no redirection and no assignment
	setsInput bool
	// skipsFunctions is what command and builtin do.
	skipsFunctions bool
}

// dispatch finds what the shell runs for a name: a function, a builtin or a program.
func (w *walker) dispatch(c invocation) outcome {
	name := c.args[0]
	if !name.Known {
		w.program(c.args, c.at)
		w.setDirs(nil)
		return w.here()
	}
	if _, defined := w.bound(name.Value, true); defined && !c.skipsFunctions {
		w.mayAbort()
		w.started = true
		return w.here()
	}
	if isBuiltin(name.Value) {
		if w.src.posix && !isPOSIXBuiltin(name.Value) {
			w.doubt(Unread, c.at, name.Value+" is a builtin of bash, and may be a program to sh")
		}
		return w.runBuiltin(c)
	}
	edits := len(w.src.edits)
	w.program(c.args, c.at)
	if w.prior.functions[name.Value] && !c.skipsFunctions {
		w.doubt(Unread, c.at, name.Value+" may be a function here, or call itself")
		w.src.edits = w.src.edits[:edits]
	}
	return w.here()
}

func (w *walker) add(name string, args []Arg, at Span) *Program {
	program := &Program{Span: w.src.place(at), Name: name, Args: args, Dirs: w.at.dirs, Input: w.input, Before: len(w.plan.Programs)}
	w.plan.Programs = append(w.plan.Programs, program)
	return program
}

func (w *walker) builtin(name string, args []Arg, at Span, inert bool) *Program {
	program := w.add(name, args, at)
	program.Builtin, program.Inert, program.OnPath = true, inert, true
	if !inert {
		w.locate(program)
		program.OnPath, program.Unresolved = true, false
	}
	return program
}

// program records the start of a file, pins it, and follows what it starts in turn.
func (w *walker) program(args []Arg, at Span) {
	if w.depth++; w.spend() {
		w.started = true
		w.launch(args, at)
	}
	w.depth--
}

func (w *walker) launch(args []Arg, at Span) {
	name := args[0]
	if !name.Known || name.expanded && !name.Inherited {
		w.doubt(Computed, at, "the name of the program is computed when the line runs")
	}
	if !name.Known {
		return
	}
	program := w.add(name.Value, args[1:], at)
	w.locate(program)
	program.Family = family(program)
	switch {
	case program.Path != "" && program.Family == "bash":
		w.pin(name.at, program.Path, "--norc") // else it reads ~/.bashrc under sshd, or on a socket
	case program.Path != "":
		w.pin(name.at, program.Path)
	case !only(name.Value, wordBytes+"./+-") || strings.HasPrefix(name.Value, "-") || listed(reservedWords, name.Value):
		w.doubt(Unread, at, "bash may take this for syntax, and not for the name of a program")
	}
	if program.Family != "" {
		w.isolated(func() { w.follow(program, at) })
	}
}

const reservedWords = "if then else elif fi case esac for select while until do done in function time coproc"

// locate finds the file of a program, which must be the same wherever it may run.
func (w *walker) locate(program *Program) {
	dirs := w.at.dirs
	if dirs == nil {
		dirs = []string{""}
	}
	// A line can set a PATH of any length, so a long search counts as several steps.
	w.steps += strings.Count(w.at.path, ":") * len(dirs) / 32
	path, onPath, ok := "", false, w.steps <= maxSteps && (w.at.pathKnown || strings.Contains(program.Name, "/"))
	for i := 0; ok && i < len(dirs); i++ {
		var other string
		other, onPath, ok = w.plan.Disk.Look(program.Name, dirs[i], w.at.path)
		ok, path = ok && (i == 0 || other == path), other
	}
	if program.Unresolved = !ok; !ok || path == "" {
		return
	}
	if file := w.plan.Disk.Resolve(path); file.Real != "" {
		program.File, program.OnPath = file, onPath
	} else {
		program.Unresolved = true
	}
}

// Names returns each name that the program goes by, from the one that was typed to that of
// its file. A program that acts by the name it is called under has only the former.
func (p *Program) Names() []string {
	names := []string{filepath.Base(p.Name)}
	if p.Real == "" || p.Builtin || p.MultiCall() {
		return names
	}
	for _, path := range append(slices.Clip(p.Aliases), p.Real) {
		if name := filepath.Base(path); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// MultiCall reports whether the file is many programs in one.
func (p *Program) MultiCall() bool {
	switch filepath.Base(p.Real) {
	case "busybox", "toybox", "coreutils", "rustup", "snap", "mise", "volta-shim", "ccache":
		return true
	}
	return false
}

// family goes by the file's own name first, since a link can be called anything.
func family(program *Program) string {
	for _, name := range slices.Backward(program.Names()) {
		for _, name := range []string{name, strings.TrimRight(name, digits+".-")} {
			if _, launches := launcherOf(name); launches {
				return name
			}
			if _, interprets := interpreterOf(name); interprets {
				return name
			}
		}
	}
	return ""
}
