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
	put := func(from, to []byte) error {
		f, err := os.OpenFile(n.path, os.O_WRONLY|unix.O_NOFOLLOW|openFlags, 0)
		if err != nil {
			return err
		}
		if err = transform(f, from, to); privileged {
			err = errors.Join(err, f.Chmod(mode))
		}
		return errors.Join(err, f.Close())
	}
	x.undo = append(x.undo, func() error {
		_ = os.Chtimes(n.path, time.Time{}, n.info.ModTime()) // only the owner may
		return nil
	})
	if err := put(n.old, n.content); err != nil {
		return err
	}
	x.undo = append(x.undo, func() error { return put(n.content, n.old) })
	return nil
}

// transform turns a file that holds from into one that holds to, or leaves it as
// it was. What grows the file is written first, so that a full disk shows before
// an old byte is touched.
func transform(f *os.File, from, to []byte) error {
	shared, touched := min(len(from), len(to)), 0
	_, err := f.WriteAt(to[shared:], int64(shared))
	if err == nil {
		touched, err = f.Write(to[:shared]) // unlike WriteAt, it counts a write that fails
	}
	if err == nil {
		err = f.Truncate(int64(len(to)))
	}
	if err == nil {
		return nil
	}
	stuck := f.Truncate(int64(len(from)))
	if _, rewrite := f.WriteAt(from[:touched], 0); stuck != nil || rewrite != nil {
		return notRestored(err, errors.Join(stuck, rewrite))
	}
	return err
}
