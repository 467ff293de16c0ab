package shell

import (
	"slices"
	"strings"
)

// Options is the part of a program's options that is understood, as getopt_long reads them.
type Options struct {
	// Short has a letter for each option, with ":" if it takes a value and "::" if it may.
	Short string
	// Long has names between spaces, with "=" if one takes a value and "=?" if it may.
	// A start that only one of them has stands for it.
	Long string
	// Numeric accepts a number as an option, as in head -20.
	Numeric bool
	// Anywhere lets options follow operands.
	Anywhere bool
}

// Option is one that was given, under its letter or its full name.
type Option struct {
	Name  string
	Value Arg
}

// Given are the options of one command.
type Given []Option

// Has reports whether any of these options was given.
func (g Given) Has(names ...string) bool {
	return slices.ContainsFunc(g, func(o Option) bool { return slices.Contains(names, o.Name) })
}

// Parse splits args. It fails at an option that is not listed, and at an unknown word that
// could be one; the operands then start at that word.
func (o Options) Parse(args []Arg) (given Given, operands []Arg, ok bool) {
	for len(args) > 0 {
		arg, rest := args[0], args[1:]
		switch {
		case arg.is("--"):
			return given, append(operands, rest...), true
		case !arg.mayBeOption() && !o.Anywhere:
			return given, args, true
		case !arg.mayBeOption():
			operands, ok = append(operands, arg), true
		case arg.many:
			ok = false
		case strings.HasPrefix(arg.Value, "--"):
			given, rest, ok = o.long(given, arg, rest)
		case o.Numeric && arg.Known && isNumber(arg.Value[1:]):
			ok = true
		default:
			given, rest, ok = o.short(given, arg, rest)
		}
		if !ok {
			return given, args, false
		}
		args = rest
	}
	return given, operands, true
}

func (o Options) long(given Given, arg Arg, rest []Arg) (Given, []Arg, bool) {
	typed, _, attached := strings.Cut(arg.Value[2:], "=")
	name, takes, matches := "", "", 0
	for entry := range strings.FieldsSeq(o.Long) {
		if full := strings.TrimRight(entry, "=?"); strings.HasPrefix(full, typed) {
			name, takes = full, entry[len(full):]
			if matches++; full == typed {
				matches = 1
				break
			}
		}
	}
	switch {
	case matches != 1 || typed == "" || attached && takes == "" || !attached && !arg.Known:
		return given, nil, false
	case attached:
		return append(given, Option{name, arg.after(len(typed) + 3)}), rest, true
	case takes == "=":
		return withValue(given, name, rest)
	}
	return append(given, Option{name, literal("")}), rest, true
}

func (o Options) short(given Given, arg Arg, rest []Arg) (Given, []Arg, bool) {
	for i := 1; i < len(arg.Value); i++ {
		name := arg.Value[i : i+1]
		_, takes, found := strings.Cut(o.Short, name)
		switch {
		case !found || name == ":":
			return given, nil, false
		case !strings.HasPrefix(takes, ":"):
			given = append(given, Option{name, literal("")})
		case i+1 < len(arg.Value) || strings.HasPrefix(takes, "::"):
			return append(given, Option{name, arg.after(i + 1)}), rest, true
		case !arg.Known: // the value may be attached, or be the next word
			return given, nil, false
		default:
			return withValue(given, name, rest)
		}
	}
	return given, rest, arg.Known
}

func withValue(given Given, name string, rest []Arg) (Given, []Arg, bool) {
	if len(rest) == 0 || rest[0].many {
		return given, nil, false
	}
	return append(given, Option{name, rest[0]}), rest[1:], true
}
