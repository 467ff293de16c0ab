package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/statefile"
	"github.com/creel/creel/internal/wire"
)

// recordVersion is the format of a registry file.
const recordVersion = 1

// Origin says whose sandbox it is, and how it was asked for.
type Origin struct {
	Backend  string `json:"backend"`
	Scope    string `json:"scope"`
	Agent    string `json:"agent"`
	Session  string `json:"session"`
	Explicit bool   `json:"explicitBackend,omitempty"` // the caller chose it, not the config
	// Browser says that it runs the session's browser, and no other tool.
	Browser bool `json:"browser,omitempty"`
	// Workspace is a real path, and Configured says that it came from the config.
	Workspace  string `json:"workspace"`
	Configured bool   `json:"configuredWorkspace,omitempty"`
}

// Record is what the registry keeps about a sandbox: all that another process needs
// to find it, guard it and remove it. It holds no secret of the user's.
type Record struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Origin
	Dir        string    `json:"dir"`
	CreatedAt  time.Time `json:"createdAt"`
	ConfigHash string    `json:"configHash"`
	// Shape has a digest of each setting in ConfigHash, but for the plan's mounts and bounds.
	Shape map[string]string `json:"shape,omitempty"`
	// Unfinished says that its setup command has not succeeded, so that it must not be used.
	Unfinished bool            `json:"unfinished,omitempty"`
	Plan       *backend.Plan   `json:"plan"`
	Watched    *watched        `json:"watched,omitempty"`
	Limits     wire.Hello      `json:"limits"`
	Handle     json.RawMessage `json:"handle"`
	// Retired are its earlier places that hold work.
	Retired []Retired `json:"retired,omitempty"`
	// State is the state directory that wrote the record.
	State string `json:"state,omitempty"`

	// LastUsed is the file's time, so that a call need not write it.
	LastUsed time.Time `json:"-"`
}

// Retired is a place that has been replaced, and set aside.
type Retired struct {
	Backend string          `json:"backend"`
	Handle  json.RawMessage `json:"handle"`
}

// noPlace is the Handle of a sandbox that has none.
var noPlace = json.RawMessage("null")

// registry is a folder with one file for each sandbox.
type registry string

func registryOf(stateDir string) registry { return registry(filepath.Join(stateDir, "registry")) }

func (r registry) runtime(name string) string { return filepath.Join(string(r), name) }
func (r registry) path(name string) string    { return r.runtime(name) + ".json" }

// lock serialises the making and removing of a sandbox across processes. Names share
// a bounded set of lock files, since deleting one safely is not possible.
func (r registry) lock(ctx context.Context, name string) (unlock func(), err error) {
	return statefile.Lock(ctx, filepath.Join(string(r), "lock-"+name[len(name)-2:]))
}

// load returns nil if there is no such sandbox.
func (r registry) load(name string) (*Record, error) {
	info, err := os.Stat(r.path(name))
	var text []byte
	if err == nil {
		text, err = os.ReadFile(r.path(name))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	record := &Record{LastUsed: info.ModTime()}
	err = json.Unmarshal(text, record)
	if record.Version > recordVersion {
		return nil, fault.Sandbox.Errorf("%s has format %d, and this Creel knows only %d", r.path(name), record.Version, recordVersion).
			WithFix("use the newer Creel that wrote it")
	}
	if err != nil || record.Name != name || record.Plan == nil || filepath.Base(record.Dir) != name {
		return nil, fault.Sandbox.Errorf("the sandbox record %s is damaged", r.path(name)).
			WithFix("delete that file; the workspace and the sandbox's own folder are kept and used again")
	}
	own := filepath.Dir(string(r))
	// One without State shows where it was written only by its folder, of which a copy has its own.
	if written := filepath.Dir(filepath.Dir(record.Dir)); record.State == "" && hostpath.Identity(hostpath.Rebase(record.Dir, written, own)) != "" {
		record.State = written
	}
	// In a copy of a state directory, the places and the folder that a record names are the original's.
	if record.State != "" && record.State != own {
		if record.Handle, record.Retired = noPlace, nil; hostpath.Within(record.Dir, record.State) {
			record.Dir = hostpath.Rebase(record.Dir, record.State, own)
		}
	}
	return record, nil
}

func (r registry) save(record *Record) error {
	record.State = filepath.Dir(string(r))
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return statefile.Write(r.path(record.Name), append(text, '\n'))
}

func (r registry) touch(name string) {
	_ = os.Chtimes(r.path(name), time.Time{}, time.Now()) // at worst it is pruned early, which loses no work
}

// all returns the records that can be read, and an error for those that cannot.
func (r registry) all() ([]*Record, error) {
	entries, failures := os.ReadDir(string(r))
	var records []*Record
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), ".json"); found {
			record, err := r.load(name)
			if failures = errors.Join(failures, err); record != nil {
				records = append(records, record)
			}
		}
	}
	return records, failures
}
