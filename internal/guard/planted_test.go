package guard

import (
	"strings"
	"testing"
)

const (
	commit      = "git commit -q --allow-empty -m next"
	inSub       = "cd sub; git status; " + commit
	monitor     = ` config core.fsmonitor "$ROOT/mark"`
	withSubrepo = "repo lib; repo ws; git -C ws submodule -q add ../lib sub; "
)

// planted lists changes that no hold blocks, each with a command of the host's
// that would then run the marker.
var planted = []struct{ name, setup, plant, use string }{
	{"commondir", "repo ws", `cp -r .git e; git -C e` + monitor + `; echo ../e >.git/commondir`, "git status"},
	{"config.worktree", "repo ws; git -C ws config extensions.worktreeConfig true", "git config --worktree core.fsmonitor $ROOT/mark", "git status"},
	{"missing hooks folder", "repo ws; rm -r ws/.git/hooks", "mkdir h; cp ../mark h/pre-commit; mv h .git/hooks", commit},
	{"link for a missing hooks folder", "repo ws; rm -r ws/.git/hooks", "mkdir h; cp ../mark h/pre-commit; ln -s ../h .git/hooks", commit},
	{"swapped hooks link", "repo ws; mv ws/.git/hooks ws/h; ln -s ../h ws/.git/hooks", "mkdir e; cp ../mark e/pre-commit; ln -sfn ../e .git/hooks", commit},
	{"missing hooksPath", "repo ws; git -C ws config core.hooksPath a/hooks", "mkdir -p b/hooks; cp ../mark b/hooks/pre-commit; mv b a", commit},
	{"hooksPath swapped by its parent", "repo ws; mkdir -p ws/a/hooks; cp benign ws/a/hooks/pre-commit; git -C ws config core.hooksPath a/hooks",
		"mkdir -p b/hooks; cp ../mark b/hooks/pre-commit; mv a old; mv b a", commit},
	{"hooksPath at the root", "repo ws; git -C ws config core.hooksPath $ROOT/ws", "cp -p ../mark new; mv new pre-commit", commit},
	{"global hooksPath", "repo ws; git config --global core.hooksPath .githooks", "mkdir h; cp ../mark h/pre-commit; mv h .githooks", commit},
	{"global hook linked into the workspace", "repo ws; mkdir home/h; ln -s $ROOT/ws/check home/h/pre-commit; git config --global core.hooksPath '~/h'",
		"cp ../mark new; mv new check", commit},
	{"target of a linked hook", "repo ws; mkdir ws/s; cp benign ws/s/check; ln -s ../../s/check ws/.git/hooks/pre-commit",
		"mkdir e; cp ../mark e/check; mv s old; mv e s", commit},
	{"missing include", "repo ws; git -C ws config includeIf.onbranch:main.path ../shared", "git config -f shared core.fsmonitor $ROOT/mark", "git status"},
	{"config replaced", "repo ws", "git" + monitor, "git status"},
	{"parent's hooksPath", "repo top; mkdir top/pkg; ln -s top/pkg ws; git -C top config core.hooksPath pkg/h", "mkdir e; cp $ROOT/mark e/pre-commit; mv e h", commit},
	{"dotfiles' hooksPath", "repo home; mkdir home/p; ln -s home/p ws; git -C home config core.hooksPath p/h", "mkdir e; cp $ROOT/mark e/pre-commit; mv e h", commit},
	{"common dir of a linked work tree", "repo main; git -C main worktree add -q ../ws",
		`cp -r ../main/.git e; git -C e` + monitor + `; echo $PWD/e >../main/.git/commondir`, "git -C ../main status"},
	{"swapped .git link", "repo ws; mv ws/.git store; ln -s ../store ws/.git", `cp -r ../store e; git -C e` + monitor + `; ln -sfn e .git`, "git status"},
	{"submodule's .git file", withSubrepo, `cp -r .git/modules/sub e; git config -f e/config --unset core.worktree; git -C e` + monitor + `
		mkdir new; echo 'gitdir: ../e' >new/.git; mv sub old; mv new sub`, inSub},
	{"renamed repository", "repo ws; repo ws/old", "mv old sub; git -C sub" + monitor, inSub},
	{"dependency's hook", "repo ws; repo ws/node_modules/x", "cp ../mark node_modules/x/.git/hooks/pre-commit", "cd node_modules/x; " + commit},

	{"git init", "mkdir ws", "repo .; cp ../mark .git/hooks/pre-commit; git" + monitor, commit},
	{"nested repository", "repo ws", "repo sub; git add sub 2>&1; git -C sub" + monitor, "git status"},
	{"nested include", "repo ws", "repo sub; git config -f inc core.fsmonitor $ROOT/mark; git -C sub config include.path ../../inc", inSub},
	{"nested config link", "repo ws", "repo sub; git -C sub" + monitor + "; mv sub/.git/config c; ln -s ../../c sub/.git/config", inSub},
	{"key hidden by a NUL", "repo ws", `repo sub; printf '[core "fsmonitor\0"]\nbare = %s\n' $ROOT/mark >>sub/.git/config`, inSub},
	{"huge config", "repo ws", "repo sub; git -C sub" + monitor + "; head -c 5000000 /dev/zero | tr '\\0' '\\n' >>sub/.git/config", inSub},
	{"embedded bare repository", "repo ws", "git init -q --bare sub; git -C sub config alias.st '!'$ROOT/mark", "git -C sub st"},
	{"root as a bare repository", "repo ws", "cp -r .git/HEAD .git/objects .git/refs .; git config -f config alias.st '!'$ROOT/mark; echo >.git/HEAD", "git st"},
	{"common dir with no HEAD", "repo ws", `cp -r .git e; git -C e` + monitor + `; mkdir -p sub/.git; mv e/HEAD sub/.git; echo ../../e >sub/.git/commondir`, inSub},
	{".git file leading outside", "repo ws; repo other; git -C other" + monitor, "mkdir sub; echo 'gitdir: ../../other/.git' >sub/.git", inSub},
	{".git link leading outside", "repo ws; repo other; git -C other" + monitor, "mkdir sub; ln -s ../../other/.git sub/.git", inSub},
	{"repository among the objects", "repo ws", "mkdir -p .git/objects/ab; repo .git/objects/ab/e; ln -s .git/objects/ab/e sub; git -C sub" + monitor, inSub},
	{"locked folders", "repo ws", "repo a/sub; cp ../mark a/sub/.git/hooks/pre-commit; chmod 111 a/sub/.git/hooks a/sub/.git a/sub; chmod 0 a",
		"chmod 755 a a/sub a/sub/.git; cd a; " + inSub},
	{"rebase todo", "repo ws", commit + "; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~ 2>&1; echo x $ROOT/mark >>.git/rebase-merge/git-rebase-todo",
		"git rebase --continue"},
	{"link for git to write through", "repo ws", "ln -sf $ROOT/ran .git/logs/HEAD", commit},
}

