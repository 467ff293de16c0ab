package files

import (
	"io/fs"
	"sync"
	"time"

	"github.com/creel/creel/internal/hostpath"
)

const (
	// worthMarking is the distance below which counting lines again costs nothing.
	worthMarking = 1 << 20
)

// bookmarks remembers where recent pages of large files began and ended, so that
// paging through one does not count its lines from the top each time.
var bookmarks bookmarkRing

type bookmarkRing struct {
	mu    sync.Mutex
	marks [64]bookmark
	next  int
}

type bookmark struct {
	version version
	at      position
}

// version changes with any write to a file: unlike mtime, ctime cannot be set back.
type version struct {
	id            fileID
	size, changed int64
}

func versionOf(info fs.FileInfo) version {
	return version{identify(info), info.Size(), changeTime(info)}
}

func (b *bookmarkRing) add(info fs.FileInfo, at position) {
	if at.offset < worthMarking || at.offset > info.Size() || !hostpath.Settled(time.Unix(0, changeTime(info)), time.Now()) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.marks[b.next] = bookmark{versionOf(info), at}
	b.next = (b.next + 1) % len(b.marks)
}

// before returns the last known position that is not past line.
func (b *bookmarkRing) before(info fs.FileInfo, line int) (best position, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	v := versionOf(info)
	for _, m := range b.marks {
		if m.version == v && m.at.line <= line && m.at.line > best.line {
			best = m.at
		}
	}
	return best, best.line > 0
}
