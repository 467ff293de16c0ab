package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script walks the current source.
func (w *walker) script() {
	src := w.src
	file, err := parse(src.text)
	if err != nil {
		w.doubt(Unread, Span{0, len(src.text)}, "it could not be parsed: "+err.Error())
		return
	}
	if at, why := misread(file, src.text, src.posix); why != "" {
		w.doubt(Unread, at, why)
		src.unsure = true
	}
	aborted := w.abortAt >= 0
	for i, stmt := range file.Stmts {
		if i > 0 && w.abortAt >= 0 && stmt.Pos().Line() != file.Stmts[i-1].Pos().Line() {
			w.forget(w.abortAt)
			w.at = w.at.join(w.seen)
			// Only a statement that no ";" or "&" follows is sure to end bash's line.
			if aborted = true; !file.Stmts[i-1].Semicolon.IsValid() {
				w.abortAt = -1
			}
		}
		w.at = w.statement(stmt).either()
	}
	if aborted {
		w.mayAbort()
	}
}

func (w *walker) statements(stmts []*syntax.Stmt) outcome {
	result := w.here()
	for _, stmt := range stmts {
		result = w.statement(stmt)
		w.at = result.either()
	}
	return result
}

// branch walks what may not run, from a place.
func (w *walker) branch(from place, stmts ...*syntax.Stmt) outcome {
	defer w.forget(len(w.scope))
	w.at = from
	return w.statements(stmts)
}

func (w *walker) statement(stmt *syntax.Stmt) (result outcome) {
	if !w.spend() {
		return w.here()
	}
	w.at = w.at.blurred(moves{}, w.adrift)
	if stmt.Background {
		begin := w.mark()
		w.isolated(func() { w.redirected(stmt) })
		w.anytime(begin)
		return w.here()
	}
	if result = w.redirected(stmt); stmt.Negated {
		result.ok, result.failed = result.failed, result.ok
	}
	return result
}

func (w *walker) redirected(stmt *syntax.Stmt) outcome {
	if len(stmt.Redirs) == 0 {
		return w.command(stmt)
	}
	before, input, scope := w.at, w.input, len(w.scope)
	var result outcome
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		result = w.simple(call, stmt)
	} else {
		if stmt.Cmd != nil && stmt.Cmd.Pos().After(stmt.Redirs[0].Pos()) {
			w.doubt(Unread, spanOf(stmt.Cmd), "after a redirection, bash may not take this for a keyword")
		}
		w.redirections(stmt)
		result = w.command(stmt)
	}
	// If a redirection fails, the command does not run.
	w.input, result.failed = input, result.failed.join(before)
	w.forget(scope)
	return result
}

func (w *walker) command(stmt *syntax.Stmt) outcome {
	if chain, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		if isPipe(chain) {
			return w.pipeline(chain)
		}
		return w.chain(chain)
	}
	w.depth++
	defer func() { w.depth-- }()
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return w.simple(cmd, stmt)
	case *syntax.Block:
		return w.statements(cmd.Stmts)
	case *syntax.Subshell:
		w.isolated(func() { w.statements(cmd.Stmts) })
	case *syntax.IfClause:
		w.at = w.conditional(cmd)
	case *syntax.CaseClause:
		w.cases(cmd)
	case *syntax.WhileClause:
		w.loop(func() {
			w.statements(cmd.Cond)
			w.statements(cmd.Do)
		})
	case *syntax.ForClause:
		w.forLoop(cmd)
	case *syntax.FuncDecl:
		w.function(cmd)
	case *syntax.DeclClause:
		w.declaration(cmd)
	case *syntax.TestClause:
		w.condition(cmd.X)
	case *syntax.ArithmCmd:
		w.arithmetic(cmd.X)
	case *syntax.LetClause:
		// To bash these are ordinary words, with their globs, pipes and redirections.
		if !only(cut(w.src.text, spanOf(cmd)), wordBytes+" =+-") {
			w.doubt(Unread, spanOf(cmd), "only simple forms of let are followed; ((...)) is")
		}
		w.arithmetic(cmd.Exprs...)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return w.statement(cmd.Stmt)
		}
	case *syntax.CoprocClause:
		w.doubt(Unread, spanOf(cmd), "coproc is not followed")
		w.isolated(func() { w.statement(cmd.Stmt) })
	default:
		w.doubt(Unread, spanOf(cmd), "this kind of command is not followed")
	}
	return w.here()
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// links returns the operators of a chain or a pipeline in order. The tree leans left.
func links(last *syntax.BinaryCmd) []*syntax.BinaryCmd {
	all := []*syntax.BinaryCmd{last}
	for {
		left := all[len(all)-1].X
		next, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(next) != isPipe(last) || left.Negated || len(left.Redirs) > 0 {
			slices.Reverse(all)
			return all
		}
		all = append(all, next)
	}
}

