package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

func TestToolCommand(t *testing.T) {
	u := newUser(t)
	write := u.command("tool", "write", "-")
	write.Stdin = strings.NewReader("\uFEFF{\r\n \"path\": \"a\",\r\n \"content\": \"<b>\"\r\n}\r\n")
	testhost.Equal(t, u.finish(write).code, 0)
	testhost.Equal(t, u.get("a"), "<b>")
	testhost.Contains(t, u.ok("tool", "ls"), `"isError": false`, "README")
	u.fails(0, `"exitCode": 3`, "tool", "exec", `{"command": "exit 3"}`)
	u.fails(1, `"kind": "input"`, "tool", "read", `{"path": "missing"}`)
	u.fails(1, `"kind": "input"`, "tool", "read", `{path: missing}`)
	u.fails(1, `"kind": "input"`, "tool", "reed", `{}`)
}

func TestExplainNamesWhatSetEachThing(t *testing.T) {
	u := newUser(t)
	config := filepath.Join(u.state, "creel.json")
	testhost.Write(t, config, `{
  tools: {elevated: {enabled: false}},
  agents: {
    defaults: {sandbox: {scope: "shared"}},
    entries: {main: {}, build: {sandbox: {scope: "session", workspaceAccess: "ro"}}},
  },
}`)
	report := regexp.MustCompile(" +").ReplaceAllString(u.ok("sandbox", "explain", "--session", "agent:build:ci"), " ")
	testhost.Contains(t, report,
		"mode all (default; change with agents.defaults.sandbox.mode)",
		"scope session (agents.entries.build.sandbox.scope in "+strings.Join(strings.Fields(config), " ")+":5)",
		"/agent ro workspace from "+u.dir, "landlock yes", "write denied", "exec allowed", "enabled closed")
	explanation := u.json("sandbox", "explain", "--agent", "build", "--json")
	testhost.Equal(t, explanation["workspaceRoot"], any(filepath.Join(u.state, "sandboxes")))
	testhost.Contains(t, explanation["effectiveHostWorkspaceRoot"].(string), filepath.Join(u.state, "sandboxes", "build-"))
	testhost.Contains(t, u.ok("sandbox", "list"), "no sandboxes")
	u.fails(1, `"build"`, "sandbox", "explain", "--agent", "biuld")
}

func TestListAndRecreate(t *testing.T) {
	u := newUser(t)
	u.ok("config", "set", "agents.defaults.sandbox.scope", "session")
	sleep := testhost.Sleeper()
	u.ok("run", "--session", "one", "true")
	u.ok("run", "--agent", "other", "true")
	u.ok("tool", "exec", "--session", "two", `{"command": "`+sleep+`", "background": true}`)
	count := func() int { return len(u.json("sandbox", "list", "--json")["sandboxes"].([]any)) }
	testhost.Equal(t, count(), 3)
	testhost.Contains(t, u.ok("sandbox", "list"), "agent:main:one", "busy", "idle", "current", u.dir)

	u.fails(1, "--all", "sandbox", "recreate")
	u.fails(1, "no sandbox", "sandbox", "recreate", "../x")
	u.fails(1, "--force", "sandbox", "recreate", "--all")
	testhost.Equal(t, count(), 3)
	u.ok("sandbox", "recreate", "--session", "agent:main:one")
	u.ok("sandbox", "recreate", "--agent", "other")
	testhost.Equal(t, count(), 1)
	testhost.Equal(t, testhost.Processes(sleep), 1)
	u.ok("sandbox", "recreate", "--all", "--force")
	testhost.Equal(t, testhost.Processes(sleep), 0)
	testhost.Equal(t, u.get("README"), "hello\n")
}

func TestConfigCommands(t *testing.T) {
	u := newUser(t)
	config := filepath.Join(u.state, "creel.json")
	const text = "// mine\n{\n\tagents: {defaults: {sandbox: {\n\t\tscope: 'agent', // why\n\t}}},\n}\n"
	testhost.Write(t, config, text)
	u.fails(1, "session", "config", "set", "agents.defaults.sandbox.scope", "sesion")
	u.ok("config", "set", "agents.defaults.sandbox.scope", "shared")
	testhost.Equal(t, testhost.Read(config), strings.Replace(text, "'agent'", "'shared'", 1))
	testhost.Equal(t, u.ok("config", "get", "agents.defaults.sandbox.scope"), "shared\n")
	u.ok("config", "unset", "agents.defaults.sandbox.scope")
	testhost.Equal(t, u.ok("config", "get", "--json", "agents.defaults.sandbox.scope"), "\"agent\"\n")
	testhost.Contains(t, u.ok("config", "validate"), "is valid")
	testhost.Equal(t, u.json("config", "schema")["type"], "object")
	u.fails(1, `did you mean "validate"`, "config", "validat")
	u.fails(1, "cannot use / as the state directory", "--state-dir", "/", "config", "validate")
}

func TestPruneSaysFirstWhatItDeletes(t *testing.T) {
	u := newUser(t)
	u.ok("config", "set", "agents.defaults.sandbox", `{scope: "session", workspaceAccess: "none"}`)
	u.ok("run", "--session", "scratch", "true")
	u.ok("run", "--session", "work", "sh", "-c", "head -c 2048 /dev/zero > file")
	testhost.Contains(t, u.ok("sandbox", "prune"), "No sandbox has passed")
	u.ok("config", "set", "agents.defaults.sandbox.prune.maxAgeDays", "1e-9")
	predicted := u.ok("sandbox", "prune", "--dry-run")
	testhost.Contains(t, predicted, "WOULD BE", "removed", "stopped", "2KiB", "--workspaces")
	testhost.Equal(t, strings.Join(strings.Fields(u.ok("sandbox", "prune"))[2:], " "), strings.Join(strings.Fields(predicted)[3:], " "))
	testhost.Contains(t, u.ok("sandbox", "list"), "stopped, holds 2KiB")
	testhost.Contains(t, u.ok("sandbox", "list", "--browser"), "no browser sandboxes")
	testhost.Contains(t, u.ok("sandbox", "recreate", "--all", "--browser"), "No sandbox matches")
	u.fails(1, "this deletes the files in", "sandbox", "recreate", "--all")
	u.fails(0, "this deletes the files in", "sandbox", "prune", "--workspaces")
	testhost.Contains(t, u.ok("sandbox", "list"), "no sandboxes")
}

func TestStage(t *testing.T) {
	u := newUser(t)
	u.ok("config", "set", "agents.defaults.sandbox.workspaceAccess", "none")
	testhost.Equal(t, u.ok("sandbox", "stage", "README"), "/workspace/media/inbound/README\n")
	piped := u.command("sandbox", "stage", "--name", "README", "--json", "-")
	piped.Stdin = strings.NewReader("\x00\xff")
	testhost.Contains(t, u.finish(piped).stdout, `"path": "/workspace/media/inbound/README-2"`)
	testhost.Equal(t, u.ok("run", "sh", "-c", "cat media/inbound/*"), "hello\n\x00\xff")
	u.fails(1, "--name", "sandbox", "stage", "-")
	u.fails(1, "no such file", "sandbox", "stage", "missing")
	u.fails(1, "is a directory", "sandbox", "stage", "--name", "x", ".")

	u.ok("config", "set", "agents.defaults.sandbox.mode", "off")
	u.ok("sandbox", "stage", "README")
	testhost.Equal(t, u.get("media/inbound/README"), "hello\n")
}
