package jsregexp

import (
	"cmp"
	"slices"
	"unicode"
)

// span is the code units from low to high, both included.
type span struct{ low, high rune }

// set is a set of code units. Its spans may overlap until it is merged.
type set []span

func only(unit rune) set { return set{{unit, unit}} }

func lineEnds() set  { return set{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}} }
func wordUnits() set { return set{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}} }

// classEscape returns what \d and its like stand for, or nil for another letter.
func classEscape(letter rune) set {
	switch letter {
	case 'd':
		return set{{'0', '9'}}
	case 'w':
		return wordUnits()
	case 's':
		return set{{'\t', '\r'}, {' ', ' '}, {0xA0, 0xA0}, {0x1680, 0x1680}, {0x2000, 0x200A}, {0x2028, 0x2029},
			{0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}}
	case 'D', 'W', 'S':
		return classEscape(unicode.ToLower(letter)).inverse()
	}
	return nil
}

func (s set) merged() set {
	var merged set
	for _, next := range slices.SortedFunc(slices.Values(s), func(a, b span) int { return cmp.Compare(a.low, b.low) }) {
		if last := len(merged) - 1; last >= 0 && next.low <= merged[last].high+1 {
			merged[last].high = max(merged[last].high, next.high)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (s set) inverse() set {
	var inverse set
	from := rune(0)
	for _, next := range append(s.merged(), span{lastUnit + 1, lastUnit + 1}) {
		if from < next.low {
			inverse = append(inverse, span{from, next.low - 1})
		}
		from = next.high + 1
	}
	return inverse
}
