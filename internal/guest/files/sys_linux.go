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

// freeing bounds the replaced files that are still held.
var freeing = make(chan struct{}, 16)

// freeLater holds a file that is about to be replaced, until some time after
// release. Freeing its blocks is most of what a rename costs on ext4, and no
// caller needs to wait for it. A large file's space may be wanted at once, and
// NFS would show a held file under a new name.
func freeLater(path string, size int64) (release func()) {
	var stat unix.Statfs_t
	if size > 1<<20 || unix.Statfs(path, &stat) != nil || stat.Type != unix.EXT4_SUPER_MAGIC {
		return func() {}
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	return func() {
		freeing <- struct{}{}
		go func() {
			unix.Close(fd)
			<-freeing
		}()
	}
}
