package guard

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/gitrepo"
)

// disabledSuffix marks an original that could not be moved to the guard's folder.
const disabledSuffix = ".disabled-by-creel-"

// undo keeps what is at path, puts want in its place and tells the user.
// removed names what was taken out, if want is a cleaned copy.
func (a *audit) undo(path string, want content, removed string) {
	var kept string
	restores := want.Link != "" || want.Mode != 0
	err := a.inFolderOf(path, func(dir *os.Root, name string) (err error) {
		if info, err := dir.Lstat(name); err == nil && removed != "" {
			want.Mode = info.Mode().Perm()
		}
		if kept, err = a.keep(dir, path); err != nil {
			return err
		}
		if restores {
			return put(dir, name, want)
		}
		return dir.Remove(name)
	})

	var notice string
	switch gone := errors.Is(err, fs.ErrNotExist); {
	case gone && kept == "":
		return // it moved, and an event for its new place follows
	case err != nil && !gone:
		notice = fmt.Sprintf("%s changed while a sandbox was active, and Creel could not undo that (%q). "+
			"Look it over before you run git there.", quote(path), err)
	case removed != "":
		notice = fmt.Sprintf("Creel took %s out of %s: it was added while a sandbox was active, "+
			"and git on the host would have acted on it.", removed, quote(path))
	case restores:
		notice = fmt.Sprintf("Creel put %s back as it was: it changed while a sandbox was active, "+
			"and git on the host would have run or followed it.", quote(path))
	default:
		notice = fmt.Sprintf("Creel took away %s: it was written while a sandbox was active, "+
			"and git on the host would have run or followed it.", quote(path))
	}
	if kept != "" {
		move := "mv -f"
		if want.Link != "" {
			move = "rm " + quote(path) + " && mv" // mv alone would follow a link to a folder
		}
		notice += fmt.Sprintf(" What was there is kept. If you trust it, put it back while no sandbox is running: %s %s %s",
			move, quote(kept), quote(path))
	}
	a.store.report(&a.record, notice)
}

// rewrite replaces a file with one that means the same.
func (a *audit) rewrite(path string, data []byte) error {
	return a.inFolderOf(path, func(dir *os.Root, name string) error {
		return put(dir, name, content{Mode: 0o644, Data: data})
	})
}

// stillHolds reports whether the file at path, reached by no link, holds data.
func (a *audit) stillHolds(path string, data []byte) bool {
	same := false
	err := a.inFolderOf(path, func(dir *os.Root, name string) error {
		again, ok := gitrepo.ReadFile(dir.OpenFile, name)
		same = ok && bytes.Equal(again, data)
		return nil
	})
	return err == nil && same
}

func (a *audit) inFolderOf(path string, change func(dir *os.Root, name string) error) error {
	dir, err := a.tree.enter(filepath.Dir(path), 0o700, &a.unlocked)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer delete(a.looked, path)
	return change(dir, filepath.Base(path))
}

// keep saves what is at path, which lies in dir, and returns where; "" if
// nothing is there. A folder is never moved to the guard's: a process of the
// sandbox's that has it open would come along.
func (a *audit) keep(dir *os.Root, path string) (kept string, err error) {
	name := filepath.Base(path)
	info, err := dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil && !info.IsDir() {
		if shelf, err := a.store.newShelf(); err == nil {
			if kept = shelf + "/" + name; duplicate(dir, name, kept) == nil {
				return kept, nil
			}
			os.RemoveAll(shelf)
		}
	}
	aside := fmt.Sprintf("%.50s%s%.8s", name, disabledSuffix, rand.Text())
	if err := dir.Rename(name, aside); err != nil {
		return "", err
	}
	return filepath.Dir(path) + "/" + aside, nil
}

// duplicate prefers a hard link, which suits any size and kind of file and also
// gets what an editor has yet to write to it.
func duplicate(dir *os.Root, name, to string) error {
	folder, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer folder.Close()
	linkErr := unix.Linkat(int(folder.Fd()), name, unix.AT_FDCWD, to, 0)
	if linkErr == nil {
		return nil
	}
	if target, err := dir.Readlink(name); err == nil {
		return os.Symlink(target, to)
	}
	data, ok := gitrepo.ReadFile(dir.OpenFile, name)
	info, err := dir.Lstat(name)
	if !ok || err != nil {
		return linkErr
	}
	return os.WriteFile(to, data, info.Mode().Perm())
}

// put replaces name in one step, so that git never finds it missing or partial.
func put(dir *os.Root, name string, want content) (err error) {
	temporary := ".creel-" + rand.Text()
	defer dir.Remove(temporary) //nolint:errcheck // it is there only after a failure
	if want.Link != "" {
		err = dir.Symlink(want.Link, temporary)
	} else {
		err = create(dir, temporary, want)
	}
	if err != nil {
		return err
	}
	if folder, err := dir.Stat("."); err == nil && os.Geteuid() == 0 {
		owner := folder.Sys().(*syscall.Stat_t)
		_ = dir.Lchown(temporary, int(owner.Uid), int(owner.Gid)) // not every file system has owners
	}
	return dir.Rename(temporary, name)
}

func create(dir *os.Root, name string, want content) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(want.Data)
	return errors.Join(err, file.Chmod(want.Mode), file.Close())
}

// quote makes a name that a sandbox chose safe to print and to paste in a shell.
func quote(path string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+@", r)
	}
	if !strings.ContainsFunc(path, special) {
		return path
	}
	if utf8.ValidString(path) && !strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	out := []byte("$'")
	for _, c := range []byte(path) {
		if c >= utf8.RuneSelf || special(rune(c)) {
			out = fmt.Appendf(out, `\x%02x`, c)
		} else {
			out = append(out, c)
		}
	}
	return string(out) + "'"
}
