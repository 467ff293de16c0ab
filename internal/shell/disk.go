package shell

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/hostpath"
)

const (
	maxLinks      = 40 // as Linux has it
	maxComponents = 255
)

// File is a path, and where it leads.
type File struct {
	// Path is absolute, and keeps its links.
	Path string
	// Real has its links resolved, as far as it exists. It is empty where that depends
	// on the process that asks, as under /proc.
	Real string
	// Links are all the links on the way. Aliases are those that name the file itself.
	Links, Aliases []string

	Exists, Regular, Directory bool
	HardLinked                 bool
	ID                         FileID
}

// FileID is the same for all names of one file.
type FileID struct{ device, inode uint64 }

// Identify returns the FileID of what path leads to, or else the zero one.
func Identify(path string) FileID {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return FileID{}
	}
	return idOf(&stat)
}

func idOf(stat *unix.Stat_t) FileID {
	return FileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

// Disk resolves paths, and looks at each name only once. It serves one decision.
type Disk struct{ entries map[string]entry }

type entry struct {
	kind               uint32 // zero if there is none
	shared, anyoneRuns bool
	id                 FileID
	target             string
}

func entryOf(stat *unix.Stat_t) entry {
	kind := uint32(stat.Mode) & unix.S_IFMT //nolint:unconvert // Mode is narrower on macOS
	return entry{kind: kind, shared: stat.Nlink > 1, anyoneRuns: stat.Mode&0o111 == 0o111, id: idOf(stat)}
}

func (d *Disk) entry(path string) entry {
	found, seen := d.entries[path]
	if seen {
		return found
	}
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) == nil {
		if found = entryOf(&stat); found.kind == unix.S_IFLNK {
			found.target, _ = os.Readlink(path)
		}
	}
	if d.entries == nil {
		d.entries = map[string]entry{}
	}
	d.entries[path] = found
	return found
}

// Resolve follows an absolute path as the kernel would, dangling links included.
func (d *Disk) Resolve(path string) File { return d.resolve(path, nil) }

// resolve tells visit of each step that is not a link.
func (d *Disk) resolve(path string, visit func(string)) File {
	file := File{Path: path}
	at, rest, last := "", path, entry{kind: unix.S_IFDIR}
	for steps := 0; rest != ""; steps++ {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if steps > maxComponents || len(name) > unix.NAME_MAX {
			return file
		}
		switch name {
		case "", ".":
			continue
		case "..":
			at = at[:max(0, strings.LastIndexByte(at, '/'))]
			last = d.entry(at + "/")
			continue
		}
		next := at + "/" + name
		if hostpath.Within(next, "/proc") || next == "/dev/fd" {
			return file
		}
		if last = d.entry(next); last.kind != unix.S_IFLNK {
			if at = next; visit != nil {
				visit(at)
			}
			continue
		}
		if file.Links = append(file.Links, next); len(file.Links) > maxLinks || last.target == "" {
			return file
		}
		if last.target[0] == '/' {
			at = ""
		}
		if rest == "" {
			file.Aliases, rest = append(file.Aliases, next), last.target
		} else {
			rest = last.target + "/" + rest
		}
		last = entry{kind: unix.S_IFDIR}
	}
	if file.Real = at; at == "" {
		file.Real = "/"
	}
	file.Exists, file.Regular, file.Directory = last.kind != 0, last.kind == unix.S_IFREG, last.kind == unix.S_IFDIR
	file.HardLinked, file.ID = file.Regular && last.shared, last.id
	return file
}

// Under returns path as seen from dir. It keeps each "..", which may follow a link.
func Under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	for strings.HasPrefix(path, "./") {
		path = strings.TrimLeft(path[2:], "/")
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}

// Look returns the program that a name stands for, if any, and whether an absolute entry
// of PATH gave it. With no dir, it fails if the answer depends on one.
func (d *Disk) Look(name, dir, searchPath string) (path string, onPath, ok bool) {
	if strings.Contains(name, "/") {
		return Under(dir, name), false, dir != "" || name[0] == '/'
	}
	for entry := range strings.SplitSeq(searchPath, ":") {
		absolute := filepath.IsAbs(entry)
		if !absolute && dir == "" {
			return "", false, false
		}
		if path = Under(Under(dir, entry), name); d.executable(path) {
			return path, absolute, true
		}
	}
	return "", false, true
}

func (d *Disk) executable(path string) bool {
	found := d.entry(path)
	if found.kind == unix.S_IFLNK {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil {
			return false
		}
		found = entryOf(&stat)
	}
	return found.kind == unix.S_IFREG && (found.anyoneRuns || unix.Access(path, unix.X_OK) == nil)
}
