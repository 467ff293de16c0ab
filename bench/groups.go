package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/creel/creel/internal/testhost/sshd"
)

var groups = []struct {
	name    string
	samples int
	build   func(*rig) []*subject
}{
	{"Warm calls over MCP", 2000, warmCalls},
	{"A command on the host, over MCP", 500, hostCalls},
	{"Judging a command for the host", 3000, decisions},
	{"A new sandbox and its first command, gateway running", 60, newSandbox},
	{"One command from a shell", 40, fromShell},
	{"A command in a running Docker container", 200, warmContainer("docker")},
	{"A command in a running Podman container", 100, warmContainer("podman")},
	{"A new Docker container and its first command", 30, newContainer("docker")},
	{"A new Podman container and its first command", 20, newContainer("podman")},
	{"File tools in a container, over MCP", 1000, containerFiles},
	{"A call over SSH", 500, overSSH(sshd.StartDirect, warmSSH)},
	{"A call over SSH, on a link that adds 40 ms, with a file changed here", 20, overSSH(sshd.Start, slowLink)},
	{"A mirrored command over SSH", 50, overSSH(sshd.StartDirect, mirroredCalls)},
	{"The first copy of Go's source over SSH, logged in", 9, overSSH(sshd.StartDirect, firstFill(true))},
	{"The first copy of Go's source over SSH, with the login", 9, overSSH(sshd.StartDirect, firstFill(false))},
	{"500 MB of output", 5, largeOutput},
	{"The last lines of a 1 GB file", 5, largeFile},
	{"A patch to 1,000 files", 10, largePatch},
}

type arguments = map[string]any

const shell = "/bin/bash"

// text returns about size bytes of source code, whose first line has the version.
func text(size, version int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "// version %06d\n", version)
	for line := 0; text.Len() < size; line++ {
		fmt.Fprintf(&text, "\tif total[%d] > limit {\n\t\treturn errors.New(\"too large\")\n\t}\n", line)
	}
	return text.String()
}

func warmCalls(r *rig) []*subject {
	dir := r.project(100)
	// The shell gets the same variables on both sides, since it reads each one.
	env := strings.Split(strings.TrimSpace(string(must(r.creel(dir, "run", "--", "env").Output()))), "\n")
	subjects := []*subject{{name: "fork and exec of bash -c 'true;'", run: func() {
		command := in(dir, shell, "-c", "true;")
		command.Env = env
		execute(command)
	}}}
	for i, call := range []caller{r.lineClient(dir), r.sdkClient(dir)} {
		suffix, targets := "", 1.0
		if i == 1 {
			suffix, targets = ", Go SDK client", 0
		}
		written, edited, version := fmt.Sprint("written", i), fmt.Sprint("edited", i), 0
		var content string
		call("write", arguments{"path": edited, "content": text(4096, 0)})
		subjects = append(subjects,
			&subject{name: "exec 'true;'" + suffix, target: 2 * targets, run: func() { call("exec", arguments{"command": "true;"}) }},
			&subject{name: "exec true, which needs no shell" + suffix, run: func() { call("exec", arguments{"command": "true"}) }},
			&subject{name: "read 4 KB" + suffix, target: targets, run: func() { call("read", arguments{"path": edited}) }},
			&subject{
				name: "write 4 KB" + suffix, target: targets,
				prepare: func() { content = text(4096, int(time.Now().UnixMicro()%1e6)) },
				run:     func() { call("write", arguments{"path": written, "content": content}) },
			},
			&subject{name: "edit 4 KB" + suffix, target: targets, run: func() {
				version++
				call("edit", arguments{"path": edited, "edits": []arguments{{"oldText": fmt.Sprintf("version %06d", version-1), "newText": fmt.Sprintf("version %06d", version)}}})
			}})
	}
	return subjects
}

// peer runs a program that may not be installed.
func peer(name, dir, program string, args ...string) *subject {
	s := &subject{name: name, run: func() { execute(in(dir, program, args...)) }}
	if _, err := exec.LookPath(program); err != nil {
		s.missing = program + " is not on PATH"
	}
	return s
}

