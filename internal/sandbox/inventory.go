package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/creel/creel/internal/backend"
)

// The states of a running sandbox. The others are the backend's.
const (
	Idle = "idle"
	Busy = "busy"
)

// Records returns the sandboxes in the registry, and an error for any whose file
// cannot be read.
func (m *Manager) Records() ([]*Record, error) {
	records, err := m.registry.all()
	return slices.DeleteFunc(records, (*Record).isHost), err
}

// Look asks the backends how the sandboxes really are, not what was recorded.
func (m *Manager) Look(ctx context.Context, records []*Record) []backend.Condition {
	conditions := slices.Repeat([]backend.Condition{{State: backend.Stopped}}, len(records))
	var looks sync.WaitGroup
	for name, b := range m.backends {
		var places []int
		var handles []json.RawMessage
		for i, record := range records {
			if record.Backend == name {
				places, handles = append(places, i), append(handles, record.Handle)
			}
		}
		looks.Go(func() {
			for i, condition := range b.Look(ctx, handles) {
				conditions[places[i]] = condition
			}
		})
	}
	looks.Wait()
	for i, record := range records {
		if conditions[i].State != backend.Running {
			continue
		}
		if conditions[i].State = Idle; m.isBusy(ctx, record) {
			conditions[i].State = Busy
		}
	}
	return conditions
}

// findPlace returns the recorded place if it is running, with no guard and no connection.
func (m *Manager) findPlace(ctx context.Context, record *Record) (backend.Place, error) {
	b, err := m.backend(record.Backend)
	if err != nil {
		return nil, err
	}
	return b.Attach(ctx, record.Handle)
}

// isBusy asks the guest of a sandbox that this process is not connected to. It does not
// attach, which would set a second guard on a workspace that another process may be guarding.
func (m *Manager) isBusy(ctx context.Context, record *Record) bool {
	m.mu.Lock()
	e := m.entries[record.Name]
	m.mu.Unlock()
	if e != nil && e.shown.Load() != nil {
		return e.busy()
	}
	place, err := m.findPlace(ctx, record)
	if err != nil {
		return false
	}
	defer place.Release()
	l := &live{place: place}
	if l.dial(ctx) != nil {
		return false
	}
	defer l.guest.Close()
	return l.greet(ctx, record.Limits) == nil && l.wasAlive
}

func (e *entry) busy() bool {
	l := e.shown.Load()
	return l != nil && !l.record.isHost() && !l.guest.Closed() && l.busy()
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
	_, plan, err := m.Plan(&Want{Origin: want.Origin, Request: want.Request}) // skills have no say in it
	return err == nil && want.Request.Name == record.Name && want.configHash(plan) == record.ConfigHash
}

// Resume takes up the guarding of sandboxes that an earlier process left at work.
func (m *Manager) Resume(ctx context.Context) error {
	records, failures := m.Records()
	for _, record := range records {
		if record.Plan.Copying == backend.Remote {
			continue // it changes nothing here
		}
		place, err := m.findPlace(ctx, record)
		if err != nil {
			continue // its next call will say why, if it matters
		}
		place.Release()
		e, err := m.lockEntry(record.Name)
		if err != nil {
			break
		}
		failures = errors.Join(failures, m.attachLocking(ctx, e, record.Name, record.Limits))
		if l := e.live; l != nil && l.wasAlive {
			if distant, ok := l.place.(backend.Distant); ok {
				failures = errors.Join(failures, distant.Sync(ctx, l.guest, backend.SyncOrder{Guard: l.watch.forMirror}))
			}
		}
		e.mu.Unlock()
	}
	return failures
}

// Show shows the wanted sandbox to look. If that is not running, it starts one of the same kind.
func (m *Manager) Show(ctx context.Context, want *Want, look func(backend.Place)) error {
	if record, _ := m.registry.load(want.Request.Name); record != nil && m.Matches(record, want) {
		if place, err := m.findPlace(backend.WithCaller(ctx, want.Request.Env), record); err == nil {
			defer place.Release()
			look(place)
			return nil
		}
	}
	return m.Try(ctx, want, look)
}

// Try starts a place like the wanted one, shows it to look, and removes it. Nothing guards
// the workspace meanwhile, so nothing of the workspace may be run in it.
func (m *Manager) Try(ctx context.Context, want *Want, look func(backend.Place)) error {
	trial := &Want{Origin: want.Origin, Request: want.Request}
	trial.Request.Trial = true
	trial.Request.Name = "trial-" + strings.ToLower(rand.Text()[:12])
	trial.Request.Dir = filepath.Join(filepath.Dir(want.Request.Dir), trial.Request.Name)
	trial.Request.Runtime = backend.Door(m.registry.runtime(trial.Request.Name))
	request, plan, err := m.Plan(trial)
	if err != nil {
		return err
	}
	defer os.RemoveAll(request.Dir)
	b := m.backends[want.Origin.Backend]
	place, err := b.Start(ctx, request, plan)
	if err != nil {
		return explainEarlyEnd(err)
	}
	defer place.Release()
	look(place)
	return b.Remove(context.WithoutCancel(ctx), place.Handle())
}
