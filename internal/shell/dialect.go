package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A reading checks the parser's tree against the text, at the places where the parser and
// a real shell are known to read it differently.
type reading struct {
	text  string
	posix bool

	at  Span
	why string

	verbatim      []Span // where a backslash and a newline are two characters
	quoted        []Span // literal text in double quotes
	substitutions []Span
	heredocs      []*syntax.Redirect
}

// misread returns the first place where the shell may not read text as the parser did.
func misread(file *syntax.File, text string, posix bool) (at Span, why string) {
	// The parser drops NUL and takes CR for a space, and bash marks quoting with the others.
	if i := strings.IndexAny(text, "\x00\r\x01\x7f"); i >= 0 {
		return Span{i, i + 1}, "it holds a control character that shells read in different ways"
	}
	if !posix && !strings.ContainsAny(text, "\n#`$(") {
		return Span{}, ""
	}
	r := &reading{text: text, posix: posix}
	syntax.Walk(file, r.visit)
	if r.why == "" {
		r.checkHeredocs()
		r.checkContinuations()
	}
	return r.at, r.why
}

func (r *reading) fail(at Span, why string) {
	if r.why == "" {
		r.at, r.why = at, why
	}
}

func (r *reading) slice(at Span) string { return cut(r.text, at) }

// cut does not trust the parser's offsets to be in range.
func cut(text string, at Span) string {
	end := min(at.End, len(text))
	return text[min(at.Start, end):end]
}

