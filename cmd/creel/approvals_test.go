package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/testhost"
)

// watch connects an approver, and returns what waits for the id of its next request.
func (u *user) watch() (next func() string) {
	command := u.command("approvals", "watch", "--json")
	output, _ := command.StdoutPipe()
	u.keep(command, command.Start())
	testhost.Eventually(u, "it watches", func() bool {
		attended, _ := approval.NewBroker(u.state, nil).Attended(u.Context())
		return attended
	})
	lines := bufio.NewScanner(output)
	return func() string {
		var request struct{ ID string }
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &request) != nil {
			u.Fatalf("watch printed %q", lines.Text())
		}
		return request.ID
	}
}

// keep ends a command that has been started when the test ends.
func (u *user) keep(command *exec.Cmd, startErr error) {
	if startErr != nil {
		u.Fatal(startErr)
	}
	u.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	})
}

func (u *user) atTerminal(command *exec.Cmd) (keys *os.File, shown *screen) {
	keys, err := pty.Start(command)
	u.keep(command, err)
	u.Cleanup(func() { keys.Close() })
	shown = new(screen)
	go io.Copy(shown, keys) //nolint:errcheck // it ends with the terminal
	return keys, shown
}

func (u *user) request(command string) string {
	u.Helper()
	return u.expect(u.elevated(command), "approval-pending", "has not run")["approvalId"].(string)
}

// result follows a session to its end, and joins its text.
func (u *user) result(id string) (details args) {
	text := ""
	testhost.Eventually(u, id+" ends", func() bool {
		details = u.try("process", args{"action": "poll", "sessionId": id, "timeout": 1000})
		text += details["text"].(string)
		return details["status"] != "running" && details["status"] != "approval-pending"
	})
	details["text"] = text
	return details
}

func TestRequestSurvivesARestartAndRunsOnce(t *testing.T) {
	u := newUser(t)
	next := u.watch()
	id := u.request("echo ran >> count; echo done")
	testhost.Equal(t, next(), id)
	testhost.Contains(t, u.ok("approvals", "pending"), "echo ran >> count", u.dir+"/count", id)
	u.expect(u.try("process", args{"action": "poll", "sessionId": id}), "approval-pending")
	u.expect(u.try("process", args{"action": "list"}), "completed", id+"  approval-pending")
	u.killGateway()
	testhost.Equal(t, u.get("count"), "(missing)")

	var answers sync.WaitGroup
	for range 6 {
		answers.Go(func() { testhost.Equal(t, u.creel("approvals", "resolve", id, "allow-once").code, 0) })
	}
	answers.Wait()
	testhost.Equal(t, u.expect(u.result(id), "completed", "done")["approvalId"], any(id))
	u.ok("gateway", "restart")
	testhost.Contains(t, u.ok("approvals", "resolve", id, "allow-once"), "already answered")
	u.fails(1, "already answered: allow-once", "approvals", "resolve", id, "deny")
	u.fails(1, "there is no request", "approvals", "resolve", "host-nosuch", "deny")
	u.expect(u.try("process", args{"action": "log", "sessionId": id}), "completed", "done")
	testhost.Equal(t, u.get("count"), "ran\n")

	// The watcher is still an approver, and hears only of what is new.
	id = u.request("id")
	testhost.Equal(t, next(), id)
	u.ok("approvals", "resolve", id, "deny", "--reason", "not today")
	u.expect(u.result(id), "denied", "not today")
	testhost.Contains(t, u.ok("audit", "--id", id), "ask", "deny", "not today")
}

func TestRequestsEndWithoutAnAnswer(t *testing.T) {
	u := newUser(t)
	u.configure(`{agents: {entries: {main: {}, other: {}}}}`)
	next := u.watch()
	id := u.request("touch ran")
	u.fails(1, "no session", "tool", "--agent", "other", "process", `{"action": "kill", "sessionId": "`+id+`"}`)
	u.expect(u.try("process", args{"action": "kill", "sessionId": id}), "denied", "taken back")
	u.fails(1, "withdrawn", "approvals", "resolve", id, "allow-once")
	next()

	waiting := u.command("run", "--elevated", "touch", "ran")
	u.keep(waiting, waiting.Start())
	id = next()
	_ = waiting.Process.Signal(os.Interrupt)
	_ = waiting.Wait()
	testhost.Equal(t, waiting.ProcessState.ExitCode(), 130)
	u.fails(1, "withdrawn", "approvals", "resolve", id, "allow-once")

	u.configure(`{tools: {exec: {approvalTimeoutSeconds: 1}}}`)
	id = u.request("touch ran")
	u.fails(126, "expired", "run", "--elevated", "touch", "ran")
	u.expect(u.result(id), "denied", "expired")
	u.fails(1, "expired", "approvals", "resolve", id, "allow-once")
	testhost.Equal(t, u.get("ran"), "(missing)")
	testhost.Contains(t, u.ok("approvals", "pending", "--json"), `"approvals": []`)
}

