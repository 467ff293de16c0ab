package patch

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const (
	shownWidth = 200 // bytes of a line that a message shows
	shownLines = 6   // lines shown on each side of a difference
)

// closest describes the lines of view that are most like want, which it does not
// hold, and the first difference. If partial, want may start and end within a line.
func closest(view lines, want string, partial bool) string {
	switch {
	case view.text == "":
		return "The file is empty."
	case strings.Contains(Clip(view.text, 8<<10), "\x00"):
		return "The file is binary, or UTF-16 without a byte order mark."
	}
	offset, found := mostAlike(view.text, want)
	if !found {
		return fmt.Sprintf("None of its %d lines is close.", view.count())
	}
	wanted := split(want)
	first := align(view, view.at(offset), wanted)
	differs := 0
	for differs < len(wanted)-1 && first+differs < view.count() && fits(view.line(first+differs), wanted[differs], partial && differs == 0) {
		differs++
	}

	var out strings.Builder
	out.WriteString("The closest lines are:\n")
	focus := first + differs
	for n := max(first-1, focus-shownLines, 0); n < min(first+len(wanted)+1, focus+shownLines+1, view.count()); n++ {
		fmt.Fprintf(&out, "%6d| %s\n", n+1, excerpt(view.line(n), offset-view.start(n)))
	}
	if focus >= view.count() {
		fmt.Fprintf(&out, "The file ends there, without %q.", excerpt(wanted[differs], 0))
		return out.String()
	}
	have, given := view.line(focus), wanted[differs]
	from := commonPrefix(have, given)
	fmt.Fprintf(&out, "Line %d differs%s:\n  file:  %q\n  given: %q", focus+1, difference(have, given, partial),
		excerpt(have, max(from, offset-view.start(focus))), excerpt(given, from))
	return out.String()
}

// mostAlike returns the start of the stretch of text that shares the most
// three-byte sequences with want, ignoring white space and case. It slides one
// window over the text, so the cost is the sum of the two lengths.
func mostAlike(text, want string) (offset int, found bool) {
	type gram struct {
		hash  uint16
		start int32
	}
	grams := func(s string, yield func(gram)) {
		var recent uint32
		var starts [2]int32
		for i, seen := 0, 0; i < len(s); i++ {
			if s[i] <= ' ' {
				continue
			}
			recent = recent<<8 | uint32(s[i]|0x20)
			if seen++; seen >= 3 {
				yield(gram{uint16((recent << 8) * 0x9e3779b1 >> 16), starts[0]})
			}
			starts = [2]int32{starts[1], int32(i)}
		}
	}
	lacking := make([]int32, 1<<16) // how many more of each the window could use
	size := 0
	grams(want, func(g gram) { lacking[g.hash]++; size++ })
	if size == 0 {
		return 0, false
	}
	window := make([]gram, size)
	filled, oldest, shared, best := 0, 0, 0, 0
	grams(text, func(g gram) {
		if filled < size {
			filled++
		} else if lacking[window[oldest].hash]++; lacking[window[oldest].hash] > 0 {
			shared--
		}
		window[oldest] = g
		if oldest++; oldest == size {
			oldest = 0
		}
		if lacking[g.hash]--; lacking[g.hash] >= 0 {
			shared++
		}
		if shared > best {
			best, offset = shared, int(window[oldest].start)
		}
	})
	return offset, best*4 >= size
}

// align returns the line near guess from which wanted differs least. The window
// of mostAlike knows nothing of lines, and often starts a little early.
func align(view lines, guess int, wanted []string) int {
	const reach, compared = 8, 8
	if len(view.line(guess)) > 5*shownWidth {
		return guess // too long to judge by its start
	}
	best, least := guess, math.Inf(1)
	for first := max(guess-reach, 0); first <= min(guess+reach, view.count()-1); first++ {
		cost := float64(max(first-guess, guess-first)) / 1000
		for i, line := range wanted[:min(len(wanted), compared)] {
			have, given := "", plain(Clip(line, shownWidth))
			if first+i < view.count() {
				have = plain(Clip(view.line(first+i), shownWidth))
			}
			if given == "" {
				cost += float64(min(len(have), 1)) / 2
			} else if !strings.Contains(have, given) {
				// What the line has beyond given counts little, as given may be a part of it.
				distance, slack := levenshtein.ComputeDistance(have, given), max(len(have)-len(given), 0)
				cost += (float64(distance) - 0.9*float64(slack)) / float64(len(given)+1)
			}
		}
		if cost < least {
			best, least = first, cost
		}
	}
	return best
}

func fits(have, given string, mayStartWithin bool) bool {
	return have == given || mayStartWithin && strings.HasSuffix(have, given)
}

// difference names what sets two lines apart, where that is hard to see.
func difference(have, given string, partial bool) string {
	if unended(have) && fits(have+"\n", given, partial) {
		return " in that the file ends without a line end"
	}
	same := func(fold func(string) string) bool {
		return fold(have) == fold(given) || partial && fold(given) != "" && strings.Contains(fold(have), fold(given))
	}
	switch {
	case trimRight(have) == trimRight(given):
		return " only in white space at its end"
	case strings.TrimSpace(have) == strings.TrimSpace(given):
		return fmt.Sprintf(" only in indentation (%s in the file, %s given)", indentation(have), indentation(given))
	case partial && strings.Contains(have, trimRight(given)):
		return " in where it starts or ends"
	case same(withoutSpace):
		return " only in white space or invisible characters"
	case same(plain):
		return " only in the kind of quotes or dashes"
	case same(func(s string) string { return strings.ToLower(plain(s)) }):
		return " only in upper and lower case"
	case !utf8.ValidString(have) || strings.Contains(have, standIn):
		return ", and holds bytes that are not UTF-8"
	}
	return ""
}

func indentation(line string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	tabs := strings.Count(indent, "\t")
	return fmt.Sprintf("tabs: %d, spaces: %d", tabs, len(indent)-tabs)
}

func trimRight(s string) string { return strings.TrimRight(s, " \t\r\n") }

func withoutSpace(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, s)
}

// plain drops white space and makes look-alike punctuation the same.
func plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Quotation_Mark, r):
			return '"'
		case unicode.Is(unicode.Dash, r):
			return '-'
		}
		return r
	}, withoutSpace(s))
}

// excerpt returns a line without its end or, of a long one, the part around focus.
func excerpt(line string, focus int) string {
	line, _ = cutEnd(line)
	if len(line) > shownWidth && focus > shownWidth/2 && focus <= len(line) {
		line = "..." + line[len(Clip(line, focus-shownWidth/4)):]
	}
	if len(line) > shownWidth {
		line = Clip(line, shownWidth) + "..."
	}
	return Shown(line)
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
