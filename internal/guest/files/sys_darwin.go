package files

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

func identify(info fs.FileInfo) fileID { return fileID{uint64(status(info).Dev), status(info).Ino} }

func changeTime(info fs.FileInfo) int64 { return status(info).Ctimespec.Nano() }

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

// needStorage has nothing to refuse: macOS does not show its kernel as regular files.
func needStorage(string) error { return nil }

// freeLater does nothing: the cost that it avoids is one of ext4.
func freeLater(string, int64) (release func()) { return func() {} }
