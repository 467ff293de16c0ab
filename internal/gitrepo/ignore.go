package gitrepo

import (
	"slices"
	"strings"
)

// Patterns is the content of an ignore file. The zero value matches nothing.
type Patterns struct {
	list []pattern
	// Each pattern is filed, by its place in list, under what it demands of a
	// path's last name, so that a path meets only the few that could match it.
	byName, byExtension map[string][]int
	others              []int
}

type pattern struct {
	globs                      []glob // one for each name of a path
	negated, dirOnly, anchored bool
}

// ParsePatterns reads gitignore syntax. Like git, it passes over a malformed pattern.
func ParsePatterns(text []byte) Patterns {
	p := Patterns{byName: map[string][]int{}, byExtension: map[string][]int{}}
	for line := range strings.SplitSeq(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if parsed, ok := parsePattern(line); ok {
			p.add(parsed)
		}
	}
	return p
}

func parsePattern(line string) (p pattern, ok bool) {
	line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
	if line == "" || line[0] == '#' {
		return p, false
	}
	line, p.negated = strings.CutPrefix(trimSpaces(line), "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.globs, ok = parseGlobs(strings.TrimPrefix(line, "/"))
	return p, ok
}

// trimSpaces drops the trailing spaces that no backslash protects.
func trimSpaces(line string) string {
	kept := strings.TrimRight(line, " ")
	if backslashes := len(kept) - len(strings.TrimRight(kept, `\`)); backslashes%2 == 1 && kept != line {
		return line[:len(kept)+1]
	}
	return kept
}

func (p *Patterns) add(added pattern) {
	place := len(p.list)
	p.list = append(p.list, added)
	ending, whole := added.globs[len(added.globs)-1].ending()
	switch ext := extension(ending); {
	case whole:
		p.byName[ending] = append(p.byName[ending], place)
	case ext != "":
		p.byExtension[ext] = append(p.byExtension[ext], place)
	default:
		p.others = append(p.others, place)
	}
}

func extension(name string) string {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[dot:]
	}
	return ""
}

// Empty reports whether there is no pattern that could match.
func (p Patterns) Empty() bool { return len(p.list) == 0 }

// Match gives the verdict of the last pattern that matches path, which is relative
// to the folder of the ignore file. It judges this path only, not its parents.
func (p Patterns) Match(path string, isDir bool) (matched, negated bool) {
	if p.Empty() || path == "" {
		return false, false
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	last := -1
	for _, places := range [...][]int{p.byName[name], p.byExtension[extension(name)], p.others} {
		for i := len(places) - 1; i >= 0 && places[i] > last; i-- {
			if p.list[places[i]].matches(path, name, isDir) {
				last = places[i]
			}
		}
	}
	return last >= 0, last >= 0 && p.list[last].negated
}

func (p *pattern) matches(path, name string, isDir bool) bool {
	if p.dirOnly && !isDir {
		return false
	}
	if p.anchored {
		return matchPath(p.globs, path)
	}
	return p.globs[len(p.globs)-1].matches(name)
}

// MayMatchBelow reports whether a pattern that has a slash before its end, and is not
// negated, could match a path beneath dir. The folder of the file itself is "" or ".".
func (p Patterns) MayMatchBelow(dir string) bool {
	if dir == "." {
		dir = ""
	}
	return slices.ContainsFunc(p.list, func(p pattern) bool { return p.anchored && !p.negated && leadsBelow(p.globs, dir) })
}

func leadsBelow(globs []glob, dir string) bool {
	for _, g := range globs {
		if dir == "" || g.isDeep() {
			return true
		}
		var name string
		if name, dir, _ = strings.Cut(dir, "/"); !g.matches(name) {
			return false
		}
	}
	return false
}