func (r *reading) visit(node syntax.Node) bool {
	if r.why != "" || node == nil {
		return false
	}
	if r.posix && r.bashOnly(node) {
		r.fail(spanOf(node), "it is bash's syntax, which sh may read in another way")
	}
	switch node := node.(type) {
	case *syntax.Comment:
		at := spanOf(node)
		if at.Start > 0 && !only(r.slice(Span{at.Start - 1, at.Start}), " \t\n;&|(") ||
			strings.HasSuffix(r.slice(Span{0, at.Start}), "\\\n") || strings.HasSuffix(strings.TrimSuffix(node.Text, "\n"), `\`) {
			r.fail(at, "it is unclear where this comment starts or ends")
		}
	case *syntax.CallExpr:
		r.checkStarts(node.Args...)
	case *syntax.WordIter:
		r.checkStarts(node.Items...)
	case *syntax.SglQuoted:
		r.verbatim = append(r.verbatim, spanOf(node))
	case *syntax.DblQuoted:
		for _, part := range node.Parts {
			if _, ok := part.(*syntax.Lit); ok {
				r.quoted = append(r.quoted, spanOf(part))
			}
		}
	case *syntax.ProcSubst:
		r.substitutions = append(r.substitutions, spanOf(node))
	case *syntax.CmdSubst:
		r.checkSubstitution(node)
	case *syntax.ParamExp:
		if node.Exp != nil {
			r.checkOperand(node.Exp.Word)
		}
		if node.Repl != nil {
			r.checkOperand(node.Repl.Orig)
			r.checkOperand(node.Repl.With)
		}
	case *syntax.Redirect:
		r.checkStarts(node.Word)
		if node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc {
			r.heredocs = append(r.heredocs, node)
		}
	}
	return true
}

func (r *reading) checkStarts(words ...*syntax.Word) {
	for _, word := range words {
		if at := spanOf(word); strings.HasPrefix(r.slice(at), "#") {
			r.fail(at, "it is unclear whether this is a comment")
		}
	}
}

// The shell finds the end of backquotes, and takes out backslashes, before it parses them.
func (r *reading) checkSubstitution(node *syntax.CmdSubst) {
	at := spanOf(node)
	r.substitutions = append(r.substitutions, at)
	if !node.Backquotes {
		return
	}
	inner := r.slice(Span{at.Start + 1, at.End - 1})
	if r.slice(at) != "`"+inner+"`" || strings.HasSuffix(inner, `\`) ||
		containsAny(inner, "`", `\\`, `\$`, `\"`, "\\\n", "<<") {
		r.fail(at, "backquotes with escapes or a here-document in them are not followed; $(...) is")
	}
}

// In ${x:-word}, whether a quote quotes depends on what is around it, and bash starts
// a process substitution that the parser takes for text.
func (r *reading) checkOperand(word *syntax.Word) {
	if word == nil {
		return
	}
	for _, part := range word.Parts {
		unclear := false
		switch part := part.(type) {
		case *syntax.SglQuoted:
			unclear = strings.ContainsAny(part.Value, "$`\"{}(") || strings.Contains(part.Value, `\`) && !isBlankEscape(part)
		case *syntax.Lit:
			unclear = strings.ContainsAny(part.Value, "'{$") || containsAny(part.Value, "<(", ">(")
		case *syntax.DblQuoted:
			unclear = strings.ContainsAny(r.slice(spanOf(part)), "'\\`")
		}
		if unclear {
			r.fail(spanOf(part), "the quoting inside this ${...} is unclear")
		}
	}
}

func isBlankEscape(quoted *syntax.SglQuoted) bool {
	return quoted.Dollar && listed(`\n \r \t`, quoted.Value)
}

func (r *reading) bashOnly(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause, *syntax.ProcSubst, *syntax.TimeClause,
		*syntax.CoprocClause, *syntax.CStyleLoop, *syntax.ArrayExpr:
		return true
	case *syntax.SglQuoted:
		return node.Dollar
	case *syntax.ArithmExp:
		return node.Bracket
	case *syntax.FuncDecl:
		return node.RsrvWord
	case *syntax.ForClause:
		return node.Select || node.Braces
	case *syntax.BinaryCmd:
		return node.Op == syntax.PipeAll
	case *syntax.Assign:
		return node.Append || node.Index != nil
	case *syntax.Redirect:
		return node.Op == syntax.RdrAll || node.Op == syntax.AppAll || node.Op == syntax.WordHdoc || node.N != nil && len(node.N.Value) > 1
	}
	return false
}

// checkHeredocs finds each body as the shell does, line by line and before any expansion,
// and compares that with the parser's.
func (r *reading) checkHeredocs() {
	slices.SortFunc(r.heredocs, func(a, b *syntax.Redirect) int { return cmp.Compare(a.OpPos.Offset(), b.OpPos.Offset()) })
	if len(r.heredocs) > maxHeredocs {
		r.fail(Span{0, len(r.text)}, "it has too many here-documents")
		return
	}
	substitutions := merged(r.substitutions)
	lineEnd, next := -1, 0
	for _, heredoc := range r.heredocs {
		at := Span{int(heredoc.OpPos.Offset()), spanOf(heredoc.Word).End}
		if at.End > lineEnd {
			lineEnd = r.endOfLine(at.End)
			if at.Start < next {
				r.fail(at, "a here-document inside another is not followed")
			}
			next = lineEnd + 1
		}
		stop, quoted := delimiter(r.slice(spanOf(heredoc.Word)))
		body, end, ok := r.body(next, stop, heredoc.Op == syntax.DashHdoc, quoted, holds(substitutions, at.Start))
		if heredoc.Hdoc == nil {
			ok = ok && body.Start == body.End
		} else {
			parsed := spanOf(heredoc.Hdoc)
			ok = ok && parsed.Start >= body.Start && only(r.slice(Span{body.Start, parsed.Start}), "\t") &&
				parsed.End >= body.End-1 && parsed.End <= end && !slices.ContainsFunc(heredoc.Hdoc.Parts, r.spansLines)
		}
		// Shells differ on a body that lies across the edge of a substitution.
		if !ok || r.straddles(at.Start, lineEnd) {
			r.fail(at, "it is unclear where this here-document ends")
			return
		}
		if next = end + 1; quoted {
			r.verbatim = append(r.verbatim, body)
		}
	}
}

// spansLines is true of an expansion with a line in it, which the shell may join to the next
// or, once it is pinned, take for the delimiter.
func (r *reading) spansLines(part syntax.WordPart) bool {
	_, text := part.(*syntax.Lit)
	return !text && strings.Contains(r.slice(spanOf(part)), "\n")
}

// straddles reports whether a substitution holds one of two offsets and not the other.
func (r *reading) straddles(first, second int) bool {
	return slices.ContainsFunc(r.substitutions, func(s Span) bool {
		return (s.Start <= first && first < s.End) != (s.Start <= second && second < s.End)
	})
}

func (r *reading) endOfLine(from int) int {
	for i := from; i < len(r.text); i++ {
		if r.text[i] == '\n' && r.text[i-1] != '\\' {
			return i
		}
	}
	return len(r.text)
}

// delimiter returns the line that ends a here-document, or nothing if its quoting is unusual.
func delimiter(word string) (stop string, quoted bool) {
	if len(word) > 2 && (word[0] == '\'' || word[0] == '"') && word[len(word)-1] == word[0] {
		stop = word[1 : len(word)-1]
	} else {
		stop = strings.TrimPrefix(word, `\`)
	}
	if strings.ContainsAny(stop, "'\"\\$`\n\t()") {
		return "", false
	}
	return stop, stop != word
}

// body returns the lines from start up to the line stop, and where that line ends.
func (r *reading) body(start int, stop string, tabs, quoted, substituted bool) (body Span, end int, ok bool) {
	offset, continued := start, false
	for line := range strings.Lines(r.slice(Span{start, len(r.text)})) {
		bare := strings.TrimSuffix(line, "\n")
		text := bare
		if tabs {
			text = strings.TrimLeft(text, "\t")
		}
		if text == stop {
			return Span{start, offset}, offset + len(bare), stop != "" && !continued
		}
		// Inside $(...), bash also stops at the delimiter with a ")" after it.
		if substituted && strings.HasPrefix(text, stop) && strings.Contains(text, ")") {
			break
		}
		// Lines are joined before they are compared.
		if continued = !quoted && strings.HasSuffix(text, `\`); continued && strings.HasPrefix(stop, text[:len(text)-1]) {
			break
		}
		offset += len(line)
	}
	return Span{}, 0, false
}

// checkContinuations accepts a backslash and a newline only where they split no token.
func (r *reading) checkContinuations() {
	verbatim, quoted := merged(r.verbatim), merged(r.quoted)
	for i := 1; i < len(r.text); i++ {
		if r.text[i] != '\n' || r.text[i-1] != '\\' || holds(verbatim, i) || i == 1 {
			continue
		}
		before := r.text[i-2]
		between := (before == ' ' || before == '\t' || before == '\n') && !strings.HasSuffix(r.text[:i-2], `\`)
		if !between && (before == '$' || before == '\\' || !holds(quoted, i-2)) {
			r.fail(Span{i - 2, i + 1}, "a line is continued in the middle of a word")
			return
		}
	}
}

// merged returns spans in order, with those that overlap made one.
func merged(spans []Span) (result []Span) {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, span := range spans {
		if last := len(result) - 1; last >= 0 && span.Start <= result[last].End {
			result[last].End = max(result[last].End, span.End)
		} else {
			result = append(result, span)
		}
	}
	return result
}

func holds(ordered []Span, offset int) bool {
	i, _ := slices.BinarySearchFunc(ordered, offset, func(s Span, offset int) int { return cmp.Compare(s.End-1, offset) })
	return i < len(ordered) && ordered[i].Start <= offset
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
