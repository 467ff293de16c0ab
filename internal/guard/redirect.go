package guard

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
)

// checkRedirect checks a .git or commondir file or link, and returns the folder
// that it leads to, or "".
func (a *audit) checkRedirect(path, prefix string) string {
	if _, sealed := a.record.Sealed[path]; !sealed && !a.trusted {
		if !a.look(path).exists() {
			return ""
		}
		foreign := !a.adopting || a.previous.Foreign[path] == identify(path)
		if dir, ok := a.staysInside(path, prefix); foreign && ok {
			a.record.Foreign[path] = identify(path)
			return a.folderOrNone(dir)
		}
	}
	target, ok := a.follow(path)
	if ok && !a.look(target).isDir() {
		a.seal(target)
		data, _ := a.read(target)
		named := gitrepo.Redirect(data, prefix)
		if named == "" {
			return ""
		}
		target, _ = a.follow(gitrepo.Join(filepath.Dir(path), named))
	}
	return a.folderOrNone(target)
}

func (a *audit) folderOrNone(path string) string {
	if path == "" || !a.look(path).isDir() {
		return ""
	}
	return path
}

// staysInside reports whether a redirect of the sandbox's leads nowhere, or to
// a folder that is audited.
func (a *audit) staysInside(path, prefix string) (dir string, ok bool) {
	if a.look(path).link != "" {
		dir, ok = a.inside(path)
		return dir, ok && prefix != "" && (a.look(dir).isDir() || a.look(dir).absent())
	}
	data, ok := a.read(path)
	named := gitrepo.Redirect(data, prefix)
	if named == "" {
		return "", ok
	}
	base := filepath.Dir(path)
	if dir, ok = a.inside(gitrepo.Join(base, named)); ok {
		return dir, true
	}
	if named = a.localise(base, named); named == "" {
		return "", false
	}
	if a.rewrite(path, []byte(prefix+named+"\n")) != nil {
		return "", false
	}
	return a.inside(gitrepo.Join(base, named))
}

// inside resolves a path and reports whether it stays in the guarded trees. A
// link outside them, such as /proc/self/cwd, may mean something else to git.
func (a *audit) inside(path string) (reached string, ok bool) {
	reached, _ = hostpath.Follow(path, func(step string) (string, bool) {
		s := a.look(step)
		return s.link, s.exists() && (s.link == "" || a.tree.guarded(step))
	})
	s := a.look(reached)
	return reached, a.tree.guarded(reached) && len(reached) <= maxPath && (s.absent() || s.exists() && s.link == "")
}

// localise turns a path that only a sandbox can follow into one relative to
// base, which works on both sides. It returns "" for any other.
func (a *audit) localise(base, path string) string {
	seenAt, workspace := a.options.SeenAt, a.tree.workspace
	path = filepath.Clean(path)
	if a.adopting || seenAt == "" || !hostpath.Within(path, seenAt) || !hostpath.Within(base, workspace) {
		return ""
	}
	path = workspace + path[len(seenAt):]
	if _, ok := a.inside(path); !ok {
		return ""
	}
	relative, _ := filepath.Rel(base, path)
	return relative
}

// checkAlternates removes new object stores outside the guarded trees, which
// the next sandbox would be given to read.
func (a *audit) checkAlternates(objects string) {
	a.vet(objects+"/info/alternates", false, func(data []byte, allowed []string, permit func(string) bool) []byte {
		return mapLines(data, func(line string) string {
			store := strings.TrimSuffix(line, "\n")
			if store == "" || store[0] == '#' {
				return line
			}
			path := gitrepo.Join(objects, store)
			if _, ok := a.inside(path); ok && store[0] != '"' {
				return line
			}
			if relative := a.localise(objects, store); relative != "" && !slices.Contains(allowed, store) {
				return relative + "\n"
			}
			if !permit(store) {
				return ""
			}
			a.follow(path)
			return line
		})
	})
}
