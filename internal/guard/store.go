package guard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/creel/creel/internal/fault"
)

const (
	recordVersion = 1
	// maxNotices bounds what one call shows. The log has them all.
	maxNotices = 20
)

// record is what the host had when a sandbox last became active. Every map is
// keyed by real path. Entries are dropped only while no sandbox is active, so
// a folder that is renamed during an audit is not forgotten.
type record struct {
	Version int      `json:"version"`
	GitDirs []string `json:"gitDirs,omitempty"`
	// Repos holds the trusted git directories.
	Repos map[string]identity `json:"repos"`
	// Foreign holds the git directories and redirects that a sandbox made.
	Foreign map[string]identity `json:"foreign"`
	// Sealed holds the files and links that must stay exactly as they are.
	Sealed map[string]content `json:"sealed"`
	// Allowed holds, for each file that is vetted, the host's own unsafe items.
	Allowed map[string][]string `json:"allowed"`
	// Seen holds the files whose changes are only reported.
	Seen map[string]sighting `json:"seen"`
	// Firm holds the read-only holds that every active sandbox has had all along.
	Firm    map[string]identity `json:"firm"`
	Notices []string            `json:"notices,omitempty"`
}

func newRecord(gitDirs, notices []string) record {
	return record{
		Version: recordVersion, GitDirs: gitDirs, Notices: notices,
		Repos: map[string]identity{}, Foreign: map[string]identity{}, Firm: map[string]identity{},
		Sealed: map[string]content{}, Allowed: map[string][]string{}, Seen: map[string]sighting{},
	}
}

// store is the guard's folder. Nothing in it is synced: it has to outlive the
// gateway, and a sync would cost more than a new sandbox does.
type store struct {
	dir    string
	active *os.File // one byte, '1' while a sandbox is active
	saved  []byte
	stale  bool // the record may differ from saved
}

func openStore(dir string) (*store, error) {
	s := &store{dir: dir}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		s.active, err = os.OpenFile(dir+"/active", os.O_RDWR|os.O_CREATE, 0o600)
	}
	return s, s.failure(err)
}

func (s *store) close() { s.active.Close() }

func (s *store) failure(err error) error {
	if err == nil {
		return nil
	}
	return fault.Sandbox.Errorf("Creel cannot keep its record of the workspace's git files: %w", err).
		WithFix("make sure that %s is writable and that its disk has room", s.dir)
}

// load returns the saved record, and whether a sandbox was left active under it.
func (s *store) load() (r record, active bool) {
	var mark [1]byte
	n, _ := s.active.ReadAt(mark[:], 0)
	active = n == 1 && mark[0] == '1'
	s.saved, _ = os.ReadFile(s.dir + "/record.json")
	r = newRecord(nil, nil)
	r.Version = 0
	if len(s.saved) > 0 && json.Unmarshal(s.saved, &r) == nil && r.Version == recordVersion {
		return r, active
	}
	r = newRecord(nil, nil)
	if active {
		s.report(&r, "Creel stopped while a sandbox was active and its record of the workspace is unreadable, "+
			"so it now trusts the git hooks and config that are there. Look over those of any repository that you did not make.")
	}
	return r, false
}

func (s *store) save(r *record) error {
	if !s.stale {
		return nil
	}
	data, err := json.Marshal(r)
	if err == nil && !bytes.Equal(data, s.saved) {
		if err = os.WriteFile(s.dir+"/record.new", data, 0o600); err == nil {
			err = os.Rename(s.dir+"/record.new", s.dir+"/record.json")
		}
	}
	if err == nil {
		s.saved, s.stale = data, false
	}
	return s.failure(err)
}

func (s *store) mark(active bool) error {
	mark := [1]byte{'0'}
	if active {
		mark[0] = '1'
	}
	_, err := s.active.WriteAt(mark[:], 0)
	return s.failure(err)
}

// newShelf makes a folder for one original.
func (s *store) newShelf() (string, error) {
	if err := os.MkdirAll(s.dir+"/kept", 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.dir+"/kept", time.Now().Format("20060102-150405-"))
}

// report queues a notice for the user, and logs it.
func (s *store) report(r *record, notice string) {
	if slices.Contains(r.Notices, notice) {
		return
	}
	path := s.dir + "/notices.log"
	if log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		fmt.Fprintln(log, time.Now().Format(time.RFC3339), notice)
		log.Close()
	}
	switch {
	case len(r.Notices) < maxNotices:
		r.Notices = append(r.Notices, notice)
	case len(r.Notices) == maxNotices:
		r.Notices = append(r.Notices, "There are more notices like these; "+quote(path)+" lists them all.")
	}
	s.stale = true
}
