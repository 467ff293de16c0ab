package hostpath

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openLinkFree asks the kernel once, where following the path here takes a call a name.
func openLinkFree(dir string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, dir+"/.", &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func isLinkFreeDir(path string) bool {
	fd, err := openLinkFree(path)
	return err == nil && unix.Close(fd) == nil
}

// OpenReal opens the folder at a real path, and fails if a link has been swapped into it.
func OpenReal(dir string) (*os.Root, error) {
	fd, err := openLinkFree(dir)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	defer unix.Close(fd)
	return os.OpenRoot(fmt.Sprint("/proc/self/fd/", fd))
}
