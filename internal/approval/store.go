package approval

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/statefile"
)

const (
	recordVersion = 1
	// keepEnded is how long an ended request can still say what became of it.
	keepEnded = 24 * time.Hour
)

// Record is a request as it is stored.
type Record struct {
	Version int `json:"version"`
	Approval
	// Attached says that only the caller who waits for the command may start it.
	Attached bool `json:"attached,omitempty"`
	// Call is whatever starts the command. It holds the caller's environment, so it is
	// dropped as soon as the command starts or cannot.
	Call json.RawMessage `json:"call,omitempty"`
}

// store is a folder of the records that have a Call, with the rest in ended/.
type store string

func (s store) path(folder, id string) string { return filepath.Join(string(s), folder, id+".json") }

var validID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9-]{2,64}$`) })

// ErrUnknown is in the chain of the error for an id that no request has.
var ErrUnknown = errors.New("there is no request")

func unknown(id string) error {
	return fault.Input.Errorf("%w %.80q", ErrUnknown, id).WithFix("`creel approvals pending` lists those that wait; an ended one is forgotten after a day")
}

// lock takes one of a bounded set of lock files, since none can be deleted safely.
func (s store) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Join(string(s), "ended"), 0o700); err != nil {
		return nil, err
	}
	return statefile.Lock(ctx, filepath.Join(string(s), "lock-"+name))
}

// load looks in ended/ first, which wins after a crash in the middle of save, and last,
// for a record that has just moved there.
func (s store) load(id string) (*Record, error) {
	if !validID().MatchString(id) {
		return nil, unknown(id)
	}
	for _, folder := range []string{"ended", "", "ended"} {
		path := s.path(folder, id)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		record := new(Record)
		if json.Unmarshal(text, record) != nil || record.Version != recordVersion || record.ID != id {
			return nil, fault.Input.Errorf("the request in %s is damaged, or from a newer Creel", path).WithFix("delete that file, and run the command again")
		}
		return record, nil
	}
	return nil, unknown(id)
}

func (s store) save(record *Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if record.Call != nil {
		return statefile.Write(s.path("", record.ID), text)
	}
	if err := statefile.Write(s.path("ended", record.ID), text); err != nil {
		return err
	}
	_ = os.Remove(s.path("", record.ID)) // else prune does
	return nil
}

func (s store) ids(folder string) (ids []string) {
	entries, _ := os.ReadDir(filepath.Join(string(s), folder)) // it is made by the first request
	for _, entry := range entries {
		if id, found := strings.CutSuffix(entry.Name(), ".json"); found {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s store) prune() {
	for _, id := range s.ids("ended") {
		_ = os.Remove(s.path("", id))
		if info, err := os.Stat(s.path("ended", id)); err == nil && time.Since(info.ModTime()) > keepEnded {
			_ = os.Remove(s.path("ended", id))
		}
	}
}
