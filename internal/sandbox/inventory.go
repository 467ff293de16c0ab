package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
)

// The states of a sandbox.
const (
	Idle    = "idle"
	Busy    = "busy"
	Stopped = "stopped" // the next call starts it again, with its own folder
)

// Records returns the sandboxes in the registry, and an error for any whose file
// cannot be read.
func (m *Manager) Records() ([]*Record, error) {
	records, err := m.registry.all()
	return slices.DeleteFunc(records, (*Record).isHost), err
}

// State looks at the sandbox itself, not at what was recorded.
func (m *Manager) State(record *Record) string {
	if b := m.backends[record.Backend]; b == nil || !b.Running(record.Handle) {
		return Stopped
	}
	m.mu.Lock()
	e := m.entries[record.Name]
	m.mu.Unlock()
	if e != nil && e.busy() {
		return Busy
	}
	return Idle
}

func (e *entry) busy() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.live != nil && !e.live.record.isHost() && !e.live.guest.Closed() && e.live.busy()
}

// Busy counts the sandboxes that have work running.
func (m *Manager) Busy() int {
	m.mu.Lock()
	entries := slices.Collect(maps.Values(m.entries))
	m.mu.Unlock()
	return len(slices.DeleteFunc(entries, func(e *entry) bool { return !e.busy() }))
}

// Matches reports whether the recorded sandbox can serve want as it is.
func (m *Manager) Matches(record *Record, want *Want) bool {
	_, plan, err := m.Plan(want)
	return err == nil && want.Request.Name == record.Name && want.configHash(plan) == record.ConfigHash
}

// Resume takes up the guarding of sandboxes that an earlier process left at work.
func (m *Manager) Resume(ctx context.Context) error {
	records, failures := m.Records()
	for _, record := range records {
		if m.State(record) == Stopped {
			continue
		}
		e, err := m.lockEntry(record.Name)
		if err != nil {
			break
		}
		failures = errors.Join(failures, m.attachLocking(ctx, e, record.Name, record.Limits))
		e.mu.Unlock()
	}
	return failures
}

// Protection returns what confines the wanted sandbox. If that is not running, it
// starts one of the same kind to find out, and removes it.
func (m *Manager) Protection(ctx context.Context, want *Want) ([]backend.Protection, error) {
	b, err := m.backend(want.Origin.Backend)
	if err != nil {
		return nil, err
	}
	if record, _ := m.registry.load(want.Request.Name); record != nil && m.Matches(record, want) {
		if place, err := b.Attach(record.Handle); err == nil {
			defer place.Release()
			return place.Protection(), nil
		}
	}
	trial := &Want{Origin: want.Origin, Request: want.Request}
	trial.Request.Name = "trial-" + strings.ToLower(rand.Text()[:12])
	trial.Request.Dir = filepath.Join(filepath.Dir(want.Request.Dir), trial.Request.Name)
	trial.Request.Runtime = m.registry.runtime(trial.Request.Name)
	request, plan, err := m.Plan(trial)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(request.Dir)
	place, err := b.Start(ctx, request, plan)
	if err != nil {
		return nil, err
	}
	defer place.Release()
	return place.Protection(), b.Remove(place.Handle())
}

// Remove ends a sandbox, busy or not, and deletes its own folder and its record.
func (m *Manager) Remove(ctx context.Context, name string) error {
	e, err := m.lockEntry(name)
	if err != nil {
		return err
	}
	defer e.mu.Unlock()
	unlock, err := m.registry.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := m.registry.load(name)
	if err != nil || record == nil {
		return err
	}
	if err := m.stop(e, record); err != nil {
		return err
	}
	e.notices = nil
	if err := removeTree(record.Dir); err != nil {
		return err
	}
	return os.Remove(m.registry.path(name))
}

// removeTree also removes read-only folders, such as Go makes in its module cache.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll will say what is still in the way
		}
		return nil
	})
	return os.RemoveAll(dir)
}
