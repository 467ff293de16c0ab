package gitrepo

import (
	"os/user"
	"path/filepath"
	"strings"
)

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

// realPath returns path without links, or "" if it leads nowhere.
func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}