func TestWhatChangesBeforeTheStartDeniesIt(t *testing.T) {
	u := newUser(t)
	u.watch()
	for want, change := range map[string]func(){
		"job.sh":                 func() { u.put("job.sh", "touch ran other") },
		"never":                  func() { u.allow(`denylist: [{pattern: "*", reason: "never"}]`) },
		"tools.elevated.enabled": func() { u.configure(`{tools: {elevated: {enabled: false}}}`) },
		"tools.deny":             func() { u.configure(`{tools: {deny: ["exec"]}}`) },
	} {
		u.configure("{}")
		u.allow("")
		u.put("job.sh", "touch ran")
		id := u.request("sh job.sh")
		change()
		testhost.Contains(t, u.creel("approvals", "resolve", id, "allow-once").stderr, "did not start", want)
		u.expect(u.result(id), "denied", want)
		testhost.Contains(t, u.ok("audit", "--decision", "deny", "--grep", "^sh job"), id)
	}
	testhost.Equal(t, u.get("ran"), "(missing)")
}

func TestAllowAlways(t *testing.T) {
	u := newUser(t)
	u.watch()
	u.put("job.sh", "#!/bin/sh\necho one\n")
	u.put("other/job.sh", "#!/bin/sh\necho one\n")
	for _, command := range []string{"uname -s", "./job.sh", "sh job.sh", "uname > name"} {
		id := u.request(command)
		rules := u.json("approvals", "resolve", "--json", id, "allow-always")["approval"].(args)["request"].(args)["offer"].(args)["rules"].([]any)
		u.expect(u.result(id), "completed")
		testhost.Contains(t, testhost.Read(u.approvalsPath()), rules[0].(args)["argPattern"].(string))
		u.ok("gateway", "restart")
		u.expect(u.elevated(command), "completed")
		u.request("cd other && " + command)
	}
	testhost.Equal(t, u.ok("run", "--session", "another", "--elevated", "uname", "-s"), "Linux\n")
	u.request("uname -s -r")
	u.put("job.sh", "#!/bin/sh\necho two\n")
	u.request("./job.sh")
	u.request("sh job.sh")
}

func TestCodeThatNoFileHoldsIsAllowedOnlyForATime(t *testing.T) {
	testhost.Need(t, "python3")
	u := newUser(t)
	u.watch()
	const command = "python3 -m platform"
	id := u.request(command)
	testhost.Contains(t, u.ok("approvals", "pending"), "Not tied to a file")
	u.fails(1, "--for", "approvals", "resolve", id, "allow-always")
	u.fails(1, "not a length of time", "approvals", "resolve", id, "allow-always", "--for", "10")
	u.ok("approvals", "resolve", id, "allow-always", "--for", "1h")
	u.expect(u.elevated(command), "completed", "Linux")
	u.ok("approvals", "grants", "revoke", u.json("approvals", "grants", "list", "--json")["grants"].([]any)[0].(args)["id"].(string))

	u.ok("approvals", "resolve", u.request(command), "allow-always", "--for", "1s")
	testhost.Eventually(t, "the grant ends", func() bool { return u.json("approvals", "check", "--json", command)["decision"] == "ask" })
	u.configure(`{tools: {exec: {unboundCode: "deny"}}}`)
	u.expect(u.elevated(command), "denied", "tools.exec.unboundCode")
}

func TestRunWaitsThroughARestart(t *testing.T) {
	u := newUser(t)
	next := u.watch()
	waiting := u.command("run", "--elevated", "cat")
	waiting.Stdin = strings.NewReader("piped")
	done := make(chan outcome)
	go func() { done <- u.finish(waiting) }()
	id := next()
	u.ok("gateway", "restart")
	u.ok("approvals", "resolve", id, "allow-once")
	o := <-done
	testhost.Equal(t, [2]any{o.code, o.stdout}, [2]any{0, "piped"})
	testhost.Contains(t, o.stderr, "waiting for approval", id)
}

func TestRunAsksAtItsTerminal(t *testing.T) {
	u := newUser(t)
	command := u.command()
	command.Path, command.Args = "/bin/sh", []string{"sh", "-c", `echo piped | "$0" run --elevated rev; "$0" run --elevated touch ran; echo "code $?"
"$0" run --elevated sh -c 'echo "ready$((1+1))"; read -r word; echo "[$word]"'`, program}
	keys, shown := u.atTerminal(command)
	for _, step := range [][2]string{
		{"| rev", ""}, {"[d]eny", "maybe\r"}, {"one of the letters", "o\r"}, {"depip", ""},
		{"| touch ran", "d too risky\r"}, {"The reason given: too risky", ""}, {"code 126", ""}, {"| sh -c", ""},
	} {
		shown.await(t, step[0])
		_, _ = keys.WriteString(step[1])
	}
	// Answered elsewhere, the question takes none of the command's input.
	u.ok("approvals", "resolve", u.json("approvals", "pending", "--json")["approvals"].([]any)[0].(args)["id"].(string), "allow-once")
	shown.await(t, "ready2")
	_, _ = keys.WriteString("mine\r")
	shown.await(t, "[mine]")
	testhost.Equal(t, u.get("ran"), "(missing)")
}

