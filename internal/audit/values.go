package audit

import "strings"

const (
	// minBareValue is the shortest value that is masked after "name:" with no quotes.
	minBareValue = 6
	// minBareUser is the shortest user name in a URL that is taken for a token.
	minBareUser = 20
	maxUser     = 256
)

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
		token := strings.TrimRight(word, ".")
		if shown, isToken := tokenShape(token); isToken {
			m.hide(at+shown, at+len(token))
		}
		if password := m.passwordAfter(program, word, at); password >= 0 {
			end = max(end, m.value(at, password))
		} else if strings.HasPrefix(m.text[end:], "://") {
			m.userInfo(end + len("://"))
		} else if m.byteAt(at-1) != '/' && len(word) > 3 && m.startsValue(end) && secretName(word) {
			end = max(end, m.named(word, at, word[0] == '-' || previous == "set"))
		}
		switch word {
		case "curl", "mysql", "mysqldump", "mysqladmin", "mariadb", "sshpass", "login", "redis-cli", "ssh", "scp", "rsync":
			program = word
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

func (m *masker) startsValue(at int) bool {
	next := m.byteAt(m.skipQuote(at))
	return next == '=' || next == ':' || isBlank(next)
}

// passwordAfter returns where a password starts after a flag that means one only to this
// program, or else -1.
func (m *masker) passwordAfter(program, flag string, at int) int {
	if flag[0] != '-' {
		return -1
	}
	switch program {
	case "curl":
		user := m.skipText(at+len(flag), "=")
		if strings.HasPrefix(flag, "-u") {
			user = at + len("-u")
		} else if flag != "--user" && flag != "--proxy-user" && (strings.HasPrefix(flag, "--") || !is(flag[len(flag)-1:], "u")) {
			return -1
		}
		user = m.skipQuote(m.skip(user, isBlank))
		name, _, found := strings.Cut(m.text[user:min(len(m.text), user+maxUser)], ":")
		if !found || strings.ContainsFunc(name, func(r rune) bool { return !inValue(r) && !strings.ContainsRune(`${}\`, r) }) {
			return -1
		}
		if shown, isToken := tokenShape(name); isToken {
			m.hide(user+shown, m.skip(user, inName))
		}
		return user + len(name) + 1
	case "redis-cli":
		if flag == "-a" {
			return m.skip(at+len(flag), isBlank)
		}
	case "sshpass", "login":
		if strings.HasPrefix(flag, "-p") {
			return m.skip(at+len("-p"), isBlank)
		}
	case "mysql", "mysqldump", "mysqladmin", "mariadb":
		if strings.HasPrefix(flag, "-p") {
			return at + len("-p") // after a space comes a database
		}
	}
	return -1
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
		if !m.quoting().run[name] {
			return m.value(from, end+1)
		}
	case m.byteAt(sign) == '=':
		if quoted {
			return m.value(from, start)
		}
	case m.byteAt(sign) == ':' && sign == afterQuote:
		if is(name, "authorization", "cookie", "apikey") || strings.Contains(name, "-") { // a header
			return m.value(from, m.skipScheme(start))
		}
		// Without quotes or a digit, it is more often prose, a type or the verdict of a test.
		if bare := m.text[start:m.skip(start, inName)]; quoted || len(bare) >= minBareValue && strings.ContainsFunc(bare, isDigit) && name != "PASS" {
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

// value hides the value at opening, whose name or flag is at from, and returns where it ends.
func (m *masker) value(from, opening int) int {
	if strings.HasPrefix(m.text[opening:], "$'") {
		opening++
	}
	start := m.skipQuote(opening)
	end := m.skip(start, inValue)
	if longer := m.inertEnd(from, opening, start); longer > end && !placeholder(m.text[start:longer]) && m.hideInert(start, longer) {
		return longer
	}
	if !placeholder(m.text[start:end]) {
		m.hide(start, end)
	}
	return end
}

// inertEnd returns how far a value goes in an inert word, where it may hold any character.
func (m *masker) inertEnd(from, opening, start int) int {
	word, inert := m.quoting().wordAt(start)
	if !inert {
		return start
	}
	rest := m.text[start:min(word.end, len(m.text))]
	rest, _, manyLines := strings.Cut(rest, "\n")
	quote := m.text[opening:start]
	// The word is all about this value: TOKEN='...', --token '...' or 'Cookie: ...'.
	if whole := word.start+1 >= from && !manyLines; whole && (quote == "" || word.startsPart(start)) {
		return word.end
	}
	// These are quotes within a text, as in JSON.
	if next := strings.IndexAny(rest, `"'`) + 1 - len(quote); quote != "" && next >= 0 && strings.HasPrefix(rest[next:], quote) {
		return start + next
	}
	return start
}

// userInfo hides the password in a URL, or a lone user name that is long enough to be a token.
func (m *masker) userInfo(start int) {
	authority := m.text[start:m.skip(start, func(r rune) bool { return r > ' ' && !isQuote(r) && r != '/' })]
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return
	}
	end := start + at
	if user, _, found := strings.Cut(authority[:at], ":"); found {
		start += len(user) + 1
	} else if at < minBareUser {
		return
	}
	if stop := min(end, m.skip(start, inValue)); stop == end || !m.hideInert(start, end) {
		m.hide(start, stop)
	}
}
