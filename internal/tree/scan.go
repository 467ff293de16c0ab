package tree

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/watcher"
)

const (
	// maxDirty is where it is cheaper to look at everything than to remember what to look at.
	maxDirty = 1 << 17
	// drainPause lets the kernel merge the events of a busy writer.
	drainPause = 10 * time.Millisecond
)

// scanner finds what differs from the record, at a cost that follows what has changed.
type scanner struct {
	watcher *watcher.Watcher
	// blind says that events cannot be relied on, and rescan that some were lost.
	blind, rescan bool
	watches       map[int]string
	watchOf       map[string]int

	// dirty paths are to be looked at, with all beneath them if true.
	dirty        map[string]bool
	indexChanged bool
	// differing is what was seen to differ, and has not been sent.
	differing map[string]sight
	// staying are the topmost paths that do not cross, each true if it is a folder.
	staying map[string]bool
	// watchesStaying has new names in those folders reported too.
	watchesStaying bool
	// linked are the inodes of files with other names that have changed. An event names only the one that was used.
	linked   map[int64]bool
	replaced map[string]replacement
	// untouched says that nobody can have changed a file since it arrived.
	untouched bool
	// plain is a folder that has just been seen to hold nothing with a say in what is ignored.
	plain string
	// spare are the watches that serve only for that.
	spare map[int]bool
}

func newScanner(w *watcher.Watcher) scanner {
	return scanner{
		watcher: w, blind: w == nil, rescan: true, watches: map[int]string{}, watchOf: map[string]int{},
		dirty: map[string]bool{}, differing: map[string]sight{}, staying: map[string]bool{}, spare: map[int]bool{}, linked: map[int64]bool{},
		replaced: map[string]replacement{},
	}
}

// listen keeps the kernel's queue short, and calls stirred, with the lock, after new events.
func (s *side) listen(stirred func()) {
	if s.watcher == nil {
		return
	}
	go s.watcher.Wait(func() {
		time.Sleep(drainPause)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ended == nil && s.drain() {
			stirred()
		}
	})
}

// drain takes in every event so far, and reports whether anything may have changed.
func (s *side) drain() bool {
	if s.watcher != nil {
		s.watcher.Drain(s.note)
	}
	return s.blind || s.rescan || s.indexChanged || len(s.dirty) > 0 || len(s.differing) > 0
}

func (s *side) note(e watcher.Event) {
	dir, watched := s.watches[e.Watch]
	switch {
	case e.Lost:
		s.rescan = true
	case !watched:
	case e.Ended:
		s.unwatch(dir)
	case e.Name == "":
	case s.spare[e.Watch]:
		if e.Added {
			s.mark(dir+"/"+e.Name, false)
		}
	default:
		s.touch(dir + "/" + e.Name)
	}
}

// touch has a path looked at, and whatever it has a say in.
func (s *side) touch(path string) {
	s.mark(path, false)
	if dir := decides(path); dir != "" {
		s.forgetRules()
		s.mark(dir, true)
	} else if strings.HasSuffix(path, "/index") && classify(path).role == roleIndex {
		s.forgetRules()
		s.indexChanged = true
	}
}

func (s *side) mark(path string, deep bool) {
	if len(s.dirty) > maxDirty {
		s.rescan = true
		clear(s.dirty)
	}
	s.dirty[path] = s.dirty[path] || deep
}

// catchUp brings differing up to date with all that has happened before it was called.
func (s *side) catchUp() {
	for again := true; again; again = s.rescan {
		s.lookAtDirty()
	}
	if len(s.linked) == 0 {
		return
	}
	for path, r := range s.mirrored() {
		if r.kind == regular && (s.linked[r.stamp.inode] || r.stamp == stamp{}) {
			s.mark(path, false)
		}
	}
	s.lookAtDirty()
	clear(s.linked)
}

func (s *side) lookAtDirty() {
	if s.drain(); s.rescan || s.blind {
		s.rescan = false
		s.forgetRules()
		clear(s.dirty)
		clear(s.differing)
		for name := range s.folders {
			s.mark(name, true)
		}
	} else if s.indexChanged {
		for path, isDir := range s.staying {
			if !s.judge(path, isDir).stays() {
				s.mark(path, true)
			}
		}
	}
	// A new folder has no record by which to find it, if one above it has been moved since.
	for path, now := range s.differing {
		if now.kind == directory {
			s.mark(path, false)
		}
	}
	for s.indexChanged = false; len(s.dirty) > 0; {
		dirty := s.dirty
		s.dirty = map[string]bool{}
		for _, path := range slices.Sorted(maps.Keys(dirty)) {
			s.visit(path, dirty[path])
		}
	}
}

