package policy

import (
	"os"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

func TestWritePaths(t *testing.T) {
	r := newRig(t, "ls", "ln", "cp", "mv", "mkdir", "sh", "/**/tool")
	t.Setenv("HOME", r.root)
	r.allowWrites("./**", "~/logs/*.log", "/dev/**")
	r.state, r.exec.PathPrepend.Value = []string{r.dir + "/state"}, []string{r.dir + "/bin"}
	r.link(r.root, r.dir+"/up")
	r.link("../outside", r.dir+"/dangling")
	r.link("state", r.dir+"/alias")
	r.program(r.dir+"/tool", "")
	r.must(os.Link(r.bin+"/git", r.dir+"/hard"))
	r.want(Allow,
		"ls >a", "ls >.gitignore", "ls >>sub/a 2>b", "ls >~/logs/a.log", `f=a; ls >"$f.txt"`, `ls >"$PWD/a"`, "cd sub && ls >../a", "mkdir new && cd new && ls >a", "cd sub; ls >../a",
		"(cd /); ls >a", "cd new || exit; ls >a", "cp a b; ls >b", "mv a sub; ls >sub/b", "ls >a; ln -s a b", "ls >tool",
	)
	r.want(Ask,
		"ls >../a", "ls >up/a", "ls >dangling", "ls >up/../a", "ls >hard", "ls >~/logs/a.txt", "ls >*", "ls >$X", "ls >/dev/zero", "ls >/proc/self/cwd/a",
		"cd ..; ls >a", "cd up && ls >a", "cd new; ls >../a", "cd - && ls >a", "HOME=sub; ls >~/logs/a.log", "env -C .. sh -c 'ls >a'",
		"for i in 1 2; do ls >a; cd ..; done", "f() { ls >a; }; cd ..; f", "f() { cd ..; }; f; ls >a", "trap 'ls >a' EXIT; cd ..",
		"ls >.git/hooks/pre-commit", "ls >sub/.git", "ls >state/a", "ls >alias/a", "ls >bin/git", "ls >tool; ./tool", "ls 1<sub/notes.txt >/dev/stdout",
		"ln -s ../x a; ls >a", "X=$(ln -s ../x a) ls >a", "ls >a | ln -s ../x a", "mv dangling a; ls >a", "cp -a up d; ls >d/a",
	)
	testhost.Equal(t, len(r.offer(r.command("ls >state/a")).Rules), 0)

	r.link("sub", r.dir+"/inside")
	r.want(Allow, "ls >inside/a")
	r.writable = []string{r.dir}
	r.want(Ask, "ls >inside/a")
}

func TestALinkThatAppearsLaterStopsTheWrite(t *testing.T) {
	r := newRig(t, "echo", "plant", "sh")
	r.allowWrites("./**")
	r.writable = []string{r.dir}
	r.program(r.bin+"/plant", "#!/bin/sh\n/bin/ln -s .. \"$1\"\n")
	for _, line := range []string{"plant a; echo x >a/escaped", "plant b; cd b && sh -c 'echo x >escaped'", "echo x >c/escaped"} {
		d := r.judge(line)
		testhost.Equal(t, d.Verdict, Allow)
		r.link("..", r.dir+"/c") // as a sandbox might, once the line has been judged
		testhost.Contains(t, r.run(d), "a link has appeared")
		r.must(os.Remove(r.dir + "/c"))
	}
	if _, err := os.Stat(r.root + "/escaped"); err == nil {
		t.Error("a write followed the link")
	}
	r.run(r.judge("false; { echo $?; } >kept"))
	testhost.Equal(t, testhost.Read(r.dir+"/kept"), "1\n")
}
