package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const whyArithmetic = "arithmetic evaluates a value that may not be a number, which can start a program"

// arithmetic walks expressions. Bash evaluates the value of each variable in them as a
// further expression, and runs any substitution in a subscript there.
func (w *walker) arithmetic(pending ...syntax.ArithmExpr) {
	// A long sum is a deep tree, so this keeps its own stack.
	for pending = append([]syntax.ArithmExpr(nil), pending...); len(pending) > 0; {
		expr := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; expr != nil {
			w.mayAbort()
		}
		switch expr := expr.(type) {
		case nil:
		case *syntax.Word:
			w.number(expr)
		case *syntax.ParenArithm:
			pending = append(pending, expr.X)
		case *syntax.UnaryArithm:
			if expr.Op == syntax.Inc || expr.Op == syntax.Dec {
				w.count(expr.X)
			}
			pending = append(pending, expr.X)
		case *syntax.BinaryArithm:
			switch expr.Op {
			case syntax.Assgn, syntax.AddAssgn, syntax.SubAssgn, syntax.MulAssgn, syntax.QuoAssgn, syntax.RemAssgn,
				syntax.AndAssgn, syntax.OrAssgn, syntax.XorAssgn, syntax.ShlAssgn, syntax.ShrAssgn:
				w.count(expr.X)
			}
			pending = append(pending, expr.Y, expr.X)
		default:
			w.doubt(Unread, spanOf(expr), "this kind of arithmetic is not followed")
		}
	}
}

// number walks a word that is evaluated as arithmetic.
func (w *walker) number(word *syntax.Word) {
	switch text := word.Lit(); {
	case IsName(text):
		w.need(Arg{from: []string{text}, at: spanOf(word)}, notNumber, Computed, whyArithmetic)
	case text != "" && isNumber(text[:1]) && only(text, wordBytes+"#"):
	default:
		value := w.text(word)
		// A sign that comes of an expansion can make ++ or -- of the one beside it.
		if value.Known && (strings.HasSuffix(value.Value, "+") || strings.HasSuffix(value.Value, "-")) {
			value.hazards |= notNumber
		}
		w.need(value, notNumber, Computed, whyArithmetic)
	}
}

// count records an assignment made by arithmetic.
func (w *walker) count(target syntax.ArithmExpr) {
	name := ""
	if word, ok := target.(*syntax.Word); ok {
		name = word.Lit()
		if element, ok := word.Parts[0].(*syntax.ParamExp); ok && len(word.Parts) == 1 && !element.Dollar.IsValid() {
			name = element.Param.Value
			w.variable(name).array = true
		}
	}
	w.assign(name, Arg{}, spanOf(target), false)
}

// condition walks the inside of [[ ]].
func (w *walker) condition(expr syntax.TestExpr) {
	if !w.spend() {
		return
	}
	switch expr := expr.(type) {
	case *syntax.Word:
		w.text(expr)
	case *syntax.ParenTest:
		w.condition(expr.X)
	case *syntax.UnaryTest:
		if word, ok := expr.X.(*syntax.Word); ok && (expr.Op == syntax.TsVarSet || expr.Op == syntax.TsRefVar) {
			w.need(w.text(word), notPlain, Computed, whySubscript)
		} else {
			w.condition(expr.X)
		}
	case *syntax.BinaryTest:
		for _, side := range []syntax.TestExpr{expr.X, expr.Y} {
			word, isWord := side.(*syntax.Word)
			switch expr.Op {
			case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
				if isWord {
					w.arithmetic(word)
					continue
				}
				w.doubt(Unread, spanOf(side), "this kind of test is not followed")
			}
			w.condition(side)
		}
	default:
		w.doubt(Unread, spanOf(expr), "this kind of test is not followed")
	}
}
