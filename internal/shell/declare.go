package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// assigned walks the right side of an assignment, and returns the variable's new value.
func (w *walker) assigned(assign *syntax.Assign) Arg {
	w.arithmetic(assign.Index)
	value := w.text(assign.Value)
	if assign.Array != nil {
		for _, element := range assign.Array.Elems {
			w.arithmetic(element.Index)
			item := w.word(element.Value)
			if strings.HasPrefix(cut(w.src.text, item.at), "[") {
				w.doubt(Computed, item.at, whySubscript)
			}
			value.hazards, value.from = value.hazards|item.hazards, append(value.from, item.from...)
		}
	}
	array := assign.Array != nil || assign.Index != nil
	if array {
		w.mayAbort()
		w.variable(assign.Name.Value).array = true
	}
	if array || assign.Append || !value.Known {
		return Arg{hazards: value.hazards, from: value.from}
	}
	return value
}

// declared is one operand of declare or one of its kin.
type declared struct {
	name     string
	value    Arg
	hasValue bool
	compound bool // written as name=(...)
	at       Span
}

// declaration walks export, local, declare, typeset and readonly as the parser found them.
func (w *walker) declaration(clause *syntax.DeclClause) {
	var args []Arg
	var operands []declared
	for _, assign := range clause.Args {
		if assign.Name == nil {
			args = append(args, w.word(assign.Value))
			continue
		}
		at := spanOf(assign)
		// Unlike a plain assignment, this has its braces expanded.
		if assign.Value != nil && w.braces(assign.Value, Arg{at: at}).many {
			w.doubt(Unread, at, "braces in a declaration are not followed")
		}
		operands = append(operands, declared{assign.Name.Value, w.assigned(assign), !assign.Naked, assign.Array != nil, at})
	}
	w.declare(clause.Variant.Value, args, operands, spanOf(clause))
}

// declare follows a declaration, whose args are yet to be split into options and operands.
func (w *walker) declare(builtin string, args []Arg, operands []declared, at Span) {
	options, rest, ok := Options{Short: "rxaAgp"}.Parse(args)
	if !ok || builtin == "nameref" || w.src.posix && !listed("export readonly local", builtin) {
		w.doubt(Computed, at, "this form of "+builtin+" can make a later assignment start a program or set another variable")
		w.lose()
		return
	}
	for _, arg := range rest {
		name, _, hasValue := strings.Cut(arg.Value, "=")
		operand := declared{name: name, hasValue: hasValue, at: arg.at}
		if hasValue {
			operand.value = arg.after(len(name) + 1)
		}
		if arg.many || !hasValue && !arg.Known {
			operand.name = ""
		}
		operands = append(operands, operand)
	}
	// With nothing to declare, it prints the environment.
	w.builtin(builtin, []Arg{anyWords()}, at, len(operands) > 0 && !options.Has("p"))
	if builtin == "readonly" || options.Has("r") {
		w.facts.fickle = true
	}
	exported := builtin == "export" || options.Has("x")
	for _, operand := range operands {
		v := w.variable(operand.name)
		v.array = v.array || options.Has("a", "A") || listed("MAPFILE PIPESTATUS GROUPS FUNCNAME", operand.name)
		if value := operand.value; operand.hasValue && !operand.compound && (!value.Known || strings.HasPrefix(value.Value, "(")) {
			v.declared = new(w.src.place(operand.at))
		}
		switch {
		case operand.hasValue && builtin == "export" && len(options) == 0:
			w.define(operand.name, operand.value, operand.at, true)
		case operand.hasValue: // local fails outside a function, so the value is not sure
			w.assign(operand.name, Arg{hazards: operand.value.hazards, from: operand.value.from}, operand.at, exported)
		default:
			w.assign(operand.name, Arg{}, operand.at, exported)
		}
	}
}
