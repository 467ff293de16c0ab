package gitrepo

import "strings"

// glob matches one name of a path, byte by byte as git does. A nil glob is "**",
// which matches any number of names.
type glob []atom

// atom is a star, one byte of a set, or else the byte char.
type atom struct {
	set  *byteSet
	char byte
	star bool
}

type byteSet [4]uint64

var everyByte = byteSet{}.inverse()

func (s *byteSet) add(first, last byte) {
	for b := int(first); b <= int(last); b++ {
		s[b/64] |= 1 << (b % 64)
	}
}

func (s byteSet) inverse() *byteSet { return &byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (a atom) accepts(b byte) bool {
	if a.set != nil {
		return a.set[b/64]>>(b%64)&1 == 1
	}
	return a.star || a.char == b
}

func (g glob) isDeep() bool { return g == nil }

// ending returns the text in which every match ends, and whether that is the whole match.
func (g glob) ending() (text string, whole bool) {
	start := len(g)
	for start > 0 && !g[start-1].star && g[start-1].set == nil {
		start--
	}
	chars := make([]byte, 0, len(g)-start)
	for _, a := range g[start:] {
		chars = append(chars, a.char)
	}
	return string(chars), start == 0
}

// parseGlobs fails for a pattern that matches nothing. The last glob is never deep.
func parseGlobs(text string) (globs []glob, ok bool) {
	for {
		g, rest, ok := cutGlob(text)
		if !ok {
			return nil, false
		}
		if name := text[:len(text)-len(rest)]; len(name) < 2 || strings.Trim(name, "*") != "" {
			globs = append(globs, g)
		} else if strings.HasPrefix(rest, "/") {
			globs = append(globs, nil)
		} else {
			// At the end, or before an escaped slash, it takes at least one name.
			globs = append(globs, nil, g)
		}
		if rest == "" {
			return globs, true
		}
		_, text, _ = strings.Cut(rest, "/")
	}
}

// cutGlob reads up to the next slash, escaped or not, that is outside a class.
func cutGlob(text string) (g glob, rest string, ok bool) {
	for text != "" && text[0] != '/' && !strings.HasPrefix(text, `\/`) {
		var a atom
		ok = true
		switch text[0] {
		case '*':
			a.star, text = true, strings.TrimLeft(text, "*")
		case '?':
			a.set, text = everyByte, text[1:]
		case '[':
			a.set, text, ok = cutClass(text[1:])
		default:
			a.char, text, ok = cutChar(text)
		}
		if !ok {
			return nil, "", false
		}
		g = append(g, a)
	}
	return g, text, ok
}

func cutChar(text string) (char byte, rest string, ok bool) {
	if text = strings.TrimPrefix(text, `\`); text == "" {
		return 0, "", false
	}
	return text[0], text[1:], true
}

// namedClasses holds the first and last byte of each range.
var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// cutClass reads what follows the "[" of a class.
func cutClass(text string) (set *byteSet, rest string, ok bool) {
	negated := text != "" && (text[0] == '!' || text[0] == '^')
	if negated {
		text = text[1:]
	}
	set = new(byteSet)
	var previous byte // may start a range, unless 0
	// tail is the length of the text from the next "]" on. Seeking that anew
	// for each "[:" would take quadratic time.
	tail := len(text) + 1
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		if tail > len(text) {
			bracket := strings.IndexByte(text, ']')
			if bracket < 0 {
				return nil, "", false
			}
			tail = len(text) - bracket
		}
		name, opens := strings.CutPrefix(text[:len(text)-tail], "[:")
		name, closes := strings.CutSuffix(name, ":")
		switch {
		case opens && closes:
			var ranges string
			for ranges, ok = namedClasses[name]; ranges != ""; ranges = ranges[2:] {
				set.add(ranges[0], ranges[1])
			}
			previous, text = 0, text[len(text)-tail+1:]
		case previous != 0 && text[0] == '-' && text[1] != ']':
			var last byte
			last, text, ok = cutChar(text[1:])
			set.add(previous, last)
			previous = 0
		default:
			previous, text, ok = cutChar(text)
			set.add(previous, previous)
		}
		if !ok {
			return nil, "", false
		}
	}
	if negated {
		set = set.inverse()
	}
	return set, text[1:], true
}

// matches goes back only to the latest star, since an earlier one could take nothing
// that this one cannot. So no pattern costs more than its length times the name's.
func (g glob) matches(name string) bool {
	if name == "" || !g[len(g)-1].accepts(name[len(name)-1]) {
		return false
	}
	next, afterStar, retry := 0, -1, 0
	for at := 0; at < len(name); {
		switch {
		case next < len(g) && g[next].star:
			next++
			afterStar, retry = next, at
		case next < len(g) && g[next].accepts(name[at]):
			next++
			at++
		case afterStar >= 0:
			retry++
			next, at = afterStar, retry
		default:
			return false
		}
	}
	return next == len(g) || next == len(g)-1 && g[next].star
}

// matchPath is to names and "**" what matches is to bytes and "*".
func matchPath(globs []glob, path string) bool {
	next, afterDeep, retry := 0, -1, ""
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch {
		case next < len(globs) && globs[next].isDeep():
			next++
			afterDeep, retry = next, path
		case next < len(globs) && globs[next].matches(name):
			next, path = next+1, rest
		case afterDeep >= 0:
			_, retry, _ = strings.Cut(retry, "/")
			next, path = afterDeep, retry
		default:
			return false
		}
	}
	return next == len(globs)
}
