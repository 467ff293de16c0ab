//go:build !linux

package socket

import (
	"os"
	"path/filepath"
)

// shortcut returns a short path that leads to dir until it is released.
func shortcut(dir string) (path string, release func(), err error) {
	holder, err := os.MkdirTemp("/tmp", "creel")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(holder, "d")
	return path, func() { os.RemoveAll(holder) }, os.Symlink(dir, path)
}
