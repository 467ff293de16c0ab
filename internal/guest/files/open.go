package files

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// openFlags keep an open from waiting on a FIFO or taking a terminal, should one
// be swapped in after a check.
const openFlags = unix.O_NONBLOCK | unix.O_NOCTTY

// openRegular opens for reading what was just seen to be a regular file.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|openFlags, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = needRegular(info.Mode())
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	if info.Size() == 0 {
		// Some of the kernel's files wait for events. Others take no deadline.
		_ = f.SetReadDeadline(time.Now().Add(2 * time.Second))
	}
	return f, info, nil
}

func needRegular(mode fs.FileMode) error {
	switch {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		return unix.EISDIR
	case mode&fs.ModeNamedPipe != 0:
		return notRegular("a named pipe (FIFO)")
	case mode&fs.ModeSocket != 0:
		return notRegular("a socket")
	}
	return notRegular("a device")
}

func status(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }
