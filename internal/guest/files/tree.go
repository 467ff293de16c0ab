package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/wire"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// tree is the part of the file system that one call has looked at, with the
// changes that the call plans laid over it. Nothing touches the disk until commit.
type tree struct {
	paths wire.Paths
	roots []string // paths.Within, with links followed and a final slash
	root  *entry

	entries []*entry // parents before their children
	byPath  map[string]*entry
	bySlot  map[slot]*entry
	nodes   map[fileID]*node
	edited  []*node // those on disk whose content or mode may differ
	held    int     // bytes of content in memory
}

// entry is a name in a directory.
type entry struct {
	path     string // free of links
	parent   *entry
	was, now *node // on disk, and as planned; nil is nothing
}

// slot identifies an entry whose directory is mounted at several paths, as the
// workspace is.
type slot struct {
	dir, was *node
	name     string
}

type fileID struct{ device, inode uint64 }

// node is a file, directory or link, whatever names it has.
type node struct {
	path   string      // where it is on disk
	info   fs.FileInfo // nil if it is new
	mode   fs.FileMode // as planned; that of a new node is yet to meet the umask
	target string      // of a link

	loaded       bool
	edited       bool
	old, content []byte
}

func newTree(paths wire.Paths) *tree {
	top := &node{mode: fs.ModeDir}
	root := &entry{path: "/", was: top, now: top}
	root.parent = root
	return &tree{paths: paths, root: root, byPath: map[string]*entry{}, bySlot: map[slot]*entry{}, nodes: map[fileID]*node{}}
}

// walk returns the entry for an absolute path, which need not exist. It follows
// a link in the last place only if asked to.
func (t *tree) walk(abs string, follow bool) (*entry, error) {
	at, links := t.root, 0
	for rest := abs; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch {
		case at.now != nil && !at.now.mode.IsDir():
			return nil, &fs.PathError{Op: "walk", Path: at.path, Err: unix.ENOTDIR}
		case name == "" || name == ".":
			continue
		case name == ".." && at.now == nil:
			return nil, at.missing()
		case name == "..":
			at = at.parent
			continue
		}
		next, err := t.child(at, name)
		if err != nil {
			return nil, err
		}
		if next.now == nil || next.now.target == "" || rest == "" && !follow {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return nil, unix.ELOOP
		}
		if filepath.IsAbs(next.now.target) {
			at = t.root
		}
		rest = next.now.target + "/" + rest
	}
	return at, nil
}

func (t *tree) child(dir *entry, name string) (*entry, error) {
	path := filepath.Join(dir.path, name)
	if e := t.byPath[path]; e != nil {
		return e, nil
	}
	e := &entry{path: path, parent: dir}
	if dir.stays() {
		n, err := t.lookAt(path)
		if err != nil {
			return nil, err
		}
		e.was, e.now = n, n
		if n == nil || !n.mode.IsDir() {
			s := slot{dir.was, n, name}
			if same := t.bySlot[s]; same != nil {
				t.byPath[path] = same
				return same, nil
			}
			t.bySlot[s] = e
		}
	}
	t.byPath[path] = e
	t.entries = append(t.entries, e)
	return e, nil
}

// lookAt returns the node at path on disk, or nil.
func (t *tree) lookAt(path string) (*node, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	id := identify(info)
	if n := t.nodes[id]; n != nil {
		return n, nil
	}
	n := &node{path: path, info: info, mode: info.Mode()}
	if n.mode&fs.ModeSymlink != 0 {
		if n.target, err = os.Readlink(path); err != nil {
			return nil, err
		}
	}
	t.nodes[id] = n
	return n, nil
}

// stays reports whether the entry is on disk and is to remain.
func (e *entry) stays() bool { return e.was != nil && e.now == e.was }

// foothold returns the nearest directory above the entry that is on disk.
func (e *entry) foothold() string {
	dir := e.parent
	for !dir.stays() {
		dir = dir.parent
	}
	return dir.path
}

func (e *entry) missing() error {
	if e.was != nil {
		return errGone
	}
	return &fs.PathError{Op: "walk", Path: e.path, Err: unix.ENOENT}
}
