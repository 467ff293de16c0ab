package files

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/wire"
)

// maxHeld bounds the content, old and new, that one call keeps in memory.
const maxHeld = 8 * wire.MaxFileBytes

// turn is held from a call's first look at the disk to its last write. There is
// one for all files, since links and mounts give a file any number of paths.
var turn = make(chan struct{}, 1)

// change plans changes in a tree and then makes them, all or none.
func change(ctx context.Context, paths wire.Paths, plan func(*tree) error) error {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	t := newTree(paths)
	if err := plan(t); err != nil {
		return err
	}
	return t.commit(ctx)
}

// find returns the entry that a caller means by the path of a file, and the
// path's absolute form.
func (t *tree) find(path string, follow bool) (e *entry, abs string, err error) {
	if err := needFile(path); err != nil {
		return nil, "", err
	}
	if abs, err = t.absolute(path); err != nil {
		return nil, "", err
	}
	if e, err = t.confined(abs, follow); err != nil {
		return nil, "", err
	}
	if e.now != nil && e.now.mode.IsDir() {
		return nil, "", unix.EISDIR
	}
	return e, abs, cmp.Or(t.checkProtected(abs), t.checkProtected(e.path))
}

// file returns the regular file at an entry.
func (e *entry) file() (*node, error) {
	if e.now == nil {
		return nil, e.missing()
	}
	return e.now, needRegular(e.now.mode)
}

// readable returns the regular file at an entry, with its content.
func (t *tree) readable(e *entry) (*node, error) {
	n, err := e.file()
	if err != nil {
		return nil, err
	}
	return n, t.load(n)
}

// writable is readable for a file whose content is to change. A rename would
// replace a file that its mode protects, so the kernel is asked first.
func (t *tree) writable(e *entry) (*node, error) {
	n, err := e.file()
	if err != nil {
		return nil, err
	}
	if n.info != nil {
		if e.stays() {
			n.path = e.path
		}
		if err := needStorage(n.path); err != nil {
			return nil, err
		}
		if err := unix.Access(n.path, unix.W_OK); err != nil {
			return nil, &fs.PathError{Op: "access", Path: n.path, Err: err}
		}
	}
	return n, t.load(n)
}

func (t *tree) load(n *node) error {
	if n.loaded {
		return nil
	}
	f, info, err := openRegular(n.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if identify(info) != identify(n.info) {
		return errRaced
	}
	if n.old, err = readAll(f, info.Size(), wire.MaxFileBytes); err != nil {
		return err
	}
	n.info, n.content, n.loaded = info, n.old, true
	return t.hold(len(n.old))
}

// readAll reads what is expected to be size bytes, and may not be more than limit.
func readAll(r io.Reader, size, limit int64) ([]byte, error) {
	if size > limit {
		return nil, tooLarge(limit)
	}
	buf := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	read, err := buf.ReadFrom(io.LimitReader(r, limit+1))
	if read > limit {
		return nil, tooLarge(limit)
	}
	return buf.Bytes(), err
}

func (t *tree) hold(size int) error {
	if t.held += size; t.held > maxHeld {
		return errTooMuch
	}
	return nil
}

// setContent plans a loaded file's content, and reports whether that is a change.
func (t *tree) setContent(n *node, content []byte) (changed bool, err error) {
	if len(content) > wire.MaxFileBytes {
		return false, tooLarge(wire.MaxFileBytes)
	}
	if bytes.Equal(content, n.content) {
		return false, nil
	}
	if !n.rewritten() {
		t.held += len(n.content) // the old content stays, for undoing
	}
	growth := len(content) - len(n.content)
	n.content = content
	t.touch(n)
	return true, t.hold(growth)
}

// setExecutable plans a file's mode, and reports whether that is a change.
func (t *tree) setExecutable(n *node, executable bool) bool {
	if executable == (n.mode&0o100 != 0) {
		return false
	}
	if n.mode &^= 0o111; executable {
		n.mode |= 0o100 | n.mode&0o044>>2 // for whoever may read it
	}
	t.touch(n)
	return true
}

func (t *tree) touch(n *node) {
	if n.info != nil && !n.edited {
		n.edited = true
		t.edited = append(t.edited, n)
	}
}

func (n *node) rewritten() bool { return !bytes.Equal(n.old, n.content) }

// create plans an empty file at an entry.
func (e *entry) create(mode fs.FileMode) (*node, error) {
	n := &node{mode: mode, loaded: true}
	return n, e.put(n)
}

// put plans for a vacant entry to hold a node, and for the directories above it.
func (e *entry) put(n *node) error {
	if e.now != nil {
		return unix.EEXIST
	}
	e.now = n
	for dir := e.parent; dir.now == nil; dir = dir.parent {
		dir.now = &node{mode: fs.ModeDir | 0o777}
	}
	return needStorage(e.foothold())
}
