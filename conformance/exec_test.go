package conformance

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

func TestExecReportsOutputAndExitCode(t *testing.T) {
	eachBackend(t, func(b *box) {
		result := b.exec("echo one; echo two >&2; echo three > /dev/stdout; exit 3")
		testhost.Equal(b, result.Details["status"], "completed")
		testhost.Equal(b, result.Details["exitCode"], 3)
		testhost.Equal(b, result.Details["aggregated"], "one\ntwo\nthree\n")
		testhost.Equal(b, result.Details["cwd"], any(b.workdir()))
		testhost.Contains(b, result.Text(), "Exit code 3")

		testhost.Equal(b, b.exec("kill -KILL $$").Details["exitCode"], 137)
		testhost.Equal(b, b.exec("no-such-program").Details["exitCode"], 127)
		testhost.Equal(b, b.sh(`[[ -d . ]] && cat <(printf 'a\377b')`), "a\uFFFDb")
	})
}

func TestExecWorkdirAndEnv(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.put("sub/file", "")
		b.caller.Env["FROM_CALLER"] = "substituted"
		b.configure(`{agents: {defaults: {sandbox: {docker: {env: {A: "${FROM_CALLER}", B: "config", C: {source: "env", provider: "default", id: "HOST_TOKEN"}}}}}}}`)
		result := b.call("exec", args{"command": `echo "$PWD $A $B $C"`, "workdir": "sub", "env": args{"B": "call"}})
		testhost.Equal(b, result.Details["aggregated"], any(b.workdir()+"/sub substituted call host-secret\n"))
		testhost.Equal(b, b.call("exec", args{"command": "pwd", "workdir": "/tmp"}).Details["aggregated"], "/tmp\n")
		b.refused(creel.ErrInput, "exec", args{"command": "touch ran", "workdir": "missing"}, b.workdir()+"/missing")
		b.refused(creel.ErrInput, "exec", args{"command": "touch ran", "workdir": "README"}, "not a directory")
		testhost.Equal(b, b.kept().get("ran"), "(missing)")
		testhost.Equal(b, b.host("grep -rl host-secret "+b.state+" || true"), "")
	})
}

func TestInputIsNotAnEmptyPipe(t *testing.T) {
	eachBackend(t, func(b *box) {
		testhost.Need(b, "rg")
		testhost.Equal(b, b.sh("cat; rg hello"), "README:hello")
	})
}

func TestTemporaryFilesAndHomePersist(t *testing.T) {
	eachBackend(t, func(b *box) {
		shared := "/dev/shm/z"
		if b.openShell != nil {
			shared = "/tmp/z" // its policy grants no other
		}
		b.sh("echo a > /tmp/x; echo b > ~/y; echo c > " + shared)
		b.reopen()
		testhost.Equal(b, b.sh("cat /tmp/x ~/y "+shared), "a\nb\nc")
		testhost.Equal(b, b.get(b.home+"/y"), "(missing)")
	})
}

// tree starts children that leave their parent, group, session and environment.
func tree(sleep string) string {
	return fmt.Sprintf(`%[1]s & (%[1]s &); setsid -f env -i %[1]s; (trap '' TERM; exec nohup %[1]s >/dev/null 2>&1) & (ulimit -Sx unlimited; setsid -f %[1]s); echo ready; wait`, sleep)
}

func TestTimeoutEndsTheWholeTree(t *testing.T) {
	eachBackend(t, func(b *box) {
		bystander, sleep := testhost.Sleeper(), testhost.Sleeper()
		b.background(args{"command": bystander})
		result := b.refused(creel.ErrLimit, "exec", args{"command": tree(sleep), "timeoutSeconds": 1}, "timed out")
		testhost.Equal(b, result.Details["timedOut"], true)
		testhost.Equal(b, testhost.Processes(sleep), 0)
		testhost.Equal(b, testhost.Processes(bystander), 1)
		for range 50 {
			b.refused(creel.ErrLimit, "exec", args{"command": sleep + " & " + sleep + " & wait", "timeoutSeconds": 0.02})
		}
		testhost.Equal(b, testhost.Processes(sleep), 0)
		testhost.Equal(b, b.sh("cat /proc/[0-9]*/stat | grep -c ') Z ' || true"), "0")
	})
}

func TestKillAndCancelEndTheWholeTree(t *testing.T) {
	eachBackend(t, func(b *box) {
		sleep := testhost.Sleeper()
		allStarted := func() {
			testhost.Eventually(b, "all have started", func() bool { return testhost.Processes(sleep) == 5 })
		}
		id := b.background(args{"command": tree(sleep)})
		allStarted()
		testhost.Equal(b, b.call("process", args{"action": "kill", "sessionId": id}).Details["killed"], true)
		testhost.Equal(b, testhost.Processes(sleep), 0)

		ctx, cancel := context.WithCancel(b.Context())
		var call sync.WaitGroup
		call.Go(func() {
			b.session().Call(ctx, "exec", fmt.Appendf(nil, `{"command": %q, "yieldMs": 100000}`, tree(sleep)))
		})
		allStarted()
		cancel()
		call.Wait()
		testhost.Equal(b, testhost.Processes(sleep), 0)
		testhost.Equal(b, b.sh("echo next"), "next")
	})
}

