package toolchain

import (
	"slices"
	"strings"
)

// within reports whether path is dir or lies beneath it. Both are clean, and
// nothing lies in an empty dir.
func within(path, dir string) bool {
	return dir != "" && strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// comparePaths sorts a folder directly before all that it holds.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}

// child is filepath.Join for a clean folder and a plain name, at less cost.
func child(dir, name string) string {
	return strings.TrimSuffix(dir, "/") + "/" + name
}
