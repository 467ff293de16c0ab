package tree

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

func openBeneath(root int, path string) (int, error) {
	fd, err := unix.Openat2(root, path, &unix.OpenHow{Flags: dirFlags, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS})
	// The other machine's kernel, or its seccomp filter, may be older than that call.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINTR) {
		return openByNames(root, path)
	}
	return fd, err
}

func openUnnamed(dir int, mode uint32) (int, error) {
	return openat(dir, ".", unix.O_WRONLY|unix.O_TMPFILE, mode)
}

func giveName(fd, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}

// changeClosedFolder sets the mode of a folder that cannot be read, and follows no link.
func changeClosedFolder(dir int, name string, mode uint32) error {
	fd, err := openat(dir, name, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

func exchange(dir int, a, b string) error {
	return unix.Renameat2(dir, a, dir, b, unix.RENAME_EXCHANGE)
}

func renameExclusive(dir int, from, to string) error {
	return unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
}

// startWriting does for an exchange what ext4 does for a rename, so that a loss of power
// does not leave an empty file in place of the old one.
func startWriting(fd int) {
	_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) // not every file system can
}

// foldsNames says that the usual file system takes names that differ in case for the same.
const foldsNames = false