func TestFinishedCommandIsNotHeldByItsChildren(t *testing.T) {
	eachBackend(t, func(b *box) {
		sleep := testhost.Sleeper()
		result := b.exec("(until [ -e go ]; do sleep 0.01; done; echo later; exec " + sleep + ") & echo done")
		testhost.Equal(b, result.Details["status"], "completed")
		testhost.Equal(b, result.Details["aggregated"], "done\n")
		id := result.Details["sessionId"].(string)
		b.kept().put("go", "")
		b.await(id, "later")
		b.refused(creel.ErrInput, "process", args{"action": "clear", "sessionId": id}, "remove")
		b.call("process", args{"action": "remove", "sessionId": id})
		testhost.Equal(b, testhost.Processes(sleep), 0)
		b.refused(creel.ErrInput, "process", args{"action": "poll", "sessionId": id}, id)
	})
}

func TestYieldAndPoll(t *testing.T) {
	eachBackend(t, func(b *box) {
		result := b.call("exec", args{"command": "until [ -e go ]; do sleep 0.01; done; echo end; exit 4", "yieldMs": 20, "title": "waiter"})
		testhost.Equal(b, result.Details["status"], "running")
		id := result.Details["sessionId"].(string)
		testhost.Contains(b, result.Text(), id)
		testhost.Contains(b, b.call("process", args{"action": "list"}).Text(), id, "running", "waiter")
		b.refused(creel.ErrInput, "process", args{"action": "write", "sessionId": id, "data": "x"}, "background: true")
		b.kept().put("go", "")
		testhost.Equal(b, b.finish(id).Details["exitCode"], 4)
		testhost.Equal(b, b.call("process", args{"action": "poll", "sessionId": id}).Details["aggregated"], "")
		testhost.Equal(b, b.call("process", args{"action": "log", "sessionId": id}).Details["aggregated"], "end\n")
		b.call("process", args{"action": "clear", "sessionId": id})
		testhost.Equal(b, len(b.call("process", args{"action": "list"}).Details["sessions"].([]map[string]any)), 0)

		late := b.finish(b.background(args{"command": testhost.Sleeper(), "timeoutSeconds": 0.1}))
		testhost.Equal(b, late.Details["timedOut"], true)
		testhost.Equal(b, late.IsError, true)
	})
}

func TestInputThroughAPipe(t *testing.T) {
	eachBackend(t, func(b *box) {
		id := b.background(args{"command": `read -r a; echo "got $a"; wc -c`})
		b.call("process", args{"action": "write", "sessionId": id, "data": "typed"})
		b.call("process", args{"action": "submit", "sessionId": id})
		b.await(id, "got typed\n")
		b.call("process", args{"action": "write", "sessionId": id, "data": strings.Repeat("x", 1<<20), "eof": true})
		b.await(id, "1048576")

		id = b.background(args{"command": testhost.Sleeper()})
		b.call("process", args{"action": "send-keys", "sessionId": id, "keys": []string{"C-c"}})
		testhost.Equal(b, b.finish(id).Details["exitCode"], 130)
	})
}

func TestTerminal(t *testing.T) {
	eachBackend(t, func(b *box) {
		result := b.call("exec", args{"command": "test -t 0 && test -t 1 && stty size </dev/tty", "pty": true})
		testhost.Equal(b, result.Details["aggregated"], "30 120\r\n")

		sleep := testhost.Sleeper()
		id := b.background(args{"command": "PS1='> ' exec bash --norc -i", "pty": true})
		b.await(id, "> ")
		b.call("process", args{"action": "paste", "sessionId": id, "text": "echo $((6*7))x"})
		b.call("process", args{"action": "send-keys", "sessionId": id, "keys": []string{"BSpace", "Left", "Right", "y", "Enter"}})
		b.await(id, "42y")
		b.call("process", args{"action": "send-keys", "sessionId": id, "literal": sleep, "hex": []string{"0d"}})
		testhost.Eventually(b, "it sleeps", func() bool { return testhost.Processes(sleep) == 1 })
		b.call("process", args{"action": "send-keys", "sessionId": id, "keys": []string{"C-c"}})
		b.await(id, "> ")
		b.call("process", args{"action": "write", "sessionId": id, "eof": true})
		testhost.Equal(b, b.finish(id).Details["exitCode"], 130)
	})
}

