package hostpath

import "golang.org/x/sys/unix"

// isLinkFreeDir asks the kernel once, where following the path here takes a call a name.
func isLinkFreeDir(path string) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, path+"/.", &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	return err == nil && unix.Close(fd) == nil
}
