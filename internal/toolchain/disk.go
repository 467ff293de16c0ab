package toolchain

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/regularfile"
)

const (
	maxLinks    = 40       // as in the kernel
	maxFileSize = 64 << 10 // far above any settings file
)

// disk reads the host's files and remembers the answers, since most paths
// share their first folders.
type disk struct {
	workspace string // its real path
	nodes     map[string]node
	listings  map[string][]string
}

// node is what a path is, without following it.
type node struct {
	exists bool
	mode   fs.FileMode
	target string // of a link
}

// route is where a path leads and how it gets there.
type route struct {
	node
	real    string // without links; past a missing folder, as written
	links   []Link
	planted bool // it follows a link in the workspace, which the sandbox may have made
}

func (k *disk) lstat(path string) node {
	n, ok := k.nodes[path]
	if !ok {
		if info, err := os.Lstat(path); err == nil {
			n = node{exists: true, mode: info.Mode()}
		}
		if n.mode&fs.ModeSymlink != 0 {
			n.target, _ = os.Readlink(path)
		}
		k.nodes[path] = n
	}
	return n
}

// resolve follows an absolute path link by link. Any other leads nowhere.
func (k *disk) resolve(path string) route {
	if !filepath.IsAbs(path) {
		return route{}
	}
	folder := node{exists: true, mode: fs.ModeDir}
	r := route{node: folder, real: "/"}
	for rest := path; rest != ""; {
		if !r.mode.IsDir() {
			r.node, r.real = node{}, filepath.Join(r.real, rest)
			break
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			r.node, r.real = folder, filepath.Dir(r.real)
			continue
		}
		next := child(r.real, name)
		n := k.lstat(next)
		if n.target == "" {
			r.node, r.real = n, next
			continue
		}
		if len(r.links) == maxLinks {
			return route{}
		}
		r.links = append(r.links, Link{next, n.target})
		r.planted = r.planted || hostpath.Within(next, k.workspace)
		if rest = strings.TrimSuffix(n.target+"/"+rest, "/"); filepath.IsAbs(n.target) {
			r.real = "/"
		}
	}
	return r
}

// entries returns a folder's entries, sorted; none if it cannot be read.
func entries(dir string) []fs.DirEntry {
	list, _ := os.ReadDir(dir)
	return list
}

// names lists a folder.
func (k *disk) names(dir string) []string {
	names, ok := k.listings[dir]
	if !ok {
		for _, entry := range entries(dir) {
			names = append(names, entry.Name())
		}
		k.listings[dir] = names
	}
	return names
}

// glob returns the paths beneath dir that match a pattern. A part without
// wildcards is taken on trust, so not every path need exist.
func (k *disk) glob(dir, pattern string) []string {
	first, rest, more := strings.Cut(pattern, "/")
	var found []string
	if !strings.ContainsAny(first, "*[") {
		found = []string{filepath.Join(dir, first)}
	} else {
		for _, name := range k.names(dir) {
			if ok, _ := path.Match(first, name); ok {
				found = append(found, child(dir, name))
			}
		}
	}
	if !more {
		return found
	}
	var deeper []string
	for _, next := range found {
		deeper = append(deeper, k.glob(next, rest)...)
	}
	return deeper
}

// holding returns the paths in dir that exist and match one of the patterns.
// One listing of dir rules most of them out.
func (k *disk) holding(dir string, patterns ...string) []string {
	var found []string
	names := k.names(dir)
	for _, pattern := range patterns {
		if first, _, _ := strings.Cut(pattern, "/"); slices.Contains(names, first) {
			for _, path := range k.glob(dir, pattern) {
				if k.lstat(path).exists {
					found = append(found, path)
				}
			}
		}
	}
	return found
}

// readSmall returns the text of a small regular file. It does not wait on a
// pipe that was left in the file's place.
func readSmall(path string) (string, bool) {
	file, _, err := regularfile.Open(os.OpenFile, path, os.O_RDONLY)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	return string(data), err == nil && len(data) <= maxFileSize
}

// assignments reads the "name = value" lines of a file.
func assignments(path string) map[string]string {
	text, _ := readSmall(path)
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, "="); ok {
			values[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return values
}
