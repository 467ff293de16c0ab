package files

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const tempPrefix = ".creel-tmp-"

// tempName leaves out the file's own name, which may be as long as names get.
func tempName(dir string) string {
	return filepath.Join(dir, tempPrefix+strconv.FormatUint(rand.Uint64(), 36))
}

func (x *transaction) discard(temp string) {
	os.Remove(temp)
	delete(x.temps, temp)
}

// writeTemp writes a node's content to a temporary file in dir.
func (x *transaction) writeTemp(dir string, n *node) (string, error) {
	return x.createTemp(dir, n, bytes.NewReader(n.content), func(f *os.File) error { return inherit(f, n.path, n.info, n.mode) })
}

// createTemp fills a temporary file in dir. If it stands for a file that exists,
// it is private until dress has given it that file's attributes.
func (x *transaction) createTemp(dir string, n *node, content io.Reader, dress func(*os.File) error) (string, error) {
	temp, perm := tempName(dir), n.mode.Perm()
	if n.info != nil {
		perm = 0o600
	}
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL|openFlags, perm)
	if err != nil {
		return "", err
	}
	x.temps[temp] = true
	if _, err = io.Copy(f, content); err == nil && n.info != nil {
		err = dress(f)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		x.discard(temp)
		return "", err
	}
	return temp, nil
}

// copyAcross copies what waits at from to a temporary name beside e, which is on
// another file system. As with mv, what that cannot hold is left behind.
func (x *transaction) copyAcross(e *entry, from string) (string, error) {
	n, dir := e.now, e.parent.path
	if n.target != "" {
		temp := tempName(dir)
		x.temps[temp] = true
		return temp, os.Symlink(n.target, temp)
	}
	if err := needRegular(n.mode); err != nil {
		return "", err
	}
	source, info, err := openRegular(from)
	if err != nil {
		return "", err
	}
	defer source.Close()
	return x.createTemp(dir, n, source, func(f *os.File) error {
		err := inherit(f, from, info, n.mode)
		if barsRename(err) {
			err = f.Chmod(n.mode.Perm())
		}
		return errors.Join(err, os.Chtimes(f.Name(), time.Time{}, info.ModTime()))
	})
}

// inherit gives f a mode, and the owner, group and extended attributes of the
// file at path. The mode comes last, since the others can change it.
func inherit(f *os.File, path string, info fs.FileInfo, mode fs.FileMode) error {
	own, err := f.Stat()
	if err != nil {
		return err
	}
	if have, want := status(own), status(info); have.Uid != want.Uid || have.Gid != want.Gid {
		if err := f.Chown(int(want.Uid), int(want.Gid)); err != nil {
			return err
		}
	}
	if err := copyAttributes(path, f.Name()); err != nil {
		return err
	}
	return f.Chmod(mode)
}

// copyAttributes makes the extended attributes of one file those of another.
// That includes ACLs, which a new file may have taken from its directory.
func copyAttributes(from, to string) error {
	want, err := attributes(from)
	if err != nil {
		return err
	}
	have, err := attributes(to)
	if err != nil {
		return err
	}
	for name := range have {
		if _, wanted := want[name]; !wanted {
			err = errors.Join(err, unix.Lremovexattr(to, name))
		}
	}
	for name, value := range want {
		if own, has := have[name]; !has || !bytes.Equal(own, value) {
			err = errors.Join(err, unix.Lsetxattr(to, name, value, 0))
		}
	}
	return err
}

func attributes(path string) (map[string][]byte, error) {
	names, err := sized(func(buf []byte) (int, error) { return unix.Llistxattr(path, buf) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for name := range bytes.FieldsFuncSeq(names, func(r rune) bool { return r == 0 }) {
		if values[string(name)], err = sized(func(buf []byte) (int, error) { return unix.Lgetxattr(path, string(name), buf) }); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// sized makes a call that gives the size of its answer when it has no buffer.
func sized(call func([]byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buf := make([]byte, size)
	size, err = call(buf)
	return buf[:max(size, 0)], err
}
