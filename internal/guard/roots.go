package guard

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

// dependencyFolders hold what a tool fetched or built. Nothing in them is held,
// so that they can be deleted.
var dependencyFolders = []string{
	"node_modules", "bower_components", "vendor", "deps", "_deps", "Pods", "site-packages",
	"venv", ".venv", ".tox", ".terraform", ".cache", "build", ".build", "_build", "target",
}

// roots is the part of the file system that a sandbox can write.
type roots struct {
	workspace string
	tops      []string // none nested in another
	skip      []string
}

func newRoots(options Options) roots {
	r := roots{workspace: options.Workspace}
	all := append([]string{options.Workspace}, options.GitDirs...)
	slices.Sort(all)
	for _, dir := range all {
		if r.topOf(dir) == "" {
			r.tops = append(r.tops, dir)
		}
	}
	for _, dir := range append([]string{options.StateDir}, options.Skip...) {
		// The workspace itself may be kept in Creel's state.
		if r.topOf(dir) != "" && !hostpath.Within(r.workspace, dir) {
			r.skip = append(r.skip, dir)
		}
	}
	return r
}

func (r *roots) topOf(path string) string { return containing(r.tops, path) }

func (r *roots) guarded(path string) bool {
	return r.topOf(path) != "" && containing(r.skip, path) == ""
}

func containing(dirs []string, path string) string {
	for _, dir := range dirs {
		if hostpath.Within(path, dir) {
			return dir
		}
	}
	return ""
}

func (r *roots) inDependency(path string) bool {
	rest, ok := strings.CutPrefix(path, r.workspace+"/")
	return ok && namesDependency(rest)
}

func namesDependency(relative string) bool {
	for name := range strings.SplitSeq(relative, "/") {
		if name == ".git" {
			return false
		}
		if slices.Contains(dependencyFolders, name) {
			return true
		}
	}
	return false
}

// unlocked lists the folders whose owner's permissions are raised for a while,
// so that a sandbox cannot hide or shield a file with chmod.
type unlocked []func()

func (u *unlocked) relock() {
	for _, restore := range slices.Backward(*u) {
		restore()
	}
	*u = nil
}

// enter opens a guarded folder and follows no link on the way. If u is not nil
// it unlocks what it must to have the access wanted.
func (r *roots) enter(dir string, want fs.FileMode, u *unlocked) (*os.Root, error) {
	top := r.topOf(dir)
	if top == "" {
		return nil, &fs.PathError{Op: "enter", Path: dir, Err: fs.ErrInvalid}
	}
	names := strings.Split(dir[len(top):], "/")
	names[0] = top
	var parent *os.Root
	for i, name := range names {
		need := fs.FileMode(0o500)
		if i == len(names)-1 {
			need = want
		}
		child, err := descend(parent, name, need, u)
		if parent != nil {
			parent.Close()
		}
		if err != nil {
			return nil, err
		}
		parent = child
	}
	return parent, nil
}

// descend opens a folder in parent, or by its absolute name if parent is nil.
func descend(parent *os.Root, name string, need fs.FileMode, u *unlocked) (*os.Root, error) {
	stat, chmod, open := os.Lstat, os.Chmod, os.OpenRoot
	if parent != nil {
		stat, chmod, open = parent.Lstat, parent.Chmod, parent.OpenRoot
	}
	info, err := stat(name)
	if err != nil {
		return nil, err
	}
	swapped := &fs.PathError{Op: "enter", Path: name, Err: fs.ErrNotExist}
	if !info.IsDir() {
		return nil, swapped
	}
	raised := u != nil && info.Mode()&need != need && chmod(name, info.Mode()|need) == nil
	child, err := open(name + "/.") // with the dot, a FIFO swapped in cannot block the open
	if err != nil {
		return nil, err
	}
	if opened, err := child.Stat("."); err != nil || !os.SameFile(info, opened) {
		child.Close()
		return nil, swapped
	}
	if raised {
		if file, err := child.Open("."); err == nil {
			*u = append(*u, func() {
				_ = file.Chmod(info.Mode()) // at worst its owner keeps more access
				file.Close()
			})
		}
	}
	return child, nil
}
