package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/creel/creel/internal/fault"
)

// syncDelay is how much of the log a power failure can cost.
const syncDelay = 200 * time.Millisecond

// Log appends to the log of one state directory, along with any other goroutine or process.
// It holds no file open and remembers nothing of one, so each append finds the log as it is.
type Log struct {
	dir string

	mu        sync.Mutex
	syncTimer *time.Timer // set while entries wait to be synced

	syncing sync.Mutex
	syncErr error
}

// Open returns the log in dir. The first Append makes its files.
func Open(dir string) *Log { return &Log{dir: dir} }

// Append masks the entry and adds it to the chain. Once it has returned nil, the entry
// outlives the process; it is synced to disk soon after.
func (l *Log) Append(entry Entry, secrets ...string) error {
	entry = entry.cleaned(secrets)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.appendLocked(entry); err != nil {
		return l.failure(err)
	}
	if l.syncTimer == nil {
		l.syncTimer = time.AfterFunc(syncDelay, l.sync)
	}
	return nil
}

// Close syncs what was appended, and reports any sync that failed.
func (l *Log) Close() error {
	l.sync()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.syncErr != nil {
		return l.failure(l.syncErr)
	}
	return nil
}

func (l *Log) failure(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return fault.Limit.Errorf("no room for the audit log: %w", err).WithFix("free some space in %s", l.dir)
	}
	return fault.Sandbox.Errorf("cannot write the audit log: %w", err).
		WithFix("see that %s and %s in %s are files of your own, and that no creel process is stopped", logName, headName, l.dir)
}

func (l *Log) sync() {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	timer := l.syncTimer
	l.syncTimer = nil
	l.mu.Unlock()
	if timer == nil {
		return
	}
	timer.Stop()
	for _, name := range []string{logName, headName, "."} {
		file, err := os.OpenFile(filepath.Join(l.dir, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			err = file.Sync()
			file.Close()
		}
		// Some network file systems cannot sync a directory, and say so with EINVAL.
		if l.syncErr == nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EINVAL) {
			l.syncErr = err
		}
	}
}

func (l *Log) appendLocked(entry Entry) error {
	unlock, err := lock(l.dir)
	if err != nil {
		return err
	}
	defer unlock()
	headFile, _, err := openRegular(filepath.Join(l.dir, headName), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	defer headFile.Close()
	log, size, err := openRegular(Path(l.dir), os.O_RDWR|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	defer log.Close()

	recorded := readHead(headFile)
	if recorded == nil && size == 0 {
		// This comes first, so that no crash leaves entries without a head.
		recorded = new(head)
		if err := writeHead(headFile, Link{}, 0); err != nil {
			return err
		}
	}
	last, notes, err := findEnd(log, size, recorded)
	if err != nil {
		return err
	}
	lines := make([]byte, 0, 1024)
	if size > 0 && (recorded == nil || recorded.Size != size || notes != nil) && !endsInNewline(log, size) {
		lines = append(lines, '\n')
	}
	for _, entry := range append(notes, entry) {
		entry.Time = time.Now().UTC()
		if lines, err = appendLine(lines, entry, &last); err != nil {
			return err
		}
	}
	if _, err := log.Write(lines); err != nil {
		return err
	}
	return writeHead(headFile, last, size+int64(len(lines)))
}

func endsInNewline(log *os.File, size int64) bool {
	var last [1]byte
	_, err := log.ReadAt(last[:], size-1)
	return err == nil && last[0] == '\n'
}

// findEnd returns the entry that the next one follows, and a note if the log is not as the
// last append left it. Going on must never make damage look whole.
func findEnd(log *os.File, size int64, recorded *head) (last Link, notes []Entry, err error) {
	switch {
	case recorded == nil:
		err = backward(log, size, func(l line) bool {
			if record := decode(l.text); record != nil && record.intact(l.text) {
				last = record.link()
			}
			return last == Link{}
		})
		return last, note(foundHeadless, nil, "the head record was missing or damaged, so entries may have been cut off before this one"), err
	case !recorded.isIn(log):
		return recorded.Link, note(foundMoved, nil, fmt.Sprintf("the log was rotated, deleted or changed: entry %d should end at byte %d, and the file has %d bytes",
			recorded.Seq, recorded.Size, size)), nil
	case recorded.Size == size:
		return recorded.Link, nil, nil
	}
	return recoverEnd(log, size, recorded)
}

// recoverEnd reads what a writer left that died, or ran out of room, before it moved the head.
func recoverEnd(log *os.File, size int64, recorded *head) (last Link, notes []Entry, err error) {
	last, end, allTorn := recorded.Link, recorded.Size, true
	err = forward(log, end, size, func(l line) bool {
		if record := decode(l.text); record != nil && record.intact(l.text) && record.follows(last) {
			last, end, allTorn = record.link(), l.start+int64(len(l.text))+1, true
		} else {
			allTorn = allTorn && record == nil && torn(l.text, last)
		}
		return true
	})
	if err != nil || end >= size {
		return last, nil, err
	}
	if endsInNewline(log, size) {
		size--
	}
	skipped, err := digestOf(log, end, size)
	if allTorn {
		return last, note(foundTorn, &skipped, "a crash or a full disk left an unfinished entry before this one"), err
	}
	return last, note(foundStray, &skipped, "lines that are not part of the chain were added before this one"), err
}

func note(found string, skipped *Digest, reason string) []Entry {
	return []Entry{{Kind: KindLog, Decision: found, Skipped: skipped, Reason: reason}}
}

func digestOf(file io.ReaderAt, from, to int64) (Digest, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, io.NewSectionReader(file, from, to-from))
	return Digest{size, hex.EncodeToString(hash.Sum(nil))}, err
}
