package guard

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/watcher"
)

// maxPath leaves room below PATH_MAX for the files of a git directory.
const maxPath = 3500

// mark says why an audit should look at a name.
type mark uint8

const (
	markHead      mark = 1 << iota // its folder may be a git directory
	markDotGit                     // a git directory, or a redirect to one
	markLink                       // a symbolic link in what may be a git directory
	markProtected                  // it matches the start of a glob
	markTooDeep                    // a folder beyond maxPath
)

type folder struct {
	path     string
	parent   *folder
	children map[string]*folder
	marks    map[string]mark
	watch    int
	inGit    bool // it, or a folder above it, has a HEAD
	dropped  bool
}

// place is a name in a folder. A top is the place of its whole path in a
// folder with none.
type place struct {
	folder *folder
	name   string
}

func (p place) path() string {
	if p.folder.path == "" {
		return p.name
	}
	return p.folder.path + "/" + p.name
}

// tree is an index of the guarded trees that events keep current. It knows
// where the few names that matter are, and whether an audit is due.
type tree struct {
	roots
	globs   []glob
	watcher *watcher.Watcher // nil without inotify

	base      *folder
	watched   map[int]*folder
	marked    map[*folder]bool
	changed   map[place]bool // folders to scan again
	postponed []place        // folders of loose objects, which Open does not wait for
	locked    []place        // folders that could not be read

	// The last audit depends on these paths and file watches. True is for those
	// whose change cannot wait.
	interests map[string]bool
	files     map[int]bool

	touched    map[string]bool // the interests that came or went since
	stirred    bool            // a full audit is due
	urgent     bool            // a patient audit is due now
	partial    bool            // the last audit read a file that it could not watch
	rescanning bool            // folders are not watched, so each audit scans them
}

func newTree(options Options, globs []glob) *tree {
	t := &tree{
		roots: newRoots(options), globs: globs, watcher: watcher.New(), base: &folder{},
		watched: map[int]*folder{}, marked: map[*folder]bool{}, changed: map[place]bool{},
		interests: map[string]bool{}, files: map[int]bool{}, touched: map[string]bool{},
	}
	if t.rescanning = t.watcher == nil; !t.rescanning {
		t.scanAll()
	}
	return t
}

func (t *tree) close() {
	if t.watcher != nil {
		t.watcher.Close()
	}
}

// unsure reports whether anything may have changed since the last full audit.
func (t *tree) unsure() bool { return t.stirred || t.partial || t.rescanning }

// catchUp applies every event that the kernel has queued.
func (t *tree) catchUp() {
	if t.watcher == nil {
		return
	}
	t.watcher.Drain(t.handle)
	// Events only say where to look: by now a name may mean another folder.
	for p := range t.changed {
		t.rescan(p, nil)
	}
	clear(t.changed)
}

func (t *tree) handle(e watcher.Event) {
	if e.Lost {
		for _, top := range t.tops {
			t.changed[place{t.base, top}] = true
		}
		t.stir(true)
		return
	}
	if urgent, ok := t.files[e.Watch]; ok {
		t.stir(urgent)
	}
	f := t.watched[e.Watch]
	if e.Ended {
		delete(t.files, e.Watch)
		delete(t.watched, e.Watch)
	}
	if f == nil || e.Name == "" {
		return
	}
	p := place{f, e.Name}
	path := p.path()
	if urgent, ok := t.interests[path]; ok {
		t.touched[path] = true
		t.stir(urgent)
	}
	if urgent, ok := t.interests[f.path+"/"]; ok {
		t.stir(urgent)
	}
	if e.IsDir {
		t.changed[p] = true
	}

	m := t.classify(p)
	if f.marks[e.Name] == 0 && (e.Removed || m == 0 && (!f.inGit || e.IsDir)) {
		return
	}
	// What cannot be examined is marked, for the audit to unlock.
	if s := lstat(path); s.absent() {
		m = 0
	} else if f.inGit && (s.link != "" || !s.exists()) {
		m |= markLink
	}
	t.setMark(p, m)
	if m&markHead != 0 && !f.inGit {
		t.changed[t.placeOf(f)] = true // for the links that it already holds
	}
}

func (t *tree) placeOf(f *folder) place {
	if f.parent == t.base {
		return place{t.base, f.path}
	}
	return place{f.parent, f.path[len(f.parent.path)+1:]}
}

func (t *tree) stir(urgent bool) {
	t.stirred = true
	t.urgent = t.urgent || urgent
}

// classify ignores case in git's names, as some file systems do.
func (t *tree) classify(p place) (m mark) {
	if len(p.name) == 4 {
		switch {
		case strings.EqualFold(p.name, "HEAD"):
			m = markHead
		case strings.EqualFold(p.name, ".git"):
			m = markDotGit
		}
	}
	for i := range t.globs {
		if t.globs[i].startsAt(t.workspace, p.folder.path, p.name) {
			return m | markProtected
		}
	}
	return m
}

