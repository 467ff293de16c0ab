package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// prefix marks the folders that Create makes, and so those that Remove removes.
const prefix = "creel-box-"

// Create makes a group that holds as much of want as can be had. The name is
// letters, digits, '.', '_' and '-', and must be unique on the machine.
func Create(name string, want Limits) *Group {
	g := &Group{}
	want = want.normal()
	controllers := want.controllers()
	if len(controllers) == 0 {
		return g
	}
	if !validName(name) {
		g.explain(fmt.Errorf("%q cannot name a cgroup", name), controllers...)
		return g
	}
	places, err := ownPlaces()
	if err != nil {
		g.explain(err, controllers...)
		return g
	}
	var rest []string
	for _, controller := range controllers {
		if own, ok := places[controller]; !ok {
			rest = append(rest, controller)
		} else if err := g.limitV1(own, prefix+name, controller, want); err != nil {
			g.explain(err, controller)
		}
	}
	if len(rest) > 0 {
		g.limitV2(places[unifiedKey], prefix+name, rest, want)
	}
	return g
}

// Entry opens the ways into the group, which the caller must close. unified,
// if not nil, is a folder for CLONE_INTO_CGROUP. To each of tasks the child
// writes "0", which moves the writing thread alone: that must be the thread
// that goes on to call execve. The kernel judges such a write by who opened
// the file, so the child may have any uid.
func (g *Group) Entry() (unified *os.File, tasks []*os.File, err error) {
	for _, dir := range g.Dirs {
		if dir == g.unified {
			unified, err = open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
		} else {
			var file *os.File
			file, err = open(filepath.Join(dir, "tasks"), unix.O_WRONLY)
			tasks = append(tasks, file)
		}
		if err != nil {
			for _, file := range append(tasks, unified) {
				file.Close() // Close accepts a nil file
			}
			return nil, nil, err
		}
	}
	return unified, tasks, nil
}

// Remove removes a group's folders once its processes are gone. Missing ones
// are no error. It refuses any folder that Create could not have made.
func Remove(dirs []string) error {
	var errs []error
	for _, dir := range dirs {
		if err := remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("remove the cgroup %s: %w", dir, err))
		}
	}
	return errors.Join(errs...)
}

// Sweep removes the empty groups beside this one that Create made long enough ago
// for their first process to have come and gone, as when a sandbox ended itself.
func (g *Group) Sweep() {
	for _, dir := range g.Dirs {
		siblings, _ := os.ReadDir(filepath.Dir(dir))
		for _, sibling := range siblings {
			if !strings.HasPrefix(sibling.Name(), prefix) {
				continue
			}
			if info, err := sibling.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
				_ = unix.Rmdir(filepath.Join(filepath.Dir(dir), sibling.Name())) // the kernel keeps one that is in use
			}
		}
	}
}

// OOMKills counts the group's processes that were killed for want of memory.
func OOMKills(dirs []string) int64 {
	var kills int64
	for _, dir := range dirs {
		kills += counter(dir, "memory.events", "oom_kill") + counter(dir, "memory.oom_control", "oom_kill")
	}
	return kills
}

func remove(dir string) error {
	name, ours := strings.CutPrefix(filepath.Base(dir), prefix)
	if !ours || !validName(name) || !filepath.IsAbs(dir) || filepath.Clean(dir) != dir {
		return errors.New("it is not one of Creel's")
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	if stat.Type != unix.CGROUP_SUPER_MAGIC && stat.Type != unix.CGROUP2_SUPER_MAGIC {
		return errors.New("it is not in a cgroup file system")
	}
	// A killed process keeps its group busy until the kernel has torn it down.
	const longestPause = 256 * time.Millisecond
	for pause := time.Millisecond; ; pause *= 2 {
		if err := unix.Rmdir(dir); !errors.Is(err, unix.EBUSY) || pause > longestPause {
			return err
		}
		time.Sleep(pause)
	}
}

// mkdir adds a folder to the group. Controllers may share a hierarchy, and so
// a folder.
func (g *Group) mkdir(dir string) error {
	if slices.Contains(g.Dirs, dir) {
		return nil
	}
	err := os.Mkdir(dir, 0o755)
	if errors.Is(err, fs.ErrExist) {
		// One left by a crash has old limits and counts. One in use stays.
		if err := unix.Rmdir(dir); err != nil {
			return fmt.Errorf("%s is in use: %w", dir, err)
		}
		err = os.Mkdir(dir, 0o755)
	}
	if err == nil {
		g.Dirs = append(g.Dirs, dir)
	}
	return err
}

// holdSwap records the outcome of capping swap, after memory has been capped.
func (g *Group) holdSwap(want Limits, err error) {
	g.Held.MemoryAndSwap = want.MemoryAndSwap
	if errors.Is(err, fs.ErrNotExist) {
		var info unix.Sysinfo_t
		if unix.Sysinfo(&info) == nil && info.Totalswap == 0 {
			return // there is nothing to cap
		}
		err = errors.New("the kernel does not account for swap; boot it with swapaccount=1")
	}
	if err != nil {
		g.Held.MemoryAndSwap = -1
		g.explain(err, "swap")
	}
}

func (g *Group) explain(err error, limits ...string) {
	if g.Why != "" {
		g.Why += "\n"
	}
	g.Why += fmt.Sprintf("no %s limit: %v", strings.Join(limits, " or "), err)
	if g.reasons == nil {
		g.reasons = map[string]string{}
	}
	for _, limit := range limits {
		g.reasons[limit] = err.Error()
	}
}

func validName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && strings.Trim(name, allowed) == ""
}
