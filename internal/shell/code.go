package shell

import (
	"slices"
	"strings"
)

// Code is what a program is told to run, beyond its own file.
type Code struct {
	// Inline says that code is, or may be, in its arguments or on its input.
	Inline bool
	// FromInput says that it runs its standard input.
	FromInput bool
	// Scripts are files that it runs, from its directory. Optional ones it runs if they exist.
	Scripts, Optional []Arg
	// Shell says that the scripts are a shell's.
	Shell bool
	// Unbound says what it runs that no named file holds.
	Unbound string
}

// Code returns what an interpreter, a shell or a package's runner is told to run.
func (p *Program) Code() Code {
	if p.code != nil {
		return *p.code
	}
	if listed("find gfind xargs", p.Family) {
		return Code{Inline: p.Launcher}
	}
	language, ok := interpreterOf(p.Family)
	if !ok || len(p.Args) == 1 && p.Args[0].Known && listed("--version --help "+language.informs, p.Args[0].Value) {
		return Code{}
	}
	if language.runners != "" {
		return language.runner(p)
	}
	r := codeReader{interpreter: language, name: p.Family}
	r.read(p.Args)
	if !r.supplied {
		r.script(literal("-"))
	}
	if r.FromInput {
		switch p.Input.Kind {
		case FromText:
		case FromFile:
			r.Scripts = append(r.Scripts, p.Input.File)
		default:
			r.Unbound = p.Family + " runs whatever comes on its input"
		}
	}
	return r.Code
}

// Paths returns the files that a word may name for the program, or nil if that is not known.
func (p *Program) Paths(name Arg) []string { return paths(name, p.Dirs) }

func isStream(a Arg) bool {
	return a.pipe || a.is("-") || strings.Contains(a.Value, "/dev/") && !strings.Contains(a.Value, "/dev/shm/") &&
		containsAny(a.Value, "/stdin", "/fd/") || strings.HasPrefix(a.Value, "/proc/")
}

func (l interpreter) runner(p *Program) Code {
	if l.runners == "*" || slices.ContainsFunc(p.Args, func(a Arg) bool { return !a.Known || listed(l.runners, a.Value) }) {
		return Code{Unbound: p.Family + " runs a package's scripts or programs"}
	}
	return Code{}
}

// A codeReader goes through an interpreter's arguments.
type codeReader struct {
	interpreter
	Code
	name     string
	supplied bool // the code to run has been named
	chdir    Arg
}

func (r *codeReader) read(args []Arg) {
	mayBeValue, ended := false, false
	var operands []Arg
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg.is("--") && !ended:
			ended = true
		case !ended && !arg.Known && arg.mayBeOption():
			r.Inline, r.supplied, r.Unbound = true, true, "what "+r.name+" runs is only known when the line runs"
			return
		case !ended && arg.mayBeOption():
			var last bool
			if args, mayBeValue, last = r.option(arg, args); last {
				return
			}
		case r.operands != scriptFirst:
			operands = append(operands, arg)
		case arg.Known && listed(r.evaluates, arg.Value):
			r.Inline, r.supplied = true, true
			return
		case arg.Known && listed(r.subcommands, arg.Value) && !r.supplied:
		case mayBeValue && len(args) > 0 && !isStream(arg):
			r.Optional, mayBeValue = append(r.Optional, arg), false
		default:
			if !r.supplied {
				r.script(arg)
			}
			return
		}
	}
	r.finish(operands)
}

func (r *codeReader) finish(operands []Arg) {
	switch r.operands {
	case codeFirst:
		if !r.supplied && len(operands) > 0 {
			r.inline(operands[0])
		}
	case targets:
		r.Inline = r.Inline || slices.ContainsFunc(operands, func(a Arg) bool { return containsAny(a.Value, "$(", "${", "!=") })
		for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
			r.Optional = append(r.Optional, literal(name))
		}
		for _, files := range [][]Arg{r.Scripts, r.Optional} {
			for i, file := range files {
				if r.chdir.Value != "" {
					files[i].Value, files[i].Known = Under(r.chdir.Value, file.Value), file.Known && r.chdir.Known
				}
			}
		}
	case scriptFirst:
		return
	}
	r.supplied = true
}

func (r *codeReader) script(file Arg) {
	if r.supplied = true; isStream(file) {
		r.Inline, r.FromInput = true, true
		if !file.is("-", "/dev/stdin") {
			r.Unbound = r.name + " runs whatever comes from a stream"
		}
		return
	}
	r.Scripts = append(r.Scripts, file)
}

func (r *codeReader) inline(code Arg) {
	if r.Inline, r.supplied = true, true; !code.Known {
		r.Unbound = "the code that " + r.name + " runs is only known when the line runs"
	}
}

// option reads one word of options. It reports whether the next word may be a value of one
// that it does not know, and whether the rest is for the code that runs.
func (r *codeReader) option(arg Arg, rest []Arg) (_ []Arg, mayTakeValue, last bool) {
	name, _, attached := strings.Cut(arg.Value, "=")
	value := arg.after(min(len(name)+1, len(arg.Value)))
	role := r.role(name)
	if role == switchOnly && !strings.HasPrefix(name, "--") {
		// Perl reads further options after a space, even inside a value.
		r.Inline = r.Inline || r.attached != "" && strings.ContainsAny(arg.Value, " \t\n;")
		for i := 1; i < len(arg.Value) && role == switchOnly; i++ {
			if strings.IndexByte(r.attached, arg.Value[i]) >= 0 {
				r.Inline = r.Inline || listed("M m", arg.Value[i:i+1]) && !only(arg.Value[i:], wordBytes+":=,-")
				return rest, false, false
			}
			role, value, attached = r.role("-"+arg.Value[i:i+1]), arg.after(i+1), i+1 < len(arg.Value)
		}
	}
	if role == switchOnly {
		return rest, !attached && (r.loose || strings.HasPrefix(name, "--")), false
	}
	if !attached && len(rest) > 0 {
		value, rest = rest[0], rest[1:]
	}
	if value.many {
		r.inline(value)
	}
	switch role {
	case inlineCode:
		r.inline(value)
		return rest, false, r.codeEnds
	case mainFile:
		r.script(value)
		r.Inline = r.Inline || r.operands == targets
	case extraFile:
		r.Scripts = append(r.Scripts, value)
		r.Inline = r.Inline || !value.Known || strings.HasPrefix(value.Value, "data:") || isStream(value)
	case module:
		r.supplied, r.Unbound = true, r.name+" runs a module that it finds by name"
		r.Inline = r.Inline || !value.Known || listed("timeit pdb code", value.Value)
		return rest, false, true
	case directory:
		if r.operands != targets || r.chdir.Value != "" || !value.Known {
			r.Unbound = r.name + " looks for its code in another directory"
		}
		r.chdir = value
	}
	return rest, false, false
}