func (s *side) visit(path string, deep bool) {
	above := parent(path)
	if above == "" {
		s.walk(s.folders[path].root, ".", path, deep)
		return
	}
	if top := s.topStaying(above); top != "" {
		s.visitWithin(top, path)
		return
	}
	switch dir, err := s.openDir(above); {
	case isMissing(err):
		s.vanished(path)
	case err != nil:
		s.failed(above, err)
	default:
		defer unix.Close(dir)
		if s.examine(dir, path, deep); parent(above) != "" && s.known.get(above).kind == absent {
			if _, name := split(path); isGone(dir, name) {
				s.mark(above, false) // it may be empty now
			}
		}
	}
}

func isGone(dir int, name string) bool {
	now, err := lookAt(dir, name)
	return err == nil && now.kind == absent
}

// failed never takes what cannot be seen for deleted.
func (s *side) failed(path string, err error) {
	if delete(s.differing, path); isOvertaken(err) {
		return // an event follows
	}
	s.report.add(topicFailed, path, cause(err))
}

func (s *side) examine(dir int, path string, deep bool) {
	above, name := split(path)
	now, err := lookAt(dir, name)
	if err != nil {
		s.unwatch(above) // so that it is walked anew once it can be
	} else if len(path) > maxPathBytes {
		err = errTooLong
	}
	if err != nil {
		s.failed(path, err)
		return
	}
	known := s.known.get(path)
	if now.kind == absent {
		// To delete a tracked file is also to stop tracking it.
		if v := s.judge(path, known.kind == directory); !v.stays() || v == ignored {
			s.vanished(path)
		}
		delete(s.staying, path)
		return
	}
	if v := s.judge(path, now.kind == directory); v.stays() {
		s.stay(dir, path, now, v)
		return
	}
	_, stayed := s.staying[path]
	if delete(s.staying, path); now.kind != directory {
		s.vanishedBeneath(path)
	}
	switch {
	case now.kind == special:
		s.failed(path, errSpecial)
		return
	case now.kind == directory:
		if s.isCopy && name == ".git" {
			now.stamp = s.stampGitDir(dir, path, now)
		}
		// A new folder crosses with the first thing in it that does.
		if empty := s.walk(dir, name, path, deep || stayed); known.kind == absent && !empty && s.known.byDir[path] == nil {
			delete(s.differing, path)
			return
		}
	case known.kind == now.kind:
		if err := s.identify(dir, path, &now); err != nil {
			s.failed(path, err)
			return
		}
	}
	if now.entry != known.entry {
		if s.differing[path] = now; now.kind == regular && now.linked && !deep && classify(path).role != roleObject {
			s.linked[now.seen.inode] = true
		}
	} else if delete(s.differing, path); now.stamp != known.stamp {
		now.blocks = known.blocks
		s.agree(path, now.record)
	}
}

// walk examines what a folder holds, unless events have told of it. It reports whether it found it empty.
func (s *side) walk(above int, name, path string, deep bool) (empty bool) {
	dir, err := openat(above, name, dirFlags, 0)
	if err != nil {
		s.unwatch(path)
		s.failed(path, err)
		return false
	}
	defer unix.Close(dir)
	// Watched first, so that what comes during the listing is in it or in an event.
	if fresh := s.watch(dir, path); fresh {
		// Another folder, with other rules, may have had its name.
		if deep = true; s.rules[path] != nil {
			s.forgetRules()
		}
	} else if !deep && s.known.get(path).kind == directory {
		return false
	}
	names, err := list(dir)
	if err != nil {
		s.failed(path, err)
		return false
	}
	slices.Sort(names)
	if !slices.ContainsFunc(names, func(name string) bool { return isNamed(name, ".git") || isNamed(name, ignoreFile) }) {
		s.plain = path
		s.rulesOf(path)
		s.plain = ""
	}
	known := s.known.byDir[path]
	for _, name := range names {
		if !s.untouched || !known[name].holdsContent() {
			s.examine(dir, path+"/"+name, deep)
		}
	}
	for name := range s.known.byDir[path] {
		if _, found := slices.BinarySearch(names, name); !found {
			s.examine(dir, path+"/"+name, deep)
		}
	}
	return len(names) == 0
}

func (s *side) vanished(path string) {
	if delete(s.differing, path); s.known.get(path).kind != absent {
		s.differing[path] = sight{}
	}
	s.vanishedBeneath(path)
}

func (s *side) vanishedBeneath(path string) {
	s.unwatch(path)
	for name := range s.known.byDir[path] {
		s.vanished(path + "/" + name)
	}
}
