// Package sandbox keeps the sandboxes of one state directory: it makes one when a
// call needs it, finds it again after a restart, replaces it when the config
// changes, and guards the workspace while it works.
package sandbox

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// Manager is safe for concurrent use.
type Manager struct {
	stateDir string
	registry registry
	backends map[string]backend.Backend
	log      *slog.Logger
	// releasing counts the sandboxes that are being let go of.
	releasing sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*entry
	watches map[string]*watch
	closed  bool

	writable atomic.Pointer[writablePaths]
}

// entry serialises what this process does to one sandbox.
type entry struct {
	mu      sync.Mutex
	live    *live
	notices []string // for the next call
}

// NewManager keeps its files in stateDir, which must be private.
func NewManager(stateDir string, backends map[string]backend.Backend, log *slog.Logger) (*Manager, error) {
	dir := filepath.Join(stateDir, "registry")
	return &Manager{
		stateDir: stateDir, registry: registry(dir), backends: backends, log: log,
		entries: map[string]*entry{}, watches: map[string]*watch{},
	}, os.MkdirAll(dir, 0o700)
}

// lockEntry returns the entry locked.
func (m *Manager) lockEntry(name string) (*entry, error) {
	m.mu.Lock()
	e := m.entries[name]
	if e == nil {
		e = new(entry)
		m.entries[name] = e
	}
	m.mu.Unlock()
	e.mu.Lock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		e.mu.Unlock()
		return nil, fault.Sandbox.Errorf("Creel is shutting down, so nothing was run").WithFix("make the call again")
	}
	return e, nil
}

func (m *Manager) backend(name string) (backend.Backend, error) {
	if b := m.backends[name]; b != nil {
		return b, nil
	}
	return nil, m.noBackend(name)
}

func (m *Manager) noBackend(name string) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.backends)), func(name string) bool { return name == backend.Host })
	return fault.Sandbox.Errorf("this build of Creel has no %q backend", name).
		WithFix("use one that it has (%s); `creel sandbox explain` shows the key that chose this one", strings.Join(names, ", "))
}

// Plan returns what the wanted sandbox would be if it were made now.
func (m *Manager) Plan(want *Want) (*backend.Request, *backend.Plan, error) {
	b, err := m.backend(want.Origin.Backend)
	if err != nil {
		return nil, nil, err
	}
	if want.Origin.Backend == backend.Host && !want.host {
		return nil, nil, m.noBackend(backend.Host)
	}
	request := want.Request
	if request.Git, err = m.gitLayout(&request); err != nil {
		return nil, nil, err
	}
	plan, err := b.Plan(&request)
	return &request, plan, err
}

// Acquire returns the wanted sandbox, ready for one call. The lease must be released.
func (m *Manager) Acquire(ctx context.Context, want *Want) (*Lease, error) {
	e, err := m.lockEntry(want.Request.Name)
	if err != nil {
		return nil, err
	}
	defer e.mu.Unlock()
	if !want.isMetBy(e.live) || e.live.guest.Closed() {
		if err := m.reconcile(ctx, e, want); err != nil {
			return nil, err
		}
	}
	lease, err := e.live.lease(ctx, want.plan)
	if err == nil {
		lease.notices, e.notices = e.notices, nil
	}
	return lease, err
}

// reconcile leaves e connected to a sandbox that meets want.
func (m *Manager) reconcile(ctx context.Context, e *entry, want *Want) error {
	name := want.Request.Name
	unlock, err := m.registry.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	// A guest that has just answered does not end at its idle limit as the call arrives.
	if e.live != nil {
		if err := e.live.greet(ctx, want.limits()); err != nil && !isGone(err) {
			return err
		}
	}
	if e.live == nil || e.live.guest.Closed() {
		if err := m.attach(ctx, e, name, want.limits()); err != nil {
			return err
		}
	}
	identity := hostpath.Identity(want.Origin.Workspace)
	request, plan, err := m.Plan(want)
	if err != nil {
		return err
	}
	hash, toStart := want.configHash(plan), plan
	if l := e.live; l != nil {
		// Kept open across a swap, the guard need not walk the workspace again.
		defer l.watch.dismiss(nil)()
		if hash == l.record.ConfigHash {
			toStart = withToolchainsOf(l.record.Plan, plan)
		}
		if err := m.retireIfOutdated(e, plan, hash); err != nil {
			return err
		}
	}
	if e.live == nil {
		record := &Record{
			Version: recordVersion, Name: name, Origin: want.Origin, Dir: request.Dir,
			CreatedAt: time.Now(), ConfigHash: hash, Plan: toStart, Watched: watchedFor(request, plan),
		}
		if e.live, err = m.start(ctx, record, request, want.limits()); err != nil {
			return err
		}
	} else {
		m.registry.touch(name)
	}
	want.plan, want.workspace, want.matched, want.matchedAt = plan, identity, e.live, time.Now()
	return nil
}

// retireIfOutdated removes the running sandbox if plan needs another and it is idle.
func (m *Manager) retireIfOutdated(e *entry, plan *backend.Plan, hash string) error {
	l := e.live
	changed, missing := hash != l.record.ConfigHash, lacking(l.record.Plan, plan)
	if !changed && len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	reason := "to show " + strings.Join(missing[:min(len(missing), 3)], ", ")
	switch {
	case changed && l.wasBusy:
		return fault.Sandbox.Errorf("the settings or the workspace folder of sandbox %s changed while it has work running, so nothing was run", l.record.Name).
			WithFix("wait for the work to end, or end it with the process tool or `creel sandbox recreate`; the next call then gets a new sandbox")
	case changed:
		reason = "because its settings or its workspace folder changed"
	case l.wasBusy:
		if l.warnedOf != reason {
			l.warnedOf = reason
			e.notices = append(e.notices, fmt.Sprintf("The sandbox must be started again %s, which waits until its work ends.", reason))
		}
		return nil
	}
	e.notices = append(e.notices, fmt.Sprintf("The sandbox was started again %s. Its temporary folders are empty; the workspace and its home are kept.", reason))
	return m.stop(e, l.record)
}

// AcquireRunning is Acquire for a call about jobs that exist already. It takes the
// sandbox as it is, so that work can be seen and ended after the config has changed.
// The lease is nil if the sandbox is not running.
func (m *Manager) AcquireRunning(ctx context.Context, want *Want) (*Lease, error) {
	e, err := m.lockEntry(want.Request.Name)
	if err != nil {
		return nil, err
	}
	defer e.mu.Unlock()
	if err := m.attachLocking(ctx, e, want.Request.Name, want.limits()); err != nil || e.live == nil {
		return nil, err
	}
	plan := *e.live.record.Plan
	plan.Refresh = nil
	return e.live.lease(ctx, &plan)
}

// Close lets go of all sandboxes, which go on running. Calls in flight fail.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	entries := slices.Collect(maps.Values(m.entries))
	m.mu.Unlock()
	for _, e := range entries {
		e.mu.Lock()
		// One whose record is gone, with the state directory, could never be found again.
		if l := e.live; l != nil && hostpath.Identity(m.registry.path(l.record.Name)) == "" {
			_ = m.stop(e, l.record)
		}
		m.disconnect(e, false)
		e.mu.Unlock()
	}
	for _, b := range m.backends {
		b.Close()
	}
	m.releasing.Wait()
}
