package tree

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/watcher"
)

// maxSpare bounds the watches in folders that do not cross, which only notices need.
const maxSpare = 8192

// watch reports whether the folder's contents were not being watched at that path.
func (s *side) watch(dir int, path string) (fresh bool) {
	if s.blind {
		return false
	}
	id, err := s.watcher.Folder(dir, watcher.Contents)
	if errors.Is(err, unix.ENOSPC) && len(s.spare) > 0 {
		for id := range s.spare {
			s.unwatch(s.watches[id])
		}
		s.watchesStaying = false
		id, err = s.watcher.Folder(dir, watcher.Contents)
	}
	if err != nil || !watcher.Sees(dir) {
		if s.blind = true; err != nil {
			s.report.add(topicBlind, path, "")
		}
		return true
	}
	fresh = s.noteWatch(id, path) || s.spare[id]
	delete(s.spare, id)
	return fresh
}

// watchNames has new names reported in a folder that does not cross, and in those beneath it.
// It reports whether the folder was not being watched so.
func (s *side) watchNames(path string) (fresh bool) {
	if s.blind || !s.watchesStaying {
		return false
	}
	for queue := []string{path}; len(queue) > 0 && len(s.spare) < maxSpare; queue = queue[1:] {
		dir, err := s.openDir(queue[0])
		if err != nil {
			continue
		}
		if id, err := s.watcher.Folder(dir, watcher.Names); err == nil && (s.noteWatch(id, queue[0]) || !s.spare[id]) {
			s.spare[id], fresh = true, true
			names, _ := list(dir) // then there are fewer notices
			for _, name := range names {
				queue = append(queue, queue[0]+"/"+name)
			}
		}
		unix.Close(dir)
	}
	return fresh
}

func (s *side) noteWatch(id int, path string) (fresh bool) {
	if s.watches[id] == path {
		return false
	}
	s.unwatch(path)
	delete(s.watchOf, s.watches[id]) // where it was before it was moved
	s.watches[id], s.watchOf[path] = path, id
	return true
}

func (s *side) unwatch(path string) {
	if id, watched := s.watchOf[path]; watched {
		s.watcher.Remove(id)
		delete(s.watches, id)
		delete(s.spare, id)
		delete(s.watchOf, path)
	}
}
