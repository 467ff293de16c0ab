package toolchain

import (
	"strings"
)

// comparePaths sorts a folder directly before all that it holds.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}

// child is filepath.Join for a clean folder and a plain name, at less cost.
func child(dir, name string) string {
	return strings.TrimSuffix(dir, "/") + "/" + name
}
