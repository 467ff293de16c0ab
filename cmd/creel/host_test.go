package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

func (u *user) configure(text string) { testhost.Write(u, filepath.Join(u.state, "creel.json"), text) }

func (u *user) approvalsPath() string { return filepath.Join(u.state, "exec-approvals.json") }

// allow lists programs for every agent, beside the other keys in more.
func (u *user) allow(more string, programs ...string) {
	var entries []args
	for _, program := range programs {
		entries = append(entries, args{"pattern": program})
	}
	list, _ := json.Marshal(append([]args{}, entries...))
	testhost.Write(u, u.approvalsPath(), fmt.Sprintf(`{version: 1, agents: {"*": {allowlist: %s, %s}}}`, list, more))
}

// try calls a tool, and returns the details with the text among them.
func (u *user) try(name string, arguments args) args {
	u.Helper()
	text, _ := json.Marshal(arguments)
	var result struct {
		Content []struct{ Text string }
		Details args
	}
	if o := u.creel("tool", name, string(text)); json.Unmarshal([]byte(o.stdout), &result) != nil {
		u.Fatalf("%+v", o)
	}
	result.Details["text"] = result.Content[0].Text
	return result.Details
}

func (u *user) expect(details args, status any, parts ...string) args {
	u.Helper()
	if details["status"] != status {
		u.Fatalf("want the status %v, got %v", status, details)
	}
	testhost.Contains(u, details["text"].(string), parts...)
	return details
}

func (u *user) elevated(command string) args {
	u.Helper()
	return u.try("exec", args{"command": command, "elevated": true})
}

// outside is a file that only a command on the host can read.
func (u *user) outside() string {
	path := filepath.Join(u.TempDir(), "outside")
	testhost.Write(u, path, "on the host\n")
	return path
}

func TestOnlyElevationLeavesTheSandbox(t *testing.T) {
	u := newUser(t)
	cat := "cat " + u.outside()
	u.allow("", "cat", "pwd")
	u.expect(u.try("exec", args{"command": cat}), "completed", "No such file")
	u.expect(u.try("exec", args{"command": cat, "host": "gateway"}), "denied", "tools.exec.host", "elevated")
	u.expect(u.try("exec", args{"command": cat, "host": "node", "elevated": true}), "denied", "node")
	u.fails(125, "no \"(host)\" backend", "run", "--backend", "(host)", "true")
	testhost.Equal(t, u.expect(u.elevated(cat), "completed", "on the host")["host"], "gateway")
	testhost.Equal(t, u.ok(append([]string{"run", "--host", "gateway"}, strings.Fields(cat)...)...), "on the host\n")
	u.put("sub/file", "")
	u.expect(u.try("exec", args{"command": "pwd", "elevated": true, "workdir": "/workspace/sub"}), "completed", u.dir+"/sub")
	u.expect(u.try("exec", args{"command": cat, "elevated": true, "env": args{"LD_PRELOAD": "x"}}), "denied", "LD_PRELOAD")

	for config, key := range map[string]string{
		`{tools: {elevated: {enabled: false}}}`:                                  "tools.elevated.enabled",
		`{agents: {entries: {main: {tools: {elevated: {enabled: false}}}}}}`:     "agents.entries.main.tools.elevated.enabled",
		`{tools: {elevated: {allowFrom: {local: []}}}}`:                          "tools.elevated.allowFrom",
		`{tools: {deny: ["exec"], elevated: {allowFrom: {local: ["*"]}}}}`:       "tools.deny",
		`{tools: {exec: {mode: "deny"}, elevated: {allowFrom: {local: ["*"]}}}}`: "tools.exec.mode",
	} {
		u.configure(config)
		u.expect(u.elevated(cat), "denied", key, "creel.json")
		u.fails(126, key, "run", "--elevated", "pwd")
	}
	testhost.Equal(t, len(u.json("sandbox", "list", "--json")["sandboxes"].([]any)), 1)
}

func TestHowLooseElevationCanBe(t *testing.T) {
	u := newUser(t)
	const listed = `elevated: {allowFrom: {local: ["*"]}}`
	for _, c := range []struct{ config, file, command, status string }{
		{`tools: {exec: {mode: "full"}}`, `security: "full", ask: "off", askFallback: "full"`, "id", "denied"},
		{`tools: {exec: {mode: "full"}, ` + listed + `}`, ``, "id", "completed"},
		{`tools: {exec: {mode: "full", host: "gateway"}}`, ``, "id", "completed"},
		{`tools: {` + listed + `}`, `security: "full", ask: "off"`, "id", "completed"},
		{`tools: {exec: {mode: "full"}, ` + listed + `}`, `ask: "always"`, "id", "denied"},
		{`tools: {exec: {mode: "full"}, ` + listed + `}`, `ask: "always", askFallback: "full"`, "id", "completed"},
		{`tools: {exec: {mode: "full", strictInlineEval: true}, ` + listed + `}`, ``, "sed -n 1p README", "denied"},
		{`tools: {exec: {mode: "full", strictInlineEval: true}, ` + listed + `}, agents: {defaults: {elevatedDefault: "full"}}`, ``, "sed -n 1p README", "completed"},
		{`tools: {exec: {mode: "full"}, ` + listed + `}, agents: {defaults: {elevatedDefault: "full"}}`, `security: "allowlist"`, "id", "denied"},
		{`tools: {exec: {mode: "full"}, ` + listed + `}, agents: {defaults: {elevatedDefault: "full"}}`, `denylist: [{pattern: "id"}]`, "id", "denied"},
	} {
		u.configure("{" + c.config + "}")
		u.allow(c.file)
		if details := u.elevated(c.command); details["status"] != c.status {
			t.Errorf("%+v: %v", c, details)
		}
	}
	u.allow("")
	testhost.Equal(t, u.try("exec", args{"command": "true"})["host"], "gateway")
	testhost.Equal(t, u.try("exec", args{"command": "true", "elevated": false})["host"], nil)
	u.configure(`{agents: {defaults: {elevatedDefault: "on"}}, tools: {elevated: {allowFrom: {discord: ["1"]}}}}`)
	testhost.Equal(t, u.try("exec", args{"command": "true"})["host"], nil)
}

