// Package sandbox keeps the sandboxes of one state directory: it makes one when a
// call needs it, finds it again after a restart, replaces it when the config
// changes, and guards the workspace while it works.
package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/wire"
)

// Manager is safe for concurrent use.
type Manager struct {
	stateDir string
	registry registry
	backends map[string]backend.Backend
	log      *slog.Logger
	// releasing counts the sandboxes that are being let go of.
	releasing sync.WaitGroup
	// life ends at Close, and with it the making of any sandbox.
	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	entries map[string]*entry
	watches map[string]*watch

	writable atomic.Pointer[writablePaths]
}

// entry serialises what this process does to one sandbox.
type entry struct {
	mu      sync.Mutex
	live    *live
	notices []string // for the next call
	// skillProblems are those that the last notices told of.
	skillProblems []string
	// keptAt is the record's LastUsed when pruning last found work in the sandbox.
	keptAt time.Time
	// shown is live for those who only look, and must not wait for a sandbox to be set up.
	shown atomic.Pointer[live]
}

func (e *entry) connect(l *live) {
	e.live = l
	e.shown.Store(l)
}

// NewManager keeps its files in stateDir, which must be private.
func NewManager(stateDir string, backends map[string]backend.Backend, log *slog.Logger) (*Manager, error) {
	dir := registryOf(stateDir)
	life, end := context.WithCancel(context.Background())
	for _, b := range backends {
		if distant, ok := b.(backend.DistantBackend); ok {
			distant.Sweep()
		}
	}
	return &Manager{
		life: life, end: end, stateDir: stateDir, registry: dir, backends: backends, log: log,
		entries: map[string]*entry{}, watches: map[string]*watch{},
	}, os.MkdirAll(string(dir), 0o700)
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
	if m.life.Err() != nil {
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
	b, request, err := m.request(want)
	if err != nil {
		return nil, nil, err
	}
	plan, err := b.Plan(request)
	return request, plan, err
}

// request completes the want's with what is on the host now.
func (m *Manager) request(want *Want) (backend.Backend, *backend.Request, error) {
	b, err := m.backend(want.Origin.Backend)
	if err != nil {
		return nil, nil, err
	}
	if want.Origin.Backend == backend.Host && !want.host {
		return nil, nil, m.noBackend(backend.Host)
	}
	request := want.Request
	_, request.Distant = b.(backend.DistantBackend)
	if want.Skills != nil {
		request.Skills = want.Skills()
	}
	request.Git, err = m.gitLayout(&request)
	return b, &request, err
}

// Acquire returns the wanted sandbox, ready for one call. The lease must be released.
func (m *Manager) Acquire(ctx context.Context, want *Want) (*Lease, error) {
	e, err := m.lockEntry(want.Request.Name)
	if err != nil {
		return nil, err
	}
	defer e.mu.Unlock()
	ctx, cancel := m.callContext(ctx, want)
	defer cancel()
	var lease *Lease
	// A second time if it shows only now that the connection to another machine is gone.
	for range 2 {
		if err = nil; !want.isMetBy(e.live) || e.live.guest.Closed() {
			err = m.reconcile(ctx, e, want)
		}
		if err == nil {
			lease, err = e.live.lease(ctx, want.plan, want)
		}
		if !errors.Is(err, wire.ErrTurnedAway) {
			break
		}
	}
	if err == nil {
		if lease.notices, e.notices = e.notices, nil; want.waiting != "" {
			lease.notices = append(lease.notices, want.waiting)
		}
	}
	return lease, err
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
	ctx, cancel := m.callContext(ctx, want)
	defer cancel()
	if err := m.attachLocking(ctx, e, want.Request.Name, want.limits()); err != nil || e.live == nil {
		return nil, err
	}
	plan := *e.live.record.Plan
	plan.Refresh = nil
	return e.live.lease(ctx, &plan, want)
}

// callContext is for work on another machine, which may need a login and must not hold up Close.
func (m *Manager) callContext(ctx context.Context, want *Want) (context.Context, func()) {
	if _, distant := m.backends[want.Origin.Backend].(backend.DistantBackend); !distant {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(backend.WithCaller(ctx, want.Request.Env))
	stop := context.AfterFunc(m.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Close lets go of all sandboxes, which go on running. Calls in flight fail.
func (m *Manager) Close() {
	m.end()
	m.mu.Lock()
	entries := slices.Collect(maps.Values(m.entries))
	m.mu.Unlock()
	for _, e := range entries {
		e.mu.Lock()
		// One whose record is gone, with the state directory, could never be found again.
		if l := e.live; l != nil && hostpath.Identity(m.registry.path(l.record.Name)) == "" {
			_ = m.discard(context.Background(), e, l.record)
		}
		m.disconnect(e, false)
		e.mu.Unlock()
	}
	for _, b := range m.backends {
		b.Close()
	}
	m.releasing.Wait()
}
