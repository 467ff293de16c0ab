package shell

import (
	"slices"
	"strings"
)

const whySubscript = "the name of a variable may have a subscript here, which can start a program"

func isPOSIXBuiltin(name string) bool {
	switch name {
	case ".", ":", "[", "alias", "bg", "break", "cd", "chdir", "command", "continue", "echo", "eval", "exec", "exit", "export", "false", "fg",
		"getopts", "hash", "jobs", "kill", "local", "printf", "pwd", "read", "readonly", "return", "set", "shift", "test", "times",
		"trap", "true", "type", "ulimit", "umask", "unalias", "unset", "wait":
		return true
	}
	return false
}

func isBuiltin(name string) bool {
	switch name {
	case "bind", "builtin", "caller", "compgen", "complete", "compopt", "declare", "dirs", "disown", "enable", "fc", "help", "history",
		"let", "logout", "mapfile", "popd", "pushd", "readarray", "shopt", "source", "suspend", "typeset":
		return true
	}
	return isPOSIXBuiltin(name)
}

func (w *walker) runBuiltin(c invocation) outcome {
	name, args := c.args[0].Value, c.args[1:]
	if listed("export local declare typeset readonly", name) {
		w.declare(name, args, nil, c.at)
		return w.here()
	}
	// Those that print or signal need leave as a program does, and so does a bare set.
	needsLeave := listed("echo printf kill umask ulimit . source", name) || name == "set" && len(args) == 0
	program := w.builtin(name, args, c.at, !needsLeave)
	followed := true
	switch name {
	case ":", "true", "false", "pwd", "echo", "kill", "umask", "ulimit", "type", "times", "dirs", "disown":
	case "break", "continue", "return", "shift":
		w.mayAbort()
	case "exit":
		if len(args) == 0 || len(args) == 1 && args[0].Known && isNumber(args[0].Value) {
			dead := w.at
			dead.dead = true
			return outcome{dead, dead}
		}
		w.mayAbort()
	case "cd", "pushd", "popd":
		return w.changeDirectory(c)
	case "command", "builtin", "exec":
		return w.prefixed(c)
	case "eval":
		w.eval(args, c.at)
	case ".", "source":
		program.code = &Code{Scripts: args[:min(1, len(args))]}
		w.source(args, c.at)
	case "trap":
		followed = w.trap(args)
	case "test", "[":
		w.test(args)
	case "printf":
		followed = w.printf(args)
	case "read":
		followed = w.fill(Options{Short: "rsa:d:n:N:p:t:u:"}, args, "REPLY")
	case "mapfile", "readarray":
		followed = w.fill(Options{Short: "td:n:O:s:u:"}, args, "MAPFILE")
	case "getopts":
		if followed = len(args) >= 2 && args[0].Known && !args[0].mayBeOption(); followed {
			w.assignTo(args[1], anyWord())
		}
	case "unset":
		followed = w.unset(args)
	case "wait": // -p names a variable
		_, rest, _ := Options{Short: "nf"}.Parse(args)
		for _, arg := range rest {
			if arg.mayBeOption() {
				w.need(arg, notNumber, Computed, whySubscript)
			}
		}
	case "set":
		_, followed = shellOptions(args, "")
	case "shopt":
		options, names, ok := Options{Short: "suq"}.Parse(args)
		followed = ok && (!options.Has("s", "u") || !slices.ContainsFunc(names, func(a Arg) bool { return !a.is("nullglob", "dotglob", "globstar") }))
	case "jobs":
		_, _, followed = Options{Short: "lprs"}.Parse(args)
	case "hash":
		_, _, followed = Options{Short: "r"}.Parse(args)
	default:
		followed = false
	}
	if !followed {
		w.doubt(Unread, c.at, "this use of the builtin "+name+" can start a program or change what later commands mean")
		if listed("alias hash enable", name) {
			w.lose()
		}
	}
	return w.here()
}

// prefixed follows command, builtin and exec, which run the words after them.
func (w *walker) prefixed(c invocation) outcome {
	name, known := c.args[0].Value, Options{}
	if name == "command" {
		known.Short = "pvV"
	}
	options, rest, ok := known.Parse(c.args[1:])
	switch {
	case !ok:
		w.doubt(Computed, c.at, "what "+name+" runs here is not known")
	case len(rest) == 0:
		w.facts.replacesInput = w.facts.replacesInput || c.setsInput
	case options.Has("v", "V"):
	case name == "exec":
		w.program(rest, c.at)
	case options.Has("p") && !isBuiltin(rest[0].Value):
		w.isolated(func() {
			w.setPath(literal(defaultPath))
			w.program(rest, c.at)
		})
	default:
		c.args, c.skipsFunctions = rest, true
		w.depth++
		defer func() { w.depth-- }()
		if w.spend() {
			return w.dispatch(c)
		}
	}
	return w.here()
}