func (t *tree) setMark(p place, m mark) {
	f := p.folder
	if f.marks[p.name] == m {
		return
	}
	t.stirred = true
	if m == 0 {
		if delete(f.marks, p.name); len(f.marks) == 0 {
			delete(t.marked, f)
		}
		return
	}
	if f.marks == nil {
		f.marks = map[string]mark{}
	}
	f.marks[p.name], t.marked[f] = m, true
}

// find returns the paths that carry a mark, in order.
func (t *tree) find(m mark) (paths []string) {
	for f := range t.marked {
		for name, has := range f.marks {
			if has&m != 0 {
				paths = append(paths, place{f, name}.path())
			}
		}
	}
	slices.Sort(paths)
	return paths
}

func (t *tree) scanAll() {
	for _, top := range t.tops {
		t.rescan(place{t.base, top}, nil)
	}
}

// scanNext scans one postponed folder, if there is any.
func (t *tree) scanNext() bool {
	if len(t.postponed) == 0 {
		return false
	}
	p := t.postponed[0]
	t.postponed = t.postponed[1:]
	t.rescan(p, nil)
	return true
}

// finishScan scans all that was put off.
func (t *tree) finishScan() {
	for more := true; more; {
		t.scanLocked()
		more = t.scanNext()
	}
}

// scanLocked waits for an audit, since a test may have locked a folder to see
// its own code fail on it.
func (t *tree) scanLocked() {
	for len(t.locked) > 0 {
		p := t.locked[0]
		t.locked = t.locked[1:]
		var u unlocked
		t.rescan(p, &u)
		u.relock()
	}
}

// rescan forgets the folder at a place and reads whatever is there now.
func (t *tree) rescan(p place, u *unlocked) {
	if p.folder.dropped {
		return
	}
	if old := p.folder.children[p.name]; old != nil {
		t.drop(old)
		delete(p.folder.children, p.name)
	}
	root, err := t.enter(p.path(), 0o500, u)
	if err != nil {
		if u == nil && errors.Is(err, fs.ErrPermission) {
			t.locked, t.stirred = append(t.locked, p), true
		}
		return
	}
	defer root.Close()
	if dir, err := root.Open("."); err == nil {
		t.scan(p, dir)
	}
}

func (t *tree) drop(f *folder) {
	f.dropped = true
	if t.marked[f] {
		delete(t.marked, f)
		t.stirred = true
	}
	// A folder that moved may already have been found at its new place.
	if t.watched[f.watch] == f {
		delete(t.watched, f.watch)
		t.watcher.Remove(f.watch)
	}
	for _, child := range f.children {
		t.drop(child)
	}
}

// scan indexes the open folder dir, and closes it.
func (t *tree) scan(p place, dir *os.File) {
	defer dir.Close()
	f := &folder{path: p.path(), parent: p.folder, inGit: p.folder.inGit}
	if slices.Contains(t.skip, f.path) {
		return
	}
	if len(f.path) > maxPath {
		t.setMark(p, markTooDeep)
		return
	}
	if p.folder.children == nil {
		p.folder.children = map[string]*folder{}
	}
	p.folder.children[p.name] = f
	fd := int(dir.Fd())
	t.watchFolder(f, fd) // before reading, so that no name slips between the two

	var folders, links []string
	for err := error(nil); err == nil; {
		var entries []fs.DirEntry
		entries, err = dir.ReadDir(1024)
		for _, entry := range entries {
			name := entry.Name()
			if m := t.classify(place{f, name}); m != 0 {
				t.setMark(place{f, name}, m)
				f.inGit = f.inGit || m&markHead != 0
			}
			switch entry.Type() {
			case fs.ModeDir:
				folders = append(folders, name)
			case fs.ModeSymlink:
				links = append(links, name)
			}
		}
	}
	if f.inGit {
		for _, name := range links {
			t.setMark(place{f, name}, f.marks[name]|markLink)
		}
	}
	for _, name := range folders {
		child := place{f, name}
		if len(name) == 2 && p.name == "objects" && p.folder.marks["HEAD"] != 0 {
			t.postponed, t.stirred = append(t.postponed, child), true
			continue
		}
		sub, err := unix.Openat(fd, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			t.scan(child, os.NewFile(uintptr(sub), child.path()))
		} else if errors.Is(err, fs.ErrPermission) {
			t.locked, t.stirred = append(t.locked, child), true
		}
	}
}

func (t *tree) watchFolder(f *folder, fd int) {
	if t.rescanning {
		return
	}
	watch, err := t.watcher.Folder(fd, watcher.Names)
	if err != nil {
		t.stopWatchingFolders()
		return
	}
	f.watch, t.watched[watch] = watch, f
}

// stopWatchingFolders gives their watches back to the user's other programs.
// Held files stay watched, so a mount that the host displaces is still renewed.
func (t *tree) stopWatchingFolders() {
	for watch := range t.watched {
		t.watcher.Remove(watch)
	}
	clear(t.watched)
	t.rescanning = true
}

func (t *tree) watchFile(path string, urgent bool) error {
	if t.watcher == nil {
		return nil
	}
	watch, err := t.watcher.File(path)
	if err == nil {
		t.files[watch] = t.files[watch] || urgent
	}
	return err
}
