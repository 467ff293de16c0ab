package patch

import (
	"iter"
	"strings"
)

// occurrences yields where needle, which is not empty, starts in text, overlaps
// included. It is Knuth-Morris-Pratt, because strings.Index takes the product of
// the two lengths on repeated lines; a short prefix still gets that fast search.
func occurrences(text, needle string) iter.Seq[int] {
	return func(yield func(int) bool) {
		border := make([]int32, len(needle))
		step := func(matched int32, c byte) int32 {
			for matched > 0 && needle[matched] != c {
				matched = border[matched-1]
			}
			if needle[matched] == c {
				matched++
			}
			return matched
		}
		for i := 1; i < len(needle); i++ {
			border[i] = step(border[i-1], needle[i])
		}
		prefix := needle[:min(len(needle), 32)]
		var matched int32
		for i := 0; i < len(text); i++ {
			if matched == 0 {
				skip := strings.Index(text[i:], prefix)
				if skip < 0 {
					return
				}
				i += skip
			}
			if matched = step(matched, text[i]); int(matched) == len(needle) {
				if !yield(i + 1 - len(needle)) {
					return
				}
				matched = border[matched-1]
			}
		}
	}
}

// firstFew returns the first n occurrences.
func firstFew(text, needle string, n int) []int {
	var found []int
	for at := range occurrences(text, needle) {
		if found = append(found, at); len(found) == n {
			break
		}
	}
	return found
}

// fewNeedles is as many as are searched for faster one by one than all at once.
const fewNeedles = 32

// soleOccurrences returns where each needle stands in text, or -1 for one that
// stands nowhere or in several places.
func soleOccurrences(text string, needles []string) []int {
	if len(needles) > fewNeedles {
		return soleOccurrencesAtOnce(text, needles)
	}
	places := make([]int, len(needles))
	for i, needle := range needles {
		places[i] = -1
		if found := firstFew(text, needle, 2); len(found) == 1 {
			places[i] = found[0]
		}
	}
	return places
}
