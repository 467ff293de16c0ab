package skill

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/hostpath"
)

const maxCached = 64

// scan is the skills that a search found, and the paths whose change would alter them.
type scan struct {
	skills  []found
	started time.Time
	watched map[string]version
}

// version is zero for a path with nothing at it.
type version struct {
	device, inode uint64
	changed       int64
}

func newScan() *scan { return &scan{started: time.Now(), watched: map[string]version{}} }

func versionOf(path string) version {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return version{}
	}
	return version{uint64(stat.Dev), stat.Ino, stat.Ctim.Nano()} //nolint:unconvert // Dev is narrower on macOS
}

// watch must come before path is read.
func (s *scan) watch(path string) {
	if _, watched := s.watched[path]; !watched {
		s.watched[path] = versionOf(path)
	}
}

func (s *scan) current() bool {
	for path, was := range s.watched {
		if s.started.Sub(time.Unix(0, was.changed)) < hostpath.SettleTime || versionOf(path) != was {
			return false
		}
	}
	return true
}

var cache struct {
	sync.Mutex
	scans map[string]*scan
}

func (where search) cached() *scan {
	var parts []string
	for _, paths := range [][]string{where.roots, {where.managed}, where.linkTargets, where.writable, where.path} {
		parts = append(append(parts, paths...), "\x00")
	}
	key := strings.Join(parts, "\x00")
	cache.Lock()
	last := cache.scans[key]
	cache.Unlock()
	if last != nil && last.current() {
		return last
	}
	fresh := where.read()
	cache.Lock()
	defer cache.Unlock()
	if cache.scans == nil || len(cache.scans) >= maxCached {
		cache.scans = map[string]*scan{}
	}
	cache.scans[key] = fresh
	return fresh
}