func TestLargeOutputIsCutAndCanBePaged(t *testing.T) {
	eachBackend(t, func(b *box) {
		result := b.exec("seq 300000")
		output := result.Details["aggregated"].(string)
		testhost.Equal(b, result.Details["truncated"], true)
		if !strings.HasPrefix(output, "1\n2\n") || !strings.HasSuffix(output, "299999\n300000\n") || len(output) > 70_000 {
			b.Errorf("want the head and the tail, got %d bytes", len(output))
		}
		var whole strings.Builder
		for next := any(0); next != nil; {
			page := b.call("process", args{"action": "log", "sessionId": result.Details["sessionId"], "offset": next})
			whole.WriteString(page.Details["aggregated"].(string))
			next = page.Details["nextOffset"]
		}
		testhost.Equal(b, whole.String() == b.host("seq 300000"), true)
		last := b.call("process", args{"action": "log", "sessionId": result.Details["sessionId"], "limit": 2})
		testhost.Equal(b, last.Details["aggregated"], "299999\n300000\n")
	})
}

// The log is the guest's own wherever it runs, and this one is costly.
func TestOutputPastTheLogsCapKeepsItsEnd(t *testing.T) {
	each(t, local, func(b *box) {
		result := b.exec("head -c 300000000 /dev/zero; echo; echo end")
		testhost.Contains(b, result.Text(), "end\n")
		page := b.call("process", args{"action": "log", "sessionId": result.Details["sessionId"], "limit": 1})
		testhost.Contains(b, page.Text(), "end\n", "256 MiB")
		testhost.Equal[any](b, page.Details["droppedBytes"], int64(300000005-256<<20))
	})
}

func TestCommandKeepsItsStreamsApartAndItsArgumentsWhole(t *testing.T) {
	eachBackend(t, func(b *box) {
		var stdout, stderr bytes.Buffer
		odd := "a b\n$x '\xff"
		process, err := b.session().Start(b.Context(), creel.Command{
			Args: []string{"sh", "-c", `printf %s "$1" >&2; cat; exit 7`, "sh", odd}, Stdin: true, Stdout: &stdout, Stderr: &stderr,
		})
		if err != nil {
			b.Fatal(err)
		}
		input := bytes.Repeat([]byte{0, 0xff, '\r', '\n', 4}, 1<<20)
		if _, err := process.Write(input); err != nil {
			b.Fatal(err)
		}
		testhost.Equal(b, process.CloseInput(), nil)
		exit, err := process.Wait()
		testhost.Equal(b, err, nil)
		testhost.Equal(b, exit.Code, 7)
		testhost.Equal(b, stderr.String(), odd)
		testhost.Equal(b, bytes.Equal(stdout.Bytes(), input), true)
	})
}

func TestConcurrentCallsShareOneSandbox(t *testing.T) {
	eachBackend(t, func(b *box) {
		session := b.session()
		var calls sync.WaitGroup
		for i := range 64 {
			calls.Go(func() {
				result := session.Call(b.Context(), "exec", fmt.Appendf(nil, `{"command": "echo %d | tee -a /tmp/all"}`, i))
				testhost.Equal(b, result.Text(), fmt.Sprintln(i))
			})
		}
		calls.Wait()
		testhost.Equal(b, b.sh("wc -l < /tmp/all"), "64")
	})
}

func TestOddCommandsAndTimes(t *testing.T) {
	eachBackend(t, func(b *box) {
		testhost.Contains(b, b.exec("-x").Text(), "-x: command not found")
		b.refused(creel.ErrLimit, "exec", args{"command": testhost.Sleeper(), "timeoutSeconds": 1e-12}, "timed out")
	})
}

func TestPlainLineDoesWhatTheShellWould(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.put("bin/true", "#!/bin/sh\necho not the builtin\n")
		b.put("bin/unmarked", "echo no first line\n")
		b.put("startup", "echo started\n")
		b.host("chmod +x bin/*; mkdir bin/cat")
		for _, env := range []args{{}, {"PATH": b.workdir() + "/bin:/usr/bin:/bin"}, {"BASH_ENV": "startup"}} {
			for _, line := range []string{
				"env", "true", "false", "echo a  b", "echo -e a", "echo --help", "cat README", "cat missing", "unmarked", "./README", "./bin", "missing", "A=b printenv A", "%1", "ls *",
			} {
				outcome := func(line string) string {
					result := b.call("exec", args{"command": line, "env": env})
					return fmt.Sprint(result.Details["exitCode"], slices.Sorted(strings.Lines(result.Details["aggregated"].(string))))
				}
				// A tab is no plain character.
				testhost.Equal(b, outcome(line), outcome("\t"+line))
			}
		}
	})
}
