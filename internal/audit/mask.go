package audit

import (
	"cmp"
	"slices"
	"strings"
)

const mark = "***"

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

func compareSpans(a, b span) int { return cmp.Compare(a.start, b.start) }

type masker struct {
	text   string
	hidden []span
	parsed *quoting
}

// Mask replaces the given secrets in text, and what looks like one, with ***. It hides only
// values: an operator or a substitution always ends one, unless it is quoted and so is none.
func Mask(text string, secrets ...string) string {
	m := masker{text: text}
	for _, secret := range secrets {
		m.known(secret)
	}
	m.words()
	m.privateKeys()
	if m.hidden == nil {
		return text
	}
	slices.SortFunc(m.hidden, compareSpans)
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
	if start < end {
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

func (m *masker) known(secret string) {
	for end := 0; secret != ""; {
		found := strings.Index(m.text[end:], secret)
		if found < 0 {
			return
		}
		start := end + found
		if end = start + len(secret); m.skip(start, inValue) >= end {
			m.hide(start, end)
		} else if word, inert := m.quoting().wordAt(start); inert && end <= word.end {
			m.hide(start, end)
		} else {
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

// words looks at each name or token once, and at the value that it introduces.
func (m *masker) words() {
	program, previous := "", ""
	for at := 0; at < len(m.text); {
		end := m.skip(at, inName)
		if end == at {
			if m.endsCommand(at) {
				program = ""
			}
			at++
			continue
		}
		word := m.text[at:end]
		if shown, isToken := tokenShape(strings.TrimRight(word, ".")); isToken {
			m.hide(at+shown, at+len(strings.TrimRight(word, ".")))
		}
		switch {
		case strings.HasPrefix(m.text[end:], "://"):
			m.userInfo(end + len("://"))
		case takesPassword(word):
			program = word
		case word[0] == '-' && m.shortFlag(program, word, at):
		case m.byteAt(at-1) != '/' && len(word) > 3 && secretName(word):
			end = max(end, m.named(word, at, word[0] == '-' || previous == "set"))
		}
		at, previous = end, word
	}
}

// endsCommand guesses: an operator with no space after it is more often in a URL.
func (m *masker) endsCommand(at int) bool {
	switch m.byteAt(at) {
	case '\n':
		return m.byteAt(at-1) != '\\'
	case ';', '&', '|':
		return isSpace(m.byteAt(at + 1))
	}
	return false
}

// named hides the value after a secret's name, and returns where it ends.
func (m *masker) named(name string, from int, spaced bool) int {
	end := from + len(name)
	afterQuote := m.skipQuote(end)
	sign := m.skip(afterQuote, isBlank)
	start := m.skip(min(sign+1, len(m.text)), isBlank)
	quoted := m.skipQuote(start) > start
	switch {
	case m.byteAt(end) == '=' && m.byteAt(end+1) != '=':
		if strings.Contains(m.text[end:min(len(m.text), end+maxParsed)], "$") && m.quoting().run[name] {
			return end
		}
		return m.value(from, end+1)
	case m.byteAt(sign) == '=' && quoted:
		return m.value(-1, start)
	case m.byteAt(sign) == ':' && sign == afterQuote:
		header := is(name, "authorization", "cookie", "apikey") || strings.Contains(name, "-")
		if header {
			start = m.skipScheme(start)
		}
		// Without quotes or a digit, it is more often prose or a type.
		if header || quoted || strings.ContainsFunc(m.text[start:m.skip(start, inName)], isDigit) {
			return m.value(from, start)
		}
	case spaced && sign > end && afterQuote == end && m.byteAt(sign) != '-':
		return m.value(from, sign)
	}
	return end
}

func (m *masker) skipScheme(at int) int {
	start := m.skipQuote(at)
	if end := m.skip(start, inName); is(m.text[start:end], "bearer", "basic", "token", "bot", "digest", "negotiate", "apikey", "key") && isBlank(m.byteAt(end)) {
		return m.skip(end, isBlank)
	}
	return at
}

// value hides the value at start, whose name or flag is at from, and returns where it ends.
func (m *masker) value(from, start int) int {
	if m.byteAt(start) == '$' && m.byteAt(start+1) == '\'' {
		start++
	}
	opening := start
	start = m.skipQuote(start)
	end := m.skip(start, inValue)
	quote := m.text[opening:start]
	closed := quote != "" && strings.HasPrefix(m.text[end:], quote) || end == len(m.text)
	if !closed {
		// In a word that is plain data, the value goes on to its own closing quote, or to the
		// end of a word that is all about it.
		if word, inert := m.quoting().wordAt(start); inert {
			if size := strings.Index(m.text[start:word.end], quote); quote != "" && size >= 0 && m.byteAt(opening-1) != '=' || quote != "" && size >= 0 && word.end == start+size+len(quote) {
				end = start + size
			} else if from >= 0 && word.start+1 >= from {
				end = word.end
				if isQuote(m.byteAt(end - 1)) {
					end--
				}
			}
		}
	}
	if end > start && !placeholder(m.text[start:end]) {
		m.hide(start, end)
	}
	return max(start, end)
}

// userInfo hides the password in a URL, or a lone user name that is long enough to be a token.
func (m *masker) userInfo(start int) {
	end := m.skip(start, func(r rune) bool { return r > ' ' && !isQuote(r) && r != '/' })
	at := strings.LastIndexByte(m.text[start:end], '@')
	if at < 0 {
		return
	}
	end = start + at
	if user, _, found := strings.Cut(m.text[start:end], ":"); found {
		start += len(user) + 1
	} else if at < awsKeySize {
		return
	}
	if stop := m.skip(start, inValue); stop >= end {
		m.hide(start, end)
	} else if word, inert := m.quoting().wordAt(start); inert && end <= word.end {
		m.hide(start, end)
	} else {
		m.hide(start, stop)
	}
}

func takesPassword(program string) bool {
	switch program {
	case "curl", "mysql", "mysqldump", "mysqladmin", "mariadb", "sshpass", "login", "redis-cli":
		return true
	}
	return false
}

// shortFlag hides the password after a flag that means one only to this program.
func (m *masker) shortFlag(program, flag string, from int) bool {
	end := from + len(flag)
	next := m.skip(m.skipText(end, "="), isBlank)
	switch program {
	case "":
		return false
	case "curl":
		if strings.HasPrefix(flag, "-u") {
			next = m.skip(from+2, isBlank)
		} else if flag != "--user" && flag != "--proxy-user" && (strings.HasPrefix(flag, "--") || !is(flag[len(flag)-1:], "u")) {
			return false
		}
		colon := m.skip(m.skipQuote(next), func(r rune) bool { return r != ':' && (inValue(r) || r == '$' || r == '\\') })
		if m.byteAt(colon) == ':' {
			m.value(from, colon+1)
		}
	case "redis-cli":
		if flag != "-a" {
			return false
		}
		m.value(from, next)
	case "sshpass", "login":
		if !strings.HasPrefix(flag, "-p") {
			return false
		}
		m.value(from, m.skip(from+2, isBlank))
	default: // after a space, mysql takes a database
		if !strings.HasPrefix(flag, "-p") {
			return false
		}
		m.value(from, from+2)
	}
	return true
}
