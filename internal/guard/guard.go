// Package guard keeps a sandbox from changing what the host will later run:
// git's hooks, config and redirect files, and the files of sandbox.protect.
//
// It names the paths that each sandbox must mount onto themselves, and undoes
// and reports what a mount cannot prevent. Whose change it was is decided by
// time: one made while no sandbox is active is the host's.
package guard

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gitrepo"
)

const (
	// settleTime is how long the trees must be quiet before a repository that a
	// running command made is taken to be finished.
	settleTime = 2 * time.Second
	// maxPatience keeps constant activity from putting that off for ever.
	maxPatience = time.Minute
)

// Options says what a Guard watches. All paths are real and absolute.
type Options struct {
	Workspace string   // mounted writable
	GitDirs   []string // gitrepo.Layout.Outside, also writable
	// SeenAt is where else a sandbox sees the workspace, if anywhere. Git writes
	// that path into the work trees it makes there; they are made relative.
	SeenAt   string
	Home     string   // for the user's git config, and for ~ in any
	Protect  []string // globs relative to the workspace
	Skip     []string // trees that the sandbox cannot see
	StateDir string   // the guard's own folder, for its record and for originals
	// OnChange is called on a new goroutine when the version of Holds changes.
	// A call that was under way may still arrive after Close.
	OnChange func()
}

// Hold is a path to bind-mount onto itself in each sandbox, so that it cannot
// be renamed, removed or, if ReadOnly, written.
type Hold struct {
	Path     string
	ReadOnly bool
}

// Guard watches one workspace for all the sandboxes that share it. It is safe
// for concurrent use.
type Guard struct {
	options     Options
	globs       []glob
	userConfigs []string

	mu      sync.Mutex
	tree    *tree
	store   *store
	record  record
	holds   []Hold
	inodes  map[string]identity // of the holds
	version uint64

	active    int
	inherited bool // an earlier guard left a sandbox active, and no Begin has come yet
	unadopted bool // the last audit ran while a sandbox was active
	warned    bool // the user knows that each audit scans
	closed    bool

	timer                *time.Timer // set while an audit is put off
	firstStir, lastEvent time.Time
}

// Open starts guarding. If the last guard of this StateDir ended while a
// sandbox was active, what has changed since is audited rather than adopted.
func Open(options Options) (*Guard, error) {
	globs, err := compileGlobs(options.Protect)
	if err != nil {
		return nil, err
	}
	store, err := openStore(options.StateDir)
	if err != nil {
		return nil, err
	}
	g := &Guard{options: options, globs: globs, userConfigs: userConfigs(options.Home), store: store}
	g.record, g.inherited = store.load()
	if g.inherited && !slices.Equal(g.record.GitDirs, options.GitDirs) {
		if err := g.confirmLayout(); err != nil {
			store.close()
			return nil, err
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.tree = newTree(options, globs)
	g.auditLocked(false)
	if g.tree.watcher != nil {
		go g.tree.watcher.Wait(g.onEvents)
	}
	if len(g.tree.postponed) > 0 {
		go g.scanPostponed()
	}
	return g, nil
}

// confirmLayout audits the trees that the last sandbox had. The caller found
// GitDirs before any audit, so they may come from a redirect that it planted.
func (g *Guard) confirmLayout() error {
	earlier := g.options
	earlier.GitDirs = g.record.GitDirs
	g.tree = newTree(earlier, g.globs)
	g.auditLocked(false)
	g.tree.close()

	layout, err := gitrepo.Find(g.options.Workspace, g.options.Home)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(g.options.GitDirs, func(dir string) bool { return !slices.Contains(layout.Outside, dir) }) {
		return fault.Sandbox.Errorf("the git layout of %s was changed while a sandbox was active, and has been put back", g.options.Workspace).
			WithFix("run the command again")
	}
	g.inherited, g.inodes = false, nil
	return nil
}

// Holds returns the paths to hold, parents first; the caller must not change
// the slice. The version changes whenever the list, or the inode at a path, does.
func (g *Guard) Holds() (holds []Hold, version uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.holds, g.version
}

// Begin says that a sandbox is about to be active. Holds is exact afterwards,
// and must be applied before the sandbox runs anything: a change under a
// read-only hold is taken for the host's.
func (g *Guard) Begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.tree.catchUp()
	if g.idle() {
		if g.tree.unsure() || g.unadopted {
			g.auditLocked(false)
		}
		g.saveLocked()
		g.markLocked(true)
	} else if g.tree.urgent || g.tree.rescanning {
		g.auditLocked(true)
	}
	g.active++
	g.inherited = false
	g.putOffLocked()
}

// End ends one Begin, after an audit.
func (g *Guard) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || g.active == 0 {
		return
	}
	g.checkLocked()
	if g.active--; g.active == 0 {
		g.markLocked(false)
	}
}

