package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
)

// transaction takes a tree's plan to the disk.
type transaction struct {
	waiting map[*node]string // the temporary files that hold new content
	temps   map[string]bool  // temporary names that are in use
	undo    []func() error
}

// commit makes the planned changes. New content is first written under temporary
// names, which is where a full disk shows; the rest is renames that can be undone.
func (t *tree) commit(ctx context.Context) error {
	x := &transaction{waiting: map[*node]string{}, temps: map[string]bool{}}
	defer func() {
		for temp := range x.temps {
			os.Remove(temp)
		}
	}()
	moved := slices.DeleteFunc(slices.Clone(t.entries), func(e *entry) bool { return e.now == e.was })
	if err := x.stage(ctx, t.edited, moved); err != nil {
		return err
	}
	err := x.run(t.edited, moved)
	if err == nil {
		return nil
	}
	var stuck error
	for _, undo := range slices.Backward(x.undo) {
		stuck = errors.Join(stuck, undo())
	}
	if stuck != nil {
		return notRestored(err, stuck)
	}
	return err
}

func notRestored(cause, stuck error) error {
	return fault.Sandbox.Errorf("a change failed, and could not be wholly undone: %w\nIt failed because: %w", stuck, cause).
		WithFix("check those files before going on; where a %s* file is named, it holds the earlier content", tempPrefix)
}

func (x *transaction) stage(ctx context.Context, edited []*node, moved []*entry) error {
	for _, n := range edited {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !n.rewritten() || status(n.info).Nlink > 1 {
			continue
		}
		temp, err := x.writeTemp(filepath.Dir(n.path), n)
		if err == nil {
			x.waiting[n] = temp
		} else if !barsRename(err) {
			return explain(err, n.path)
		}
	}
	for _, e := range moved {
		if err := ctx.Err(); err != nil {
			return err
		}
		if n := e.now; n != nil && n.info == nil && n.mode.IsRegular() {
			temp, err := x.writeTemp(e.foothold(), n)
			if err != nil {
				return explain(err, e.path)
			}
			x.waiting[n] = temp
		}
	}
	return ctx.Err()
}

func (x *transaction) run(edited []*node, moved []*entry) error {
	for i, n := range edited {
		last := i == len(edited)-1 && len(moved) == 0
		if err := x.update(n, last); err != nil {
			return explain(err, n.path)
		}
	}
	// Every name is vacated before any is filled, so files may trade places.
	aside := map[*node][]string{}
	for _, e := range moved {
		if e.was != nil {
			temp, err := x.setAside(e.path)
			if err != nil {
				return explain(err, e.path)
			}
			aside[e.was] = append(aside[e.was], temp)
		}
	}
	for _, e := range moved {
		if e.now == nil {
			continue
		}
		from := x.waiting[e.now]
		if names := aside[e.now]; len(names) > 0 {
			from, aside[e.now] = names[0], names[1:]
		}
		if err := x.fill(e, from); err != nil {
			return explain(err, e.path)
		}
	}
	return nil
}

// barsRename reports whether err leaves writing in place as a way forward: the
// directory takes no new file or link, the file is a mount point, or its owner
// or attributes cannot be given to another.
func barsRename(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return slices.Contains([]unix.Errno{unix.EACCES, unix.EPERM, unix.EROFS, unix.EBUSY, unix.EXDEV, unix.EINVAL, unix.ENOTSUP}, errno)
}

// update gives a file its new content and mode where it stands. The last step of
// a transaction need not be undoable.
func (x *transaction) update(n *node, last bool) error {
	// Commands do not wait their turn.
	if now, err := os.Lstat(n.path); err != nil || !sameVersion(now, n.info) {
		return errRaced
	}
	if temp, staged := x.waiting[n]; staged {
		if err := x.replace(temp, n, last); err == nil || !barsRename(err) {
			return err
		}
		x.discard(temp)
	}
	if n.rewritten() {
		if err := x.overwrite(n); err != nil {
			return err
		}
	}
	if n.mode == n.info.Mode() {
		return nil
	}
	if err := os.Chmod(n.path, n.mode); err != nil {
		return err
	}
	x.undo = append(x.undo, func() error { return os.Chmod(n.path, n.info.Mode()) })
	return nil
}

func sameVersion(a, b fs.FileInfo) bool {
	return identify(a) == identify(b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// replace renames temp over a file. A second link keeps the old file for undoing,
// so that its path is never missing.
func (x *transaction) replace(temp string, n *node, last bool) error {
	var backup string
	if last {
		release := freeLater(n.path, n.info.Size())
		defer release()
	} else {
		backup = tempName(filepath.Dir(n.path))
		if err := os.Link(n.path, backup); err != nil {
			return err
		}
		x.temps[backup] = true
	}
	if err := unix.Rename(temp, n.path); err != nil {
		return err
	}
	delete(x.temps, temp)
	if !last {
		x.undo = append(x.undo, func() error {
			delete(x.temps, backup)
			return os.Rename(backup, n.path)
		})
	}
	return nil
}

func (x *transaction) setAside(path string) (temp string, err error) {
	temp = tempName(filepath.Dir(path))
	if err := unix.Rename(path, temp); err != nil {
		return "", err
	}
	x.temps[temp] = true
	x.undo = append(x.undo, func() error {
		delete(x.temps, temp)
		return os.Rename(temp, path)
	})
	return temp, nil
}

// fill makes a vacant entry what the plan says: a directory, or what waits at from.
func (x *transaction) fill(e *entry, from string) error {
	if e.now.mode.IsDir() {
		err := os.Mkdir(e.path, e.now.mode.Perm())
		if err == nil {
			x.undo = append(x.undo, func() error { return os.Remove(e.path) })
		} else if info, statErr := os.Lstat(e.path); statErr == nil && info.IsDir() {
			return nil // a command has just made it
		}
		return err
	}
	err := renameNew(from, e.path)
	if err == nil {
		delete(x.temps, from)
		x.undo = append(x.undo, func() error {
			x.temps[from] = true
			return os.Rename(e.path, from)
		})
	}
	if !errors.Is(err, unix.EXDEV) {
		return err
	}
	if from, err = x.copyAcross(e, from); err != nil {
		return err
	}
	if err := renameNew(from, e.path); err != nil {
		x.discard(from)
		return err
	}
	delete(x.temps, from)
	x.undo = append(x.undo, func() error { return os.Remove(e.path) })
	return nil
}

// renameNew renames, unless something is at the new path.
func renameNew(from, to string) error {
	err := renameExclusive(from, to)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOTSUP) && !errors.Is(err, unix.ENOSYS) {
		return err
	}
	// NFS and many FUSE file systems cannot check and rename in one step.
	if _, err := os.Lstat(to); err == nil {
		return unix.EEXIST
	}
	return unix.Rename(from, to)
}
