package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

func (u *user) gatewayPID() int {
	pid, _ := u.json("gateway", "status", "--json")["pid"].(float64)
	return int(pid)
}

func (u *user) killGateway() {
	u.Helper()
	pid := u.gatewayPID()
	if pid <= 1 { // 0 would be the tests' own process group
		u.Fatal("no gateway is running")
	}
	testhost.Equal(u, syscall.Kill(pid, syscall.SIGKILL), nil)
}

func TestFirstCallsStartOneGateway(t *testing.T) {
	u := newUser(t)
	u.ok("gateway", "stop")
	testhost.Contains(t, u.ok("gateway", "status"), "not running")
	var calls sync.WaitGroup
	for range 12 {
		calls.Go(func() { testhost.Equal(t, u.creel("run", "sh", "-c", "echo >> /tmp/calls"), outcome{}) })
	}
	calls.Wait()
	testhost.Equal(t, u.ok("run", "grep", "-c", "", "/tmp/calls"), "12\n")
	// A child looks like the gateway until it has started, and a second gateway would complain.
	u.awaitProcesses(program+" gateway run --on-demand --state-dir "+u.state, 1)
	testhost.Equal(t, testhost.Read(filepath.Join(u.state, "gateway.log")), "")
	info, _ := os.Stat(u.state)
	testhost.Equal(t, info.Mode().Perm(), 0o700)

	first := u.gatewayPID()
	u.ok("gateway", "restart")
	testhost.Equal(t, u.gatewayPID() != first, true)
	u.ok("run", "test", "-e", "/tmp/calls")
}

func TestGatewayKeepsNothingOfTheShellThatStartedIt(t *testing.T) {
	u := newUser(t)
	u.ok("config", "set", "agents.defaults.sandbox.docker.env.WHO", "${WHO}")
	u.ok("gateway", "stop")
	for _, who := range []string{"first", "second"} {
		reader, writer, _ := os.Pipe()
		command := u.command("run", "printenv", "WHO")
		command.Env, command.ExtraFiles = append(command.Env, "WHO="+who), []*os.File{writer}
		testhost.Equal(t, u.finish(command).stdout, who+"\n")
		writer.Close()
		_, err := io.ReadAll(reader) // it would hang if the gateway held the pipe
		testhost.Equal(t, err, nil)
	}
}

func TestKilledGatewayLosesNoWorkAndRepeatsNoCall(t *testing.T) {
	u := newUser(t)
	sleep := testhost.Sleeper()
	var output bytes.Buffer
	call := u.command("tool", "exec", `{"command": "echo once >> runs; echo started; `+sleep+`", "yieldMs": 600000}`)
	call.Stdout = &output
	u.start(call, sleep)
	u.killGateway()
	_ = call.Wait()
	testhost.Contains(t, output.String(), `"kind": "sandbox"`, "may or may not")

	sessions := u.json("tool", "process", `{"action": "list"}`)["details"].(args)["sessions"].([]any)
	testhost.Contains(t, u.ok("tool", "process", `{"action": "kill", "sessionId": "`+sessions[0].(args)["sessionId"].(string)+`"}`), "started")
	testhost.Equal(t, u.get("runs"), "once\n")
}

func TestAnotherBuildReplacesOnlyAnIdleGateway(t *testing.T) {
	u := newUser(t)
	sleep := testhost.Sleeper()
	busy := u.command("run", "sh", "-c", "touch /tmp/kept; exec "+sleep)
	u.start(busy, sleep)
	first := u.gatewayPID()
	u.program = staticProgram
	u.fails(125, "creel gateway restart", "run", "true")
	testhost.Equal(t, busy.Process.Signal(syscall.SIGINT), nil)
	_ = busy.Wait()
	u.ok("run", "test", "-e", "/tmp/kept")
	testhost.Equal(t, u.gatewayPID() != first, true)
}

func TestGatewayInTheForeground(t *testing.T) {
	u := newUser(t)
	gateway := u.command("gateway", "run")
	testhost.Equal(t, gateway.Start(), nil)
	testhost.Eventually(t, "it has taken over", func() bool { return u.gatewayPID() == gateway.Process.Pid })
	u.fails(1, "started by hand", "gateway", "run")
	u.ok("run", "true")
	testhost.Equal(t, gateway.Process.Signal(syscall.SIGTERM), nil)
	testhost.Equal(t, gateway.Wait(), nil)
}

func TestOpenClawsStateDirectoryIsOnlyRead(t *testing.T) {
	u := newUser(t)
	u.ok("gateway", "stop")
	u.state = t.TempDir()
	testhost.Write(t, filepath.Join(u.state, "state", "openclaw.sqlite"), "")
	testhost.Write(t, filepath.Join(u.state, "openclaw.json"), "{models: {}, agents: {defaults: {sandbox: {docker: {env: {FROM: 'openclaw'}}}}}}")
	testhost.Equal(t, u.ok("run", "printenv", "FROM"), "openclaw\n")
	entries, _ := filepath.Glob(u.state + "/*")
	testhost.Equal(t, strings.ReplaceAll(strings.Join(entries, ""), u.state, ""), "/creel/openclaw.json/state")
	u.ok("sandbox", "recreate", "--all")
	u.ok("gateway", "stop")
}

func TestDeletedStateTakesItsProcessesAlong(t *testing.T) {
	u := newUser(t)
	sleep := testhost.Sleeper()
	u.try("exec", args{"command": sleep, "background": true})
	u.awaitProcesses(sleep, 1)
	testhost.Equal(t, os.RemoveAll(u.state), nil)
	u.awaitProcesses(sleep, 0)
	u.awaitProcesses(program+" gateway run --on-demand --state-dir "+u.state, 0)
}
