// Package jsregexp gives a pattern the meaning that `new RegExp(pattern).test(text)` has
// in Node 26, or an error. It is never looser and never stricter, since the same
// patterns allow and deny. Where V8 is at fault, the standard holds: its (?i:) reaches too
// far or not far enough in some patterns, and Node 26 misses "xb" with /[^]*?a^|b/.
//
// The pattern is parsed here, by ECMAScript's grammar with Annex B (parse.go), and written
// out again for regexp2 in the few forms on which the two agree (translate.go).
package jsregexp

import (
	"errors"
	"strings"
	"sync"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/creel/creel/internal/fault"
)

const (
	maxSize    = 4096 // bytes of a pattern
	maxDepth   = 50   // groups within groups
	maxRepeats = 100_000
	timeLimit  = 50 * time.Millisecond
	// maxStack is in words. It lets a group repeat over the longest command line.
	maxStack = 4 << 20
)

// ErrUnsupported is in the error for a pattern that Node may accept, but whose exact
// meaning cannot be given here.
var ErrUnsupported = errors.New("not supported")

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	engine *regexp2.Regexp
}

// setClock makes regexp2's clock fine enough for timeLimit. That clock starts with a
// match, and stops a second after the last.
var setClock = sync.OnceFunc(func() { regexp2.SetTimeoutCheckPeriod(timeLimit / 5) })

// Compile reads a pattern. Its error is a fault.Input or a fault.Limit.
func Compile(pattern string) (*Regexp, error) {
	if len(pattern) > maxSize {
		return nil, fault.Limit.Errorf("the pattern has %d bytes, and the limit is %d", len(pattern), maxSize).WithFix("split it into several rules")
	}
	if !utf8.ValidString(pattern) {
		return nil, fault.Input.Errorf("the pattern is not UTF-8").WithFix(`write other characters as \uXXXX`)
	}
	tree, err := parse(pattern)
	if err != nil {
		return nil, err
	}
	translated, err := translate(tree)
	if err != nil {
		return nil, err
	}
	setClock()
	engine, err := regexp2.Compile(translated, regexp2.OptionMaxBacktrackingStackSize(maxStack))
	if err != nil {
		return nil, unsupported("this pattern")
	}
	engine.MatchTimeout = timeLimit
	return &Regexp{engine}, nil
}

func unsupported(what string) error {
	return fault.Input.Errorf("%s is %w", what, ErrUnsupported).WithFix("write the pattern in a simpler way")
}

// Match reports whether the pattern matches anywhere in text. After an error the answer
// is unknown: the match took too long, or text is not UTF-8 and so no JavaScript string.
func (r *Regexp) Match(text string) (bool, error) {
	if !utf8.ValidString(text) {
		return false, fault.Input.Errorf("the text to match is not UTF-8").WithFix("use a rule without a pattern for such arguments")
	}
	matched, err := r.engine.MatchString(splitPairs(text))
	if err != nil {
		return false, fault.Limit.Errorf("the pattern needs more than %v, or too much memory, for this text", timeLimit).
			WithFix("avoid a repeat within a repeat, such as (a+)+")
	}
	return matched, nil
}

// A Go string cannot hold half of a surrogate pair. So in pattern and text alike, the
// halves are moved to just past the code units, where nothing else is left.
const (
	firstSurrogate = 0xD800
	lastSurrogate  = 0xDFFF
	lastUnit       = 0xFFFF
	surrogateShift = lastUnit + 1 - firstSurrogate
)

// splitPairs gives text one character for each of its UTF-16 code units.
func splitPairs(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > lastUnit }) {
		return text
	}
	var split strings.Builder
	for _, r := range text {
		if r > lastUnit {
			high, low := utf16.EncodeRune(r)
			split.WriteRune(high + surrogateShift)
			r = low + surrogateShift
		}
		split.WriteRune(r)
	}
	return split.String()
}
