// Package gitrepo reads a repository's layout and the user's git settings from
// git's own files. It avoids starting git, for speed and because a sandbox may
// have written those files.
package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// Layout is what git needs, beyond the workspace, to work in it.
type Layout struct {
	// Top is the real path of the work tree's root, which may lie above the
	// workspace. It is empty if the workspace is in no repository.
	Top string
	// GitDir is this work tree's git directory.
	GitDir string
	// Outside holds the git directories outside the workspace that git writes
	// to. None is nested in another, but one may contain the workspace.
	Outside []string
	// Borrowed holds the object stores outside the workspace that git reads.
	Borrowed []string
	// InPlace is set if git works only with the workspace at its host path.
	InPlace bool
}

// maxBorrowed bounds the mounts that alternates can ask for.
const maxBorrowed = 16

// Find returns the layout of the repository that holds workspace. It does not
// look in home or above, where a repository is one of dotfiles. A layout that
// is broken, or that leads to another work tree's repository, counts as none.
func Find(workspace, home string) (Layout, error) {
	resolved, err := filepath.EvalSymlinks(workspace)
	if err != nil {
		return Layout{}, fault.Input.Errorf("cannot open the workspace: %w", err).
			WithFix("name a folder that exists with --workspace")
	}
	workspace, home = resolved, realPath(home)
	for top := workspace; top != "/" && !hostpath.Within(home, top); top = filepath.Dir(top) {
		// Git would pass over a broken .git. Doing so here would let a sandbox
		// reach the repository above by breaking its own.
		if _, err := os.Lstat(top + "/.git"); err == nil {
			return layoutAt(top, workspace, home), nil
		}
	}
	return Layout{}, nil
}

func layoutAt(top, workspace, home string) Layout {
	dotGit := top + "/.git"
	named := Redirect(read(dotGit), GitFilePrefix)
	gitDir := realPath(dotGit)
	if named != "" {
		gitDir = realPath(Join(top, named))
	} else {
		named, _ = os.Readlink(dotGit)
	}
	common := commonDir(gitDir)
	if !isGitDir(common) {
		return Layout{}
	}
	var config []Entry
	if common == gitDir {
		config = readConfig(common + "/config")
	}
	config = append(config, readConfig(gitDir+"/config.worktree")...)

	layout := Layout{Top: top, GitDir: gitDir}
	outside := !hostpath.Within(common, workspace)
	if outside {
		if hostpath.Within(home, common) || !ownedLike(common, workspace) || !belongsTo(top, gitDir, common, config) {
			return Layout{}
		}
		layout.Outside = []string{common}
	}
	layout.InPlace = top != workspace || lookup(config, "core.worktree") != "" ||
		outside && !filepath.IsAbs(named)
	layout.borrow(common+"/objects", workspace)
	return layout
}

// commonDir returns the directory that holds gitDir's objects, or "". Git keeps
// a linked work tree's directory in <common>/worktrees, so a commondir file
// that says otherwise was not written by git.
func commonDir(gitDir string) string {
	named := Redirect(read(gitDir+"/commondir"), "")
	if named == "" {
		return gitDir
	}
	common := realPath(Join(gitDir, named))
	if filepath.Dir(gitDir) != common+"/worktrees" {
		return ""
	}
	return common
}

// belongsTo reports whether gitDir is the git directory of the work tree top,
// judging only by files in gitDir, which a sandbox in top could not have planted.
func belongsTo(top, gitDir, common string, config []Entry) bool {
	if gitDir == top+"/.git" {
		return gitDir == common
	}
	if gitDir != common {
		// Only the folder is resolved: a planted link to another work tree's
		// .git file must not count as that file.
		dir, name := filepath.Split(Join(gitDir, Redirect(read(gitDir+"/gitdir"), "")))
		return name == ".git" && realPath(dir) == top
	}
	if worktree := lookup(config, "core.worktree"); worktree != "" {
		return realPath(Join(gitDir, worktree)) == top
	}
	// --separate-git-dir and a .git symlink leave no link back, so all that can
	// be ruled out is what is plainly someone else's. The guard covers the rest.
	return !strings.Contains(gitDir+"/", "/.git/") && !isTrue(lookup(config, "core.bare"))
}

// borrow adds the stores that an object store names as alternates, and theirs.
func (l *Layout) borrow(objects, workspace string) {
	seen := []string{objects}
	for i := 0; i < len(seen); i++ {
		for line := range strings.SplitSeq(string(read(seen[i]+"/info/alternates")), "\n") {
			if line == "" || line[0] == '#' || len(seen) > maxBorrowed {
				continue
			}
			store := realPath(Join(seen[i], line))
			if filepath.Base(store) != "objects" || !isGitDir(filepath.Dir(store)) || slices.Contains(seen, store) {
				continue
			}
			seen = append(seen, store)
			if hostpath.Within(store, workspace) || len(l.Outside) > 0 && hostpath.Within(store, l.Outside[0]) {
				continue
			}
			l.Borrowed = append(l.Borrowed, store)
			l.InPlace = l.InPlace || !filepath.IsAbs(line) && hostpath.Within(seen[i], workspace)
		}
	}
}

func isGitDir(dir string) bool {
	for _, name := range []string{"/HEAD", "/objects/", "/refs/"} {
		if _, err := os.Lstat(dir + name); err != nil {
			return false
		}
	}
	return dir != ""
}

// ownedLike refuses a stranger's repository in a shared folder such as /tmp.
func ownedLike(dir, workspace string) bool {
	var theirs, ours syscall.Stat_t
	return syscall.Stat(dir, &theirs) == nil && syscall.Stat(workspace, &ours) == nil &&
		(theirs.Uid == ours.Uid || int(theirs.Uid) == os.Geteuid())
}
