package audit

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxParsed bounds the parser's time and depth. In a longer text nothing counts as inert.
const maxParsed = 16 << 10

// quoting is what a shell's parser says about a text. Only that can tell a quoted ; from
// one that starts a command.
type quoting struct {
	// inert holds, in order, the words that are plain data: they expand nothing, and the
	// line has no program that is known to read its arguments or input as a command.
	inert []inertWord
	// programs holds where the name of each program starts.
	programs map[int]bool
	// run holds the variables whose values are run.
	run map[string]bool
}

type inertWord struct {
	span
	// parts are its pieces of text, without the quotes around them.
	parts []span
}

func (w inertWord) startsPart(at int) bool {
	return slices.ContainsFunc(w.parts, func(part span) bool { return part.start == at })
}

func readQuoting(text string) *quoting {
	q := &quoting{programs: map[int]bool{}, run: map[string]bool{}}
	if len(text) > maxParsed {
		return q
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return q
	}
	rereads := false
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			for i, word := range node.Args {
				if i == 0 {
					q.programs[int(word.Pos().Offset())] = true
				}
				if i == 0 || node.Args[0].Lit() == "eval" {
					q.noteRun(word)
				}
				rereads = rereads || i == 0 && word.Lit() == "" || readsCommands(word.Lit())
			}
		case *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause:
			return false // the shell reads the words in these again
		case *syntax.Word:
			if parts, static := textOf(node.Parts); static && len(node.Parts) > 0 {
				q.inert = append(q.inert, inertWord{spanOf(node), parts})
			}
		}
		return true
	})
	if slices.SortFunc(q.inert, func(a, b inertWord) int { return a.start - b.start }); rereads {
		q.inert = nil
	}
	return q
}

func (q *quoting) noteRun(word *syntax.Word) {
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			q.noteRun(&syntax.Word{Parts: part.Parts})
		case *syntax.ParamExp:
			if part.Param != nil {
				q.run[part.Param.Value] = true
			}
		}
	}
}

func readsCommands(word string) bool {
	switch path.Base(word) {
	case "eval", "source", "trap", "alias", "sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "ssh", "su", "watch", "xargs", "parallel", "-c", "-S":
		return true
	}
	return false
}

func spanOf(node syntax.Node) span { return span{int(node.Pos().Offset()), int(node.End().Offset())} }

// textOf returns where the text of a word lies, if it has nothing else.
func textOf(parts []syntax.WordPart) (text []span, static bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text = append(text, spanOf(part))
		case *syntax.SglQuoted:
			quoted := span{int(part.Left.Offset()) + len("'"), int(part.Right.Offset())}
			if part.Dollar {
				quoted.start++
			}
			text = append(text, quoted)
		case *syntax.DblQuoted:
			inner, static := textOf(part.Parts)
			if !static {
				return nil, false
			}
			text = append(text, inner...)
		default:
			return nil, false
		}
	}
	return text, true
}

// wordAt returns the inert word that holds an offset.
func (q *quoting) wordAt(at int) (word inertWord, found bool) {
	i, _ := slices.BinarySearchFunc(q.inert, at, func(word inertWord, at int) int { return word.end - 1 - at })
	if i == len(q.inert) || q.inert[i].start > at {
		return inertWord{}, false
	}
	return q.inert[i], true
}
