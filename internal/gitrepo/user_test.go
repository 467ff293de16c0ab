package gitrepo

import (
	"os"
	"slices"
	"testing"

	"github.com/creel/creel/internal/gitrepo/gittest"
)

func userConfig(host *gittest.Host, workspace, path string) (entries []Entry, ignore string) {
	env := map[string]string{"HOME": host.Home, "PATH": path, "GIT_CONFIG_NOSYSTEM": "1"}
	config, ignored := UserConfig(host.T.Context(), host.Root+"/"+workspace, env)
	entries, _ = parseWithGit(config)
	return entries, string(ignored)
}

func TestUserConfigCarriesOnlyHarmlessSettings(t *testing.T) {
	host := gittest.New(t)
	host.Run(`mkdir -p ws home/.config/git; echo '*.swp' >home/.config/git/ignore
		git config --global user.name 'Ann "Q" \ #1'; git config --global include.path more
		git config --global credential.helper store; git config --global alias.x '!y'; git config --global commit.gpgSign true
		git config -f home/more user.email ann@example.com; git config -f home/more core.autocrlf input`)
	entries, ignore := userConfig(host, "ws", "") // no git is needed
	want := []Entry{
		{"gc.worktreepruneexpire", "never"}, {"user.name", `Ann "Q" \ #1`}, {"user.email", "ann@example.com"}, {"core.autocrlf", "input"},
	}
	if !slices.Equal(entries, want) || ignore != "*.swp\n" {
		t.Errorf("got %q and %q", entries, ignore)
	}
}

func TestUserConfigHonoursIncludeIf(t *testing.T) {
	host := gittest.New(t)
	host.Run(`repo work; repo play; echo secret >home/key; git -C work config core.excludesFile "$HOME/key"
		git config --global user.email me@home; git config --global "includeIf.gitdir:$ROOT/work/.path" '~/job'
		git config -f home/job user.email me@job
		mkdir work/bin; printf '#!/bin/sh\ntouch "%s/ran"\n' "$ROOT" >work/bin/git; chmod +x work/bin/git
		ln -s work/bin linked`)
	planted := "bin:" + host.Root + "/work/bin:" + host.Root + "/linked:"
	for workspace, test := range map[string]struct{ path, want string }{"work": {planted, "me@job"}, "play": {"", "me@home"}} {
		entries, ignore := userConfig(host, workspace, test.path+os.Getenv("PATH"))
		if got := lookup(entries, "user.email"); got != test.want || ignore != "" {
			t.Errorf("%s: got %q, and %q to ignore", workspace, got, ignore)
		}
	}
	host.Run("test ! -e ran")
}

func TestUserConfigTakesNoLinkInTheWorkspace(t *testing.T) {
	host := gittest.New(t)
	host.Run(`mkdir ws; echo '*.o' >ws/ignore; ln -s ../ws/ignore home/ignore; git config --global core.excludesFile '~/ignore'`)
	if _, ignore := userConfig(host, "ws", ""); ignore != "*.o\n" {
		t.Errorf("got %q from a file kept in the workspace", ignore)
	}
	host.Run("echo secret >home/key; ln -sf ../home/key ws/ignore")
	if _, ignore := userConfig(host, "ws", ""); ignore != "" {
		t.Errorf("got %q through a link", ignore)
	}
}
