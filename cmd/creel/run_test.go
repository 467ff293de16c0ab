package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/creel/creel/internal/testhost"
)

func TestRealProjectsBuildWithNoConfig(t *testing.T) {
	for name, project := range map[string]struct {
		files   map[string]string
		command string
		want    string
	}{
		// Its dependency is one of Creel's own, and so in the host's module cache.
		"go": {map[string]string{
			"go.mod":    "module demo\ngo 1.26\n" + requirement(t, "github.com/docker/go-units"),
			"go.sum":    testhost.Read("../../go.sum"),
			"a_test.go": "package demo\nimport (\"testing\"; \"github.com/docker/go-units\")\nfunc TestSize(t *testing.T) { t.Log(units.BytesSize(2048)) }",
		}, "go test -mod=mod -v ./...", "2KiB"},
		"python3": {map[string]string{"test_a.py": "import unittest\nclass A(unittest.TestCase):\n  def test(self): self.assertEqual(2, 1 + 1)"}, "python3 -m unittest", "Ran 1 test"},
		"npm":     {map[string]string{"package.json": `{"scripts": {"test": "node -p 6*7"}}`}, "npm test", "\n42\n"},
		"make":    {map[string]string{"Makefile": "check: a\n\t./a\n", "a.c": "#include <stdio.h>\nint main(void) { puts(\"built\"); }"}, "make", "built"},
	} {
		t.Run(name, func(t *testing.T) {
			testhost.Need(t, name)
			u := newUser(t)
			for name, content := range project.files {
				u.put(name, content)
			}
			u.fails(0, project.want, append([]string{"run", "--"}, strings.Fields(project.command)...)...)
		})
	}
}

func requirement(t *testing.T, module string) string {
	line, err := exec.Command("go", "list", "-m", module).Output()
	if err != nil {
		t.Fatal(err)
	}
	return "require " + string(line)
}

func TestVirtualenvMadeOnTheHostWorks(t *testing.T) {
	testhost.Need(t, "python3")
	u := newUser(t)
	venv := filepath.Join(u.dir, ".venv")
	if output, err := exec.Command("python3", "-m", "venv", "--without-pip", venv).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	u.put(".venv/bin/tool", "#!"+venv+"/bin/python\nimport sys; print(sys.prefix)")
	testhost.Equal(t, u.ok("run", ".venv/bin/tool"), venv+"\n")
}

func TestProgramWorksHoweverBuiltAndWhereverMoved(t *testing.T) {
	u := newUser(t)
	u.program = filepath.Join(t.TempDir(), "moved creel")
	if err := os.WriteFile(u.program, []byte(testhost.Read(staticProgram)), 0o700); err != nil {
		t.Fatal(err)
	}
	testhost.Eventually(t, "it can be run", func() bool { return u.command("version").Run() == nil })
	u.ok("gateway", "restart")
	testhost.Equal(t, os.Remove(u.program), nil)
	u.program = staticProgram
	testhost.Equal(t, u.ok("run", "sh", "-c", "grep -h NoNewPrivs /proc/1/task/*/status | sort -u"), "NoNewPrivs:\t1\n")
}

func TestRunPassesStreamsArgumentsAndExitCode(t *testing.T) {
	u := newUser(t)
	input := strings.Repeat("\x00\xff\r\n", 1<<20)
	command := u.command("run", "-e", "A=1", "-e", "PASSED", "--", "sh", "-c", `cat; printf '%s|' "$@" "$A" "$PASSED" "$KEPT" >&2; exit 9`, "sh", "a b", "", "--timeout", "\xff")
	command.Env, command.Stdin = append(command.Env, "PASSED=2", "KEPT=out"), strings.NewReader(input)
	o := u.finish(command)
	testhost.Equal(t, o.stdout == input, true)
	testhost.Equal(t, o.stderr, "a b||--timeout|\xff|1|2||")
	testhost.Equal(t, o.code, 9)

	u.put("sub/file", "")
	u.dir += "/sub"
	testhost.Equal(t, u.ok("run", "--workspace", "..", "pwd"), "/workspace/sub\n")
}

