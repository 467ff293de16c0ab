package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A spelling puts an Arg together from left to right.
type spelling struct {
	Arg
	known   []byte // since the start, or since the last gap
	gapped  bool
	split   bool // into words that need not share a start or an end
	assigns bool
	started bool // some text is sure to be there
}

func (s *spelling) add(text string) {
	if text == "" {
		return
	}
	hazards := hazardsOf(text)
	if s.started && !strings.ContainsAny(text, " \t\n") {
		hazards &^= socket
	}
	s.known, s.hazards, s.started = append(s.known, text...), s.hazards|hazards, true
}

// gap adds text that is not known.
func (s *spelling) gap(hazards hazard, from ...string) {
	if !s.gapped {
		s.Value = string(s.known)
	}
	s.known, s.gapped = s.known[:0], true
	s.hazards, s.from = s.hazards|hazards, append(s.from, from...)
}

func (s *spelling) done() Arg {
	switch {
	case s.split:
		s.Value, s.many = "", true
	case s.gapped:
		s.suffix = string(s.known)
	default:
		s.Value, s.Known = string(s.known), true
		s.hazards = hazardsOf(s.Value)
	}
	return s.Arg
}

// context is what the shell does to the result of an expansion.
type context uint8

const (
	asWords  context = iota // splits it, and matches files
	asText                  // nothing, as in an assignment
	inQuotes                // nothing, and only some backslashes escape
)

// word walks an argument.
func (w *walker) word(word *syntax.Word) Arg { return w.expand(word, asWords) }

// text walks a word that stays one word.
func (w *walker) text(word *syntax.Word) Arg { return w.expand(word, asText) }

func (w *walker) expand(word *syntax.Word, how context) Arg {
	if word == nil || len(word.Parts) == 0 {
		return literal("")
	}
	at := spanOf(word)
	if lit, ok := word.Parts[0].(*syntax.Lit); ok && len(word.Parts) == 1 && !strings.ContainsAny(lit.Value, "\\*?[{~$`(") {
		arg := literal(lit.Value)
		arg.at = at
		return arg
	}
	if w.depth++; w.depth > maxDepth {
		w.spend()
		w.depth--
		return anyWords()
	}
	s := spelling{Arg: Arg{at: at}}
	for i, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok && how != inQuotes {
			w.unquoted(&s, lit, i == 0, i == len(word.Parts)-1, how)
		} else {
			w.part(&s, part, how)
		}
	}
	w.depth--
	_, substituted := word.Parts[0].(*syntax.ProcSubst)
	s.pipe = substituted && len(word.Parts) == 1
	if how == asWords {
		return w.braces(word, s.done())
	}
	return s.done()
}

func (w *walker) part(s *spelling, part syntax.WordPart, how context) {
	switch part := part.(type) {
	case *syntax.Lit:
		w.checkLiteral(part, "$(", "${", "$[", "`")
		s.add(unescapeQuoted(part.Value))
	case *syntax.SglQuoted:
		if text, ok := unescapeC(part); ok {
			s.add(text)
		} else {
			s.gap(anyHazard)
		}
	case *syntax.DblQuoted:
		if part.Dollar {
			w.doubt(Computed, spanOf(part), `$"..." is translated, and the translation is expanded`)
		}
		for _, inner := range part.Parts {
			w.part(s, inner, inQuotes)
		}
	case *syntax.ParamExp:
		w.parameter(s, part, how)
	case *syntax.ArithmExp:
		w.arithmetic(part.X)
		s.gap(0)
		s.split = s.split || how == asWords && !w.untouched("IFS")
	case *syntax.CmdSubst:
		s.gap(w.substitution(part))
		s.split = s.split || how == asWords
	case *syntax.ProcSubst:
		begin := w.mark()
		w.isolated(func() {
			if part.Op == syntax.CmdOut {
				w.input = Input{Kind: FromPipe}
			}
			w.statements(part.Stmts)
		})
		w.anytime(begin)
		w.pipes++
		s.add("/dev/fd/")
		s.gap(notNumber)
	default:
		w.doubt(Unread, spanOf(part), "this kind of pattern is not followed")
		s.gap(anyHazard)
		s.split = true
	}
}

