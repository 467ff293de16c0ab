package audit

import (
	"slices"
	"strings"
)

// minSecret is the shortest known value that is masked. A shorter one would also turn up
// in ordinary words.
const minSecret = 8

// SecretValues returns the values of the variables whose names look secret, and that are
// long enough to mask.
func SecretValues(env map[string]string) []string {
	var values []string
	for name, value := range env {
		if value = strings.TrimSpace(value); len(value) >= minSecret && secretName(name) && !placeholder(value) {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// secretName reports whether a variable, flag, header or key is named like a secret.
func secretName(name string) bool {
	var room [8]string
	words := appendWords(room[:0], name)
	if len(words) == 0 || is(words[0], "no", "ask", "with", "use", "max", "min", "next", "is", "has") {
		return false
	}
	last := len(words) - 1
	variable := !strings.ContainsFunc(name, isLower)
	switch word := words[last]; {
	case secretWord(word), is(word, "authorization", "cookie", "credential", "credentials", "bearer"):
		return true
	case is(word, "pass", "pwd", "pw", "auth", "pat"):
		return last > 0 && (variable || !is(word, "auth", "pat")) || name == "PASS" || name == "--pass" || name == "_auth"
	case is(word, "key"):
		return last > 0 && (variable && !is(words[last-1], "public", "pub", "sort", "cache", "primary") ||
			is(words[last-1], "api", "secret", "private", "access", "auth", "account", "signing", "encryption", "license", "master", "subscription"))
	case is(word, "file", "path", "dir", "url", "uri", "name", "id", "type", "length", "limit", "count", "ttl", "endpoint", "command", "cmd"):
		return false
	}
	return variable && slices.ContainsFunc(words, secretWord) // SECRET_KEY_BASE, TOKEN_PROD
}

func secretWord(word string) bool {
	for _, ending := range [...]string{"token", "password", "passwd", "passphrase", "secret", "apikey", "sshpass"} {
		if len(word) >= len(ending) && strings.EqualFold(word[len(word)-len(ending):], ending) {
			return true
		}
	}
	return false
}

// appendWords splits api_key, api-key and apiKey alike.
func appendWords(words []string, name string) []string {
	start := 0
	for i := range len(name) + 1 {
		letter := i < len(name) && (isLower(rune(name[i])) || isUpper(rune(name[i])))
		if letter && (i == 0 || !isUpper(rune(name[i])) || !isLower(rune(name[i-1]))) {
			continue
		}
		if start < i {
			words = append(words, name[start:i])
		}
		if start = i; !letter {
			start++
		}
	}
	return words
}

// placeholder reports whether a value is a switch or says where the secret is.
func placeholder(value string) bool {
	return is(value, "", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null", "nil", "undefined") ||
		strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/")
}

func is(word string, others ...string) bool {
	for _, other := range others {
		if len(word) == len(other) && strings.EqualFold(word, other) {
			return true
		}
	}
	return false
}

func isLower(r rune) bool { return 'a' <= r && r <= 'z' }
func isUpper(r rune) bool { return 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// inName reports whether r can be part of a name or of a token.
func inName(r rune) bool {
	return isLower(r) || isUpper(r) || isDigit(r) || r == '_' || r == '-' || r == '.'
}