func TestRunExitCodes(t *testing.T) {
	u := newUser(t)
	u.put("script", "echo no first line")
	testhost.Equal(t, os.Chmod(filepath.Join(u.dir, "script"), 0o755), nil)
	u.fails(0, "no first line", "run", "./script")
	u.fails(127, "not found", "run", "no-such-program")
	u.fails(124, "timed out", "run", "--timeout", "50ms", "sleep", "600")
	u.fails(125, "Fix:", "run")
	u.fails(125, "--timeout", "run", "--timeout", "soon", "true")
	u.fails(125, "--help", "run", "--no-such-flag", "true")
	u.fails(125, "missing", "run", "--workspace", "missing", "true")
	u.fails(126, "no approver", "run", "--elevated", "id")
	u.ok("config", "set", "tools.deny", `["exec"]`)
	u.fails(126, "tools.deny", "run", "touch", "ran")
	testhost.Equal(t, u.get("ran"), "(missing)")
}

func TestRunStreamsAndStopsWhenItsReaderDoes(t *testing.T) {
	u := newUser(t)
	sleep := testhost.Sleeper()
	command := u.command("run", "sh", "-c", sleep+" & echo first; read -r go; yes")
	input, _ := command.StdinPipe()
	output, _ := command.StdoutPipe()
	u.start(command, sleep)
	line, _ := bufio.NewReader(output).ReadString('\n')
	testhost.Equal(t, line, "first\n")
	output.Close()
	input.Close()
	testhost.Contains(t, command.Wait().Error(), "broken pipe")
	u.awaitProcesses(sleep, 0)
}

func TestSignalsReachTheCommandAndLeaveNothingBehind(t *testing.T) {
	u := newUser(t)
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 42, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		sleep := testhost.Sleeper()
		command := u.command("run", "sh", "-c", "trap 'exit 42' INT; setsid "+sleep+" & wait")
		// Input that is never read must not hold the signal up.
		command.Stdin = strings.NewReader(strings.Repeat("x", 8<<20))
		u.start(command, sleep)
		testhost.Equal(t, command.Process.Signal(signal), nil)
		_ = command.Wait()
		testhost.Equal(t, command.ProcessState.ExitCode(), want)
		u.awaitProcesses(sleep, 0)
	}
}

type screen struct {
	mu   sync.Mutex
	text strings.Builder
	seen int
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

// await looks only past what it last found.
func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	testhost.Eventually(t, "the screen shows "+text, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		at := strings.Index(s.text.String()[s.seen:], text)
		if at >= 0 {
			s.seen += at + len(text)
		}
		return at >= 0
	})
}

func TestRunInATerminal(t *testing.T) {
	u := newUser(t)
	command := u.command("run", "bash", "-c", `trap 'stty size' WINCH; stty size; until read -r name; do :; done; echo "hi $name"; while :; do sleep 0.05; done`)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 31, Cols: 97})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	fd := int(terminal.Fd())
	var shown screen
	go io.Copy(&shown, terminal) //nolint:errcheck // it ends with the terminal
	shown.await(t, "31 97\r\n")
	raw, _ := term.GetState(fd)
	_, _ = terminal.WriteString("Zoë\r")
	shown.await(t, "hi Zoë")
	testhost.Equal(t, pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 100}), nil)
	shown.await(t, "40 100")
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = command.Wait()
	}()
	// Bash goes on after a Ctrl-C that its child, which was just ending, did not die of.
	testhost.Eventually(t, "Ctrl-C ends it", func() bool {
		_, _ = terminal.WriteString("\x03")
		select {
		case <-ended:
			return true
		case <-time.After(2 * time.Second):
			return false
		}
	})
	testhost.Equal(t, command.ProcessState.ExitCode(), 130)
	restored, _ := term.GetState(fd)
	testhost.Equal(t, *restored == *raw, false)

	testhost.Equal(t, u.ok("run", "-t", "sh", "-c", "test -t 1 && echo terminal >&2"), "terminal\r\n")
}