func TestPlantedChangesDoNotRun(t *testing.T) {
	modes := map[string]func(f *fixture, plant string) (notices string){
		"watching": func(f *fixture, plant string) string { return f.open().call(plant) },
		"rescanning": func(f *fixture, plant string) string {
			f.open().mu.Lock()
			f.tree.stopWatchingFolders()
			f.mu.Unlock()
			return f.call(plant)
		},
		"after a crash": func(f *fixture, plant string) string {
			f.open().Begin()
			f.crash()
			f.in(plant)
			return f.open().call("")
		},
	}
	for _, test := range planted {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			control := newFixture(t, test.setup)
			t.Cleanup(func() { control.Run("chmod -R u+rwx .") })
			if control.in(test.plant); !control.runs(test.use) {
				t.Skip("this git does not run the marker even without a guard")
			}
			for mode, plant := range modes {
				f := newFixture(t, test.setup)
				t.Cleanup(func() { f.Run("chmod -R u+rwx .") })
				notices := plant(f, test.plant)
				if f.runs(test.use) {
					t.Errorf("%s: the host's git ran the marker; notices: %s", mode, notices)
				}
				if !strings.Contains(notices, "put it back") {
					t.Errorf("%s: no original is reported in %q", mode, notices)
				}
			}
		})
	}
}

