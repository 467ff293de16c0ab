package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

var validName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// sandbox is the gateway's record. It lies in sandboxes/WORKSPACE.NAME, beside the files.
type sandbox struct {
	Name, Workspace, Phase, Created string
	Labels                          map[string]string
	Main                            []string
}

func (s *sandbox) path(name string) string {
	return statePath("sandboxes", s.Workspace+"."+s.Name, name)
}

func load(workspace, name string) *sandbox {
	s := &sandbox{Name: name, Workspace: workspace}
	record, err := os.ReadFile(s.path("record"))
	if err != nil || !validName.MatchString(name) {
		return nil
	}
	check(json.Unmarshal(record, s))
	if s.Phase == "Ready" && !s.tell(orderPing) {
		// Unless it has just been stopped or deleted, its main process has ended.
		if again, _ := os.ReadFile(s.path("record")); string(again) != string(record) {
			return load(workspace, name)
		}
		s.Phase = "Error"
	}
	return s
}

// loadAll returns the sandboxes of one workspace, or of all for "".
func loadAll(workspace string) (all []*sandbox) {
	entries, _ := os.ReadDir(statePath("sandboxes"))
	for _, entry := range entries {
		in, name, _ := strings.Cut(entry.Name(), ".")
		if s := load(in, name); s != nil && (workspace == "" || workspace == in) {
			all = append(all, s)
		}
	}
	return all
}

func (s *sandbox) enter(phase string) {
	s.Phase = phase
	check(os.WriteFile(s.path("record.new"), must(json.Marshal(s)), 0o600))
	check(os.Rename(s.path("record.new"), s.path("record")))
}

func (s *sandbox) erase() {
	s.enter("Deleting")
	s.tell(orderHalt)
	check(filepath.WalkDir(s.path("home"), func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			return os.Chmod(path, 0o700) // a command may have taken the right to empty it
		}
		return nil
	}))
	check(os.RemoveAll(s.path("")))
}

// lock keeps other changes out until the result is called, or the program ends.
func lock() (unlock func()) {
	fd := must(syscall.Open(statePath("settings"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0))
	check(syscall.Flock(fd, syscall.LOCK_EX))
	return func() { check(syscall.Close(fd)) }
}