func (w *walker) chain(last *syntax.BinaryCmd) outcome {
	all := links(last)
	result := w.statement(all[0].X)
	scope := len(w.scope)
	for _, link := range all {
		if link.Op == syntax.AndStmt {
			w.at = result.ok
			next := w.statement(link.Y)
			result = outcome{next.ok, next.failed.join(result.failed)}
			continue
		}
		w.forget(scope)
		next := w.branch(result.failed, link.Y)
		result = outcome{next.ok.join(result.ok), next.failed}
	}
	w.forget(scope)
	return result
}

func (w *walker) pipeline(last *syntax.BinaryCmd) outcome {
	all, begin := links(last), w.mark()
	w.isolated(func() { w.statement(all[0].X) })
	for _, link := range all {
		if _, timed := link.Y.Cmd.(*syntax.TimeClause); timed {
			w.doubt(Unread, spanOf(link.Y), "after a pipe, time is a program and not a keyword")
		}
		w.isolated(func() {
			w.input = Input{Kind: FromPipe}
			w.statement(link.Y)
		})
	}
	w.unordered(begin)
	return w.here()
}

func (w *walker) conditional(clause *syntax.IfClause) place {
	defer w.forget(len(w.scope))
	end := place{dead: true}
	for ; clause != nil; clause = clause.Else {
		tested := w.statements(clause.Cond)
		end = end.join(w.branch(tested.ok, clause.Then...).either())
		if len(clause.Cond) == 0 {
			return end
		}
		w.at = tested.failed
	}
	return end.join(w.at)
}

func (w *walker) cases(clause *syntax.CaseClause) {
	if clause.Braces {
		w.doubt(Unread, spanOf(clause), "this form of case is not followed")
	}
	w.text(clause.Word)
	// One branch may fall through to the next.
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			w.text(pattern)
		}
		before := w.at
		w.at = before.join(w.branch(before, item.Stmts...).either())
	}
}

func (w *walker) forLoop(clause *syntax.ForClause) {
	switch head := clause.Loop.(type) {
	case *syntax.WordIter:
		var value Arg
		if !head.InPos.IsValid() {
			value = anyWord()
		}
		for _, word := range head.Items {
			item := w.word(word)
			value.hazards, value.from = value.hazards|item.hazards, append(value.from, item.from...)
		}
		w.assign(head.Name.Value, value, spanOf(head.Name), false)
		w.loop(func() { w.statements(clause.Do) })
	case *syntax.CStyleLoop:
		w.loop(func() {
			w.arithmetic(head.Init, head.Cond, head.Post)
			w.statements(clause.Do)
		})
	default:
		w.doubt(Unread, spanOf(clause), "this kind of loop is not followed")
	}
}

// loop walks a body, and does so again with less known if the body changes the place.
func (w *walker) loop(body func()) {
	begin, entry, moved, scope, repeated := w.mark(), w.at, w.moves, len(w.scope), w.repeated
	w.repeated = true
	if body(); w.moves != moved {
		w.rewind(begin)
		w.forget(scope)
		entry = entry.blurred(moved, w.moves)
		w.at = entry
		body()
		entry = entry.blurred(moved, w.moves)
	}
	w.unordered(begin)
	w.forget(scope)
	w.at, w.repeated = entry, repeated
}

func (w *walker) function(decl *syntax.FuncDecl) {
	if decl.Name == nil {
		w.doubt(Unread, spanOf(decl), "this kind of function is not followed")
		return
	}
	name := decl.Name.Value
	// A name with a slash could take the place of a pinned program.
	if !only(name, wordBytes+"-") || isBuiltin(name) || strings.HasPrefix(name, "command_not_found") || w.facts.functions[name] {
		w.doubt(Unread, spanOf(decl.Name), "this function takes the place of a builtin, a path or another function")
	}
	switch decl.Body.Cmd.(type) {
	case *syntax.Block, *syntax.Subshell:
	default:
		w.doubt(Unread, spanOf(decl), "a function whose body is not in braces is not followed")
	}
	if w.facts.functions == nil {
		w.facts.functions = map[string]bool{}
	}
	w.facts.functions[name] = true
	w.later(func() { w.statement(decl.Body) })
	w.bind(binding{name: name, function: true})
}

// later walks what this shell may run at any time from now on: a function or a trap.
func (w *walker) later(body func()) {
	begin, before, repeated, lost := w.mark(), w.moves, w.repeated, false
	var after moves
	w.facts.deferred, w.repeated = true, true
	w.isolated(func() {
		w.at, w.input = w.at.blurred(moves{}, w.prior.moved), Input{Kind: fromCall}
		body()
		after, lost = w.moves, w.lost
	})
	w.anytime(begin)
	w.adrift.dir += after.dir - before.dir
	w.adrift.path += after.path - before.path
	w.moves, w.repeated, w.lost = after, repeated, lost
}
