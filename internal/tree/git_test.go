package tree

import (
	"slices"
	"strings"
	"testing"
)

const repository = "git init -q; commit base;"

// wantSound checks both repositories, and that the references of each lead to just these commits.
func (s *scene) wantSound(subjects ...string) {
	s.t.Helper()
	s.sync()
	slices.Sort(subjects)
	var states []string
	for _, root := range []string{s.here, s.there} {
		wantEqual(s.t, s.in(root, "git fsck --no-dangling --no-progress; git log --all --format=%s | sort"), strings.Join(subjects, "\n"))
		states = append(states, s.in(root, "git for-each-ref; git status --porcelain --branch"))
	}
	wantEqual(s.t, states[1], states[0])
}

func TestCommitsCrossBothWays(t *testing.T) {
	s := newScene(t, repository)
	wantEqual(t, s.exec("test -z \"$(git status -s)\"; commit one; git tag v1; git branch side"), "")
	s.onHost("commit two; git gc -q")
	wantEqual(t, s.exec("commit three; git branch -qd side; git gc -q"), "")
	s.wantSound("base", "one", "two", "three")
	wantEqual(t, s.onHost("git status -s; git branch"), "* main")
}

func TestCommitsOnBothSidesAtOnce(t *testing.T) {
	for name, c := range map[string]struct{ before, here, there string }{
		"one branch":          {},
		"detached":            {before: "git checkout -q --detach"},
		"packed before":       {before: "git pack-refs --all"},
		"packed here":         {here: "git pack-refs --all"},
		"packed there":        {there: "git pack-refs --all"},
		"gc here":             {here: "git gc -q --prune=now"},
		"gc there":            {there: "git gc -q --prune=now"},
		"gc on both":          {before: "git gc -q", here: "git gc -q --prune=now", there: "git gc -q --prune=now"},
		"other branch":        {there: "git checkout -qb side; git branch -qf main HEAD~"},
		"only a packed tag":   {here: "git pack-refs --all", there: "git tag v1; git reset -q HEAD~; git pack-refs --all"},
		"a branch in the way": {here: "git branch a", there: "git branch a/b; git reset -q HEAD~"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, repository+c.before)
			s.atOnce("commit ours\n"+c.here, "commit theirs\n"+c.there)
			s.wantSound("base", "ours", "theirs")
			wantEqual(t, s.onHost("git log -1 --format=%s; git status -s"), "ours\n?? theirs")
		})
	}
}

func TestStatusOnTheHostIsNoClash(t *testing.T) {
	s := newScene(t, repository)
	wantEqual(t, s.atOnce("touch -t 200101010101 base; git status", "commit theirs"), "")
	s.wantSound("base", "theirs")
	wantEqual(t, s.onHost("git status -s"), "")
}

func TestBranchWaitsForALockedIndex(t *testing.T) {
	s := newScene(t, repository)
	wantText(t, s.atOnce("touch .git/index.lock", "commit theirs"), "git has it locked")
	wantEqual(t, s.onHost("rm .git/index.lock; git log --format=%s; git status -s"), "base\n?? theirs")
	s.wantSound("base", "theirs")
	wantEqual(t, s.onHost("git status -s"), "")
}

func TestBranchWaitsForItsObjects(t *testing.T) {
	const object = `.git/objects/$(echo new | git hash-object --stdin | sed 's,..,&/,')`
	const block = "mkdir -p $(dirname " + object + "); mkfifo " + object
	t.Run("here", func(t *testing.T) {
		s := newScene(t, repository)
		s.atOnce(block, "commit new")
		wantEqual(t, s.onHost("rm "+object+"; git log --format=%s"), "base")
		s.skipRetryPause()
		s.wantSound("base", "new")
	})
	t.Run("there", func(t *testing.T) {
		s := newScene(t, repository)
		s.atOnce("commit new", block)
		wantEqual(t, s.in(s.there, "rm "+object+"; git log --format=%s"), "base")
		s.skipRetryPause()
		s.wantSound("base", "new")
	})
}

func TestStashAndRebase(t *testing.T) {
	s := newScene(t, repository+"git branch side; commit one")
	s.exec("echo edit > base; git stash -q; git checkout -q side; commit two; GIT_SEQUENCE_EDITOR='echo break >>' git rebase -qi main")
	s.onHost("git rebase --continue; git stash pop -q")
	s.wantSound("base", "one", "two")
	wantEqual(t, s.in(s.there, "cat base; git log --format=%s; test ! -e .git/rebase-merge"), "edit\ntwo\none\nbase")
}

func TestRebaseThatRunsACommandStaysThere(t *testing.T) {
	s := newScene(t, repository+"commit one")
	wantText(t, s.exec("GIT_SEQUENCE_EDITOR='printf \"break\\nexec touch ran\\n\" >>' git rebase -qi HEAD~"), "The host may run")
	s.onHost("git rebase --continue || true; test ! -e ran")
}

