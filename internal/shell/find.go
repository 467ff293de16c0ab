package shell

import (
	"slices"
	"strings"
)

func mayExecute(a Arg) bool { return a.mayBe("-exec", "-execdir", "-ok", "-okdir") }

func mayTerminate(a Arg) bool { return a.mayBe(";", "+") }

// find follows -exec and its kin. It needs no table of find's other words, since it takes
// any word that can be one of these for one.
func (w *walker) find(program *Program, at Span) {
	args := program.Args
	w.checkUnknownActions(args)
	begin := w.mark()
	for i := 0; i < len(args); i++ {
		if !args[i].Known || !mayExecute(args[i]) {
			continue
		}
		action, end := args[i].Value, i+1
		for end < len(args) && !args[end].is(";") && (!args[end].is("+") || !args[end-1].is("{}") || strings.HasPrefix(action, "-ok")) {
			end++
		}
		command := args[i+1 : end]
		if slices.ContainsFunc(command, func(a Arg) bool { return a.Known && mayExecute(a) }) {
			w.doubt(Unread, at, "it is unclear where a command of find's begins")
		}
		if i = end; len(command) == 0 {
			continue
		}
		program.Launcher = true
		w.isolated(func() {
			if strings.HasSuffix(action, "dir") {
				w.setDirs(nil)
			}
			many := end < len(args) && args[end].is("+")
			w.program(w.replacing("{}", command, many), Span{command[0].at.Start, command[len(command)-1].at.End})
		})
	}
	w.unordered(begin)
}

// checkUnknownActions doubts each unknown word that could begin a command which a later
// word could end.
func (w *walker) checkUnknownActions(args []Arg) {
	const why = "this argument of find may be -exec"
	ended := false
	for i, arg := range slices.Backward(args) {
		switch {
		case arg.Known || !mayExecute(arg):
		case arg.many && (ended || mayTerminate(arg)):
			w.need(arg, notNumber, Computed, why)
		case !ended:
		case args[i+1].Known && !strings.Contains(args[i+1].Value, "/") && strings.IndexAny(args[i+1].Value, "-()!;") == 0:
			w.doubt(Planted, arg.at, why+", and start a program called "+args[i+1].Value)
		default:
			w.need(arg, notNumber, Computed, why)
		}
		ended = ended || mayTerminate(arg)
	}
}