func bubblewrap(dir string) *subject {
	return peer("bwrap, all namespaces", dir, "bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/", "/",
		"--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", dir, dir, shell, "-c", "true")
}

// settle lets the kernel finish freeing the last sample's namespaces.
func settle() { time.Sleep(60 * time.Millisecond) }

// firstCall is an exec over MCP for which a sandbox has to be made.
func firstCall(r *rig, name, dir string, target float64, flags ...string) *subject {
	var call caller
	return &subject{
		name: name, target: target, finish: r.reset,
		prepare: func() { call = r.lineClient(dir, flags...); settle() },
		run:     func() { call("exec", arguments{"command": "true;"}) }, // through the shell, as its peer's is
	}
}

func newSandbox(r *rig) []*subject {
	small, large := r.project(100), r.project(11_000)
	bwrap := bubblewrap(small)
	bwrap.prepare = settle
	return []*subject{
		bwrap,
		firstCall(r, "exec over MCP, 100 files", small, 2),
		{name: "creel run, 100 files", prepare: settle, finish: r.reset, run: func() { execute(r.creel(small, "run", "--", shell, "-c", "true")) }},
		firstCall(r, "exec over MCP, 11,000 files", large, 0),
	}
}

func fromShell(r *rig) []*subject {
	dir := r.project(100)
	run := func() { execute(r.creel(dir, "run", "--", "true")) }
	return []*subject{
		peer("codex sandbox", dir, "codex", "sandbox", "--", "true"),
		bubblewrap(dir),
		{name: "creel run, warm", prepare: run, run: run},
		{name: "creel run, nothing running", run: run, prepare: func() {
			r.reset()
			execute(r.creel(dir, "gateway", "stop"))
			settle()
		}},
	}
}

func drain(command *exec.Cmd, want int64) {
	output := must(command.StdoutPipe())
	check(command.Start())
	if got := must(io.Copy(io.Discard, output)); got != want {
		panic(fmt.Sprintf("%v wrote %d bytes, not %d", command.Args, got, want))
	}
	check(command.Wait())
}

func largeOutput(r *rig) []*subject {
	const size = 500_000_000
	dir, line := r.project(1), fmt.Sprint("head -c ", size, " /dev/zero")
	call := r.lineClient(dir)
	return []*subject{
		{name: "a plain pipe", run: func() { drain(in(dir, shell, "-c", line), size) }},
		{name: "creel run", run: func() { drain(r.creel(dir, "run", "--", shell, "-c", line), size) }},
		{name: "exec over MCP, logged", run: func() { call("exec", arguments{"command": line}) }},
	}
}

func largeFile(r *rig) []*subject {
	dir, block := r.project(1), text(1<<20, 0)
	file := must(os.Create(filepath.Join(dir, "large")))
	for range 1 << 10 {
		must(file.WriteString(block))
	}
	check(file.Close())
	first := strings.Count(block, "\n")<<10 - 100
	call := r.lineClient(dir)
	return []*subject{
		{name: "tail -n +N", run: func() { execute(in(dir, "tail", "-n", fmt.Sprint("+", first), "large")) }},
		{
			name: "read over MCP",
			// A new time, so that nothing remembered from the last sample helps.
			prepare: func() { check(os.Chtimes(file.Name(), time.Time{}, time.Now())) },
			run:     func() { call("read", arguments{"path": "large", "offset": first}) },
		},
	}
}

func largePatch(r *rig) []*subject {
	dir := r.project(1)
	var patch string
	prepare := func() {
		var diff strings.Builder
		content := text(4096, 0)
		for i := range 1000 {
			check(os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(content), 0o644))
			fmt.Fprintf(&diff, "--- a/%d\n+++ b/%d\n@@ -1,2 +1,2 @@\n-// version 000000\n+// version 000001\n %s\n", i, i, strings.Split(content, "\n")[1])
		}
		patch = diff.String()
	}
	call := r.lineClient(dir)
	return []*subject{
		{name: "git apply", prepare: prepare, run: func() {
			command := in(dir, "git", "apply")
			command.Stdin = strings.NewReader(patch)
			execute(command)
		}},
		{name: "apply_patch over MCP", prepare: prepare, run: func() { call("apply_patch", arguments{"input": patch}) }},
	}
}
