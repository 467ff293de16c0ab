// Package files carries out the file tools: Read, Write, Edit, Patch and List.
// It runs in the guest, with the view and the rights of a command, and is safe
// for concurrent use. Every error is a *fault.Error that says what to do.
package files

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/wire"
)

// Resolve returns the absolute form of path, which need not exist; an empty path
// is the working directory. Links stay in it, except that `link/..` is the parent
// of the link's target, as it is to the kernel. It enforces paths.Within and paths.Never.
func Resolve(paths wire.Paths, path string) (string, error) {
	t := newTree(paths)
	abs, err := t.absolute(path)
	if err == nil && len(paths.Within)+len(paths.Never) > 0 {
		_, err = t.confined(abs, true)
	}
	if err != nil {
		return "", explain(err, path)
	}
	return abs, nil
}

func (t *tree) absolute(path string) (string, error) {
	switch {
	case strings.ContainsRune(path, 0):
		return "", fault.Input.Errorf("the path %q holds a NUL byte", path).WithFix("remove it")
	case len(path) >= unix.PathMax:
		return "", unix.ENAMETOOLONG
	case t.paths.Home != "" && (path == "~" || strings.HasPrefix(path, "~/")):
		path = t.paths.Home + path[1:]
	case !filepath.IsAbs(path):
		path = t.paths.Workdir + "/" + path
	}
	up := strings.LastIndex(path+"/", "/../")
	if up < 0 {
		return filepath.Clean(path), nil
	}
	up += len("/..")
	dir, err := t.walk(path[:up], true)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir.path, path[up:]), nil
}

// confined is walk for a path that a caller gave.
func (t *tree) confined(abs string, follow bool) (*entry, error) {
	// The roots are found first, since a patch may go on to move a link among them.
	for _, within := range t.paths.Within[len(t.roots):] {
		root, err := t.walk(within, true)
		if err != nil {
			return nil, err
		}
		t.roots = append(t.roots, strings.TrimSuffix(root.path, "/")+"/")
	}
	e, err := t.walk(abs, follow)
	if err != nil {
		return nil, err
	}
	if t.isCreels(e.path) {
		return nil, fault.Policy.Errorf("%s belongs to Creel's own state, which no tool may touch", abs).
			WithFix("ask the user, who can change it with `creel config` or `creel approvals`")
	}
	if len(t.roots) == 0 {
		return e, nil
	}
	for _, root := range t.roots {
		if strings.HasPrefix(e.path+"/", root) {
			return e, nil
		}
	}
	what := abs
	if e.path != abs {
		what += ", which leads to " + e.path + ","
	}
	rule, allowed := cmp.Or(t.paths.Rule, "the policy"), strings.Join(t.paths.Within, ", ")
	return nil, fault.Policy.Errorf("%s is outside %s, and %s keeps this tool inside", what, allowed, rule).
		WithFix("use a path under %s, or ask the user to change %s", allowed, rule)
}

func (t *tree) isCreels(path string) bool {
	return slices.ContainsFunc(t.paths.Never, func(never string) bool {
		keptThere := hostpath.Within(t.paths.Workdir, never) && hostpath.Within(path, t.paths.Workdir)
		return hostpath.Within(path, never) && !keptThere
	})
}

// checkProtected does for a host what read-only mounts do in a sandbox.
func (t *tree) checkProtected(path string) error {
	for part := path; len(t.paths.Protect) > 0 && part != t.paths.Workdir && hostpath.Within(part, t.paths.Workdir); part = filepath.Dir(part) {
		for _, glob := range t.paths.Protect {
			if doublestar.MatchUnvalidated(glob, strings.TrimPrefix(part[len(t.paths.Workdir):], "/")) {
				return fault.Policy.Errorf("%s is protected (it matches %s), because programs on the host run such files unasked", path, glob).
					WithFix("ask the user to change it; the list, apart from .git, is sandbox.protect")
			}
		}
	}
	return nil
}

// needFile refuses a path whose spelling rules out a file.
func needFile(path string) error {
	if path == "" {
		return fault.Input.Errorf("the path is empty").WithFix("name a file, by an absolute path or one from the working directory")
	}
	if strings.HasSuffix(path, "/") || strings.HasSuffix(path, "/.") {
		return unix.EISDIR
	}
	return nil
}
