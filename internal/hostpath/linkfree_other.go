//go:build !linux

package hostpath

import (
	"os"
	"syscall"
)

func isLinkFreeDir(string) bool { return false }

// OpenReal opens the folder at a real path, and fails if a link has been swapped into it.
func OpenReal(dir string) (*os.Root, error) {
	if Real(dir) != dir {
		return nil, &os.PathError{Op: "open", Path: dir, Err: syscall.ELOOP}
	}
	return os.OpenRoot(dir)
}
