package json5

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Step names a member of an object, or an element of an array.
type Step struct {
	Key   string
	Index int // -1 for a key
}

// Key is the step to an object's member.
func Key(key string) Step { return Step{Key: key, Index: -1} }

// Index is the step to an array's element.
func Index(i int) Step { return Step{Index: i} }

// IsKey reports whether the step goes into an object.
func (s Step) IsKey() bool { return s.Index < 0 }

func (s Step) into() Kind {
	if s.IsKey() {
		return Object
	}
	return Array
}

// Path leads from a value to one inside it.
type Path []Step

// With returns a new path, longer by steps.
func (p Path) With(steps ...Step) Path { return slices.Concat(p, steps) }

// HasPrefix reports whether p leads to or through prefix.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// String writes the path as ParsePath reads it.
func (p Path) String() string {
	var out strings.Builder
	for i, step := range p {
		switch {
		case !step.IsKey():
			out.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case step.Key == "" || strings.ContainsFunc(step.Key, endsBareKey):
			out.WriteString("[" + quote(step.Key, '"') + "]")
		case i > 0:
			out.WriteString("." + step.Key)
		default:
			out.WriteString(step.Key)
		}
	}
	return out.String()
}

func endsBareKey(r rune) bool {
	return strings.ContainsRune(`.[]"' `, r) || !unicode.IsPrint(r)
}

// ParsePath reads a path such as a.b[0]["c.d"].
func ParsePath(text string) (Path, error) {
	var path Path
	for text != "" || path == nil {
		var step Step
		var err error
		if inner, ok := strings.CutPrefix(text, "["); ok {
			step, text, err = bracketStep(inner)
		} else {
			step, text, err = bareStep(text, path == nil)
		}
		if err != nil {
			return nil, err
		}
		if path = append(path, step); len(path) > maxDepth {
			return nil, errors.New("it has too many parts")
		}
	}
	return path, nil
}

func bareStep(text string, first bool) (step Step, rest string, err error) {
	if !first {
		var ok bool
		if text, ok = strings.CutPrefix(text, "."); !ok {
			return Step{}, "", errors.New("a dot or [ must come before " + strconv.Quote(text))
		}
	}
	end := strings.IndexFunc(text, endsBareKey)
	if end < 0 {
		end = len(text)
	}
	if end == 0 {
		return Step{}, "", errors.New("a name is missing")
	}
	return Key(text[:end]), text[end:], nil
}

func bracketStep(text string) (step Step, rest string, err error) {
	p := newParser("", text)
	if node, err := p.value(); err == nil && p.take("]") {
		if node.Kind == String {
			return Key(node.Text), text[p.at:], nil
		}
		if i, err := strconv.Atoi(node.Text); err == nil && i >= 0 {
			return Index(i), text[p.at:], nil
		}
	}
	return Step{}, "", errors.New(`brackets hold an index, as [0], or a quoted name, as ["a.b"]`)
}
