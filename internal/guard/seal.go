package guard

import (
	"bytes"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/hostpath"
)

// maxRemembered is the largest file that the record can put back. Hooks are
// scripts; a larger one that changes is only taken away.
const maxRemembered = 128 << 10

// hookNames are the hooks of githooks(5).
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit
	prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push
	pre-receive update proc-receive post-receive post-update reference-transaction
	push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman
	p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`

// content is a link, a small file or the stamp of any other. The zero value
// stands for a folder or for nothing.
type content struct {
	Link  string      `json:"link,omitempty"`
	Mode  fs.FileMode `json:"mode,omitempty"`
	Data  []byte      `json:"data,omitempty"`
	Stamp string      `json:"stamp,omitempty"`
}

func (c content) same(other content) bool {
	return c.Link == other.Link && c.Stamp == other.Stamp &&
		c.Mode&0o100 == other.Mode&0o100 && (c.Mode == 0) == (other.Mode == 0) && bytes.Equal(c.Data, other.Data)
}

func (a *audit) contentOf(path string) content {
	s := a.look(path)
	if !s.exists() || s.isDir() || s.link != "" {
		return content{Link: s.link}
	}
	if s.Size <= maxRemembered && s.Mode&unix.S_IRUSR != 0 {
		if data, ok := a.read(path); ok {
			return content{Mode: fs.FileMode(a.look(path).Mode).Perm(), Data: data}
		}
	}
	return content{Stamp: a.watch(path).stamp()}
}

// settle makes the file or link at a real, guarded path agree with the record.
// It reports whether it was the record that gave way.
func (a *audit) settle(path string) (adopted bool) {
	now, was := a.contentOf(path), a.record.Sealed[path]
	none := now.same(content{})
	switch {
	case now.same(was):
	case a.byHost(path):
		if a.record.Sealed[path] = now; none {
			delete(a.record.Sealed, path)
		}
		return true
	case none && (was.Link == "" || !a.trusted || a.tree.inDependency(path)):
		// What is gone runs nothing, and what is not held may be deleted.
	default:
		a.undo(path, was, "")
	}
	return false
}

// follow resolves a path that the host relies on, putting right each link on
// the way that a sandbox could have made, changed or removed.
func (a *audit) follow(path string) (reached string, ok bool) {
	return hostpath.Follow(path, func(step string) (string, bool) {
		if (a.look(step).link != "" || a.record.Sealed[step].Link != "") && a.tree.guarded(step) {
			a.settle(step)
		}
		s := a.look(step)
		return s.link, s.exists()
	})
}

// seal keeps the file or folder that path leads to as the host left it.
func (a *audit) seal(path string) {
	path, ok := a.follow(path)
	if !ok || !a.tree.guarded(path) || a.sealed[path] || a.tooWide(path) {
		return
	}
	a.sealed[path] = true
	if a.look(path).isDir() {
		a.sealEntries(path)
	} else {
		a.settle(path)
	}
	a.hold(path, true)
}

// tooWide reports whether sealing a folder would stop all work in it.
func (a *audit) tooWide(dir string) bool {
	return hostpath.Within(a.tree.workspace, dir) || a.repos[dir] != nil
}

func (a *audit) sealEntries(dir string) {
	for _, entry := range a.list(dir) {
		name := entry.Name()
		if name == ".git" || strings.HasSuffix(name, ".sample") || strings.Contains(name, disabledSuffix) {
			continue
		}
		path, adopting := dir+"/"+name, a.adopting
		if entry.Type() == fs.ModeSymlink && a.tree.guarded(path) && a.settle(path) {
			a.adopting = true // the host has just linked a hook, and so vouches for its target
		}
		a.seal(path)
		a.adopting = adopting
	}
}

// sealHooks seals a folder of hooks and returns its real path, or "".
func (a *audit) sealHooks(path string) string {
	dir, ok := a.follow(path)
	switch {
	case !ok:
		return ""
	case a.tooWide(dir):
		for name := range strings.FieldsSeq(hookNames) {
			if hook, ok := a.follow(dir + "/" + name); ok && !a.look(hook).isDir() {
				a.seal(hook)
			}
		}
	case a.tree.guarded(dir):
		a.seal(dir)
	case a.look(dir).isDir():
		a.sealEntries(dir) // its links may lead into the workspace
	}
	return dir
}
