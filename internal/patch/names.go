package patch

import (
	"strconv"
	"strings"
)

const devNull = "/dev/null"

// name settles which file a diff is about from its `---` and `+++` lines, unless
// git's headers have already said.
func (op *Op) name(oldLine, newLine, firstHunk string) {
	oldName, oldTime := nameAndTime(oldLine)
	newName, newTime := nameAndTime(newLine)
	switch {
	case op.Action != Update:
	case oldName == devNull, isEpoch(oldTime) && strings.HasPrefix(firstHunk, "@@ -0,0 "):
		op.Action = Add
	case newName == devNull, isEpoch(newTime) && strings.Contains(firstHunk, " +0,0 @@"):
		op.Action = Delete
	}
	if op.Path != "" {
		return
	}
	oldBare, hasA := strings.CutPrefix(oldName, "a/")
	newBare, hasB := strings.CutPrefix(newName, "b/")
	switch tail := sharedTail(oldName, newName); {
	case oldName == devNull && newName == devNull:
	case oldName == devNull:
		op.Path = newBare
	case newName == devNull:
		op.Path = oldBare
	case oldName == newName:
		op.Path = newName
	case hasA && hasB:
		op.Path, op.Others = newBare, []string{oldBare}
	case tail != "": // diff -ru old new
		op.Path, op.Others = tail, []string{newName, oldName}
	default: // diff -u x.orig x
		op.Path, op.Others = newName, []string{oldName}
	}
}

func nameAndTime(line string) (name, time string) {
	name, time, _ = strings.Cut(line, "\t")
	return unquote(strings.TrimRight(name, " \r")), time
}

// isEpoch recognises how diff -N dates a missing file, in any time zone.
func isEpoch(time string) bool {
	return strings.HasPrefix(time, "1970-01-01 ") || strings.HasPrefix(time, "1969-12-31 ")
}

// gitName returns the file that "a/NAME b/NAME" is about, whatever the prefixes.
// The names differ only in a rename or copy, which have headers of their own.
func gitName(names string) string {
	// Names with spaces are not quoted, but both are equally long.
	half := len(names) / 2
	if names == "" || names[half] != ' ' {
		return ""
	}
	oldName, newName := unquote(names[:half]), unquote(names[half+1:])
	if oldName == newName {
		return newName
	}
	return sharedTail(oldName, newName)
}

// sharedTail returns what follows the first folder of both paths, if it is the same.
func sharedTail(a, b string) string {
	_, tailA, _ := strings.Cut(a, "/")
	_, tailB, _ := strings.Cut(b, "/")
	if tailA != tailB {
		return ""
	}
	return tailA
}

// unquote undoes git's quoting, whose escapes are all Go's too.
func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}
