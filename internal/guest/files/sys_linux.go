package files

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

func identify(info fs.FileInfo) fileID { return fileID{status(info).Dev, status(info).Ino} }

func changeTime(info fs.FileInfo) int64 { return status(info).Ctim.Nano() }

func renameExclusive(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

// needStorage refuses the kernel's own file systems, where a write is a command.
// Through /proc/self it would be one to the guest itself.
func needStorage(path string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return err
	}
	switch stat.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC:
		return errKernel
	}
	return nil
}
