package hostpath

import (
	"io/fs"
	"os"
	"path/filepath"
)

// ChownBeneath gives all that is in dir, but not dir itself, to a user and a group. It follows no link.
func ChownBeneath(dir string, uid, gid int) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != dir {
			err = os.Lchown(path, uid, gid)
		}
		return err
	})
}
