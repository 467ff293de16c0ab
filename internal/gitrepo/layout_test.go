package gitrepo

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gitrepo/gittest"
)

func TestFind(t *testing.T) {
	type dirs = []string
	plain := Layout{Top: "/ws", GitDir: "/ws/.git"}
	for _, test := range []struct {
		name, setup, workspace string
		want                   Layout
	}{
		{"no repository", "mkdir ws", "ws", Layout{}},
		{"plain", "repo ws", "ws", plain},
		{"workspace by a link", "repo ws; ln -s ws link", "link", plain},
		{"subfolder", "repo top; mkdir -p top/a/b", "top/a/b", Layout{"/top", "/top/.git", dirs{"/top/.git"}, nil, true}},
		{"linked work tree", "repo main; git -C main worktree add -q ../ws", "ws",
			Layout{"/ws", "/main/.git/worktrees/ws", dirs{"/main/.git"}, nil, false}},
		{"relative linked work tree", `repo main; git -C main worktree add -q ../ws
			echo 'gitdir: ../main/.git/worktrees/ws' >ws/.git; echo ../../../../ws/.git >main/.git/worktrees/ws/gitdir`, "ws",
			Layout{"/ws", "/main/.git/worktrees/ws", dirs{"/main/.git"}, nil, true}},
		{"work tree in a bare repository", "repo src; git clone -q --bare src b.git; git -C b.git worktree add -q ws", "b.git/ws",
			Layout{"/b.git/ws", "/b.git/worktrees/ws", dirs{"/b.git"}, nil, false}},
		{"submodule", "repo lib; repo top; git -C top submodule -q add ../lib", "top/lib",
			Layout{"/top/lib", "/top/.git/modules/lib", dirs{"/top/.git/modules/lib"}, nil, true}},
		{"separate git dir", "git init -q --separate-git-dir store ws", "ws", Layout{"/ws", "/store", dirs{"/store"}, nil, false}},
		{"git dir by a link", "repo ws; mv ws/.git store; ln -s ../store ws/.git", "ws", Layout{"/ws", "/store", dirs{"/store"}, nil, true}},
		{"bare repository inside", "git init -q --bare ws/.bare; echo 'gitdir: ./.bare' >ws/.git", "ws", Layout{Top: "/ws", GitDir: "/ws/.bare"}},
		{"alternates", "repo a; git clone -qs a b; git clone -qs b ws", "ws",
			Layout{"/ws", "/ws/.git", nil, dirs{"/b/.git/objects", "/a/.git/objects"}, false}},
		{"dotfiles", "repo home; mkdir home/ws", "home/ws", Layout{}},
		{"repository above home", "repo .; mkdir home/ws", "home/ws", Layout{}},

		{"file to another repository", "repo other; mkdir ws; echo 'gitdir: ../other/.git' >ws/.git", "ws", Layout{}},
		{"link to another repository", "repo other; mkdir ws; ln -s ../other/.git ws/.git", "ws", Layout{}},
		{"file to a bare repository", "git init -q --bare other; mkdir ws; echo 'gitdir: ../other' >ws/.git", "ws", Layout{}},
		{"file to a plain folder", "mkdir ws other; echo 'gitdir: ../other' >ws/.git", "ws", Layout{}},
		{"copy of a work tree's file", "repo main; git -C main worktree add -q ../wt; mkdir ws; cp wt/.git ws", "ws", Layout{}},
		{"link to a work tree's file", "repo main; git -C main worktree add -q ../wt; mkdir ws; ln -s ../wt/.git ws", "ws", Layout{}},
		{"file to another's submodule", `repo lib; repo top; git -C top submodule -q add ../lib
			mkdir ws; echo 'gitdir: ../top/.git/modules/lib' >ws/.git`, "ws", Layout{}},
		{"planted commondir", `repo other; repo ws; echo ../../other/.git >ws/.git/commondir; echo "$ROOT/ws/.git" >ws/.git/gitdir`, "ws", Layout{}},
		{"alternates to plain folders", `repo ws; mkdir -p other/objects; printf '%s\n' "$HOME" "$ROOT/other/objects" >ws/.git/objects/info/alternates`, "ws", plain},
		{"broken inside another", "repo top; repo top/ws; rm top/ws/.git/HEAD", "top/ws", Layout{}},
		{"FIFO", "mkdir ws; mkfifo ws/.git", "ws", Layout{}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			host := gittest.New(t)
			host.Run(test.setup)
			layout, err := Find(host.Root+"/"+test.workspace, host.Home)
			got := strings.ReplaceAll(fmt.Sprintf("%+v", layout), host.Root, "")
			if want := fmt.Sprintf("%+v", test.want); err != nil || got != want {
				t.Errorf("got %s, %v\nwant %s", got, err, want)
			}
		})
	}
}

func TestFindNeedsAWorkspace(t *testing.T) {
	if _, err := Find(t.TempDir()+"/missing", ""); !errors.Is(err, fault.Input) {
		t.Errorf("got %v, want an input error", err)
	}
}
