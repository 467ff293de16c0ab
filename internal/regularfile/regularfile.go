// Package regularfile opens a path at which someone may have put a named pipe or a device.
package regularfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// ErrIrregular is in the chain of the error for anything but a regular file.
var ErrIrregular = errors.New("not a regular file")

// Open opens a regular file with os.OpenFile or the method of an os.Root, and never waits
// for a pipe's other end. A file that it creates is private.
func Open(open func(string, int, fs.FileMode) (*os.File, error), path string, flags int) (*os.File, fs.FileInfo, error) {
	file, err := open(path, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: path, Err: ErrIrregular}
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}
