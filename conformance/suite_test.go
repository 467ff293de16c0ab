// Package conformance is what every backend must do, and must not allow. Each test
// drives real sandboxes through the Go API.
package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

var (
	engines = []string{"docker", "podman"}
	local   = append([]string{"native"}, engines...)
	// A backend on another machine is tried in each of its modes.
	mirrors  = []string{"ssh-mirror", "openshell-mirror"}
	remotes  = []string{"ssh-remote", "openshell-remote"}
	overSSH  = []string{"ssh-mirror", "ssh-remote"}
	distant  = slices.Concat(mirrors, remotes)
	backends = slices.Concat(local, distant)
	// sharing have one workspace with the host, so that there is something to guard.
	sharing = slices.Concat(local, mirrors)
	// confined are confined and limited by Creel, where OpenShell does that itself.
	confined = slices.Concat(local, overSSH)

	// chosen are those to test.
	chosen = strings.Split(cmp.Or(os.Getenv("CREEL_TEST_BACKENDS"), strings.Join(backends, ",")), ",")
)

// TestMain puts a guest beside the tests, as a release has, so that each need not compile one.
func TestMain(m *testing.M) {
	for _, name := range chosen {
		if !slices.Contains(backends, name) {
			log.Fatalf("CREEL_TEST_BACKENDS has %q, which is not one of %v", name, backends)
		}
	}
	program, err := os.Executable()
	if err == nil {
		err = testhost.BuildGuest(filepath.Dir(program))
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

type args = map[string]any

// box is a user with a home, a project in it and a state directory.
type box struct {
	*testing.T
	home, workspace, state string
	caller                 creel.Caller
	selection              creel.Selection
	runtime                *creel.Runtime
	// mode is mirror or remote if the sandbox is on another machine, which one of these is.
	mode      string
	sshd      *testhost.SSH
	openShell *testhost.OpenShell
	// way is the block of the config that leads there, and base is all of that config.
	way, base args
}

func eachBackend(t *testing.T, test func(b *box)) { each(t, backends, test) }
func eachEngine(t *testing.T, test func(b *box))  { each(t, engines, test) }

func each(t *testing.T, backends []string, test func(b *box)) {
	t.Parallel()
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) { test(newBox(t, backend)) })
	}
}

func native(t *testing.T) *box {
	t.Parallel()
	return newBox(t, "native")
}

func newBox(t *testing.T, backend string) *box {
	if !slices.Contains(chosen, backend) {
		t.Skip("not in CREEL_TEST_BACKENDS")
	}
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	backend, mode, _ := strings.Cut(backend, "-")
	b := &box{T: t, home: filepath.Join(top, "home"), selection: creel.Selection{Backend: backend}, mode: mode}
	b.workspace, b.state = filepath.Join(b.home, "src", "my projé"), filepath.Join(b.home, ".creel")
	b.caller = creel.Caller{Dir: b.workspace, Umask: 0o022, Env: map[string]string{"HOME": b.home, "PATH": "/usr/local/bin:/usr/bin:/bin", "HOST_TOKEN": "host-secret"}}
	switch backend {
	case "ssh":
		b.useSSH(testhost.StartSSH(t))
	case "openshell":
		b.useOpenShell("new")
	case "docker", "podman":
		maps.Copy(b.caller.Env, testhost.EngineEnv(t, backend))
	}
	b.put("README", "hello\n")
	testhost.Write(t, filepath.Join(b.home, ".gitconfig"), "[user]\nname = A Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n")
	b.open()
	t.Cleanup(func() {
		b.recreate()
		b.runtime.Close()
	})
	if backend != "native" {
		return b
	}
	if problem := b.explain().Problem; problem != nil {
		testhost.Lacks(t, "the %s backend does not work here: %v", backend, problem)
	}
	return b
}

