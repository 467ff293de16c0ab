package files

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// overwrite changes a file's content in place, for when a rename would lose its
// other names or its owner, or cannot be done.
func (x *transaction) overwrite(n *node) error {
	// The kernel takes these bits from a file that is written to. Setting them
	// again must be known to work beforehand.
	mode := n.info.Mode()
	privileged := mode&fs.ModeSetuid != 0 || mode&fs.ModeSetgid != 0 && mode&0o010 != 0
	if privileged && os.Chmod(n.path, mode) != nil {
		return errPrivileged
	}
	put := func(f *os.File, from, to []byte) error {
		err := transform(f, from, to)
		if privileged {
			err = errors.Join(err, f.Chmod(mode))
		}
		return errors.Join(err, f.Close())
	}
	open := func() (*os.File, error) { return os.OpenFile(n.path, os.O_WRONLY|unix.O_NOFOLLOW|openFlags, 0) }

	f, err := open()
	if err != nil {
		return err
	}
	x.undo = append(x.undo, func() error {
		f, err := open()
		if err != nil {
			return err
		}
		err = put(f, n.content, n.old)
		_ = os.Chtimes(n.path, time.Time{}, n.info.ModTime()) // only the owner may
		return err
	})
	return put(f, n.old, n.content)
}

// transform turns a file that holds from into one that holds to. What grows the
// file is written first, so that a full disk shows before an old byte is touched.
func transform(f *os.File, from, to []byte) error {
	shared := min(len(from), len(to))
	if _, err := f.WriteAt(to[shared:], int64(shared)); err != nil {
		return err
	}
	if _, err := f.WriteAt(to[:shared], 0); err != nil {
		return err
	}
	return f.Truncate(int64(len(to)))
}