func TestUnsandboxedSession(t *testing.T) {
	u := newUser(t)
	outside := u.outside()
	u.configure(`{agents: {defaults: {sandbox: {mode: "off"}}}}`)
	u.allow("", "cat")
	u.expect(u.try("exec", args{"command": "cat README\ncat " + outside}), "completed", "hello\non the host")
	u.expect(u.try("exec", args{"command": "cat README && touch ran"}), "denied", "touch", "no approver", "askFallback")
	u.expect(u.try("exec", args{"command": "cat README", "host": "sandbox"}), "denied", "sandbox.mode")
	testhost.Equal(t, u.get("ran"), "(missing)")

	u.expect(u.try("write", args{"path": "a/new", "content": "one\n"}), nil, u.dir)
	u.expect(u.try("edit", args{"path": "a/new", "edits": []args{{"oldText": "one", "newText": "two"}}}), nil, "Edited")
	u.expect(u.try("apply_patch", args{"input": "*** Begin Patch\n*** Update File: a/new\n*** Move to: b/moved\n@@\n-two\n+three\n*** End Patch"}), nil, "applied")
	u.expect(u.try("ls", args{}), nil, "b/")
	testhost.Equal(t, u.get("b/moved"), "three\n")
	testhost.Equal(t, os.Symlink(outside, filepath.Join(u.dir, "link")), nil)
	for _, path := range []string{outside, "link"} {
		u.expect(u.try("read", args{"path": path}), nil, "outside", "tools.fs.workspaceOnly")
		u.expect(u.try("write", args{"path": path, "content": "x"}), nil, "tools.fs.workspaceOnly")
	}
	testhost.Equal(t, os.Symlink(".git", filepath.Join(u.dir, "git")), nil)
	u.put(".git/config", "[core]\n")
	u.expect(u.try("read", args{"path": "git/config"}), nil, "[core]")
	for _, path := range []string{"git/config", ".git/hooks/pre-commit", "a/.git", "a/.mcp.json", ".husky/pre-push"} {
		u.expect(u.try("write", args{"path": path, "content": "x"}), nil, "is protected")
	}

	u.configure(`{agents: {defaults: {sandbox: {mode: "off"}}}, tools: {fs: {workspaceOnly: false}}}`)
	u.expect(u.try("read", args{"path": outside}), nil, "on the host")
	testhost.Equal(t, os.Symlink(u.state, filepath.Join(u.dir, "state")), nil)
	for _, path := range []string{u.approvalsPath(), "state/creel.json", "state/new"} {
		u.expect(u.try("read", args{"path": path}), nil, "own state")
		u.expect(u.try("write", args{"path": path, "content": "{}"}), nil, "own state")
	}
	u.expect(u.try("ls", args{"path": "state"}), nil, "own state")
	testhost.Equal(t, len(u.json("sandbox", "list", "--json")["sandboxes"].([]any)), 0)
}

func TestHostCommandsAreJobsLikeAnyOther(t *testing.T) {
	u := newUser(t)
	u.configure(`{tools: {exec: {host: "gateway", mode: "full", cleanupMs: 2000}}}`)
	inside, sleep := testhost.Sleeper(), testhost.Sleeper()
	u.try("exec", args{"command": inside, "background": true, "host": "sandbox"})
	id := u.try("exec", args{"command": "setsid -f " + sleep + "; read -r line; echo got $line; " + sleep, "background": true})["sessionId"]
	u.ok("gateway", "restart")
	u.try("process", args{"action": "write", "sessionId": id, "data": "it\n"})
	u.awaitProcesses(sleep, 2)
	testhost.Equal(t, len(u.try("process", args{"action": "list"})["sessions"].([]any)), 2)
	u.expect(u.try("process", args{"action": "kill", "sessionId": id}), "completed", "got it", "Killed")
	testhost.Equal(t, [2]int{testhost.Processes(sleep), testhost.Processes(inside)}, [2]int{0, 1})

	u.fails(124, "timed out", "run", "--timeout", "0.2s", "sh", "-c", sleep+" & "+sleep)
	testhost.Equal(t, testhost.Processes(sleep), 0)
	command := u.command("run", "sh", "-c", `cat; echo "$MINE" >&2; umask; exit 3`)
	command.Stdin, command.Env = strings.NewReader("in\n"), append(command.Env, "MINE=the caller's")
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", `umask 027; exec "$0" "$@"`}, command.Args...)
	testhost.Equal(t, u.finish(command), outcome{"in\n0027\n", "the caller's\n", 3})
}

