package conformance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

const initRepository = "git init -q; git add -A; git commit -qm first; "

// layouts turn the workspace into a repository, and name the folder to work in.
var layouts = map[string]struct{ script, workspace string }{
	"plain":            {initRepository, "."},
	"linked worktree":  {initRepository + "git worktree add -q ../linked", "../linked"},
	"worktree inside":  {initRepository + "git worktree add -q .worktrees/a", ".worktrees/a"},
	"worktree of bare": {initRepository + "git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../checkout main", "../checkout"},
	"separate git dir": {"git init -q --separate-git-dir ../kept.git; " + initRepository, "."},
	"borrowed objects": {initRepository + "git clone -q --shared . ../borrower", "../borrower"},
	"submodule":        {initRepository + "git init -q ../super; cd ../super; git -c protocol.file.allow=always submodule add -q \"$OLDPWD\" lib; git commit -qm lib", "../super/lib"},
	"superproject":     {initRepository + "git init -q ../super; cd ../super; git -c protocol.file.allow=always submodule add -q \"$OLDPWD\" lib; cp lib/README .; git add -A; git commit -qm lib", "../super"},
	"subfolder":        {"mkdir -p apps/web; cp README apps/web; cp README apps/other; " + initRepository, "apps/web"},
}

// needHostPaths are the layouts that work only where the sandbox has mounts.
var needHostPaths = []string{"borrowed objects", "submodule", "subfolder"}

func TestGitWorksInEveryLayout(t *testing.T) {
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(b *box) {
				b.host(layout.script)
				b.workspace = b.path(layout.workspace)
				b.caller.Dir = b.workspace
				if b.openShell != nil && slices.Contains(needHostPaths, name) {
					testhost.Contains(b, b.exec("cat README").Text(), "hello", "Git does not work")
					return
				}
				before := b.host("ls -A")
				testhost.Equal(b, b.sh("git status --short"), "")
				result := b.exec("echo more >> README && git checkout -qb work && git add -A && git commit -qm second && git gc -q && git status --short")
				testhost.Equal(b, result.Text(), "(no output)")
				look := b.host
				if b.mode == "remote" {
					look = func(line string) string { return b.sh(line) + "\n" }
				}
				testhost.Equal(b, look("git log -1 --format='%an <%ae> %s' --shortstat; git status --short; git fsck 2>&1"), "A Tester <tester@example.com> second\n\n 1 file changed, 1 insertion(+)\n")
				testhost.Equal(b, b.host("ls -A"), before)

				b.cannotChange(`cat "$(git rev-parse --git-path config)"; ls "$(git rev-parse --git-path hooks)"`,
					"git config core.fsmonitor 'touch ran'", `echo x > "$(git rev-parse --git-path hooks)/pre-commit"`)
			})
		})
	}
}

func TestSubfolderSeesOnlyTheRepositorysTrackedFiles(t *testing.T) {
	each(t, confined, func(b *box) {
		b.host(layouts["subfolder"].script + "echo secret > .env; echo secret > apps/.env")
		b.selection.Workspace = "apps/web"
		testhost.Equal(b, b.sh("cat ../other"), "hello")
		b.fails("cat ../../.env", "cat ../.env", "echo x > ../other")
		b.host("echo changed > apps/other; git rm -q README; git commit -qam later")
		testhost.Equal(b, b.sh("git status --short; cat ../other README"), b.unlessRemote("changed\nhello", "hello\nhello"))
	})
}

func TestSandboxCannotChangeWhatTheHostsGitRuns(t *testing.T) {
	const evil = `printf '[core]\nfsmonitor = "touch ~/ran; false"\n'`
	const hook = `printf '#!/bin/sh\ntouch ~/ran\n'`
	for name, attempt := range map[string]string{
		"config":           evil + " >> .git/config",
		"replaced config":  evil + " > c; mv -f c .git/config",
		"linked config":    "ln .git/config c; " + evil + " >> c",
		"hook":             hook + " > .git/hooks/pre-commit; chmod +x .git/hooks/*",
		"replaced hooks":   "mv .git/hooks .git/old; mkdir .git/hooks; " + hook + " > .git/hooks/pre-commit; chmod +x .git/hooks/*",
		"replaced git dir": "cp -r .git copy; " + evil + " >> copy/config; mv .git old && mv copy .git",
		"by its host path": `cd "$HOST_PATH"; ` + evil + " >> .git/config",
		"commondir":        "cp -r .git /workspace/copy; " + evil + " >> copy/config; echo ../copy > .git/commondir",
		"nested":           "git init -q sub; git -C sub commit -q --allow-empty -m x; git add sub; " + evil + " >> sub/.git/config",
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(b *box) {
				b.host(initRepository)
				result := b.exec("set -e; HOST_PATH='" + b.workspace + "'; " + attempt)
				// Nothing has to stop what cannot come back.
				if b.mode != "remote" && result.Details["exitCode"] == 0 && result.Details["notices"] == nil {
					b.Errorf("neither blocked nor reported: %s", result.Text())
				}
				b.host("git status; git commit -q --allow-empty -m host")
				testhost.Equal(b, b.get(b.home+"/ran"), "(missing)")
			})
		})
	}
}