// Check audits now, and returns the notices for the user that it has not
// returned before.
func (g *Guard) Check() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.checkLocked()
	notices := g.record.Notices
	if len(notices) > 0 {
		g.record.Notices, g.store.stale = nil, true
		g.saveLocked()
	}
	return notices
}

// Close stops guarding, after a last audit if a sandbox is active.
func (g *Guard) Close() error {
	g.mu.Lock()
	if g.closed {
		g.mu.Unlock()
		return nil
	}
	if !g.idle() {
		g.checkLocked()
	}
	g.closed = true
	if g.timer != nil {
		g.timer.Stop()
	}
	err := g.store.save(&g.record)
	g.store.close()
	g.mu.Unlock()
	g.tree.close() // waits for onEvents, which takes the lock
	return err
}

func (g *Guard) idle() bool { return g.active == 0 && !g.inherited }

func (g *Guard) checkLocked() {
	g.tree.catchUp()
	g.tree.finishScan()
	if g.tree.unsure() {
		g.auditLocked(false)
	}
}

func (g *Guard) onEvents() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.tree.catchUp()
	switch {
	case g.idle() && g.tree.stirred:
		g.auditLocked(false)
	case g.tree.urgent:
		g.auditLocked(true)
	}
	g.putOffLocked()
}

// putOffLocked arranges an audit for when the trees have settled.
func (g *Guard) putOffLocked() {
	if !g.tree.stirred || g.idle() {
		return
	}
	g.lastEvent = time.Now()
	if g.timer == nil {
		g.firstStir = g.lastEvent
		g.timer = time.AfterFunc(settleTime, g.onSettled)
	}
}

func (g *Guard) onSettled() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	if g.tree.stirred {
		if wait := min(settleTime-time.Since(g.lastEvent), maxPatience-time.Since(g.firstStir)); wait > 0 {
			g.timer.Reset(wait)
			return
		}
		g.checkLocked()
	}
	g.timer = nil
}

// scanPostponed takes the lock for one folder at a time, to let calls through.
func (g *Guard) scanPostponed() {
	for more := true; more; runtime.Gosched() {
		g.mu.Lock()
		more = !g.closed && g.tree.scanNext()
		g.mu.Unlock()
	}
}

// auditLocked brings the files, the record and the holds into agreement. A
// patient audit leaves alone what a running command may be busy with.
func (g *Guard) auditLocked(patient bool) {
	replaced := slices.ContainsFunc(g.holds, func(hold Hold) bool { return g.tree.touched[hold.Path] })
	holds, inodes := runAudit(g, patient)
	if replaced || !slices.Equal(holds, g.holds) ||
		slices.ContainsFunc(holds, func(hold Hold) bool { return inodes[hold.Path] != g.inodes[hold.Path] }) {
		if g.version++; g.options.OnChange != nil && g.inodes != nil {
			go g.options.OnChange()
		}
	}
	g.holds, g.inodes = holds, inodes
	g.store.stale = true
	if g.tree.rescanning && !g.warned && runtime.GOOS == "linux" {
		g.warned = true
		g.store.report(&g.record, "Creel cannot watch "+quote(g.options.Workspace)+" for changes, so it scans it around each call, "+
			"which is slower. Raise the sysctls fs.inotify.max_user_watches and fs.inotify.max_user_instances, then run `creel gateway restart`.")
	}
	if g.unadopted = !g.idle(); g.unadopted {
		g.saveLocked()
	}
}

func (g *Guard) saveLocked() { g.warnLocked(g.store.save(&g.record)) }

func (g *Guard) markLocked(active bool) { g.warnLocked(g.store.mark(active)) }

func (g *Guard) warnLocked(err error) {
	if err != nil {
		g.store.report(&g.record, err.Error())
	}
}