func TestProgramThatASandboxWroteIsNotAllowedByName(t *testing.T) {
	u := newUser(t)
	u.allow("", "tool")
	u.ok("run", "sh", "-c", `mkdir bin; printf '#!/bin/sh\necho planted\n' > bin/tool; chmod +x bin/tool`)
	// Even for a session on another workspace.
	command := u.command("run", "--workspace", t.TempDir(), "--elevated", "tool")
	command.Env = append(command.Env, "PATH="+u.dir+"/bin:/usr/bin:/bin")
	o := u.finish(command)
	testhost.Equal(t, [2]any{o.code, o.stdout}, [2]any{126, ""})
	testhost.Contains(t, o.stderr, "sandbox")
}

func TestSkillsAllowTheirPrograms(t *testing.T) {
	u := newUser(t)
	skill := "---\nname: %s\ndescription: A skill.\nmetadata: {\"openclaw\": {\"requires\": {\"bins\": [\"%[1]s\"]}}}\n---\n"
	testhost.Write(t, filepath.Join(u.state, "skills/uname/SKILL.md"), fmt.Sprintf(skill, "uname"))
	u.put("skills/id/SKILL.md", fmt.Sprintf(skill, "id"))
	u.expect(u.elevated("uname"), "denied")
	u.allow("autoAllowSkills: true")
	u.expect(u.elevated("uname"), "completed", "Linux")
	u.expect(u.elevated("id"), "denied")
}

func TestDamagedApprovalsDenyTheHostAndStayAsTheyAre(t *testing.T) {
	u := newUser(t)
	u.configure(`{tools: {exec: {mode: "full"}, elevated: {allowFrom: {local: ["*"]}}}}`)
	const damaged = "{version: 1,\n  agents: {main: {allowlist: [{pattern: 'ls"
	testhost.Write(t, u.approvalsPath(), damaged)
	u.expect(u.elevated("touch ran"), "denied", "exec-approvals.json:2:")
	testhost.Contains(t, u.ok("approvals", "check", "ls"), "deny: ", "exec-approvals.json:2:")
	testhost.Contains(t, u.ok("sandbox", "explain"), "All are denied")
	u.ok("run", "true")
	testhost.Equal(t, [2]string{u.get("ran"), testhost.Read(u.approvalsPath())}, [2]string{"(missing)", damaged})
}

func TestHostCommandsLeaveATrail(t *testing.T) {
	u := newUser(t)
	u.allow("", "echo", "ls")
	command := u.command("run", "--elevated", "ls", "hunter2-hunter2")
	command.Env = append(command.Env, "DEPLOY_TOKEN=hunter2-hunter2")
	testhost.Equal(t, u.finish(command).code, 2)
	u.expect(u.elevated("id"), "denied")
	u.ok("gateway", "stop")
	log := testhost.Read(filepath.Join(u.state, "audit.jsonl"))
	testhost.Contains(t, log, `"decision":"allow"`, `"exitCode":2`, `"decision":"deny"`)
	testhost.Contains(t, testhost.Read(u.approvalsPath()), "lastUsedAt", "lastResolvedPath")
	testhost.Equal(t, strings.Contains(log+testhost.Read(u.approvalsPath()), "hunter2"), false)
	u.ok("audit", "verify")
}

func TestCheckRunsNothing(t *testing.T) {
	u := newUser(t)
	u.ok("gateway", "stop")
	u.allow(`denylist: [{pattern: "rm", reason: "never delete"}]`, "ls")
	testhost.Contains(t, u.ok("approvals", "check", "ls | head -20 && touch ran"), "ask: ", "touch ran")
	testhost.Equal(t, u.json("approvals", "check", "--json", "--cwd", "/", "ls 2>&1")["decision"], "allow")
	batch := u.command("approvals", "check", "--batch")
	batch.Stdin = strings.NewReader("\uFEFF" + `{"command": "ls", "id": 1}` + "\r\n\nnot json\n" + `{"command": "env rm x"}` + "\n" + `{"command": "id"}`)
	var verdicts []string
	for line := range strings.Lines(u.finish(batch).stdout) {
		var verdict struct{ Decision string }
		testhost.Equal(t, json.Unmarshal([]byte(line), &verdict), nil)
		verdicts = append(verdicts, verdict.Decision)
	}
	testhost.Equal(t, strings.Join(verdicts, " "), "allow deny deny ask")
	testhost.Equal(t, u.get("ran"), "(missing)")
	testhost.Contains(t, u.ok("gateway", "status"), "not running")
}
