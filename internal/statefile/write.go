// Package statefile saves and locks the small files that hold Creel's state.
package statefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// maxLinks is the kernel's own bound on a chain of symbolic links.
const maxLinks = 40

// Write replaces the file at path with data, so that a reader or a crash sees
// the old contents or the new. A new file gets mode 0600; an existing one keeps
// its mode. A symbolic link stays, and its target is written.
func Write(path string, data []byte) error {
	return write(path, data, renameio.WithExistingPermissions())
}

// WritePrivate is Write for a file that gets mode 0600 whatever it had.
func WritePrivate(path string, data []byte) error { return write(path, data) }

func write(path string, data []byte, options ...renameio.Option) error {
	path, err := followLinks(path)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	pending, err := renameio.NewPendingFile(path, append(options, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))...)
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // only acts after a failure that is already being returned

	if err := keepOwner(pending.File, path); err != nil {
		return err
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return syncDir(dir)
}

// followLinks is filepath.EvalSymlinks for a file that may not exist yet.
func followLinks(path string) (string, error) {
	for range maxLinks {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		target, err := os.Readlink(path)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EINVAL):
			return path, nil
		case err != nil:
			return "", err
		case filepath.IsAbs(target):
			path = target
		default:
			path = dir + "/" + target // Join would fold ".." before links are followed
		}
	}
	return "", &fs.PathError{Op: "write", Path: path, Err: syscall.ELOOP}
}

// keepOwner stops a write under sudo from locking a user out of their file.
func keepOwner(replacement *os.File, path string) error {
	var old syscall.Stat_t
	if os.Geteuid() == 0 && syscall.Stat(path, &old) == nil && old.Uid != 0 {
		return replacement.Chown(int(old.Uid), int(old.Gid))
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some network file systems cannot sync a directory, and say so with EINVAL.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
