package shell

import (
	"slices"
	"strings"
)

// variable is what the whole line does with one name.
type variable struct {
	assigned int
	// hazards and from are those of every value that it is given.
	hazards hazard
	from    []string
	array   bool
	// declared is where declare gives it a value that it would parse again for an array.
	declared *Span
	// The walk took it to be assigned once, or never.
	reliedOnOnce, reliedOnNever bool
}

// binding is a constant or a function.
type binding struct {
	name     string
	value    Arg
	function bool
}

// need is a doubt that arises if any of some variables can have a hazard.
type need struct {
	Doubt
	from    []string
	without hazard
}

func (w *walker) variable(name string) *variable {
	found := w.facts.variables[name]
	if found == nil {
		if w.facts.variables == nil {
			w.facts.variables = map[string]*variable{}
		}
		found = &variable{}
		w.facts.variables[name] = found
	}
	return found
}

func (w *walker) assignedAtMost(name string, times int) bool {
	before := w.prior.variables[name]
	return !w.lost && !w.prior.fickle && (before == nil || before.assigned <= times)
}

// untouched reports whether the line leaves a variable as it was at the start.
func (w *walker) untouched(name string) bool {
	w.variable(name).reliedOnNever = true
	return w.assignedAtMost(name, 0)
}

func (w *walker) home() (string, bool) {
	home := w.start.Env["HOME"]
	return home, strings.HasPrefix(home, "/") && w.untouched("HOME")
}

func (w *walker) bind(b binding) {
	if len(w.scope) < maxBindings {
		w.scope = append(w.scope, b)
	}
}

func (w *walker) bound(name string, function bool) (Arg, bool) {
	i := slices.IndexFunc(w.scope, func(b binding) bool { return b.name == name && b.function == function })
	if i < 0 {
		return Arg{}, false
	}
	return w.scope[i].value, true
}

// value returns what a variable is sure to hold here.
func (w *walker) value(name string) (value Arg, ok bool) {
	switch name {
	case "PATH":
		value, ok = literal(w.at.path), w.at.pathKnown
		value.Inherited = true
	case "PWD":
		if ok = len(w.at.dirs) == 1 && w.untouched(name); ok {
			value = literal(w.at.dirs[0])
			value.Inherited = true
		}
	case "HOME":
		home, known := w.home()
		value, ok = literal(home), known
		value.Inherited = true
	default:
		if value, ok = w.bound(name, false); ok {
			w.variable(name).reliedOnOnce = true
			ok = w.assignedAtMost(name, 1)
		}
	}
	w.expanded += len(value.Value)
	return value, ok && w.expanded <= maxExpanded
}

// assign records a change to a variable of this shell.
func (w *walker) assign(name string, value Arg, at Span, exported bool) {
	if w.record(name, value, at, exported) && name == "PATH" {
		w.setPath(value)
	}
}

// define is assign for a value that the variable is then sure to have.
func (w *walker) define(name string, value Arg, at Span, exported bool) {
	w.assign(name, value, at, exported)
	if _, kept := keptByBash(name); value.Known && !kept {
		w.bind(binding{name: name, value: value})
	}
}

func (w *walker) record(name string, value Arg, at Span, exported bool) bool {
	if !IsName(name) {
		w.doubt(Computed, at, "it sets a variable whose name is computed, or has a subscript that is evaluated")
		return false
	}
	if Steers(name) {
		w.doubt(Computed, at, name+" changes how the shell reads or runs commands")
	} else if hazards, kept := keptByBash(name); kept && hazards == 0 {
		w.mayAbort() // some are read-only
		value.at = at
		w.need(value, notNumber, Computed, whyArithmetic) // these have the integer attribute
	}
	w.touch(name, value)
	w.plan.Assignments = append(w.plan.Assignments, Assignment{w.src.place(at), name, value, exported})
	return true
}

// touch notes a value that a variable may have.
func (w *walker) touch(name string, value Arg) {
	v := w.variable(name)
	v.assigned++
	v.hazards, v.from = v.hazards|value.hazards, append(v.from, value.from...)
}

// Steers reports whether a variable makes a shell run code, or read or resolve commands
// in a way that a plan does not follow.
func Steers(name string) bool {
	switch name {
	case "ENV", "SHELLOPTS", "PS4", "CDPATH", "GLOBIGNORE", "EXECIGNORE", "POSIXLY_CORRECT", "PWD", "OLDPWD", "DIRSTACK", "FUNCNEST":
		return true
	}
	return strings.HasPrefix(name, "BASH")
}

// keptByBash returns the hazards of a variable or parameter that the shell sets itself.
func keptByBash(name string) (hazards hazard, kept bool) {
	switch name {
	case "?", "#", "$", "!", "RANDOM", "SRANDOM", "SECONDS", "LINENO", "OPTIND", "OPTERR", "HISTCMD", "MAILCHECK", "UID", "EUID", "PPID",
		"BASHPID", "BASH_SUBSHELL", "PIPESTATUS", "GROUPS", "SHLVL", "EPOCHSECONDS", "EPOCHREALTIME":
		return 0, true
	case "_", "REPLY", "OPTARG", "MAPFILE", "FUNCNAME", "IFS", "PATH", "SHELL", "TERM", "HOSTNAME", "HOSTTYPE", "MACHTYPE", "OSTYPE",
		"PS1", "PS2", "COMP_WORDBREAKS":
		return anyHazard, true
	}
	return anyHazard, !IsName(name) || Steers(name)
}

// need raises a doubt if a value can have a hazard. For its variables, that is only known
// once the whole line has been walked.
func (w *walker) need(value Arg, without hazard, kind DoubtKind, why string) {
	if value.hazards&without != 0 {
		w.doubt(kind, value.at, why)
	} else if len(value.from) > 0 {
		w.needs = append(w.needs, need{Doubt{w.src.place(value.at), kind, why}, value.from, without})
	}
}

func (w *walker) checkNeeds() {
	var redeclared []Span
	for _, v := range w.facts.variables {
		if v.array && v.declared != nil {
			redeclared = append(redeclared, *v.declared)
		}
	}
	for _, at := range merged(redeclared) {
		w.note(Doubt{at, Computed, "a value that is declared for an array is parsed again, which can start a program"})
	}
	if len(w.needs) == 0 {
		return
	}
	spread := w.spreadHazards()
	for _, need := range w.needs {
		if slices.ContainsFunc(need.from, func(name string) bool { return (spread[name]|w.ownHazards(name))&need.without != 0 }) {
			w.note(need.Doubt)
		}
	}
}

// ownHazards are those that a variable has without the line's help.
func (w *walker) ownHazards(name string) hazard {
	inherited, set := w.start.Env[name]
	if hazards, kept := keptByBash(name); kept {
		return hazards | hazardsOf(inherited)
	}
	if v := w.facts.variables[name]; !set && (v == nil || v.assigned == 0) {
		return notNumber // a shell may have variables of its own that are not listed here
	}
	return hazardsOf(inherited)
}

// spreadHazards passes each variable's hazards on to those that are made from it.
func (w *walker) spreadHazards() map[string]hazard {
	hazards, users := map[string]hazard{}, map[string][]string{}
	var pending []string
	for name, v := range w.facts.variables {
		hazards[name], pending = v.hazards, append(pending, name)
		for _, from := range v.from {
			hazards[name] |= w.ownHazards(from)
			users[from] = append(users[from], name)
		}
	}
	for len(pending) > 0 {
		name := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, user := range users[name] {
			if hazards[name]&^hazards[user] != 0 {
				hazards[user] |= hazards[name]
				pending = append(pending, user)
			}
		}
	}
	return hazards
}
