package tree

import (
	"errors"
	"strconv"
	"unsafe"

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
	// Before Linux 6.10 only root may do it the short way.
	if err := unix.Linkat(fd, "", dir, name, unix.AT_EMPTY_PATH); !errors.Is(err, unix.ENOENT) {
		return err
	}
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

// setModified leaves the file as new as it is if it fails.
func setModified(fd int, nanoseconds int64) {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(nanoseconds)}
	_, _, _ = unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0)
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

// birthOf tells a folder from an earlier one with the same inode. It is 0 where that is not kept.
func birthOf(dir int, name string) int64 {
	var stat unix.Statx_t
	_ = unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat)
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}
