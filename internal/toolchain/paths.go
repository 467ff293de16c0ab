package toolchain

import (
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return hostpath.Within(path, dir) })
}

// comparePaths sorts a folder directly before all that it holds.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}

// child is filepath.Join for a clean folder and a plain name, at less cost.
func child(dir, name string) string {
	return strings.TrimSuffix(dir, "/") + "/" + name
}
