package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

// The tests drive the real program, as it is built by default and without cgo.
var program, staticProgram string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "creel-program-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program, staticProgram = filepath.Join(dir, "creel"), filepath.Join(dir, "creel-static")
	static := exec.Command("go", "build", "-o", staticProgram, ".")
	static.Env = append(os.Environ(), "CGO_ENABLED=0")
	for _, build := range []*exec.Cmd{exec.Command("go", slices.Concat([]string{"build", "-o", program}, buildFlags, []string{"."})...), static} {
		if output, err := build.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v\n%s", err, output))
		}
	}
	m.Run()
}

// user has a project and a state directory, and this machine's own toolchains.
type user struct {
	*testing.T
	program, dir, state string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	top := t.TempDir()
	// Too long for a socket's address.
	u := &user{T: t, program: program, dir: filepath.Join(top, "project"), state: filepath.Join(top, strings.Repeat("long ", 25), "state")}
	u.put("README", "hello\n")
	t.Cleanup(func() {
		u.program, u.dir = program, top
		u.creel("gateway", "stop")
		os.Remove(filepath.Join(u.state, "creel.json"))
		u.ok("sandbox", "recreate", "--all", "--force")
		u.ok("gateway", "stop")
		testhost.Equal(t, strings.Contains(testhost.Read(filepath.Join(u.state, "gateway.log")), "DATA RACE"), false)
	})
	if problem := u.json("sandbox", "explain", "--json")["problem"]; problem != nil {
		testhost.Lacks(t, "the native backend does not work here: %v", problem)
	}
	return u
}

func (u *user) put(name, content string) { testhost.Write(u, filepath.Join(u.dir, name), content) }
func (u *user) get(name string) string   { return testhost.Read(filepath.Join(u.dir, name)) }

func (u *user) command(args ...string) *exec.Cmd {
	command := exec.Command(u.program, args...)
	command.Dir = u.dir
	command.Env = append(command.Environ(), "CREEL_STATE_DIR="+u.state, "GORACE=atexit_sleep_ms=0")
	return command
}

type outcome struct {
	stdout, stderr string
	code           int
}

func (u *user) finish(command *exec.Cmd) outcome {
	u.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		u.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func (u *user) creel(args ...string) outcome {
	u.Helper()
	return u.finish(u.command(args...))
}

func (u *user) ok(args ...string) string {
	u.Helper()
	o := u.creel(args...)
	if o.code != 0 {
		u.Fatalf("creel %q: %+v", args, o)
	}
	return o.stdout
}

func (u *user) fails(code int, want string, args ...string) {
	u.Helper()
	o := u.creel(args...)
	testhost.Equal(u, o.code, code)
	testhost.Contains(u, o.stdout+o.stderr, want)
}

func (u *user) json(args ...string) (decoded map[string]any) {
	u.Helper()
	if err := json.Unmarshal([]byte(u.ok(args...)), &decoded); err != nil {
		u.Fatal(err)
	}
	return decoded
}

// start returns once the command runs sleep.
func (u *user) start(command *exec.Cmd, sleep string) {
	u.Helper()
	if err := command.Start(); err != nil {
		u.Fatal(err)
	}
	u.awaitProcesses(sleep, 1)
}

func (u *user) awaitProcesses(line string, count int) {
	u.Helper()
	testhost.Eventually(u, fmt.Sprintf("%d run %s", count, line), func() bool { return testhost.Processes(line) == count })
}
