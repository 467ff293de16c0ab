package tree

import (
	"maps"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/hostpath"
)

// stalePart is how old a part must be to have been left by a process that was killed.
const stalePart = 10 * time.Minute

// stay notes a path that does not cross. Its record is left as it is, in case it does again.
func (s *side) stay(dir int, path string, now sight, v verdict) {
	_, name := split(path)
	isDir := now.kind == directory
	if delete(s.differing, path); v == skipped {
		if strings.HasPrefix(name, partPrefix) && time.Since(time.Unix(0, now.seen.changed)) > stalePart {
			_ = unix.Unlinkat(dir, name, 0) // it is out of the way as it is
		}
		return
	}
	wasDir, stayed := s.staying[path]
	isNew := !stayed || wasDir != isDir
	if s.staying[path] = isDir; isNew && isDir {
		if _, watched := s.watchOf[path]; watched {
			maps.DeleteFunc(s.differing, func(other string, _ sight) bool { return hostpath.Within(other, path) })
		}
		s.unwatch(path)
	}
	if isDir && s.watchNames(path) || isNew {
		s.reportStaying(path, v, isDir)
	}
}

// topStaying returns the topmost folder that does not cross, of dir and those above it, or "".
func (s *side) topStaying(dir string) (top string) {
	for r := s.rulesOf(dir); r.verdict.stays(); r = r.above {
		top = r.dir
	}
	return top
}

// visitWithin takes note of a change in a folder that does not cross.
func (s *side) visitWithin(top, path string) {
	delete(s.differing, path)
	if !s.staying[top] { // an index has ceased to name what is in it
		s.visit(top, false)
	}
	if id, watched := s.watchOf[parent(path)]; watched && s.spare[id] {
		s.watchNames(path)
		s.reportStaying(top, s.rulesOf(top).verdict, true)
	}
}

func (s *side) reportStaying(path string, v verdict, isDir bool) {
	wasSent := !s.isCopy && s.known.get(path).kind != absent
	if isDir {
		path += "/"
	}
	if v != skipped && wasSent {
		s.report.add(topicLeftThere, path, "")
	} else if v != skipped {
		s.report.add(topicOf(v), path, "")
	}
}
