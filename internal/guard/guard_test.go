package guard

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/creel/creel/internal/fault"
)

func TestHolds(t *testing.T) {
	for _, test := range []struct{ name, setup, want string }{
		{"no repository", "mkdir ws", ""},
		{"plain", "repo ws", ".git/ .git/config .git/hooks"},
		{"submodule", withSubrepo,
			".git/ .git/config .git/hooks .git/modules/ sub/.git .git/modules/sub/ .git/modules/sub/config .git/modules/sub/hooks"},
		{"linked work tree", "repo m; git -C m worktree add -q ../ws",
			"m/.git/config m/.git/hooks m/.git/worktrees/ .git m/.git/worktrees/ws/ m/.git/worktrees/ws/commondir m/.git/worktrees/ws/gitdir"},
		{"husky", "repo ws; mkdir -p ws/.husky/_; git -C ws config core.hooksPath .husky/_", ".git/ .husky .git/config .git/hooks"},
		{"include and linked hook", "repo ws; touch ws/inc ws/check; git -C ws config include.path ../inc; ln -s ../../check ws/.git/hooks/pre-push",
			".git/ check inc .git/config .git/hooks"},
		{"user's config kept in the workspace", "mkdir ws; touch ws/gitconfig; ln -s ../ws/gitconfig home/.gitconfig", "gitconfig"},
		{"dependencies", "mkdir ws; repo ws/node_modules/x; repo ws/a/.venv/src/y", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			if got := newFixture(t, test.setup).open().held(); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestHoldsAreBoundedAndTheRestAudited(t *testing.T) {
	f := newFixture(t, "repo ws; git init -q --template= one; mkdir ws/n; for i in $(seq 300); do cp -r one ws/n/$i; done").open()
	held := f.held()
	if len(strings.Fields(held)) != maxHolds || !strings.HasPrefix(held, ".git/ .git/config .git/hooks ") {
		t.Errorf("got %s", held)
	}
	f.call(`printf '[alias]\nst = !%s\n' $ROOT/mark >>n/99/.git/config`)
	if f.runs("git -C n/99 st") {
		t.Error("an unheld config went unaudited")
	}
}

func TestSkippedTreeIsUnreadAndStaysInPlace(t *testing.T) {
	f := newFixture(t, "repo ws/a/state/kept")
	f.options.Skip = []string{f.Root + "/ws/a/state"}
	if got := f.open().held(); got != "a/" {
		t.Errorf("got %s", got)
	}
	f.call("echo 'gitdir: a/state/kept/.git' >.git")
	f.in("test ! -e .git")
}

func TestOrdinaryWorkIsLeftAlone(t *testing.T) {
	f := newFixture(t, withSubrepo+`repo ws/nested; repo ws/node_modules/x; cp mark ws/node_modules/x/.git/hooks/pre-commit
		cd ws; mkdir .githooks; cp ../mark .githooks/post-merge; git add .githooks; git commit -qm hooks; git config core.hooksPath .githooks`).open()
	before := f.held()
	f.quietCall("git checkout -qb topic; echo more >>file; git commit -qam more; git stash list; git gc -q; git rebase -q --exec true HEAD~ 2>&1")
	f.quietCall("git clone -q ../lib clone; git -C clone submodule -q add $ROOT/lib; git init -q --bare b.git; git clone -qs . shared")
	f.quietCall("git worktree add -q wt; mkdir cache; touch cache/.git; rm -rf node_modules")
	f.quietCall(`test -z "$(git -C wt status --porcelain)"; git -C clone/lib log -1; git -C shared log -1`)
	f.Close()
	if after := f.open().held(); after != before {
		t.Errorf("what the sandbox made is held:\n%s", after)
	}
	f.quietCall("git worktree remove wt; rm -rf clone b.git shared cache")
	if got := f.in("git status --porcelain"); got != "?? nested/\n" {
		t.Errorf("stray files: %s", got)
	}
}

func TestWorkTreeMadeAtTheSandboxsPathWorksOnTheHost(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	f.quietCall(`git worktree add -q wt; echo 'gitdir: /seen/inside/.git/worktrees/wt' >wt/.git
		git clone -qs . shared; echo /seen/inside/.git/objects >shared/.git/objects/info/alternates`)
	f.in("git -C wt status; git -C shared log -1")
}

func TestTrustFollowsARename(t *testing.T) {
	f := newFixture(t, "mkdir ws; repo ws/a/old; cp mark ws/a/old/.git/hooks/pre-commit; git -C ws/a/old config alias.x '!true'").open()
	f.quietCall("mv a b; mv b/old sub; repo a/old")
	if got := f.held(); got != "sub/.git/ sub/.git/config sub/.git/hooks" || !f.runs("git -C sub x; "+inSub) {
		t.Errorf("the host's hook or alias was lost; holds: %s", got)
	}
}

func TestHostsChangesAreAdopted(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	f.in("repo sub; cp ../mark sub/.git/hooks/pre-commit")
	f.quietCall("")
	if !strings.Contains(f.held(), "sub/.git/hooks") || !f.runs(inSub) {
		t.Error("a repository made while idle was not adopted")
	}

	// No sandbox can write to a folder that it has had read-only from the start.
	f.quietCall("cp ../mark check; ln -s ../../check .git/hooks/pre-commit")
	if !strings.Contains(f.held(), "check") || !f.runs(commit) {
		t.Error("a hook that the host added beside an active sandbox was not adopted")
	}

	f.Close()
	f.in("git" + monitor)
	f.open().quietCall("")
	if !f.runs("git status") {
		t.Error("a change made after a clean stop was not adopted")
	}
}

func TestReplacedConfigKeepsWhatIsHarmlessOrTheHosts(t *testing.T) {
	f := newFixture(t, "repo ws; git -C ws config core.editor vi; git -C ws config alias.x '!true'").open()
	f.quietCall("git remote add origin https://example.com/r.git; git config branch.main.remote origin")
	f.call("git config core.editor $ROOT/mark")
	got := f.in("git config core.editor; git config alias.x; git config branch.main.remote; git remote get-url origin")
	if want := "vi\n!true\norigin\nhttps://example.com/r.git\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoticesOutliveTheGuard(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	f.Begin()
	f.in("echo .. >.git/commondir")
	f.End()
	f.Close()
	if notices := f.open().notices(); !strings.Contains(notices, "commondir") {
		t.Errorf("got %q", notices)
	}
	f.Close()
	if notices := f.open().notices(); notices != "" {
		t.Errorf("delivered twice: %q", notices)
	}
}

func TestLayoutPlantedBeforeACrashIsRefused(t *testing.T) {
	f := newFixture(t, "mkdir ws; git init -q --separate-git-dir store other").open()
	f.Begin()
	f.crash()
	f.in("cp ../other/.git .")
	if err := f.tryOpen(); !errors.Is(err, fault.Sandbox) {
		t.Fatalf("got %v with %v to mount", err, f.options.GitDirs)
	}
	if notices := f.open().notices(); f.options.GitDirs != nil || !strings.Contains(notices, "ws/.git") {
		t.Errorf("the second try has %v to mount, and says %q", f.options.GitDirs, notices)
	}
}

func TestLostRecordIsReported(t *testing.T) {
	f := newFixture(t, "repo ws; cp mark ws/.git/hooks/pre-commit").open()
	f.Begin()
	f.crash()
	f.Run(": >state/record.json")
	if notices := f.open().call(""); !strings.Contains(notices, "unreadable") || !f.runs(commit) {
		t.Errorf("the host's hook was lost, or the user not told: %q", notices)
	}
}

func TestSandboxesShareAGuard(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	f.Begin()
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			for range 100 {
				f.Begin()
				f.Holds()
				f.Check()
				f.End()
			}
		})
	}
	calls.Wait()
	f.in("repo sub; git -C sub" + monitor)
	f.End()
	if f.runs(inSub) {
		t.Error("the guard took itself for idle while one sandbox was active")
	}
}
