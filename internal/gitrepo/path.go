package gitrepo

import (
	"os/user"
	"path/filepath"
	"strings"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// Join returns path as seen from dir. It does not clean the result, since
// where ".." leads depends on the links before it.
func Join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// ExpandHome expands the ~ or ~user that may start a path in a config file.
func ExpandHome(path, home string) string {
	first, rest, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	if name != "" {
		account, err := user.Lookup(name)
		if err != nil {
			return path
		}
		home = account.HomeDir
	}
	return home + "/" + rest
}

// Resolve follows an absolute path one name at a time, as the kernel does. It
// shows each real path on the way to step, which returns the target if that is
// a link, or false to stop there. The result is the last path reached.
func Resolve(path string, step func(path string) (target string, ok bool)) (reached string, ok bool) {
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

// realPath returns path without links, or "" if it leads nowhere.
func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}
