package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

func TestPolicyComesBeforeTheSandbox(t *testing.T) {
	b := native(t)
	touch := args{"command": "touch ran"}
	for config, want := range map[string]string{
		`{tools: {allow: ["exec"], deny: ["group:runtime"]}}`:                              "tools.deny",
		`{agents: {list: [{id: "main", tools: {deny: ["ex*"]}}]}}`:                         "agents.list[0].tools.deny",
		`{agents: {entries: {main: {tools: {sandbox: {tools: {allow: ["ls"]}}}}}}}`:        "agents.entries.main.tools.sandbox.tools.allow",
		`{agents: {defaults: {sandbox: {mode: "off"}}}, tools: {exec: {host: "sandbox"}}}`: "agents.defaults.sandbox.mode",
		`{tools: {exec: {host: "gateway", mode: "deny"}}}`:                                 "tools.exec.mode",
	} {
		b.configure(config)
		testhost.Equal(b, b.refused(creel.ErrPolicy, "exec", touch, want, "creel.json").Details["status"], "denied")
	}
	b.configure("{}")
	b.refused(creel.ErrPolicy, "exec", args{"command": "touch ran", "elevated": true})
	b.refused(creel.ErrPolicy, "exec", args{"command": "touch ran", "host": "gateway"})
	b.configure("{agents: {defaults: {\n  sandbox: {mdoe: 'all'}}}}")
	b.refused(creel.ErrInput, "exec", touch, "creel.json:2:13", "mode")
	testhost.Equal(b, b.get("ran"), "(missing)")
	testhost.Equal(b, len(b.sandboxes()), 0)
}

func TestNonMainSessions(t *testing.T) {
	b := native(t)
	for scope, main := range map[string]string{"per-sender": "agent:main:main", "global": "global"} {
		b.configure(fmt.Sprintf(`{session: {scope: %q}, agents: {defaults: {sandbox: {mode: "non-main"}}}}`, scope))
		b.selection.Session = main
		testhost.Equal(b, b.call("ls", args{}).Details["path"], any(b.workspace))
		b.selection.Session = "agent:main:slack:group"
		testhost.Equal(b, b.call("ls", args{}).Details["path"], "/workspace")
	}
}

func TestRecreatingASessionSparesSandboxesThatItDoesNotUse(t *testing.T) {
	b := native(t)
	b.sh("true")
	for scope, want := range map[string]int{"agent": 1, "session": 0, "shared": 0} {
		b.configureSandbox("scope: %q", scope)
		picked, _ := b.runtime.Sandboxes(b.caller, creel.Filter{Session: "other"})
		testhost.Equal(b, len(picked), want)
	}
}

func TestExecWaitsWhenProcessIsDenied(t *testing.T) {
	b := native(t)
	b.configure(`{tools: {deny: ["process"]}}`)
	testhost.Equal(b, b.call("exec", args{"command": "sleep 0.1; echo done", "background": true}).Text(), "done\n")
}

func TestWhereTheWorkspaceComesFrom(t *testing.T) {
	b := native(t)
	for _, b.caller.Dir = range []string{b.home, b.home + "/..", "/"} {
		b.refused(creel.ErrInput, "ls", args{}, "--workspace")
	}
	b.configure(fmt.Sprintf(`{agents: {defaults: {workspace: %q}}}`, b.workspace))
	b.fails("cat README")
	b.selection.Workspace = b.workspace
	b.sh("cat README")
	b.selection.Workspace = b.path("missing")
	b.refused(creel.ErrInput, "ls", args{}, "missing")
}

func TestBadInputChangesNothing(t *testing.T) {
	b := native(t)
	for _, bad := range []struct {
		tool      string
		arguments args
		want      string
	}{
		{"exce", args{}, `"exec"`},
		{"exec", args{}, `"command"`},
		{"exec", args{"command": " "}, "empty"},
		{"exec", args{"command": []string{"ls"}}, "a string"},
		{"exec", args{"command": "touch a\x00b"}, "NUL"},
		{"exec", args{"command": "touch a", "timeout": 5}, `valid one is "timeoutSeconds"`},
		{"exec", args{"command": "touch a", "timeoutSeconds": -1}, "at least 0"},
		{"exec", args{"command": "touch a", "host": "example.com"}, "one of auto"},
		{"exec", args{"command": "touch a", "env": args{"A=B": ""}}, "variable"},
		{"process", args{"action": "poll"}, "sessionId"},
		{"process", args{"action": "send-keys", "sessionId": "a", "hex": []string{"zz"}}, "hex"},
		{"edit", args{"path": "README", "oldText": "a"}, `in the array "edits"`},
		{"exec", args{"command": "true", "host": "sandbox", "elevated": true}, "both"},
		{"read", args{"file_path": "README"}, `valid one is "path"`},
		{"read", args{"path": "README", "offset": 1.5}, "whole number"},
		{"read", args{"path": "."}, ""},
		{"write", args{"path": "README"}, `"content"`},
		{"write", args{"path": "", "content": ""}, ""},
		{"edit", args{"path": "README", "edits": []args{{"oldText": "hello"}}}, `edits[0] needs "newText"`},
		{"edit", args{"path": "README", "edits": []args{}}, "empty"},
		{"apply_patch", args{"input": "not a patch"}, ""},
		{"ls", args{"path": "README"}, ""},
	} {
		b.refused(creel.ErrInput, bad.tool, bad.arguments, bad.want)
	}
	b.refused(creel.ErrLimit, "exec", args{"command": "touch a #" + strings.Repeat("x", 4<<20)}, "write tool")
	for _, text := range []string{"[1]", "{", "{\"path\": \"\xff\"}", `{"path": ` + strings.Repeat("[", 1<<22)} {
		testhost.Contains(b, b.session().Call(b.Context(), "ls", []byte(text)).Text(), "Fix: ")
	}
	testhost.Equal(b, b.host("ls -A; cat README"), "README\nhello\n")
	b.call("read", args{"path": "README", "offset": nil, "limit": nil})
}
