package shell

import (
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parameter walks $name and ${...}.
func (w *walker) parameter(s *spelling, exp *syntax.ParamExp, how context) {
	at := spanOf(exp)
	if exp.Param == nil || exp.Width {
		w.doubt(Unread, at, "this kind of expansion is not followed")
		s.gap(anyHazard)
		s.split = true
		return
	}
	name := exp.Param.Value
	if exp.Index == nil && exp.Slice == nil && exp.Repl == nil && exp.Exp == nil && !exp.Excl && !exp.Length {
		if value, ok := w.value(name); ok && (how != asWords || value.Value != "" && value.hazards&notPlain == 0 && w.untouched("IFS")) {
			s.add(value.Value)
			s.expanded, s.Inherited = true, s.Inherited || value.Inherited
			return
		}
	} else {
		w.mayAbort()
	}

	index, _ := exp.Index.(*syntax.Word)
	every := index != nil && listed("@ *", index.Lit())
	if exp.Index != nil && exp.Exp != nil {
		w.variable(name).array = true // ${name[1]:=word} makes it one
	}
	if !every {
		w.arithmetic(exp.Index)
	}
	value := Arg{from: []string{name}}
	if exp.Excl {
		if value = anyWord(); exp.Names == 0 && (!every || exp.Exp != nil || exp.Slice != nil || exp.Repl != nil) {
			w.doubt(Computed, at, "${!name} evaluates the value of a variable, which can start a program")
		}
	}
	if exp.Slice != nil {
		w.arithmetic(exp.Slice.Offset, exp.Slice.Length)
		value.hazards |= socket
	}
	if exp.Repl != nil {
		w.text(exp.Repl.Orig)
		w.text(exp.Repl.With)
		value = anyWord()
	}
	if exp.Exp != nil {
		value = w.operator(name, exp.Exp, value, at)
	}
	if exp.Length {
		value = Arg{}
	}
	s.gap(value.hazards, value.from...)
	if sure := exp.Length || exp.Short && listed("? # $", name); sure {
		s.split = s.split || how == asWords && !w.untouched("IFS")
	} else {
		s.split = s.split || how == asWords || name == "@" || every || exp.Excl || value.many
	}
}

// operator walks the word in ${name:-word} and its kin, and returns what they can give.
func (w *walker) operator(name string, exp *syntax.Expansion, value Arg, at Span) Arg {
	if exp.Op == syntax.OtherParamOps {
		if exp.Word == nil || !listed("Q U u L a", exp.Word.Lit()) {
			w.doubt(Computed, at, "this operator evaluates the value of a variable, which can start a program")
		}
		return anyWord()
	}
	operand := w.text(exp.Word)
	value.many = operand.many
	switch exp.Op {
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		w.assign(name, Arg{hazards: operand.hazards, from: operand.from}, at, false)
		fallthrough
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
		value.hazards, value.from = value.hazards|operand.hazards, append(value.from, operand.from...)
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull, syntax.RemSmallSuffix, syntax.RemLargeSuffix:
	default:
		value.hazards |= socket
	}
	return value
}

// substitution walks $(...), and returns the hazards of what it prints.
func (w *walker) substitution(subst *syntax.CmdSubst) hazard {
	if subst.TempFile || subst.ReplyVar {
		w.doubt(Unread, spanOf(subst), "this kind of substitution is not followed")
	}
	fragile, pipes := w.fragile, w.pipes
	w.fragile = fragile || subst.Backquotes
	defer func() { w.fragile = fragile }()
	if len(subst.Stmts) != 1 {
		w.isolated(func() { w.statements(subst.Stmts) })
		return anyHazard
	}
	stmt := subst.Stmts[0]
	if stmt.Cmd == nil && len(stmt.Redirs) == 1 && stmt.Redirs[0].Op == syntax.RdrIn {
		// $(<file) is cat by another name, and needs the same leave.
		w.isolated(func() {
			file := w.redirection(stmt.Redirs[0], false)
			w.builtin("cat", []Arg{file}, spanOf(subst), false)
		})
		return anyHazard
	}
	w.isolated(func() { w.statement(stmt) })
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && isPipe(pipe) && len(stmt.Redirs) == 0 {
		stmt = pipe.Y
	}
	if w.pipes == pipes && w.printsNumbers(stmt) {
		return 0
	}
	return anyHazard
}

// printsNumbers reports whether the statement just walked is one of the system's own
// programs, in a form that prints nothing but numbers.
func (w *walker) printsNumbers(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 || len(call.Assigns) > 0 || len(w.plan.Programs) == 0 {
		return false
	}
	for _, redirect := range stmt.Redirs {
		if redirect.Op != syntax.RdrIn || redirect.N != nil {
			return false
		}
	}
	program := w.plan.Programs[len(w.plan.Programs)-1]
	args, known := Values(program.Args)
	if !known || !w.src.exact || program.Span != w.src.place(spanOf(call)) || !listed("/bin /usr/bin", filepath.Dir(program.Path)) {
		return false
	}
	switch line := strings.Join(args, " "); call.Args[0].Lit() {
	case "wc":
		return listed("-l -c -w -m", line)
	case "nproc":
		return line == ""
	case "date":
		return listed("+%s +%s%N", line)
	case "id":
		return listed("-u -g", line)
	case "seq":
		return only(line, digits+" ")
	}
	return false
}
