package jsregexp

import (
	"slices"
	"sync"
	"unicode"
)

// canonical is ECMAScript's Canonicalize without the u flag: the upper case of a unit,
// if that is one unit, and does not lead from outside ASCII into it.
func canonical(unit rune) rune {
	switch unit {
	// These pairs came with Unicode 16 and 17, after Go's tables.
	case 0x019B:
		return 0xA7DC
	case 0x0264:
		return 0xA7CB
	case 0x1C8A, 0xA7CD, 0xA7CF, 0xA7D3, 0xA7D5, 0xA7DB:
		return unit - 1
	}
	upper := unicode.ToUpper(unit)
	// The upper case of a Greek letter with iota below is two letters. Go gives its title case.
	if unit > unicode.MaxASCII && upper <= unicode.MaxASCII || upper != unit && 0x1F80 <= upper && unicode.IsTitle(upper) {
		return unit
	}
	return upper
}

// caseGroups lists the units that are alike when case is ignored.
var caseGroups = sync.OnceValue(func() (groups [][]rune) {
	lower := map[rune][]rune{}
	for unit := range rune(lastUnit) {
		if upper := canonical(unit); upper != unit {
			lower[upper] = append(lower[upper], unit)
		}
	}
	for upper, units := range lower {
		groups = append(groups, append(units, upper))
	}
	return groups
})

// anyCase adds the other cases of the units in s.
func (s set) anyCase() set {
	s = s.merged()
	has := func(unit rune) bool {
		i, _ := slices.BinarySearchFunc(s, unit, func(in span, unit rune) int { return int(in.high - unit) })
		return i < len(s) && s[i].low <= unit
	}
	wider := slices.Clone(s)
	for _, group := range caseGroups() {
		if slices.ContainsFunc(group, has) {
			for _, unit := range group {
				if !has(unit) {
					wider = append(wider, span{unit, unit})
				}
			}
		}
	}
	return wider
}
