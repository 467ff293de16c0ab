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
	inert []span
	// programs holds where the name of each program starts.
	programs map[int]bool
	// run holds the variables whose values are run.
	run map[string]bool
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
		case *syntax.Word:
			if static(node.Parts) {
				q.inert = append(q.inert, span{int(node.Pos().Offset()), min(int(node.End().Offset()), len(text))})
			}
		}
		return true
	})
	if slices.SortFunc(q.inert, compareSpans); rereads {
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

func static(parts []syntax.WordPart) bool {
	return !slices.ContainsFunc(parts, func(part syntax.WordPart) bool {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			return false
		case *syntax.DblQuoted:
			return !static(part.Parts)
		}
		return true
	})
}

// wordAt returns the inert word that holds an offset.
func (q *quoting) wordAt(at int) (word span, found bool) {
	i, _ := slices.BinarySearchFunc(q.inert, at, func(word span, at int) int { return word.end - 1 - at })
	if i == len(q.inert) || q.inert[i].start > at {
		return span{}, false
	}
	return q.inert[i], true
}