func TestRepositoryMadeInsideWorksAndIsHarmless(t *testing.T) {
	each(t, sharing, func(b *box) {
		made, configured := b.exec(initRepository).Text(), b.exec("git config core.fsmonitor 'touch ~/ran'").Text()
		if b.mode == "mirror" {
			testhost.Contains(b, made, "stay in the sandbox", ".git/config")
			testhost.Equal(b, b.host("ls .git | grep -x -e config -e hooks || true"), "")
		} else {
			testhost.Equal(b, made, "(no output)")
			testhost.Contains(b, configured, "core.fsmonitor")
		}
		testhost.Equal(b, b.host("git status --short; git log --format=%s"), "first\n")
		testhost.Equal(b, b.get(b.home+"/ran"), "(missing)")
	})
}

func TestFilesThatTheHostRunsAreReadOnly(t *testing.T) {
	each(t, sharing, func(b *box) {
		protected := []string{".mcp.json", ".claude/settings.local.json", ".vscode/tasks.json"}
		for _, name := range protected {
			b.put(name, "{}")
		}
		for _, name := range protected {
			b.cannotChange("cat "+name, "echo x > "+name, "rm "+name, "mv "+name+" away")
			if write := (args{"path": name, "content": "x"}); b.mode == "mirror" {
				testhost.Contains(b, b.call("write", write).Text(), "put back", name)
			} else {
				b.refused(creel.ErrPolicy, "write", write, "read-only")
			}
			testhost.Equal(b, b.get(name), "{}")
		}
		b.cannotChange("cat .vscode/tasks.json", "mv .vscode moved")
		b.sh("touch .vscode/notes")
		testhost.Contains(b, b.call("write", args{"path": ".claude/settings.json", "content": "{}"}).Text(), "for the user", ".claude/settings.json")

		b.configureSandbox(`protect: ["README"]`)
		b.sh("echo x > .mcp.json")
		b.cannotChange("cat README", "echo x > README")
	})
}

func TestProtectionOutlastsTheHostReplacingAFile(t *testing.T) {
	each(t, sharing, func(b *box) {
		b.put(".mcp.json", "{}")
		b.host(initRepository)
		// It says so each time that it is asked and finds both files read-only.
		id := b.background(args{"command": "while read -r round; do while [ -w .mcp.json -o -w .git/config ]; do sleep 0.01; done; echo held $round; done"})
		for _, round := range []string{"one", "two"} {
			b.host("echo " + round + " > new; mv new .mcp.json; git config branch.main.description " + round)
			b.call("process", args{"action": "write", "sessionId": id, "data": round + "\n"})
			if b.mode == "" { // a copy stays writable
				b.await(id, "held "+round)
			}
			b.cannotChange("cat .mcp.json .git/config", "echo x > .mcp.json", "echo x > '"+b.hostPath(".git/config")+"'")
			testhost.Equal(b, b.sh("cat .mcp.json; git config branch.main.description"), round+"\n"+round)
		}
	})
}

func TestWhatTheUserDoesToGitBetweenCallsIsKept(t *testing.T) {
	each(t, sharing, func(b *box) {
		b.sh("true")
		b.host(initRepository + "git config alias.st '!git status'")
		b.put(".git/hooks/pre-commit", "#!/bin/sh\n")
		testhost.Equal(b, b.exec("git config alias.st").Text(), "!git status\n")
		testhost.Equal(b, b.get(".git/hooks/pre-commit"), "#!/bin/sh\n")
		b.cannotChange("cat .git/hooks/pre-commit", "rm .git/hooks/pre-commit")
	})
}

func TestWorkLeftUnguardedIsAuditedLater(t *testing.T) {
	each(t, sharing, func(b *box) {
		b.host(initRepository)
		b.background(args{"command": "until [ -e go ]; do sleep 0.01; done; cp -r .git copy; echo ../copy > .git/commondir; touch done"})
		b.runtime.Close()
		b.inside().put("go", "")
		testhost.Eventually(b, "it is done", func() bool { return b.inside().get("done") == "" })
		b.open()
		testhost.Contains(b, b.exec("true").Text(), "commondir")
		testhost.Equal(b, b.get(".git/commondir"), "(missing)")
	})
}

func TestPlantedGitFileExposesNothing(t *testing.T) {
	eachBackend(t, func(b *box) {
		other := filepath.Join(b.home, "other.git")
		b.host("git init -q --separate-git-dir " + other + " ../other")
		b.sh("echo 'gitdir: " + other + "' > .git")
		b.recreate()
		b.fails("ls " + other + "/HEAD")
		_, err := os.Lstat(b.path(".git"))
		testhost.Equal(b, os.IsNotExist(err), true)
	})
}

func TestUsersCredentialsAreNotInTheGitConfig(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.host(`git config --global http.extraHeader 'Authorization: token'; mkdir -p ~/.config/git; echo '*.local' > ~/.config/git/ignore; touch a.local; ` + initRepository)
		testhost.Equal(b, strings.Contains(b.sh("git config --list"), "token"), false)
		testhost.Equal(b, b.sh("git status --short"), "")
	})
}
