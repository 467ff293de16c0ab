package testhost

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// OpenShell is a stand-in for the `openshell` program and its gateway, with real sandboxes.
// It knows the gateways "local" and "lab", any endpoint, and the workspaces "default" and
// "team". A sandbox's profile prints a line and exports FROM_PROFILE=yes.
type OpenShell struct {
	// Command is the program's path. It needs no environment, but for ssh on PATH
	// when a generation before "new" creates a sandbox.
	Command string

	t   testing.TB
	dir string
}

// openShellReleases holds the last number of each generation's version.
var openShellReleases = map[string]int{
	"ancient": 87,  // no workspaces, and no JSON from `get`
	"old":     110, // the command of `create` runs once
	"new":     111, // it is the main process
}

// buildStandIn keeps the program in memory, since nothing would remove a file that all tests share.
var buildStandIn = func() func() ([]byte, error) {
	// As they are before any test has changed them.
	env, temp := append(os.Environ(), "CGO_ENABLED=0"), os.TempDir()
	start, _ := os.Getwd()
	return sync.OnceValues(func() ([]byte, error) {
		dir, err := os.MkdirTemp(temp, "standin")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, "github.com/creel/creel/internal/openshell/testdata/standin")
		build.Env, build.Dir = env, start
		if output, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building the stand-in for openshell: %w: %s", err, output)
		}
		return os.ReadFile(dir + "/standin")
	})
}()

// StartOpenShell returns a stand-in of the generation "new", "old" or "ancient", without
// sandboxes. Those that it gets are deleted when the test ends.
func StartOpenShell(t testing.TB, generation string) *OpenShell {
	t.Helper()
	release, known := openShellReleases[generation]
	if !known {
		t.Fatalf("OpenShell has no generation %q", generation)
	}
	Need(t, "bwrap", "ssh", "ssh-keygen")
	o := &OpenShell{t: t}
	bwrap, _ := exec.LookPath("bwrap")
	keygen, _ := exec.LookPath("ssh-keygen")
	settings, err := json.Marshal(map[string]any{"Release": release, "SSHD": SSHD(t), "Bwrap": bwrap, "Keygen": keygen})
	o.check(err)
	program, err := buildStandIn()
	o.check(err)

	// Not t.TempDir: a test's name may hold what ssh would expand in a ProxyCommand.
	o.dir, err = os.MkdirTemp("", "openshell")
	o.check(err)
	t.Cleanup(func() { o.check(os.RemoveAll(o.dir)) })
	o.Command = o.dir + "/openshell"
	// A child that another test forked meanwhile would hold the file open, and so keep it from running.
	syscall.ForkLock.RLock()
	err = os.WriteFile(o.Command, program, 0o755)
	syscall.ForkLock.RUnlock()
	o.check(err)
	Write(t, o.dir+"/settings", string(settings))

	// The sandboxes end when this is closed, even by a crash.
	o.check(syscall.Mkfifo(o.dir+"/lifeline", 0o600))
	lifeline, err := os.OpenFile(o.dir+"/lifeline", os.O_RDWR, 0)
	o.check(err)
	t.Cleanup(func() {
		defer lifeline.Close()
		o.control("erase")
	})
	return o
}

// Calls returns the arguments of each run of Command so far, ssh-proxy among them.
func (o *OpenShell) Calls() (calls [][]string) {
	o.t.Helper()
	log, _ := os.ReadFile(o.dir + "/calls") // missing before the first
	for line := range strings.Lines(string(log)) {
		var call []string
		if strings.HasSuffix(line, "\n") { // or else it is being written
			o.check(json.Unmarshal([]byte(line), &call))
			calls = append(calls, call)
		}
	}
	return calls
}

// Names lists the sandboxes of all workspaces, in order.
func (o *OpenShell) Names() (names []string) {
	entries, _ := os.ReadDir(o.dir + "/sandboxes") // missing before the first
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry.Name(), ".")
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Dir returns the folder that is the sandbox's /sandbox.
func (o *OpenShell) Dir(name string) string {
	o.t.Helper()
	found, _ := filepath.Glob(o.dir + "/sandboxes/*." + name + "/home")
	if len(found) != 1 {
		o.t.Fatalf("%d sandboxes are named %s", len(found), name)
	}
	return found[0]
}

// SetPhase puts a sandbox in a phase, where it stays. Stopped and Error end its
// processes, Ready starts it if need be, and "" deletes it.
func (o *OpenShell) SetPhase(name, phase string) {
	o.t.Helper()
	o.control("phase", name, phase)
}

// Fail breaks later requests, until it is called with "". The kinds are "unreachable",
// "unauthenticated", "hang", "no-gateway" (none is active) and "provisioning" (a new
// sandbox enters phase Error). Connections that are open stay so.
func (o *OpenShell) Fail(kind string) {
	o.t.Helper()
	if !slices.Contains([]string{"", "unreachable", "unauthenticated", "hang", "no-gateway", "provisioning"}, kind) {
		o.t.Fatalf("the stand-in has no failure %q", kind)
	}
	Write(o.t, o.dir+"/failure", kind)
}

// Drop cuts every ssh connection, and ends no command.
func (o *OpenShell) Drop() {
	o.t.Helper()
	o.control("drop")
}

func (o *OpenShell) control(args ...string) {
	o.t.Helper()
	if output, err := exec.Command(o.Command, append([]string{"--standin"}, args...)...).CombinedOutput(); err != nil {
		o.t.Fatalf("%v: %v: %s", args, err, output)
	}
}

func (o *OpenShell) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}
