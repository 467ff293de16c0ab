package shell

import (
	"slices"
	"strings"
)

const (
	digits    = "0123456789"
	wordBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" + digits
)

// Arg is a word after expansion, as far as that can be known beforehand.
type Arg struct {
	// Value is the word if it is Known, and otherwise what it is sure to begin with.
	Value string
	Known bool
	// Inherited says that Value owes something to a variable of the environment.
	Inherited bool

	suffix   string // what it is sure to end with
	many     bool   // it may become any number of words
	expanded bool   // a variable gave part of it
	pipe     bool   // it is a process substitution
	// It has its own hazards, and those of the variables that it is made from.
	hazards hazard
	from    []string
	at      Span
}

// hazard is a set of ways in which bash could act on a value that it is handed as data.
type hazard uint8

const (
	notNumber hazard = 1 << iota // arithmetic would evaluate it
	notPlain                     // it may split, match files or hold a subscript
	socket                       // a redirection may take it for /dev/tcp or /dev/udp

	anyHazard = notNumber | notPlain | socket
)

func literal(text string) Arg { return Arg{Value: text, Known: true, hazards: hazardsOf(text)} }

func anyWord() Arg { return Arg{hazards: anyHazard} }

func anyWords() Arg { return Arg{hazards: anyHazard, many: true} }

func hazardsOf(text string) (found hazard) {
	if only(text, digits+"+-.#") {
		return 0
	}
	if strings.ContainsAny(text, " \t\n") {
		return anyHazard
	}
	if strings.ContainsAny(text, "[*?(") {
		found |= notPlain
	}
	if mayOpenSocket(text) {
		found |= socket
	}
	return found | notNumber
}

// mayOpenSocket reports whether a path that starts so can be one of bash's sockets.
func mayOpenSocket(start string) bool {
	return overlaps(start, "/dev/tcp/") || overlaps(start, "/dev/udp/")
}

func overlaps(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

func (a Arg) is(words ...string) bool { return a.Known && slices.Contains(words, a.Value) }

// mayBe reports whether any word that comes of a can be one of these.
func (a Arg) mayBe(words ...string) bool {
	if a.Known {
		return a.is(words...)
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(word, a.Value) && strings.HasSuffix(word, a.suffix)
	})
}

func (a Arg) mayBeOption() bool {
	if a.Known {
		return len(a.Value) > 1 && a.Value[0] == '-'
	}
	return a.Value == "" || a.Value[0] == '-'
}

// after returns what follows the first bytes of the word.
func (a Arg) after(bytes int) Arg {
	if a.Value = a.Value[bytes:]; a.Known {
		a.hazards = hazardsOf(a.Value)
	} else {
		a.hazards = anyHazard
	}
	return a
}

// Values returns the words, and whether they are all known.
func Values(args []Arg) (words []string, known bool) {
	words = make([]string, len(args))
	for i, arg := range args {
		if !arg.Known {
			return nil, false
		}
		words[i] = arg.Value
	}
	return words, true
}

func only(text, allowed string) bool {
	for i := range len(text) {
		if strings.IndexByte(allowed, text[i]) < 0 {
			return false
		}
	}
	return true
}

func isNumber(text string) bool { return text != "" && only(text, digits) }

// IsName reports whether text can name a variable.
func IsName(text string) bool { return text != "" && only(text, wordBytes) && !isNumber(text[:1]) }

// listed reports whether word is among the words of list, which single spaces separate.
func listed(list, word string) bool {
	for entry := range strings.SplitSeq(list, " ") {
		if entry == word {
			return word != ""
		}
	}
	return false
}
