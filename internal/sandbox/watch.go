package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/guard"
)

// watched is what a guard needs to know about a writable workspace.
type watched struct {
	Workspace string         `json:"workspace"`
	Git       gitrepo.Layout `json:"git"`
	Home      string         `json:"home"`
	Protect   []string       `json:"protect"`
	Hidden    []string       `json:"hidden"`
}

func watchedFor(request *backend.Request) *watched {
	if request.Access != backend.AccessReadWrite {
		return nil
	}
	return &watched{Workspace: request.Workspace, Git: request.Git, Home: request.Env["HOME"], Protect: request.Config.Protect.Value, Hidden: request.Hidden}
}

// watch is one guard, shared by the sandboxes on a workspace. A nil watch guards
// nothing, as a workspace that cannot be written needs.
type watch struct {
	watched
	key    string
	ready  chan struct{} // closed once guard and err are set
	closed chan struct{}
	guard  *guard.Guard
	err    error
	active atomic.Int32

	// Under the manager's lock.
	users   int
	holders map[*live]struct{}
}

// openWatch returns at once, so that the walk of the workspace overlaps the start
// of its sandbox.
func (m *Manager) openWatch(what *watched) *watch {
	if what == nil {
		return nil
	}
	key := digest([]any{what.Workspace, what.Git.Outside, what.Home, what.Protect, what.Hidden})
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.watches[key]
	if closing := w; w == nil || w.users == 0 {
		w = &watch{watched: *what, key: key, ready: make(chan struct{}), closed: make(chan struct{}), holders: map[*live]struct{}{}}
		m.watches[key] = w
		go func() {
			defer close(w.ready)
			if closing != nil {
				<-closing.closed // the two would share one folder
			}
			w.guard, w.err = guard.Open(guard.Options{
				Workspace: w.Workspace, GitDirs: w.Git.Outside, Home: w.Home, Protect: w.Protect, Skip: w.Hidden,
				StateDir: filepath.Join(m.stateDir, "guard", key),
				OnChange: func() { m.holdAgain(w) },
			})
		}()
	}
	w.users++
	return w
}

func (w *watch) await() error {
	if w == nil {
		return nil
	}
	<-w.ready
	return w.err
}

func (m *Manager) closeWatch(w *watch, holder *live) {
	if w == nil {
		return
	}
	m.mu.Lock()
	delete(w.holders, holder)
	w.users--
	last := w.users == 0
	m.mu.Unlock()
	if !last {
		return
	}
	if w.await() == nil {
		if err := w.guard.Close(); err != nil {
			m.log.Warn("closing a workspace's guard", "workspace", w.Workspace, "error", err)
		}
	}
	close(w.closed)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watches[w.key] == w {
		delete(m.watches, w.key)
	}
}

// holdAgain protects a file that the host has replaced from processes that are
// running now. The next call would do it too, and refuse to run if it failed.
func (m *Manager) holdAgain(w *watch) {
	m.mu.Lock()
	holders := slices.Collect(maps.Keys(w.holders))
	m.mu.Unlock()
	for _, l := range holders {
		if err := l.hold(); err != nil {
			m.log.Warn("protecting files", "sandbox", l.record.Name, "error", err)
		}
	}
}

// gitLayout does not look while a sandbox is at work there: what it finds gets
// mounted, and the guard has not yet passed what that sandbox is writing.
func (m *Manager) gitLayout(request *backend.Request) (gitrepo.Layout, error) {
	if request.Access == backend.AccessNone {
		return gitrepo.Layout{}, nil
	}
	m.mu.Lock()
	for _, w := range m.watches {
		if w.Workspace == request.Workspace && w.active.Load() > 0 {
			m.mu.Unlock()
			return w.Git, nil
		}
	}
	m.mu.Unlock()
	return gitrepo.Find(request.Workspace, request.Env["HOME"])
}

func (w *watch) begin() {
	if w != nil {
		w.active.Add(1)
		w.guard.Begin()
	}
}

func (w *watch) end() {
	if w != nil {
		w.guard.End()
		w.active.Add(-1)
	}
}

func (w *watch) notices() []string {
	if w == nil {
		return nil
	}
	return w.guard.Check()
}
