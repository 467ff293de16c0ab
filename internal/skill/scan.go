package skill

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/creel/creel/internal/hostpath"
)

const (
	maxDepth = 6 // of a skill's folder beneath its root, as in OpenClaw
	// maxEntries bounds the names that are read under one root.
	maxEntries = 10_000
	maxLinks   = 40 // the kernel's own bound
)

// search says where to look. It holds all that a scan depends on, but for the disk.
type search struct {
	roots       []string // the first wins a name
	managed     string   // the root whose links may lead anywhere
	linkTargets []string
	writable    []string // not to be looked into
	path        []string
}

// found is a skill, with what the disk has to say about it.
type found struct {
	manifest
	dir     string
	problem string // why it cannot be used at all
	lacks   string // the programs that are missing
}

type scanner struct {
	search
	*scan
	named    map[string]string // the folder that has each name
	visited  map[string]bool
	programs map[string]bool
	pathDirs func() []string // watched only if some skill needs a program

	// Of the root that is being read:
	bounds []string // where its links may lead
	budget int
}

func (where search) read() *scan {
	s := &scanner{search: where, scan: newScan(), named: map[string]string{}, visited: map[string]bool{}, programs: map[string]bool{}}
	s.writable, s.linkTargets = realPaths(where.writable), realPaths(where.linkTargets)
	s.pathDirs = sync.OnceValue(func() (dirs []string) {
		for _, dir := range where.path {
			if resolved, ok := s.follow("/", dir); ok && filepath.IsAbs(dir) {
				dirs = append(dirs, resolved)
			}
		}
		return dirs
	})
	for _, root := range where.roots {
		if dir, ok := s.follow("/", root); ok {
			s.bounds, s.budget = append([]string{dir}, s.linkTargets...), maxEntries
			if root == where.managed {
				s.bounds = []string{"/"}
			}
			s.folder(dir, 0)
		}
	}
	return s.scan
}

func realPaths(paths []string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		resolved[i] = hostpath.Real(path)
	}
	return resolved
}

// follow returns the real path of name, from the real folder dir. It fails if that is missing,
// or if any step on the way is writable: whoever can change a link chooses where it leads.
func (s *scanner) follow(dir, name string) (path string, ok bool) {
	s.watch(filepath.Join(dir, name))
	path, rest := dir, strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(path, rest[0])
		info, err := os.Lstat(next)
		if rest = rest[1:]; err != nil || hostpath.WithinAny(next, s.writable) {
			return "", false
		}
		if info.Mode()&os.ModeSymlink == 0 {
			path = next
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return "", false
		}
		if filepath.IsAbs(target) {
			path = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return path, true
}

// folder reads a real folder as a skill, or else as a group of skills.
func (s *scanner) folder(dir string, depth int) {
	if s.visited[dir] {
		return
	}
	s.visited[dir] = true
	if _, err := os.Lstat(filepath.Join(dir, manifestName)); err == nil {
		if file, ok := s.follow(dir, manifestName); ok {
			delete(s.watched, dir) // the file's own stat tells all
			s.add(dir, file)
		}
		return
	}
	if depth == maxDepth {
		return
	}
	for _, name := range s.subfolders(dir) {
		if inner, ok := s.follow(dir, name); ok && hostpath.WithinAny(inner, s.bounds) {
			s.folder(inner, depth+1)
		}
	}
}

func (s *scanner) subfolders(dir string) (names []string) {
	// O_DIRECTORY keeps a named pipe from being opened.
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(s.budget + 1)
	if len(entries) > s.budget {
		s.budget = 0
		s.skills = append(s.skills, found{manifest: manifest{name: filepath.Base(dir)}, dir: dir,
			problem: fmt.Sprintf("it was not searched, since its root holds more than %d entries", maxEntries)})
		return nil
	}
	s.budget -= len(entries)
	for _, entry := range entries {
		if name := entry.Name(); entry.Type()&(os.ModeDir|os.ModeSymlink) != 0 && name[0] != '.' && name != "node_modules" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *scanner) add(dir, file string) {
	skill := found{dir: dir}
	var err error
	if !hostpath.Within(file, dir) {
		skill.problem = manifestName + " is a link out of the folder"
	} else if skill.manifest, err = readManifest(file); err != nil {
		skill.problem = manifestName + " cannot be used: " + err.Error()
	}
	skill.name = cmp.Or(skill.name, filepath.Base(dir))
	switch first, taken := s.named[skill.name]; {
	case skill.problem != "":
	case taken:
		skill.problem = "the skill in " + first + " has the same name"
	default:
		s.named[skill.name], skill.lacks = dir, s.lacks(skill.manifest)
	}
	s.skills = append(s.skills, skill)
}

func (s *scanner) lacks(m manifest) string {
	for _, name := range m.bins {
		if !s.onPath(name) {
			return name + " is not on PATH"
		}
	}
	if m.anyBins != nil && !slices.ContainsFunc(m.anyBins, s.onPath) {
		return "none of " + strings.Join(m.anyBins, ", ") + " is on PATH"
	}
	return ""
}

func (s *scanner) onPath(name string) bool {
	has, known := s.programs[name]
	if !known {
		has = plainName(name) && slices.ContainsFunc(s.pathDirs(), func(dir string) bool {
			path := filepath.Join(dir, name)
			if _, err := os.Lstat(path); err != nil {
				return false
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return true
			}
			s.watch(path) // chmod does not change the folder
			return false
		})
		s.programs[name] = has
	}
	return has
}
