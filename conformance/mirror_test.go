package conformance

import (
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

// during runs a command in the sandbox, and a line on the host before that ends. It returns the result's text.
func (b *box) during(command, line string) string {
	b.Helper()
	b.sh("true")
	there, sleep, text := b.inside(), testhost.Sleeper(), make(chan string)
	// A change here is sent only with a call, so the command is released in the copy.
	go func() {
		text <- b.try("exec", args{"yieldMs": 100_000, "command": sleep + " & until rm go 2>/dev/null; do sleep 0.01; done; kill $!; " + command}).Text()
	}()
	testhost.Eventually(b, "it runs", func() bool { return testhost.Processes(sleep) == 1 })
	b.host(line)
	there.put("go", "")
	return <-text
}

func TestBackgroundChangesComeBackWithNoCall(t *testing.T) {
	each(t, mirrors, func(b *box) {
		b.background(args{"command": "for step in 1 2; do until rm go 2>/dev/null; do sleep 0.01; done; echo $step > result; done; " + testhost.Sleeper()})
		for _, step := range []string{"1\n", "2\n"} {
			b.inside().put("go", "")
			testhost.Eventually(b, "it is back", func() bool { return b.get("result") == step })
			b.reopen()
			testhost.Equal(b, b.runtime.Resume(b.Context()), nil)
		}
	})
}

func TestHostEditsDuringACommandSurviveAndAClashKeepsBoth(t *testing.T) {
	each(t, mirrors, func(b *box) {
		b.put("mine", "old\n")
		said := b.during("echo theirs > README; echo theirs > theirs", "echo mine | tee README mine added")
		testhost.Contains(b, said, "Both sides changed", `"README"`, "README.conflict-")
		const look, want = "cat README README.conflict-* added mine theirs", "mine\ntheirs\nmine\nmine\ntheirs\n"
		testhost.Equal(b, b.host(look), want)
		testhost.Equal(b, b.exec(look).Text(), want)
	})
}

func TestVanishedCopyDeletesNothing(t *testing.T) {
	each(t, mirrors, func(b *box) {
		b.host("mkdir sub; echo a > sub/a; " + initRepository)
		const look, want = "cat README sub/a; git status --short", "hello\na"
		losses := []func(){
			func() { b.inside().host("find . -mindepth 1 -delete") },
			func() { b.inside().host(`rm -rf "$PWD"`) },
			func() { testhost.Contains(b, b.exec("find . -mindepth 1 -delete").Text(), "Nothing was deleted") },
			func() { b.exec(`rm -rf "$PWD"`) },
			func() { b.reopen(); b.inside().host(`rm -rf "$PWD"`) },
			func() { b.inside().host(`rm -rf "${PWD%/*}"/.creel/sandbox "$PWD"`) },
		}
		if b.sshd != nil {
			losses[len(losses)-1] = func() { b.host("rm -rf " + b.sites()[0]) }
		}
		b.sh("true")
		for i, lose := range losses {
			lose()
			if result := b.try("exec", args{"command": look}); result.Details["aggregated"] != want+"\n" {
				b.Errorf("after loss %d: %s", i, result.Text())
			}
			testhost.Equal(b, b.host(look+"; git fsck 2>&1"), want+"\n")
		}
	})
}

func TestTwoSandboxesMirrorOneFolder(t *testing.T) {
	each(t, mirrors, func(b *box) {
		b.host(`ln -s "$PWD" ../alias`)
		other := *b
		other.selection.Agent, other.selection.Workspace = "other", "../alias"
		id := b.background(args{"command": "read -r; echo one > one; cat two"})
		other.sh("echo two > two")
		b.put("three", "three\n")
		b.call("process", args{"action": "submit", "sessionId": id})
		b.await(id, "two")
		testhost.Equal(b, other.exec("cat one two three; rm two").Text(), "one\ntwo\nthree\n")
		testhost.Equal(b, b.exec("ls").Text(), "README\none\nthree\n")
		testhost.Equal(b, len(b.sandboxes()), 2)
	})
}

func TestCommitsOnBothSidesAtOnceAreAllKept(t *testing.T) {
	each(t, mirrors, func(b *box) {
		b.host(initRepository)
		said := b.during("echo a > theirs; git add theirs; git commit -qm theirs", "echo b > mine; git add mine; git commit -qm mine")
		testhost.Contains(b, said, "commits are kept")
		const look = "git fsck --no-dangling 2>&1; git log --format=%s; git log --all --format=%s | sort; cat mine theirs"
		const want = "mine\nfirst\nfirst\nmine\ntheirs\nb\na\n"
		testhost.Equal(b, b.host(look), want)
		testhost.Equal(b, b.exec(look).Text(), want)
	})
}

func TestIgnoredFilesStayOnTheirSideUnlessNamed(t *testing.T) {
	each(t, mirrors, func(b *box) {
		b.host("printf '.env\\nout/\\n' > .gitignore; echo secret > .env; " + initRepository)
		testhost.Contains(b, b.exec("test ! -e .env && echo absent").Text(), "absent", `".env"`, "sync.include")
		testhost.Contains(b, b.exec("mkdir out; echo built > out/a").Text(), `"out`, "stays in the sandbox", "sync.include")
		testhost.Equal(b, b.get("out/a"), "(missing)")

		sleep := testhost.Sleeper()
		b.background(args{"command": sleep})
		b.configureSandbox(`sync: {include: [".env", "out/"], exclude: ["*.log"]}`)
		b.put("here.log", "")
		testhost.Contains(b, b.exec("test ! -e here.log && cat .env; touch there.log").Text(), "secret", "there.log", "sync.exclude")
		testhost.Equal(b, b.get("out/a")+b.get("there.log"), "built\n(missing)")
		testhost.Equal(b, testhost.Processes(sleep), 1)
	})
}

func TestEditingWhatGitIgnoresFetchesNoIgnoredFile(t *testing.T) {
	for name, change := range map[string]string{
		"gitignore": ": > .gitignore",
		"index":     "git update-index --add --cacheinfo 100644,$(git hash-object -w README),.env",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, mirrors, func(b *box) {
				b.host("echo .env > .gitignore; echo secret > .env; " + initRepository)
				b.sh("true")
				testhost.Contains(b, b.exec(change).Text(), "until a sandbox changed that", ".env")
				for _, event := range []func(){func() {}, func() { b.put(".env", "secret again") }, b.reopen, b.recreate} {
					event()
					testhost.Equal(b, strings.Contains(b.exec("cat .env").Text(), "secret"), false)
				}
				testhost.Equal(b, b.get(".env"), "secret again")
			})
		})
	}
}
