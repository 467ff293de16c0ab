// Package hostpath compares and resolves absolute paths of the host.
package hostpath

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Within reports whether path is dir or lies beneath it. Both must be clean.
func Within(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// WithinAny reports whether path is [Within] one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Rebase returns where path, which lies within from, appears if from is at to.
func Rebase(path, from, to string) string {
	return filepath.Join(to, strings.TrimPrefix(path, from))
}

// Real resolves the links in path as far as it exists.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(Real(parent), filepath.Base(path))
}

// Identity tells the file now at path from one that replaces it, for as long as
// something keeps the first in use. It is empty if there is none.
func Identity(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return IdentityOf(info)
}

// IdentityOf is [Identity] for a file that has been looked at.
func IdentityOf(info os.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// RealDir resolves the links in the absolute path of a folder, which must exist.
func RealDir(path string) (string, error) {
	if !strings.Contains(path, "..") && isLinkFreeDir(path) {
		return filepath.Clean(path), nil
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		_, err = os.Stat(resolved + "/.")
	}
	return resolved, err
}
