package policy

import (
	"slices"
	"strings"
	"sync"
)

// group is the rules of one list that share a pattern, sorted so that few need trying.
type group struct {
	pattern string
	rules   []*rule
	// failsClosed says that an argPattern which cannot be compiled counts as a match.
	failsClosed bool

	sorted  sync.Once
	plain   []*rule            // without an argPattern
	byStart map[string][]*rule // by what the arguments must begin with, or by their hash
	lengths []int              // of those beginnings
	hashed  []*rule
}

func (g *group) sort() {
	g.byStart = map[string][]*rule{}
	for _, r := range g.rules {
		switch {
		case r.ArgPattern == "":
			g.plain = append(g.plain, r)
		case r.isHash():
			g.hashed, g.byStart[r.ArgPattern] = append(g.hashed, r), append(g.byStart[r.ArgPattern], r)
		default:
			start := literalStart(r.ArgPattern)
			if g.failsClosed && start != "" {
				if _, err := r.compile(); err != nil {
					start = ""
				}
			}
			if g.byStart[start] = append(g.byStart[start], r); !slices.Contains(g.lengths, len(start)) {
				g.lengths = append(g.lengths, len(start))
			}
		}
	}
}

// ready returns the group once it is sorted, which waits until a program matches it.
func (g *group) ready() *group {
	g.sorted.Do(g.sort)
	return g
}

// patternsFor returns the rules whose argPattern can match these arguments.
func (g *group) patternsFor(args []string) (found []*rule) {
	joined := strings.Join(args, " ")
	for _, length := range g.lengths {
		if length <= len(joined) {
			found = append(found, g.byStart[joined[:length]]...)
		}
	}
	return slices.DeleteFunc(found, (*rule).isHash)
}

// literalStart returns the plain text after the ^ of a pattern, if every match begins so.
func literalStart(argPattern string) string {
	rest, anchored := strings.CutPrefix(argPattern, "^")
	if !anchored || strings.Contains(rest, "\x00") || hasAlternatives(rest) {
		return ""
	}
	end := strings.IndexFunc(rest, func(r rune) bool { return r > '~' || strings.ContainsRune(`\^$.*+?()[]{}`, r) })
	if end < 0 {
		return rest
	}
	if end > 0 && strings.ContainsRune("*?{", rune(rest[end])) {
		end-- // the character before may be left out
	}
	return rest[:end]
}

// hasAlternatives reports whether a pattern has a | outside all groups and classes.
func hasAlternatives(pattern string) bool {
	depth, inClass := 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '|' && depth <= 0:
			return true
		}
	}
	return false
}
