package audit

import (
	"slices"
	"strings"
)

const mark = "***"

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

type masker struct {
	text   string
	hidden []span
	parsed *quoting
}

// Mask replaces the given secrets in text, and what looks like one, with ***. It hides only
// values: an operator or a substitution always ends one, unless it is quoted and so is none.
func Mask(text string, secrets ...string) string { return findSecrets(text, secrets).masked() }

func findSecrets(text string, secrets []string) *masker {
	m := &masker{text: text}
	for _, secret := range secrets {
		m.known(secret)
	}
	m.words()
	m.privateKeys()
	return m
}

// values returns the first few secrets that were found, of those long enough to look for.
func (m *masker) values() (values []string) {
	const most, shortest = 32, 6
	for _, hidden := range m.hidden {
		if hidden.end-hidden.start >= shortest && len(values) < most {
			values = append(values, m.text[hidden.start:hidden.end])
		}
	}
	return values
}

func (m *masker) masked() string {
	text := m.text
	if m.hidden == nil {
		return text
	}
	slices.SortFunc(m.hidden, func(a, b span) int { return a.start - b.start })
	var masked strings.Builder
	at := 0
	for i, hidden := range m.hidden {
		if i == 0 || hidden.start > at {
			masked.WriteString(text[at:hidden.start])
			masked.WriteString(mark)
		}
		at = max(at, hidden.end)
	}
	return masked.String() + text[at:]
}

func (m *masker) hide(start, end int) {
	if end = min(end, len(m.text)); start < end {
		m.hidden = append(m.hidden, span{start, end})
	}
}

// quoting parses the text, which few need.
func (m *masker) quoting() *quoting {
	if m.parsed == nil {
		m.parsed = readQuoting(m.text)
	}
	return m.parsed
}

func isSpace(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }
func isBlank(r rune) bool { return r == ' ' || r == '\t' }
func isQuote(r rune) bool { return r == '"' || r == '\'' }

// inValue reports whether r means nothing to a shell, however the text around it is quoted.
func inValue(r rune) bool { return r > ' ' && !strings.ContainsRune("\"'`$\\;&|<>(){}", r) }

// skip returns the offset of the first byte from at on that does not pass.
func (m *masker) skip(at int, passes func(rune) bool) int {
	for at < len(m.text) && passes(rune(m.text[at])) {
		at++
	}
	return at
}

func (m *masker) skipText(at int, text string) int {
	if strings.HasPrefix(m.text[at:], text) {
		return at + len(text)
	}
	return at
}

// skipQuote passes over one quote, which may be escaped.
func (m *masker) skipQuote(at int) int {
	if quote := m.skipText(at, `\`); isQuote(m.byteAt(quote)) {
		return quote + 1
	}
	return at
}

func (m *masker) byteAt(at int) rune {
	if at < 0 || at >= len(m.text) {
		return 0
	}
	return rune(m.text[at])
}

// hideInert hides a stretch of an inert word, if it is one, and leaves the word's own quotes.
func (m *masker) hideInert(start, end int) bool {
	word, inert := m.quoting().wordAt(start)
	if !inert || end > word.end {
		return false
	}
	for _, part := range word.parts {
		m.hide(max(start, part.start), min(end, part.end))
	}
	return true
}

func (m *masker) known(secret string) {
	plain := !strings.ContainsFunc(secret, func(r rune) bool { return !inValue(r) })
	for end := 0; secret != ""; {
		found := strings.Index(m.text[end:], secret)
		if found < 0 {
			return
		}
		start := end + found
		if end = start + len(secret); plain {
			m.hide(start, end)
		} else if !m.hideInert(start, end) {
			m.hidePieces(start, end)
		}
	}
}

// hidePieces hides a secret that is more than a value here, but for its operators and programs.
func (m *masker) hidePieces(start, end int) {
	within := masker{text: m.text[:end]}
	for start < end {
		stop := within.skip(start, inValue)
		if !m.quoting().programs[start] {
			m.hide(start, stop)
		}
		start = stop + 1
	}
}