func (w *walker) eval(args []Arg, at Span) {
	words, known := Values(args)
	if len(args) == 0 {
		return
	}
	if !known || args[0].mayBeOption() {
		w.doubt(Computed, at, "eval runs text that is only known when the line runs")
		w.lose()
		return
	}
	// The words are replaced as one, so nothing else may lie between them.
	for i := 1; i < len(args); i++ {
		if !only(cut(w.src.text, Span{args[i-1].at.End, args[i].at.Start}), " \t") {
			w.doubt(Unread, at, "a redirection among the words of eval is not followed")
			w.lose()
			return
		}
	}
	// A failure inside can end the text early, with the shell carrying on.
	scope := len(w.scope)
	w.embedded(strings.Join(words, " "), Span{args[0].at.Start, args[len(args)-1].at.End}, w.src.posix)
	w.forget(scope)
	w.at = w.at.join(w.seen)
}

func (w *walker) source(args []Arg, at Span) {
	kind := Sourced
	// A name without a slash is first looked for on PATH.
	if len(args) > 0 && !strings.Contains(args[0].Value, "/") {
		for dir := range strings.SplitSeq(w.at.path, ":") {
			if !w.at.pathKnown || w.plan.Disk.Resolve(Under(Under(w.start.Dir, dir), args[0].Value)).Regular {
				kind = Computed
			}
		}
	}
	w.doubt(kind, at, "a script that is read into the shell can start anything, and change what later commands mean")
	w.started = true
	w.lose()
}

func (w *walker) trap(args []Arg) bool {
	_, args, ok := Options{Short: "lp"}.Parse(args)
	if !ok || len(args) == 0 || args[0].is("", "-") {
		return ok
	}
	if !args[0].Known || slices.ContainsFunc(args[1:], func(a Arg) bool { return !a.Known || strings.EqualFold(a.Value, "DEBUG") }) {
		return false
	}
	if len(args) > 1 {
		w.facts.fickle = w.facts.fickle || len(args) > 2 || !args[1].is("EXIT", "0")
		w.later(func() { w.embedded(args[0].Value, args[0].at, w.src.posix) })
	}
	return true
}

// test looks for what can come after -v, which evaluates a subscript.
func (w *walker) test(args []Arg) {
	follows := false
	for _, arg := range args {
		asks := arg.mayBe("-v", "-R")
		if follows || asks && arg.many {
			w.need(arg, notPlain, Computed, whySubscript)
		}
		follows = asks || follows && arg.many
	}
}

// printf assigns with -v, and with %n in its format.
func (w *walker) printf(args []Arg) bool {
	if len(args) == 1 && !args[0].many {
		return true
	}
	options, rest, ok := Options{Short: "v:"}.Parse(args)
	for _, option := range options {
		w.assignTo(option.Value, anyWord())
	}
	if !ok || len(rest) == 0 || len(rest) == 1 && !rest[0].many {
		return ok
	}
	for i, conversion := range strings.Split(rest[0].Value, "%") {
		if i > 0 && strings.HasPrefix(strings.TrimLeft(conversion, digits+"#'-+ .*hjlLtz"), "n") {
			return false
		}
	}
	return rest[0].Known
}

// fill follows read and mapfile.
func (w *walker) fill(known Options, args []Arg, fallback string) bool {
	options, names, ok := known.Parse(args)
	if !ok {
		return false
	}
	for _, name := range names {
		w.assignTo(name, anyWord())
		if fallback == "MAPFILE" {
			w.variable(name.Value).array = true
		}
	}
	for _, option := range options {
		if option.Name == "a" {
			w.assignTo(option.Value, anyWord())
			w.variable(option.Value.Value).array = true
		}
	}
	return true
}

func (w *walker) unset(args []Arg) bool {
	_, names, ok := Options{Short: "v"}.Parse(args)
	for _, name := range names {
		w.assignTo(name, Arg{})
		// It also removes a function, and so uncovers a program.
		ok = ok && !w.facts.functions[name.Value] && !w.prior.functions[name.Value]
		w.facts.unsets = true
	}
	return ok
}

// assignTo is assign for a variable that an argument names.
func (w *walker) assignTo(name, value Arg) {
	if !name.Known {
		name.Value = ""
	}
	w.assign(name.Value, value, name.at, false)
}

// shellOptions reads the options of set, or with further letters those of a shell. It
// accepts only those that change nothing that a plan relies on.
func shellOptions(args []Arg, further string) (operands []Arg, ok bool) {
	for ; len(args) > 0; args = args[1:] {
		arg := args[0]
		switch {
		case arg.is("--", "-"):
			return args[1:], true
		case arg.Value != "" && arg.Value[0] != '-' && arg.Value[0] != '+' || arg.is(""):
			return args, true
		case further != "" && arg.is("--norc", "--noprofile"):
			continue
		case !arg.Known || !only(arg.Value[1:], "euxvfCEno"+further):
			return args, false
		}
		for range strings.Count(arg.Value, "o") {
			if len(args) > 1 {
				if args = args[1:]; !args[0].is("errexit", "nounset", "pipefail", "xtrace", "verbose", "noglob", "noclobber", "errtrace") {
					return args, false
				}
			}
		}
	}
	return nil, true
}