func TestNoticesReachTheUserAsPlainText(t *testing.T) {
	u := newUser(t)
	o := u.creel("run", "sh", "-c", `d=$(printf 'a\033[2J'); mkdir "$d"; touch "$d/.mcp.json"`)
	testhost.Contains(t, o.stderr, "creel: ", ".mcp.json")
	testhost.Equal(t, strings.Contains(o.stderr, "\x1b"), false)
}

func TestRefusedNamespacesAreExplainedAndNothingRuns(t *testing.T) {
	testhost.Need(t, "unshare")
	u := newUser(t)
	// The limit is that of a user namespace made for this test, not the machine's.
	command := u.command("run", "touch", "ran")
	command.Path, _ = exec.LookPath("unshare")
	command.Args = []string{"unshare", "-Ur", "sh", "-c", `echo 0 > /proc/sys/user/max_user_namespaces; "$0" run touch ran; code=$?; "$0" gateway stop; exit $code`, program}
	u.ok("gateway", "stop")
	o := u.finish(command)
	testhost.Equal(t, o.code, 125)
	testhost.Contains(t, o.stderr, "nothing was run", "user.max_user_namespaces")
	testhost.Equal(t, u.get("ran"), "(missing)")
}

// A namespace with one user has none to hand the sandbox to, like a file system
// without idmapped mounts.
func TestSandboxThatMustStayRootCannotUseIt(t *testing.T) {
	testhost.Need(t, "unshare")
	u := newUser(t)
	u.ok("gateway", "stop")
	command := u.command()
	command.Path, _ = exec.LookPath("unshare")
	command.Args = []string{"unshare", "-Ur", "sh", "-c", `"$0" run sh -c 'touch made; cat /etc/shadow 2>/dev/null; test -w /proc/sys/kernel/core_pattern || echo sealed'
"$0" sandbox explain | grep -o 'unprivileged user *no' | xargs; "$0" sandbox recreate --all >&2; "$0" gateway stop >&2`, program}
	testhost.Equal(t, u.finish(command).stdout, "sealed\nunprivileged user no\n")
	testhost.Equal(t, u.get("made"), "")
}

func TestBridgeReachesOutButNotTheHostsLoopback(t *testing.T) {
	testhost.Need(t, "unshare", "ip", "slirp4netns", "python3")
	if tun, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0); os.IsPermission(err) && os.Geteuid() != 0 {
		t.Skipf("only root may use the tun device here: %v", err)
	} else if err != nil {
		testhost.Lacks(t, "there is no tun device: %v", err)
	} else {
		tun.Close()
	}
	u := newUser(t)
	u.ok("config", "set", "agents.defaults.sandbox.docker.network", "bridge")
	u.ok("gateway", "stop")
	u.put("try.py", `import socket
for host in "192.0.2.1", "10.0.2.2", "127.0.0.1":
    with socket.socket() as s:
        s.settimeout(5)
        print(host, s.connect_ex((host, 8000)) == 0)`)
	u.put("host.py", `import socket, subprocess, sys
with socket.create_server(("", 8000)):
    subprocess.run([sys.argv[1], "run", "python3", "try.py"])`)
	// The "host" is a network namespace of the test's own.
	command := u.command()
	command.Path, _ = exec.LookPath("unshare")
	command.Args = []string{"unshare", "-Urn", "sh", "-c", `ip link set lo up; ip address add 192.0.2.1/32 dev lo
python3 host.py "$0"; "$0" sandbox recreate --all >&2; "$0" gateway stop >&2`, program}
	o := u.finish(command)
	testhost.Contains(t, o.stdout+o.stderr, "192.0.2.1 True\n10.0.2.2 False\n127.0.0.1 False\n")
}