func TestInterruptStopsTheCallingScript(t *testing.T) {
	u := newUser(t)
	command := u.command()
	command.Path, command.Args = "/bin/bash", []string{"bash", "-c", `"$0" run sh -c 'echo ready; exec sleep 600'; touch next`, program}
	keys, shown := u.atTerminal(command)
	shown.await(t, "ready")
	_, _ = keys.WriteString("\x03")
	_ = command.Wait()
	testhost.Equal(t, u.get("next"), "(missing)")
}

func TestWatchAsksAtItsTerminal(t *testing.T) {
	u := newUser(t)
	keys, shown := u.atTerminal(u.command("approvals", "watch"))
	shown.await(t, "Waiting")
	first, second := u.request("uname -r"), u.request("uname -s")
	shown.await(t, "| uname -r")
	u.ok("approvals", "resolve", first, "deny")
	shown.await(t, "| uname -s")
	_, _ = keys.WriteString("t 5m\r")
	u.expect(u.result(second), "completed", "Linux")
	u.expect(u.elevated("uname -s"), "completed")
	testhost.Contains(t, testhost.Read(u.approvalsPath()), "grants", "expiresAt")
}

func TestKeysTypedBeforeAQuestionDoNotAnswerIt(t *testing.T) {
	u := newUser(t)
	keys, shown := u.atTerminal(u.command("approvals", "watch"))
	shown.await(t, "Waiting")
	_, _ = keys.WriteString("always")
	shown.await(t, "always")
	first, second := u.request("touch first"), u.request("touch second")
	shown.await(t, "[d]eny")
	_, _ = keys.WriteString("\r")
	shown.await(t, "one of the letters")

	// This answer comes a moment too late for the question that it was meant for.
	u.ok("approvals", "resolve", first, "deny")
	shown.await(t, "(not answered here)")
	time.Sleep(100 * time.Millisecond)
	_, _ = keys.WriteString("once\r")
	shown.await(t, "| touch second")
	_, _ = keys.WriteString("d not that one\r")
	u.expect(u.result(second), "denied", "not that one")
	testhost.Equal(t, u.get("first")+u.get("second"), "(missing)(missing)")
}

func TestWatchAsksAboutJustWhatStillWaits(t *testing.T) {
	u := newUser(t)
	u.allow("")
	command := u.command("approvals", "watch")
	keys, shown := u.atTerminal(command)
	shown.await(t, "Waiting")
	first := u.request("uname -r")
	shown.await(t, "[d]eny")
	testhost.Equal(t, command.Process.Signal(syscall.SIGSTOP), nil)
	u.ok("gateway", "restart")
	u.ok("approvals", "resolve", first, "deny")
	second := u.request("uname -s")
	testhost.Equal(t, command.Process.Signal(syscall.SIGCONT), nil)
	shown.await(t, first+": it no longer waits")
	shown.await(t, "| uname -s")

	testhost.Write(t, u.approvalsPath(), "{")
	_, _ = keys.WriteString("a\r")
	shown.await(t, "the file ends")
	shown.await(t, "| uname -s")
	u.allow("")
	_, _ = keys.WriteString("o\r")
	u.expect(u.result(second), "completed", "Linux")
}

func TestMCPAsksItsClient(t *testing.T) {
	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			u := newUser(t)
			responses, prompts := make(chan *mcp.ElicitResult, 1), make(chan string, 8)
			client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
				ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					prompts <- request.Params.Message
					return <-responses, nil
				},
			})
			session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: u.command("mcp")}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			testhost.Equal(t, session.InitializeResult().ProtocolVersion, version)
			a := &agent{u, session}
			for _, c := range []struct {
				action, decision, want string
			}{
				{"decline", "", "was denied"},
				{"cancel", "", "gave no answer"},
				{"accept", "deny", "ask me later"},
				{"accept", "allow-once", "Linux"},
				{"accept", "allow-always", "Linux"},
			} {
				response := &mcp.ElicitResult{Action: c.action}
				if c.decision != "" {
					response.Content = args{"decision": c.decision, "reason": "ask me later"}
				}
				responses <- response
				a.expect("exec", args{"command": "uname -s", "elevated": true}, c.want)
				testhost.Contains(t, <-prompts, "| uname -s", "sha256:cwd-argv:v1:")
			}
			a.expect("exec", args{"command": "uname -s", "elevated": true}, "Linux")
			a.expect("exec", args{"command": "echo inside"}, "inside")
			testhost.Equal(t, len(prompts), 0)

			for _, interrupt := range []func(){
				func() { u.ok("gateway", "restart") },
				u.killGateway,
			} {
				var call sync.WaitGroup
				call.Go(func() { a.expect("exec", args{"command": "echo ran | tee -a count", "elevated": true}, "ran") })
				<-prompts
				interrupt()
				responses <- &mcp.ElicitResult{Action: "accept", Content: args{"decision": "allow-once"}}
				call.Wait()
			}
			testhost.Equal(t, u.get("count"), "ran\nran\n")
			testhost.Equal(t, len(prompts), 0)
		})
	}
}
