package guard

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// identity tells one inode from another across renames. File systems reuse
// numbers at once, so it holds the time of birth, or failing that the device,
// whose number may not outlast a reboot.
type identity struct {
	Inode  uint64 `json:"inode"`
	Origin int64  `json:"origin"`
}

func deviceIdentity(path string) identity {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return identity{}
	}
	return identity{stat.Ino, int64(stat.Dev)}
}

// status is what lies at a path, without following a link there.
type status struct {
	unix.Stat_t
	link string
	err  error
}

func lstat(path string) *status {
	s := &status{}
	if s.err = unix.Lstat(path, &s.Stat_t); s.is(unix.S_IFLNK) {
		s.link, s.err = os.Readlink(path)
	}
	return s
}

func (s *status) is(kind int) bool { return s.err == nil && int(s.Mode)&unix.S_IFMT == kind }
func (s *status) exists() bool     { return s.err == nil }
func (s *status) isDir() bool      { return s.is(unix.S_IFDIR) }

// absent is true only if the path is known to hold nothing.
func (s *status) absent() bool { return os.IsNotExist(s.err) || s.err == unix.ENOTDIR } //nolint:errorlint // a bare errno

// stamp changes whenever a file does. No process can set a change time.
func (s *status) stamp() string {
	if s.isDir() {
		return "folder"
	}
	return fmt.Sprint(s.Ino, s.Size, s.Ctim.Nano())
}