func TestHostsRepositoryCannotBeUnmade(t *testing.T) {
	for _, script := range []string{
		"rm -rf .git", "rm -rf .git; echo 'gitdir: x' > .git", "rm -rf .git; ln -s x .git", "rm -rf .git/objects",
		"echo junk > .git/HEAD", "rm .git/HEAD; mkdir .git/HEAD",
	} {
		t.Run(script, func(t *testing.T) {
			s := newScene(t, repository+"git checkout -qb side; commit one")
			s.exec(script)
			s.wantSound("base", "one")
			wantEqual(t, s.onHost("git status -sb"), "## side")
		})
	}
}

func TestRepositoryClonedInTheSandbox(t *testing.T) {
	s := newScene(t, repository)
	wantText(t, s.exec("git clone -q . clone; cd clone; commit one"), `"clone/.git/config"`)
	wantEqual(t, s.onHost("cd clone; test ! -e .git/config; test ! -e .git/hooks; git fsck; git status -s; git log --format=%s"), "one\nbase")
	wantEqual(t, s.exec("commit two"), "")
	s.exec("rm clone/.git/HEAD")
	s.exec("rm -rf clone")
	s.wantSound("base", "two")
	s.onHost("test ! -e clone")
}

func TestSubmodulesAndWorkTrees(t *testing.T) {
	s := newScene(t, `(git init -q ../library; cd ../library; commit library);`+repository+`
		git submodule -q add ../library vendor/lib; git commit -qm added; git worktree add -q ../tree`)
	wantEqual(t, s.exec("(cd vendor/lib; commit patch); git commit -qam bumped"), "")
	wantEqual(t, s.onHost("git status -s; cd vendor/lib; git fsck; git log -1 --format=%s"), "patch")
	s.exec("git -C vendor/lib config core.fsmonitor bad; echo /tmp > .git/worktrees/tree/commondir")
	s.exec("git worktree add -q inner; cd inner; commit inner")
	s.onHost("! git -C vendor/lib config core.fsmonitor || exit 1; git -C ../tree status; test ! -e .git/worktrees/inner; test ! -e inner/.git")
	wantEqual(t, s.onHost("git fsck --no-dangling; git log -1 --format=%s inner --; cat inner/inner"), "inner\ninner")
}

func TestBranchNeverArrivesBeforeItsObjects(t *testing.T) {
	for name, blind := range map[string]bool{"watching": false, "blind": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, repository)
			s.blind[1] = blind
			s.sync()
			done := make(chan error, 1)
			go func() {
				_, err := s.shell.Try("cd '" + s.there + "'; for n in $(seq 25); do git commit -q --allow-empty -m $n; done")
				done <- err
			}()
			for len(done) == 0 {
				s.sync()
				commit, _ := contentOf(s.here + "/.git/refs/heads/main")
				if _, found := contentOf(s.here + "/.git/objects/" + commit[:2] + "/" + commit[2:40]); !found {
					t.Error("the branch leads nowhere")
				}
			}
			check(t, <-done)
			s.sync()
			wantEqual(t, s.onHost("git fsck; git rev-list --count HEAD"), "26")
		})
	}
}

func TestRepositoryMadeAnewInTheSandboxReplacesNothing(t *testing.T) {
	for name, wipe := range map[string]string{"git directory": "rm -rf .git", "everything": "find . -mindepth 1 -delete"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, repository+"git checkout -qb side; commit side; git checkout -q main; git tag v1; echo 1 > loose; echo 2 > other")
			wantText(t, s.exec(wipe+"; git init -q; commit fresh"), "put back", "main.conflict-")
			s.wantSound("base", "side", "fresh")
			wantEqual(t, s.onHost("git tag; git log --format=%s; cat loose"), "v1\nbase\n1")
			wantEqual(t, s.exec("git branch -qD side"), "")
			s.wantSound("base", "fresh")
		})
	}
}

func TestCommitKeepsTheParentThatTheHostHasPruned(t *testing.T) {
	const prune = "git commit -q --amend -m amended; git reflog expire --expire=now --all; git gc -q --prune=now"
	for name, race := range map[string]func(*scene){
		"during the call": func(s *scene) { s.atOnce(prune, "commit theirs") },
		"between calls":   func(s *scene) { s.sync(); s.in(s.there, "commit theirs"); s.onHost(prune) },
		"packed before":   func(s *scene) { s.onHost("git gc -q"); s.sync(); s.in(s.there, "commit theirs"); s.onHost(prune) },
		"unconnected":     func(s *scene) { s.sync(); s.close(); s.in(s.there, "commit theirs"); s.onHost(prune) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, repository+"commit old")
			race(s)
			s.sync()
			s.wantSound("base", "old", "amended", "theirs")
		})
	}
}
