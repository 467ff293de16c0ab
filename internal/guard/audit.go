package guard

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
)

// maxHolds bounds the mounts of a sandbox. What lies deepest goes unheld, and
// is still audited.
const maxHolds = 256

// audit is one pass over all that the host may run. It tells the tree of each
// path that it looks at, there or not, so that only a change to one of those
// calls for another.
type audit struct {
	*Guard
	adopting bool   // what is there is the host's, and goes in the record
	patient  bool   // what is not trusted is left for later
	trusted  bool   // the part under way is held, and defended at once
	previous record // the record as the audit found it

	looked   map[string]*status
	sealed   map[string]bool
	repos    map[string]*repo
	wanted   map[string]bool // holds; true for read-only
	unlocked unlocked
}

func runAudit(g *Guard, patient bool) ([]Hold, map[string]identity) {
	a := &audit{
		Guard: g, adopting: g.idle(), patient: patient, previous: g.record,
		looked: map[string]*status{}, sealed: map[string]bool{}, repos: map[string]*repo{}, wanted: map[string]bool{},
	}
	defer a.unlocked.relock()
	t := g.tree
	if t.rescanning {
		t.postponed = nil
		t.scanAll()
	}
	switch {
	case a.adopting:
		t.scanLocked()
		g.record = newRecord(g.options.GitDirs, g.record.Notices)
	case !patient:
		t.finishScan()
		g.record.Foreign = map[string]identity{}
	}
	if !patient {
		clear(t.interests)
		t.stirred, t.partial = false, false
	}
	t.urgent = false
	clear(t.touched)

	a.checkGit()
	a.checkProtected()
	for _, dir := range t.skip {
		// Or the sandbox could put a folder of its own in the place of Creel's state.
		a.pinParents(dir, t.topOf(dir))
	}
	return a.chooseHolds()
}

func (a *audit) note(path string) {
	a.tree.interests[path] = a.tree.interests[path] || a.trusted
}

// look returns what is at a real path.
func (a *audit) look(path string) *status {
	a.note(path)
	s := a.looked[path]
	if s == nil {
		if s = lstat(path); errors.Is(s.err, fs.ErrPermission) && a.unlock(filepath.Dir(path)) {
			s = lstat(path)
		}
		a.looked[path] = s
	}
	return s
}

func (a *audit) unlock(dir string) bool {
	root, err := a.tree.enter(dir, 0o500, &a.unlocked)
	return err == nil && root.Close() == nil
}

// watch asks for an audit when the regular file at path changes, and then
// looks at it afresh.
func (a *audit) watch(path string) *status {
	if !a.look(path).is(unix.S_IFREG) {
		return a.look(path)
	}
	if a.tree.watchFile(path, a.trusted) != nil && a.tree.guarded(path) {
		a.tree.partial = true
	}
	delete(a.looked, path)
	return a.look(path)
}

func (a *audit) read(path string) (data []byte, ok bool) {
	if !a.watch(path).is(unix.S_IFREG) {
		return nil, false
	}
	return gitrepo.ReadFile(os.OpenFile, path)
}

func (a *audit) list(dir string) []fs.DirEntry {
	a.note(dir + "/")
	if a.look(dir).Mode&0o500 != 0o500 {
		a.unlock(dir)
	}
	entries, _ := os.ReadDir(dir) // an event follows if it has gone
	return entries
}

// byHost reports whether a change at path can only be the host's: no sandbox is
// active, or each has had it mounted read-only all along.
func (a *audit) byHost(path string) bool {
	for ; !a.adopting && path != "/"; path = filepath.Dir(path) {
		if id, ok := a.record.Firm[path]; ok && id == identify(path) {
			return true
		}
	}
	return a.adopting
}

// hold asks for a trusted path to be held, with the folders that lead to it
// inside a git directory. Pinning any others would make renames across them fail.
func (a *audit) hold(path string, readOnly bool) {
	if !a.trusted || !a.tree.guarded(path) || a.tree.inDependency(path) {
		return
	}
	a.wanted[path] = a.wanted[path] || readOnly
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if _, ok := a.record.Repos[dir]; ok {
			a.pinParents(path, filepath.Dir(dir))
		}
	}
}

// pinParents holds the folders between base and path.
func (a *audit) pinParents(path, base string) {
	for dir := filepath.Dir(path); len(dir) > len(base); dir = filepath.Dir(dir) {
		if _, ok := a.wanted[dir]; !ok && a.tree.guarded(dir) {
			a.wanted[dir] = false
		}
	}
}

func (a *audit) chooseHolds() (holds []Hold, inodes map[string]identity) {
	a.trusted = true
	depth := func(path string) int { return strings.Count(path[len(a.tree.topOf(path)):], "/") }
	paths := slices.SortedFunc(maps.Keys(a.wanted), func(x, y string) int {
		return cmp.Or(depth(x)-depth(y), strings.Compare(x, y))
	})
	inodes = map[string]identity{}
	var readOnly []string
	for _, path := range paths {
		// Nothing audits the way to Creel's state, so its pins are beyond the bound.
		if len(holds) >= maxHolds && !slices.ContainsFunc(a.tree.skip, func(dir string) bool { return hostpath.Within(dir, path) }) {
			continue
		}
		mounted := depth(path) == 0 || path == a.tree.workspace
		if s := a.look(path); mounted || !s.isDir() && !s.is(unix.S_IFREG) || containing(readOnly, path) != "" {
			continue
		}
		holds = append(holds, Hold{path, a.wanted[path]})
		inodes[path] = identify(path)
		if a.wanted[path] {
			readOnly = append(readOnly, path)
		}
	}
	firm := map[string]identity{}
	for _, path := range readOnly {
		if a.adopting || a.record.Firm[path] == inodes[path] {
			firm[path] = inodes[path]
		}
	}
	a.record.Firm = firm
	return holds, inodes
}
