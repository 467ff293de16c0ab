package hostpath

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// Follow follows an absolute path one name at a time, as the kernel does. It
// shows each real path on the way to step, which returns the target if that is
// a link, or false to stop there. The result is the last path reached.
func Follow(path string, step func(path string) (target string, ok bool)) (reached string, ok bool) {
	reached = "/"
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(reached, name)
		if name == "" || name == "." || name == ".." {
			reached = next
			continue
		}
		target, ok := step(next)
		switch {
		case !ok || target != "" && links == maxLinks:
			return next, false
		case target == "":
			reached = next
		default:
			links++
			path = target + "/" + path
			if filepath.IsAbs(target) {
				reached = "/"
			}
		}
	}
	return reached, true
}

// Avoids reports whether path is absolute, and leads through none of dirs.
func Avoids(path string, dirs []string) bool {
	_, ok := Follow(path, func(step string) (string, bool) {
		target, _ := os.Readlink(step)
		return target, !WithinAny(step, dirs)
	})
	return ok && filepath.IsAbs(path)
}

// Program returns the first program of that name on a search path that no sandbox could
// have put there, or "". It also returns the search path less the folders where one could.
func Program(name, searchPath string, writable []string) (program, trustedPath string) {
	exposed := func(path string) bool { return !Avoids(path, writable) }
	dirs := slices.DeleteFunc(filepath.SplitList(searchPath), exposed)
	for _, dir := range dirs {
		if path, err := exec.LookPath(dir + "/" + name); err == nil && !exposed(path) {
			return path, strings.Join(dirs, ":")
		}
	}
	return "", ""
}
