package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/statefile"
)

// fileWrite is the new content of one file.
type fileWrite struct {
	path    string
	data    []byte
	private bool // it gets mode 0600, whatever it had
	backUp  bool
}

// Saved is a file that was written.
type Saved struct {
	File string `json:"file"`
	// Backup holds what the file said before, if that was kept.
	Backup string `json:"backup,omitempty"`
}

// commit writes all the files, or if one fails, puts back those before it.
func commit(writes []fileWrite) ([]Saved, error) {
	var saved []Saved
	var undo []func() error
	for _, w := range writes {
		backup, restore, err := w.save()
		if err != nil {
			for _, restore := range slices.Backward(undo) {
				if failure := restore(); failure != nil {
					return nil, fault.Input.Errorf("cannot write to %s: %w; nor undo what was changed before it: %w", w.path, err, failure).
						WithFix("see what is in force with `creel exec-policy show`, and run the command again once the disk can be written")
				}
			}
			return nil, cannotWrite(w.path, err)
		}
		saved, undo = append(saved, Saved{w.path, backup}), append(undo, restore)
	}
	return saved, nil
}

func (w fileWrite) save() (backup string, restore func() error, err error) {
	write := statefile.Write
	if w.private {
		write = statefile.WritePrivate
	}
	if !exists(w.path) {
		return "", func() error { return os.Remove(w.path) }, write(w.path, w.data)
	}
	old, err := takeSnapshot(w.path, maxBackup, 0)
	if err != nil {
		return "", nil, fmt.Errorf("what it holds cannot be kept, so move it away first: %w", err)
	}
	if w.backUp {
		backup = backupName(w.path)
		if err := statefile.WritePrivate(backup, old.data); err != nil {
			return "", nil, err
		}
	}
	return backup, func() error {
		return errors.Join(write(w.path, old.data), os.Chmod(w.path, os.FileMode(old.stat.Mode&0o777)))
	}, write(w.path, w.data)
}

// maxBackup is above the largest valid file, so that one too large can be replaced.
const maxBackup = 256 << 20

// backupName returns a name that is free, so that no backup replaces another.
func backupName(path string) string {
	stem := path + "." + time.Now().UTC().Format("20060102-150405")
	name := stem + ".bak"
	for n := 2; exists(name); n++ {
		name = fmt.Sprintf("%s-%d.bak", stem, n)
	}
	return name
}
