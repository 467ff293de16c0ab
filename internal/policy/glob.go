package policy

import (
	"slices"
	"strings"
)

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?") }

// expandHome puts home in the place of a leading ~, and leaves ~user alone.
func expandHome(pattern, home string) string {
	if home != "" && (pattern == "~" || strings.HasPrefix(pattern, "~/")) {
		return strings.TrimSuffix(home, "/") + pattern[1:]
	}
	return pattern
}

// matchPath matches OpenClaw's globs: * and ? stop at a slash, ** does not, and brackets
// and braces are literal. No library has these, since they let a/**/b match a/b.
func matchPath(pattern, path string) bool {
	literal := strings.IndexAny(pattern, "*?")
	if literal < 0 || !strings.HasPrefix(path, pattern[:literal]) {
		return pattern == path
	}
	glob, text := []rune(pattern[literal:]), []rune(path[literal:])
	// reached[i] says that the pattern so far can match text[:i].
	reached := make([]bool, len(text)+1)
	reached[0] = true
	for g := 0; g < len(glob); g++ {
		if glob[g] == '*' {
			deep := g+1 < len(glob) && glob[g+1] == '*'
			if deep {
				g++
			}
			for i, r := range text {
				reached[i+1] = reached[i+1] || reached[i] && (deep || r != '/')
			}
			continue
		}
		for i, r := range slices.Backward(text) {
			reached[i+1] = reached[i] && (r == glob[g] || glob[g] == '?' && r != '/')
		}
		reached[0] = false
	}
	return reached[len(text)]
}

// patternIndex finds the rules whose patterns match a text, without trying them all.
type patternIndex struct {
	groups map[string]*group // by pattern
	// Each glob is also filed under one run of bytes that any match must hold.
	globs       map[string][]*group
	lengths     [maxRun + 1]bool
	failsClosed bool
}

const maxRun = 6

func (x *patternIndex) add(r *rule) {
	if x.groups == nil {
		x.groups, x.globs = map[string]*group{}, map[string][]*group{}
	}
	g := x.groups[r.pattern]
	if g == nil {
		g = &group{pattern: r.pattern, failsClosed: x.failsClosed}
		if x.groups[r.pattern] = g; isGlob(r.pattern) {
			x.file(g)
		}
	}
	g.rules = append(g.rules, r)
}

func (x *patternIndex) file(g *group) {
	// The best run is one that few globs have taken, then a long one, then a late one.
	best, found := "", false
	for piece := range strings.FieldsFuncSeq(g.pattern, func(r rune) bool { return r == '*' || r == '?' }) {
		length := min(len(piece), maxRun)
		for i := 0; i+length <= len(piece); i++ {
			run := piece[i : i+length]
			if load, least := len(x.globs[run]), len(x.globs[best]); !found || load < least || load == least && length >= len(best) {
				best, found = run, true
			}
		}
	}
	x.globs[best], x.lengths[len(best)] = append(x.globs[best], g), true
}

// literally adds the group whose pattern is this very text.
func (x *patternIndex) literally(text string, found []*group) []*group {
	if g := x.groups[text]; g != nil && !slices.Contains(found, g) {
		return append(found, g.ready())
	}
	return found
}

// find adds the groups that match text.
func (x *patternIndex) find(text string, found []*group) []*group {
	found = x.literally(text, found)
	for length, used := range x.lengths {
		for i := 0; used && i+length <= len(text) && (length > 0 || i == 0); i++ {
			for _, g := range x.globs[text[i:i+length]] {
				if matchPath(g.pattern, text) && !slices.Contains(found, g) {
					found = append(found, g.ready())
				}
			}
		}
	}
	return found
}