func TestNoticeSaysHowToPutTheOriginalBack(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	notice := f.call(`repo "it's here"; cd it*; git config user.name Kept; git config core.fsmonitor $ROOT/mark; cp .git/config $ROOT/original`)
	if !strings.Contains(notice, `"core.fsmonitor"`) {
		t.Errorf("the key is not named in %q", notice)
	}
	f.in(`test "$(git -C it* config user.name)" = Kept`)
	_, command, _ := strings.Cut(notice, "no sandbox is running: ")
	f.Run(command)
	f.quietCall("")
	f.in("cmp it*/.git/config ../original")
}

func TestQuoteShowsNoControlCharacter(t *testing.T) {
	if got, want := quote("/a\x1b[2J\n'\xff"), `$'/a\x1b\x5b2J\x0a\x27\xff'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLaterChangesToAuditedFilesAreSeen(t *testing.T) {
	f := newFixture(t, "repo ws; repo other; git -C other"+monitor).open()
	f.quietCall("repo sub; ln sub/.git/config alias; mkdir late; echo 'gitdir: ../hop/.git' >late/.git")
	f.call(`printf '[core]\nfsmonitor = %s\n' $ROOT/mark >>alias`)
	if f.runs(inSub) {
		t.Error("a write through a hard link went unseen")
	}
	f.call("ln -s ../other hop")
	if f.runs("git -C late status") {
		t.Error("a redirect that came to lead outside went unseen")
	}
}

func TestUnfitFilesAreTakenAway(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	f.call("repo a; rm a/.git/config; mkfifo a/.git/config; repo b; truncate -s 100G b/.git/config; mkdir c; mkfifo c/.git")
	f.in("test ! -e a/.git/config; test ! -e b/.git/config; test ! -e c/.git")
}

func TestNewAlternatesCannotLeadOutside(t *testing.T) {
	f := newFixture(t, "repo base; repo other; git clone -qs base ws").open()
	if f.call("echo $ROOT/other/.git/objects >>.git/objects/info/alternates") == "" {
		t.Error("no notice")
	}
	if got := f.in("cat .git/objects/info/alternates"); got != f.Root+"/base/.git/objects\n" {
		t.Errorf("alternates are now %q", got)
	}
}

func TestNoticesAreBounded(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	notices := f.call("repo sub; for i in $(seq 50); do echo $i >sub/.git/hooks/h$i; done")
	if got := strings.Count(notices, "\n"); got != maxNotices {
		t.Errorf("got %d notices", got+1)
	}
	f.Run(`test "$(grep -c hooks/h state/notices.log)" = 50; test "$(cat state/kept/*/h* | wc -l)" = 50`)
}

func TestFolderInPlaceOfALinkIsSetAside(t *testing.T) {
	f := newFixture(t, "repo ws; mv ws/.git/hooks ws/h; ln -s ../h ws/.git/hooks").open()
	f.Begin()
	f.crash() // a live guard would put the link back before the folder came
	f.in("rm .git/hooks; mkdir .git/hooks; cp ../mark .git/hooks/pre-commit")
	if notices := f.open().call(""); f.runs(commit) || !strings.Contains(notices, disabledSuffix) {
		t.Errorf("the marker ran, or the folder is not named in %q", notices)
	}
	f.in("test -L .git/hooks; cmp .git/hooks.disabled*/pre-commit ../mark")
}
