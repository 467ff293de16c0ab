package shell

import (
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

// defaultPath is where the C library looks when there is no PATH.
const defaultPath = "/bin:/usr/bin"

// launcher is a program that starts the one that its arguments name.
type launcher struct {
	Options
	operands int  // before the command
	wrapper  bool // it only changes how the command runs
	opaque   bool // what it starts is not followed
}

// launcherOf has each program's options from its manual, less those that name a further
// command, a file to write or another root.
func launcherOf(name string) (launcher, bool) {
	var l launcher
	switch name {
	case "env":
		l = launcher{wrapper: true, Options: Options{Short: "ivu:C:", Long: "ignore-environment unset= chdir= debug"}}
	case "timeout", "gtimeout":
		l = launcher{wrapper: true, operands: 1, Options: Options{Short: "fpvk:s:", Long: "foreground preserve-status verbose kill-after= signal="}}
	case "nice":
		l = launcher{wrapper: true, Options: Options{Short: "n:", Long: "adjustment=", Numeric: true}}
	case "nohup":
		l = launcher{wrapper: true}
	case "stdbuf":
		l = launcher{wrapper: true, Options: Options{Short: "i:o:e:", Long: "input= output= error="}}
	case "time":
		l.Options = Options{Short: "pvqlf:", Long: "portability verbose quiet format="}
	case "setsid":
		l.Options = Options{Short: "cfw", Long: "ctty fork wait"}
	case "ionice":
		l.Options = Options{Short: "tc:n:", Long: "ignore class= classdata="}
	case "taskset":
		l = launcher{operands: 1, Options: Options{Short: "ac", Long: "all-tasks cpu-list"}}
	case "chrt":
		l = launcher{operands: 1, Options: Options{Short: "bfior", Long: "batch fifo idle other rr"}}
	case "flock":
		l = launcher{operands: 1, Options: Options{Short: "sxenoFw:E:", Long: "shared exclusive nonblock close no-fork timeout= wait="}}
	case "caffeinate":
		l.Options = Options{Short: "dimsut:w:"}
	case "sudo", "doas":
		l.Options = Options{Short: "nEHku:g:", Long: "non-interactive set-home user= group="}
	case "xargs":
		l.Options = Options{
			Short: "0oprtxa:d:E:e::I:i::L:l::n:P:s:",
			Long:  "null open-tty interactive no-run-if-empty verbose exit arg-file= delimiter= eof=? replace=? max-lines=? max-args= max-procs= max-chars=",
		}
	case "find", "gfind", "sh", "bash", "dash", "ash", "rbash":
	case "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "pwsh", "nu", "busybox", "toybox", "coreutils", "su", "runuser", "pkexec", "sg", "chroot",
		"unshare", "nsenter", "setpriv", "prlimit", "setarch", "systemd-run", "script", "watch", "parallel", "strace", "ltrace", "fakeroot", "xcrun",
		"choom", "uclampset", "coresched", "runcon", "numactl", "run0":
		l.opaque = true
	default:
		l.opaque = strings.HasPrefix(name, "ld-linux") || name == "ld.so"
		return l, l.opaque
	}
	return l, true
}

// follow walks what a program starts, if it is a launcher.
func (w *walker) follow(program *Program, at Span) {
	l, launches := launcherOf(program.Family)
	if !launches || len(program.Args) == 1 && program.Args[0].is("--version", "--help") {
		return
	}
	w.scope = nil
	switch family := program.Family; {
	case listed("sh bash dash ash rbash", family):
		w.shell(program, at)
	case listed("find gfind", family):
		w.find(program, at)
	case l.opaque && hostpath.Within(program.Real, w.start.Dir) && !program.OnPath: // a project's own ./script or ./watch
	case l.opaque:
		if listed("zsh ksh mksh fish csh tcsh pwsh nu", family) {
			program.code = likelyScripts(program)
		}
		w.doubt(Computed, at, "what "+family+" starts is not followed")
	default:
		w.wrapped(program, l, at)
	}
}

func (w *walker) wrapped(program *Program, l launcher, at Span) {
	options, command, ok := l.Parse(program.Args)
	// If an unknown duration is an option instead, the pinned path is taken for a number.
	ok = ok || strings.HasSuffix(program.Family, "timeout") && command[0].Value == "" && len(command) > 1 && command[1].Known && !command[1].mayBeOption()
	if !ok || slices.ContainsFunc(command[:min(l.operands, len(command))], func(a Arg) bool { return a.many }) {
		w.doubt(Computed, at, "with these arguments, what "+program.Family+" starts is not known")
		return
	}
	command = command[min(l.operands, len(command)):]
	switch program.Family {
	case "env":
		command = w.environment(options, command)
	case "sudo", "doas":
		w.touch("HOME", anyWord())
		command = w.environment(nil, command)
	case "xargs":
		command = w.xargs(options, command, at)
	}
	if len(command) == 0 {
		return
	}
	program.Launcher, program.Wrapper = true, l.wrapper
	first := len(w.plan.Programs)
	if start := command[0].at.Start; start < at.End { // else it is the echo that xargs falls back on
		at.Start = start
	}
	w.program(command, at)
	if listed("env sudo doas", program.Family) && first < len(w.plan.Programs) && strings.Contains(w.plan.Programs[first].Path, "=") {
		w.doubt(Unread, at, program.Family+" would take the program's path for an assignment")
	}
}

// environment follows the options and assignments of env, and returns its command.
func (w *walker) environment(options Given, args []Arg) []Arg {
	if len(args) > 0 && args[0].is("-") {
		options, args = append(options, Option{Name: "i"}), args[1:]
	}
	dirs := w.at.dirs
	for _, option := range options {
		switch option.Name {
		case "i", "ignore-environment":
			w.touch("HOME", anyWord())
			w.setPath(literal(defaultPath))
		case "u", "unset":
			w.assignTo(option.Value, Arg{})
		case "C", "chdir":
			dirs = w.destinations(option.Value, true)
		}
	}
	if options.Has("C", "chdir") {
		w.setDirs(dirs)
	}
	for ; len(args) > 0 && !args[0].many && strings.Contains(args[0].Value, "="); args = args[1:] {
		name, _, _ := strings.Cut(args[0].Value, "=")
		w.assign(name, args[0].after(len(name)+1), args[0].at, true)
	}
	return args
}

// xargs returns the command with what xargs puts into it.
func (w *walker) xargs(options Given, command []Arg, at Span) []Arg {
	if len(command) == 0 {
		command = []Arg{literal("echo")}
		command[0].at = Span{at.End, at.End}
	}
	replaces := false
	for _, option := range options {
		if listed("I i replace", option.Name) {
			if !option.Value.Known || option.Value.Value == "" && option.Name == "I" {
				w.doubt(Computed, at, "what xargs replaces is not known")
				return nil
			}
			if option.Value.Value == "" {
				option.Value.Value = "{}"
			}
			command, replaces = w.replacing(option.Value.Value, command, false), true
		}
	}
	if options.Has("a", "arg-file", "o", "open-tty") {
		w.input = Input{FromFile, anyWord()}
	} else {
		w.input = Input{Kind: FromText}
	}
	// Any of these undoes an earlier -I.
	if !replaces || options.Has("L", "l", "n", "max-lines", "max-args") {
		more := anyWords()
		more.at = Span{at.End, at.End}
		command = append(slices.Clip(command), more)
	}
	return command
}

// replacing returns a command in which each word that can hold a placeholder is unknown.
func (w *walker) replacing(placeholder string, command []Arg, many bool) []Arg {
	w.placeholders = append(slices.Clip(w.placeholders), placeholder)
	command = slices.Clone(command)
	for i, arg := range command {
		before, _, found := strings.Cut(arg.Value, placeholder)
		if !arg.Known && !found {
			before = before[:max(0, len(before)-len(placeholder)+1)]
		}
		if found || !arg.Known {
			command[i] = Arg{Value: before, hazards: anyHazard, many: arg.many || found && many, at: arg.at}
		}
	}
	return command
}

// shell follows sh -c, and finds the script of a shell that is given one.
func (w *walker) shell(program *Program, at Span) {
	operands, ok := shellOptions(program.Args, "cl")
	var given strings.Builder
	for _, arg := range program.Args[:len(program.Args)-len(operands)] {
		if !strings.HasPrefix(arg.Value, "--") && strings.IndexAny(arg.Value, "-+") == 0 {
			given.WriteString(arg.Value)
		}
	}
	letters := given.String()
	if strings.Contains(letters, "l") {
		w.doubt(Computed, at, "a login shell first runs its start-up files")
		w.lose()
	}
	inline := strings.Contains(letters, "c")
	switch {
	case !ok:
		program.code = likelyScripts(program)
		w.doubt(Computed, at, "with these arguments, what the shell runs is not known")
	case len(operands) == 0 || !inline && isStream(operands[0]):
		program.code = likelyScripts(program)
		w.doubt(Computed, at, "the shell runs whatever comes on its input")
	case !operands[0].Known:
		w.doubt(Computed, at, "the shell runs text that is only known when the line runs")
	case inline:
		program.Launcher, w.abortAt, w.seen = true, -1, w.at
		w.embedded(operands[0].Value, operands[0].at, program.Family != "bash" || program.Names()[0] != "bash")
	default:
		program.code = &Code{Scripts: operands[:1], Shell: true}
	}
}

// likelyScripts returns the files that a shell which is not followed may be told to run,
// so that an approval binds them: its input, and its operands up to the first that is
// surely no option's value.
func likelyScripts(program *Program) *Code {
	code, mayBeValue := new(Code), false
	if input := program.Input; input.Kind == FromFile && input.File.Known {
		code.Optional = []Arg{input.File}
	}
	for _, arg := range program.Args {
		option := strings.IndexAny(arg.Value, "-+") == 0
		if !arg.Known || isStream(arg) || option && !strings.HasPrefix(arg.Value, "--") && strings.Contains(arg.Value, "c") {
			break
		}
		if !option {
			if code.Optional = append(code.Optional, arg); !mayBeValue {
				break
			}
		}
		mayBeValue = option
	}
	return code
}
