package sandbox

import (
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/guard"
	"github.com/creel/creel/internal/hostpath"
)

// watched is what a guard needs to know about a sandbox that can write its workspace.
type watched struct {
	Git     gitrepo.Layout `json:"git"`
	Workdir string         `json:"workdir"`
	Home    string         `json:"home"`
	Protect []string       `json:"protect"`
	Hidden  []string       `json:"hidden"`
}

func watchedFor(request *backend.Request, plan *backend.Plan) *watched {
	if request.Access != backend.AccessReadWrite || plan.Copying == backend.Remote {
		return nil
	}
	return &watched{Git: request.Git, Workdir: plan.Workdir, Home: request.Env["HOME"], Protect: request.Config.Protect.Value, Hidden: request.Hidden}
}

// watch is the one guard of a workspace; two would each take the other's sandbox for
// the host. A nil watch guards nothing, as a workspace that cannot be written needs.
type watch struct {
	workspace, stateDir string
	log                 *slog.Logger
	active              atomic.Int32
	git                 atomic.Pointer[gitrepo.Layout]

	// mu is held for reading while the guard is used, and for writing to swap it.
	mu        sync.RWMutex
	guard     *guard.Guard
	options   guard.Options
	identity  string
	sandboxes map[*live]struct{}
	// leaving counts sandboxes whose last calls have yet to end.
	leaving int
}

func (m *Manager) watchOf(record *Record) *watch {
	if record.Watched == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.watches[record.Workspace]
	if w == nil {
		w = &watch{
			workspace: record.Workspace, stateDir: filepath.Join(m.stateDir, "guard", digest(record.Workspace)),
			log: m.log, sandboxes: map[*live]struct{}{},
		}
		m.watches[record.Workspace] = w
	}
	return w
}

// gitLayout does not look while a sandbox is at work there: what it finds gets
// mounted, and the guard has not yet passed what that sandbox is writing.
func (m *Manager) gitLayout(request *backend.Request) (gitrepo.Layout, error) {
	if request.Access == backend.AccessNone {
		return gitrepo.Layout{}, nil
	}
	m.mu.Lock()
	w := m.watches[request.Workspace]
	m.mu.Unlock()
	if w != nil && w.active.Load() > 0 {
		return *w.git.Load(), nil
	}
	return gitrepo.Find(request.Workspace, request.Env["HOME"])
}

// admit makes the guard cover one more sandbox. Whatever any of them protects is
// protected from all.
func (w *watch) admit(l *live) error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sandboxes[l] = struct{}{}
	what := l.record.Watched
	options := guard.Options{Workspace: w.workspace, StateDir: w.stateDir, SeenAt: what.Workdir, Home: what.Home, Skip: what.Hidden}
	for sandbox := range w.sandboxes {
		options.GitDirs = append(options.GitDirs, sandbox.record.Watched.Git.Outside...)
		options.Protect = append(options.Protect, sandbox.record.Watched.Protect...)
	}
	options.GitDirs, options.Protect = sortedSet(options.GitDirs), sortedSet(options.Protect)
	w.git.Store(&what.Git)
	identity := hostpath.Identity(w.workspace)
	if w.guard != nil && identity == w.identity && reflect.DeepEqual(options, w.options) {
		return nil
	}
	w.closeLocked()
	w.options, w.identity, options.OnChange = options, identity, w.holdAgain
	var err error
	if w.guard, err = guard.Open(options); err != nil {
		return err
	}
	for range w.active.Load() {
		w.guard.Begin()
	}
	return nil
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}

// dismiss is called when a sandbox is let go of, and its result when the sandbox's
// last call has ended.
func (w *watch) dismiss(l *live) (gone func()) {
	if w == nil {
		return func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.sandboxes, l)
	w.leaving++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.leaving--; w.leaving == 0 && len(w.sandboxes) == 0 {
			w.closeLocked()
		}
	}
}

func (w *watch) closeLocked() {
	if w.guard != nil {
		if err := w.guard.Close(); err != nil {
			w.log.Warn("closing a workspace's guard", "workspace", w.workspace, "error", err)
		}
	}
	w.guard = nil
}

// holdAgain protects a file that the host has replaced from processes that are
// running now. The next call would do it too, and refuse to run if it failed.
func (w *watch) holdAgain() {
	w.mu.RLock()
	sandboxes := slices.Collect(maps.Keys(w.sandboxes))
	w.mu.RUnlock()
	for _, l := range sandboxes {
		if !l.busy() {
			continue
		}
		if err := l.hold(); err != nil {
			w.log.Warn("protecting files", "sandbox", l.record.Name, "error", err)
		}
	}
}

// holdsVersion differs whenever the holds may.
type holdsVersion struct {
	guard  *guard.Guard
	number uint64
}

var errUnguarded = errors.New("the workspace's guard could not be started")

func (w *watch) holds() (holds []guard.Hold, version holdsVersion, err error) {
	if w != nil {
		err = errUnguarded
	}
	w.use(func(g *guard.Guard) {
		holds, version.number = g.Holds()
		version.guard, err = g, nil
	})
	return holds, version, err
}

func (w *watch) use(do func(*guard.Guard)) {
	if w == nil {
		return
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.guard != nil {
		do(w.guard)
	}
}

// mark begins or ends a time in which a sandbox may be changing the workspace.
func (w *watch) mark(begin bool) {
	if w == nil {
		return
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	if begin {
		w.active.Add(1)
	} else {
		defer w.active.Add(-1)
	}
	switch {
	case w.guard == nil:
	case begin:
		w.guard.Begin()
	default:
		w.guard.End()
	}
}

func (w *watch) begin() { w.mark(true) }
func (w *watch) end()   { w.mark(false) }

func (w *watch) notices() (notices []string) {
	w.use(func(g *guard.Guard) { notices = g.Check() })
	return notices
}

// forMirror puts changes that come from another machine under the guard.
func (w *watch) forMirror() (held []string, done func(), err error) {
	w.begin()
	holds, _, err := w.holds()
	for _, hold := range holds {
		if hold.ReadOnly {
			held = append(held, hold.Path)
		}
	}
	return held, w.end, err
}