func (b *box) explain() *creel.Explanation {
	b.Helper()
	explanation, err := b.session().Explain(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	return explanation
}

func (b *box) open() {
	var err error
	if b.runtime, err = creel.Open(creel.Options{StateDir: b.state}); err != nil {
		b.Fatal(err)
	}
}

func (b *box) reopen() {
	b.runtime.Close()
	b.open()
}

func (b *box) sandboxes() []creel.Sandbox {
	b.Helper()
	sandboxes, err := b.runtime.Sandboxes(b.caller, creel.Filter{})
	if err != nil {
		b.Fatal(err)
	}
	return sandboxes
}

func (b *box) recreate() {
	for _, sandbox := range b.sandboxes() {
		if err := b.runtime.Recreate(context.Background(), sandbox.Name); err != nil {
			b.Error(err)
		}
	}
}

func (b *box) session() *creel.Session { return b.runtime.SessionFor(b.caller, b.selection) }

// configure replaces the config, but for the way to another machine.
func (b *box) configure(text string) {
	if b.base != nil {
		testhost.Write(b, filepath.Join(b.state, "base.json"), string(encode(b.base)))
		text = `{$include: "base.json", ` + text[1:]
	}
	testhost.Write(b, filepath.Join(b.state, "creel.json"), text)
}

func (b *box) configureSandbox(format string, values ...any) {
	b.configure("{agents: {defaults: {sandbox: {" + fmt.Sprintf(format, values...) + "}}}}")
}

func (b *box) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(b.workspace, name)
}

func (b *box) put(name, content string) { testhost.Write(b, b.path(name), content) }
func (b *box) get(name string) string   { return testhost.Read(b.path(name)) }

// host runs a shell line outside the sandbox, in the workspace.
func (b *box) host(line string) string {
	b.Helper()
	command := exec.Command("sh", "-ec", line)
	command.Dir, command.Env = b.workspace, []string{"HOME=" + b.home, "PATH=" + os.Getenv("PATH")}
	output, err := command.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

func (b *box) try(tool string, arguments args) *creel.Result {
	if b.mode == "remote" {
		before := b.listing()
		defer func() { testhost.Equal(b, b.listing(), before) }()
	}
	return b.session().Call(b.Context(), tool, encode(arguments))
}

func encode(value args) []byte {
	text, _ := json.Marshal(value)
	return text
}

func (b *box) call(tool string, arguments args) *creel.Result {
	b.Helper()
	result := b.try(tool, arguments)
	if result.IsError {
		b.Fatalf("%s %.300s failed: %s", tool, fmt.Sprint(arguments), result.Text())
	}
	return result
}

// refused expects an error of that kind, with a fix, whose text holds every part.
func (b *box) refused(kind error, tool string, arguments args, parts ...string) *creel.Result {
	b.Helper()
	result := b.try(tool, arguments)
	failure, _ := result.Details["error"].(*creel.Error)
	if !result.IsError || failure == nil || !errors.Is(failure, kind) || failure.Fix == "" {
		b.Fatalf("%s %.300s: want a %v with a fix, got %.1000s", tool, fmt.Sprint(arguments), kind, fmt.Sprint(result.Details))
	}
	testhost.Contains(b, result.Text(), parts...)
	return result
}

func (b *box) exec(command string) *creel.Result {
	b.Helper()
	return b.call("exec", args{"command": command, "yieldMs": 120_000})
}

// sh expects the command to succeed, and returns its output.
func (b *box) sh(command string) string {
	b.Helper()
	result := b.exec(command)
	if result.Details["exitCode"] != 0 {
		b.Fatalf("%s: %s", command, result.Text())
	}
	return strings.TrimSuffix(result.Details["aggregated"].(string), "\n")
}

// fails expects each command to fail, and not for want of its program.
func (b *box) fails(commands ...string) {
	b.Helper()
	for _, command := range commands {
		if result := b.exec(command); result.Details["exitCode"] == 0 || result.Details["exitCode"] == 127 {
			b.Errorf("%s should fail: %s", command, result.Text())
		}
	}
}

func (b *box) background(arguments args) string {
	b.Helper()
	arguments["background"] = true
	return b.call("exec", arguments).Details["sessionId"].(string)
}

// await polls a session until its output holds text, and returns the output.
func (b *box) await(id, text string) string {
	b.Helper()
	output := ""
	testhost.Eventually(b, fmt.Sprintf("session %s prints %q", id, text), func() bool {
		output += b.call("process", args{"action": "poll", "sessionId": id, "timeout": 200}).Details["aggregated"].(string)
		return strings.Contains(output, text)
	})
	return output
}

// finish polls a session until it ends.
func (b *box) finish(id string) (result *creel.Result) {
	b.Helper()
	testhost.Eventually(b, "session "+id+" ends", func() bool {
		result = b.try("process", args{"action": "poll", "sessionId": id, "timeout": 1000})
		return result.Details["status"] != "running"
	})
	return result
}
