package container

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// bind is one mount that the engine makes. Without a source it is a tmpfs.
type bind struct {
	source, target string
	readOnly       bool
	options        string // of a tmpfs
	// A mask and a hold are mounted over something that is there.
	mask, held bool
}

// flag is never --volume, which would make an empty folder of a source that the engine lacks.
func (b bind) flag() []string {
	fields := []string{"type=bind", "source=" + b.source, "target=" + b.target}
	if b.readOnly {
		fields = append(fields, "readonly")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a Builder cannot fail
	return []string{"--mount", strings.TrimSuffix(line.String(), "\n")}
}

// layout is a container's mounts, parents first, with one for each target.
type layout []bind

// layOut gives each alias a mount of its own, with copies of what is mounted in the original.
func layOut(plan *backend.Plan, s share) layout {
	var binds layout
	for _, m := range plan.Mounts {
		b := bind{source: m.Source, readOnly: m.ReadOnly, options: m.Options}
		if m.Role == backend.RoleHidden {
			info, err := os.Stat(m.Source)
			if err != nil {
				continue
			}
			if b.mask, b.source = true, s.path(emptyFile); info.IsDir() {
				b.source = s.path(emptyFolder)
			}
		}
		targets := m.Targets()
		for _, outer := range plan.Mounts {
			for _, alias := range outer.Aliases {
				if m.Target != outer.Target && hostpath.Within(m.Target, outer.Target) {
					targets = append(targets, hostpath.Rebase(m.Target, outer.Target, alias))
				}
			}
		}
		for _, b.target = range targets {
			binds = binds.with(b)
		}
	}
	return binds.with(s.bind())
}

// with returns the layout with one more mount, which replaces any at its target.
func (l layout) with(b bind) layout {
	at, found := slices.BinarySearchFunc(l, b.target, func(other bind, target string) int { return cmp.Compare(other.target, target) })
	if found {
		return slices.Replace(l, at, at+1, b)
	}
	return slices.Insert(l, at, b)
}

// holder returns the mount in which path lies, which may be at path itself.
func (l layout) holder(path string) bind {
	for _, b := range slices.Backward(l) {
		if hostpath.Within(path, b.target) {
			return b
		}
	}
	return bind{}
}

// inside returns the holds as paths of the container, but for those that another mount covers.
func (l layout) inside(holds []backend.Hold, each func(bind, confine.Hold)) {
	for _, b := range l {
		if b.source == "" || b.readOnly {
			continue
		}
		for _, hold := range backend.Inside(holds, b.source, b.target) {
			if l.holder(hold.Path).target == b.target {
				each(b, hold)
			}
		}
	}
}

// holding returns the layout with a mount for each hold.
func (l layout) holding(holds []backend.Hold) layout {
	held := slices.Clone(l)
	l.inside(holds, func(b bind, hold confine.Hold) {
		held = held.with(bind{source: hostpath.Rebase(hold.Path, b.target, b.source), target: hold.Path, readOnly: hold.ReadOnly, held: true})
	})
	return held
}

// makePoints sees to it that the engine has no mount point to make on the host, where it
// would make it as root. It makes them in the sandbox's own folder, and nowhere else.
func (l layout) makePoints(ownDir string, links map[string]string, owner user) error {
	for path, target := range links {
		if outer := l.holder(path); hostpath.Within(outer.source, ownDir) {
			point := hostpath.Rebase(path, outer.target, outer.source)
			if err := makePoint(outer.source, filepath.Dir(point), true, owner); err != nil {
				return err
			}
			if err := cmp.Or(os.RemoveAll(point), os.Symlink(target, point)); err != nil {
				return err
			}
		}
	}
	for _, b := range l {
		outer := l.holder(filepath.Dir(b.target))
		if outer.source == "" || b.mask {
			continue
		}
		point, isDir := hostpath.Rebase(b.target, outer.target, outer.source), true
		if info, err := os.Stat(b.source); err == nil {
			isDir = info.IsDir()
		}
		if hostpath.Within(outer.source, ownDir) {
			if err := makePoint(outer.source, point, isDir, owner); err != nil {
				return err
			}
		} else if info, err := lookLinkFree(point); err != nil || info.IsDir() != isDir {
			return fault.Sandbox.Errorf("cannot make a sandbox, so nothing was run: the mount at %s has no place to go, since %s is missing, a link or of another kind", b.target, point).
				WithFix(confine.FixMountPoint)
		}
	}
	return nil
}

// makePoint moves aside what an earlier sandbox has left in the way, and follows no link.
func makePoint(top, path string, isDir bool, owner user) error {
	if path == top {
		return nil
	}
	if err := makePoint(top, filepath.Dir(path), true, owner); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	switch {
	case err == nil && info.IsDir() == isDir && info.Mode()&fs.ModeSymlink == 0:
		if isDir && info.Mode()&0o700 != 0o700 {
			return os.Chmod(path, info.Mode()|0o700)
		}
		return nil
	case err == nil:
		err = os.Rename(path, path+".moved")
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	if err == nil && isDir {
		err = os.Mkdir(path, 0o755)
	} else if err == nil {
		err = os.WriteFile(path, nil, 0o644)
	}
	if err != nil {
		return err
	}
	return owner.give(path)
}

// lookLinkFree describes the file at a real path, and fails if a link has been swapped in.
func lookLinkFree(path string) (fs.FileInfo, error) {
	dir, err := hostpath.OpenReal(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) && hostpath.Real(path) == path {
		return os.Lstat(path) // in a folder that can be entered and not listed
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	info, err := dir.Lstat(filepath.Base(path))
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		err = fmt.Errorf("%s has become a link", path)
	}
	return info, err
}
