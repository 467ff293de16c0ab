package hostpath

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree also removes read-only folders, such as Go makes in its module cache.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll will say what is still in the way
		}
		return nil
	})
	return os.RemoveAll(dir)
}
