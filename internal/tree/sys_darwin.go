package tree

import "golang.org/x/sys/unix"

func openBeneath(root int, path string) (int, error) { return openByNames(root, path) }

func openUnnamed(int, uint32) (int, error) { return -1, unix.ENOTSUP }

func giveName(int, int, string) error { return unix.ENOTSUP }

func changeClosedFolder(dir int, name string, mode uint32) error {
	return unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

func setModified(fd int, nanoseconds int64) {
	times := unix.NsecToTimeval(nanoseconds)
	_ = unix.Futimes(fd, []unix.Timeval{times, times})
}

func exchange(dir int, a, b string) error { return unix.RenameatxNp(dir, a, dir, b, unix.RENAME_SWAP) }

func renameExclusive(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}

func startWriting(int) {}

const foldsNames = true

// birthOf is not needed: APFS uses no inode twice.
func birthOf(int, string) int64 { return 0 }