// checkLiteral catches an expansion that the parser has left in literal text, as it does
// in some patterns.
func (w *walker) checkLiteral(lit *syntax.Lit, starts ...string) {
	for i := 0; i < len(lit.Value); i++ {
		if lit.Value[i] == '\\' {
			i++
			continue
		}
		for _, start := range starts {
			if lit.Value[i] == start[0] && strings.HasPrefix(lit.Value[i:], start) {
				w.doubt(Unread, spanOf(lit), "it is unclear whether bash expands this")
				return
			}
		}
	}
}

func (w *walker) unquoted(s *spelling, lit *syntax.Lit, first, last bool, how context) {
	w.checkLiteral(lit, "$(", "${", "$[", "`", "<(", ">(", "$'", `$"`)
	text := lit.Value
	if first && strings.HasPrefix(text, "~") {
		if home, ok := w.home(); ok && (strings.HasPrefix(text, "~/") || text == "~" && last) {
			s.add(home)
			text = text[1:]
		} else {
			s.gap(anyHazard)
			text = text[strings.IndexByte(text+"/", '/'):]
		}
	}
	if first {
		// Bash also expands ~ after = and : in an argument that looks like an assignment.
		s.assigns = text != "" && text[0] != '-' && strings.ContainsAny(text, "=[")
	}
	from, lastBracket := 0, strings.LastIndexByte(text, ']')
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			s.add(text[from:i])
			i++
			from = i
		case c == '~' && (s.assigns || how == asText) && i > 0 && (text[i-1] == '=' || text[i-1] == ':'):
			s.add(text[from:i])
			s.gap(anyHazard)
			s.split = s.split || how == asWords
			from = i + 1
		case how == asWords && (c == '*' || c == '?' || c == '[' && (!last || lastBracket > i)):
			s.add(text[from:i])
			s.gap(notNumber | notPlain)
			s.many, s.started, from = true, true, i+1
			if c == '[' {
				// What is in the brackets is not what the word ends with.
				s.split = s.split || !last
				i = max(i, lastBracket)
				from = i + 1
			}
		}
	}
	s.add(text[from:])
}

// braces widens arg if the word has a brace expansion, which works on the word's text
// before any other expansion does.
func (w *walker) braces(word *syntax.Word, arg Arg) Arg {
	var shape strings.Builder
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			shape.WriteString(lit.Value)
		} else {
			shape.WriteByte('"')
		}
	}
	text := shape.String()
	open, end := strings.IndexByte(text, '{'), strings.LastIndexByte(text, '}')
	if open < 0 || end < open {
		return arg
	}
	// Bash takes any comma between the braces for a reason to expand, even a quoted one.
	inside := text[open:end]
	if !containsAny(inside, ",", "..") && (!strings.Contains(inside, `"`) || !containsAny(cut(w.src.text, arg.at), ",", "..")) {
		return arg
	}
	widened := Arg{many: true, at: arg.at, hazards: anyHazard}
	if before := text[:open]; arg.Known && only(before, wordBytes+"/.-") {
		widened.Value = before
	}
	if only(text, digits+"{},.-") {
		widened.hazards = 0
	}
	// {$,}{x@P} makes an expansion, and {Z..a} a backquote.
	unclear := strings.Contains(text, "$")
	for i := 1; i+2 < len(text); i++ {
		if low, high := text[i-1], text[i+2]; text[i:i+2] == ".." && i > 1 && text[i-2] == '{' {
			unclear = unclear || isUpper(low) != isUpper(high) && high != '/'
		}
	}
	if unclear {
		w.doubt(Unread, arg.at, "these braces can expand to further syntax")
	}
	return widened
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

func unescapeQuoted(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte("$`\"\\", text[i+1]) >= 0 {
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}

// unescapeC returns the text of single quotes, if any escapes of $'...' mean the same
// in bash as in Go.
func unescapeC(quoted *syntax.SglQuoted) (string, bool) {
	rest := quoted.Value
	if !quoted.Dollar {
		return rest, true
	}
	var out []byte
	for rest != "" {
		if rest[0] != '\\' {
			out, rest = append(out, rest[0]), rest[1:]
			continue
		}
		value, _, tail, err := strconv.UnquoteChar(rest, '\'')
		if err != nil || value <= 1 || value >= 0x7f {
			return "", false
		}
		out, rest = append(out, byte(value)), tail
	}
	return string(out), true
}
