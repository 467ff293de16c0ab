package tree

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// gitFolderPrefix begins the name of each Folder that is a git directory.
const gitFolderPrefix = "git-"

// GitFolder is the Name for a folder that is a git directory.
func GitFolder(id string) string { return gitFolderPrefix + id }

// role is what a path is to git.
type role byte

const (
	roleWork     role = iota // outside every git directory
	roleOwn                  // a lock or a cache, which never crosses
	roleOutward              // git may run it or be led elsewhere by it, so it never comes back
	roleGitDir               // a git directory, or a folder of them
	roleObject               // named by its content, and never changed
	roleTable                // of references; likewise, but it is deleted when it has been merged
	roleIndex                // the staged files
	roleRefStore             // packed-refs, or the list of tables
	roleRef                  // a branch or a tag
	roleHead                 // what is checked out
	roleState                // logs, and what a merge or a rebase keeps
)

// pointsToObjects reports whether git needs other files for this one to be whole.
func (r role) pointsToObjects() bool { return r >= roleIndex }

type gitPath struct {
	role role
	// dir is the path of the git directory, and nested says that it belongs to another.
	dir    string
	nested bool
}

// name returns a path as git knows it.
func (g gitPath) name(path string) string { return strings.TrimPrefix(path, g.dir+"/") }

// common returns the git directory that has its objects and branches.
func (g gitPath) common() string {
	if above, found := strings.CutSuffix(parent(g.dir), "/worktrees"); found && g.nested {
		return above
	}
	return g.dir
}

func (g gitPath) isRebasePlan(path string) bool {
	return g.role == roleState && slices.Contains([]string{"rebase-merge/git-rebase-todo", "sequencer/todo"}, fold(g.name(path)))
}

// gitRoles has the names in a git directory. Any other is outward.
var gitRoles = func() map[string]role {
	roles := map[string]role{"lfs": roleObject, "HEAD": roleHead, "index": roleIndex, "packed-refs": roleRefStore, "refs": roleRef, "objects": roleObject, "reftable": roleTable}
	for role, names := range map[role]string{
		roleOutward: "config config.worktree hooks info commondir gitdir locked",
		roleOwn:     "gc.pid gc.log fsmonitor--daemon fsmonitor--daemon.ipc",
		roleState: `logs shallow rr-cache rebase-merge rebase-apply sequencer ORIG_HEAD FETCH_HEAD MERGE_HEAD REBASE_HEAD REVERT_HEAD
			CHERRY_PICK_HEAD AUTO_MERGE MERGE_MSG MERGE_MODE MERGE_RR MERGE_AUTOSTASH SQUASH_MSG COMMIT_EDITMSG BISECT_LOG BISECT_START
			BISECT_TERMS BISECT_NAMES BISECT_HEAD BISECT_EXPECTED_REV BISECT_ANCESTORS_OK`,
	} {
		for name := range strings.FieldsSeq(names) {
			roles[name] = role
		}
	}
	return roles
}()

// isNamed compares as the most forgiving file system would: macOS ignores case, and some characters.
func isNamed(name, want string) bool {
	return len(name) >= len(want) && (name[0] == want[0] || name[0] >= utf8.RuneSelf || want[0] != '.') && fold(name) == want
}

func fold(name string) string {
	return strings.ToLower(strings.ToUpper(strings.Map(func(r rune) rune {
		if 0x200c <= r && r <= 0x200f || 0x202a <= r && r <= 0x202e || 0x206a <= r && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name)))
}

func classify(path string) gitPath {
	start := 0
	for name := range strings.SplitSeq(path, "/") {
		end := start + len(name)
		switch {
		case start == 0 && strings.HasPrefix(name, gitFolderPrefix), name == ".git":
			return classifyWithin(path[:end], strings.Split(path[end:], "/")[1:])
		case start > 0 && (name[0] == '.' || name[0] >= 0x80) && isNamed(name, ".git"):
			return gitPath{role: roleOutward, dir: path[:end]}
		}
		start = end + 1
	}
	return gitPath{}
}

func classifyWithin(dir string, names []string) gitPath {
	p := gitPath{role: roleGitDir, dir: dir}
	for len(names) > 0 && (names[0] == "modules" || names[0] == "worktrees") {
		// A submodule's name may hold slashes, so it ends where git's own names begin.
		end := min(2, len(names))
		for end < len(names) && gitRoles[names[end]] == roleWork && names[end] != "modules" && names[end] != "worktrees" {
			end++
		}
		p.dir, p.nested, names = p.dir+"/"+strings.Join(names[:end], "/"), true, names[end:]
	}
	if len(names) == 0 {
		return p
	}
	last := names[len(names)-1]
	switch p.role = gitRoles[names[0]]; {
	case strings.HasSuffix(last, ".lock"), names[0] == "info" && last == "refs", p.role == roleObject && slices.ContainsFunc(names, isUnfinished):
		p.role = roleOwn
	case p.role == roleObject && len(names) > 1 && isNamed(names[1], "info"):
		if p.role = roleOwn; last == "info" || last == "alternates" {
			p.role = roleOutward
		}
	case p.role == roleObject && strings.HasPrefix(last, "multi-pack-index"):
		p.role = roleOwn
	case p.role == roleTable && last == "tables.list":
		p.role = roleRefStore
	case strings.HasPrefix(names[0], "sharedindex."):
		p.role = roleTable
	case p.role == roleWork, slices.ContainsFunc(names, func(name string) bool { return isNamed(name, ".git") }):
		p.role = roleOutward
	}
	return p
}

func isUnfinished(name string) bool {
	return strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".tmp-")
}

// isGitsOwn reports whether a path in a git directory that is a Folder is git's. Work trees may lie there too.
func isGitsOwn(path string) bool {
	first, _, _ := strings.Cut(inFolder(path), "/")
	return gitRoles[first] != roleWork || first == "modules" || first == "worktrees" || strings.HasPrefix(first, "sharedindex.")
}
