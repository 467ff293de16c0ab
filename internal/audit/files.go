package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/regularfile"
	"github.com/creel/creel/internal/statefile"
)

const (
	logName  = "audit.jsonl"
	headName = "audit.head"
	lockName = "audit.lock"

	// headSize is fixed, and less than a sector, so that one write in place replaces the
	// record whole. A rename would cost more than the rest of an append.
	headSize = 160
	// lockWait is long for a lock that is held for microseconds, unless its holder is stopped.
	lockWait = 10 * time.Second
)

// Path returns the log's file in a state directory.
func Path(dir string) string { return filepath.Join(dir, logName) }

// head says where the log ends. A chain alone cannot show that its end was cut off.
type head struct {
	Version int `json:"v"`
	Link
	Size int64 `json:"size"`
}

// readHead returns nil if the file holds no valid record.
func readHead(file *os.File) *head {
	data := make([]byte, headSize)
	size, _ := file.ReadAt(data, 0)
	h := new(head)
	if json.Unmarshal(bytes.TrimSpace(data[:size]), h) != nil || h.Version != formatVersion || h.Size < 0 ||
		h.Link != (Link{}) && (h.Seq < 1 || len(h.Hash) != hashSize) {
		return nil
	}
	return h
}

func writeHead(file *os.File, last Link, size int64) error {
	record := fmt.Sprintf(`{"v":%d,"seq":%d,"hash":"%s","size":%d}`, formatVersion, last.Seq, last.Hash, size)
	_, err := file.WriteAt(fmt.Appendf(nil, "%-*s\n", headSize-1, record), 0)
	return err
}

// isIn reports whether the head's entry ends at its place in the log.
func (h *head) isIn(log *os.File) bool {
	if h.Seq == 0 {
		return h.Size == 0
	}
	want := seal(h.Hash) + "\n"
	found := make([]byte, len(want))
	_, err := log.ReadAt(found, h.Size-int64(len(want)))
	return err == nil && string(found) == want
}

func lock(dir string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	return statefile.Lock(ctx, filepath.Join(dir, lockName))
}

// openRegular opens a file and gives its size. One that is opened to write is made private.
func openRegular(path string, flags int) (*os.File, int64, error) {
	file, info, err := regularfile.Open(os.OpenFile, path, flags)
	if err != nil {
		return nil, 0, err
	}
	if flags != os.O_RDONLY && info.Mode().Perm() != 0o600 {
		if err := file.Chmod(0o600); err != nil {
			file.Close()
			return nil, 0, err
		}
	}
	return file, info.Size(), nil
}

// snapshot is the log and its head at one moment, with no append under way.
type snapshot struct {
	log  *os.File // nil if there is none
	size int64
	head *head // nil if it is missing or damaged
}

func takeSnapshot(dir string) (s snapshot, err error) {
	// A copy that is kept read-only has no writer to wait for.
	if unlock, err := lock(dir); err == nil {
		defer unlock()
	} else if errors.Is(err, context.DeadlineExceeded) {
		return s, unreadable(err)
	}
	if file, _, err := openRegular(filepath.Join(dir, headName), os.O_RDONLY); err == nil {
		s.head = readHead(file)
		file.Close()
	}
	if s.log, s.size, err = openRegular(Path(dir), os.O_RDONLY); errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	return s, unreadable(err)
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fault.Input.Errorf("cannot read the audit log: %w", err).WithFix("see that it is a file that you can read, and that no creel process is stopped")
}
