package policy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
)

func toolsOf(t testing.TB, global, own string) config.Tools {
	t.Helper()
	c, err := config.Parse("creel.json", []byte("{tools: {"+global+"},\nagents: {entries: {a: {tools: {"+own+"}}}}}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	agent, err := c.Agent("a")
	if err != nil {
		t.Fatal(err)
	}
	return agent.Tools
}

func allowed(tools config.Tools, sandboxed bool) string {
	var names []string
	for name := range strings.FieldsSeq("exec process read write edit apply_patch ls browser") {
		if policy.Tool(tools, name, sandboxed).Allowed {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

const (
	runtime = "exec process"
	fs      = "read write edit apply_patch ls"
	usual   = runtime + " " + fs
)

func TestWhatASandboxedSessionMayCall(t *testing.T) {
	for _, c := range []struct{ global, own, want string }{
		{``, ``, usual},
		{`allow: []`, ``, usual},
		{`profile: "minimal"`, ``, ""},
		{`profile: "messaging", alsoAllow: ["read"]`, ``, "read"},
		{`profile: "minimal", alsoAllow: ["read"]`, `alsoAllow: ["ls"]`, "ls"},
		{`profile: "minimal"`, `profile: "coding"`, usual},
		{`profile: "minimal", allow: ["read"]`, ``, ""},
		{`alsoAllow: ["read"]`, ``, usual},
		{`allow: [" BASH ", "apply-patch"]`, ``, "exec apply_patch"},
		{`allow: ["write"]`, ``, "write apply_patch"},
		{`allow: ["web_search"]`, ``, ""},
		{`allow: ["e*", "*p*t*h", "r?ad", "l*s*s"]`, ``, "exec edit apply_patch"},
		{`deny: ["write", "group:runtime"]`, ``, "read edit apply_patch ls"},
		{`deny: ["*"]`, `allow: ["read"]`, ""},
		{`allow: ["group:fs"]`, `allow: ["read", "exec"]`, "read"},
		{`toolsBySender: {"*": {deny: ["group:fs"]}, "id:other": {deny: ["*"]}}`, ``, runtime},
		{`toolsBySender: {"*": {deny: ["*"]}, "ID:Local": {allow: ["ls"]}}`, ``, "ls"},
		{`toolsBySender: {"id:local": {deny: ["*"]}}`, `toolsBySender: {"*": {}}`, usual},
		{`byProvider: {a: {deny: ["exec"]}, b: {allow: ["group:runtime"]}}`, ``, "process"},
		{``, `byProvider: {a: {profile: "minimal", alsoAllow: ["ls"]}}`, "ls"},
		{`sandbox: {tools: {allow: []}}`, ``, usual},
		{`sandbox: {tools: {allow: [], deny: []}}`, ``, usual + " browser"},
		{`sandbox: {tools: {deny: []}}`, ``, usual},
		{`sandbox: {tools: {alsoAllow: ["group:ui"]}}`, ``, usual + " browser"},
		{`profile: "coding", sandbox: {tools: {alsoAllow: ["browser"]}}`, ``, usual},
		{`sandbox: {tools: {allow: ["ls"], deny: ["edit"]}}`, `sandbox: {tools: {allow: ["read", "edit"]}}`, "read"},
		{`sandbox: {tools: {deny: ["group:fs"]}}`, `sandbox: {tools: {deny: ["group:runtime"]}}`, fs},
		{`exec: {applyPatch: {enabled: false}}`, ``, runtime + " read write edit ls"},
		{`exec: {applyPatch: {enabled: false}}`, `exec: {applyPatch: {enabled: true}}`, usual},
		{`exec: {applyPatch: {allowModels: ["m"]}}`, ``, runtime + " read write edit ls"},
	} {
		if got := allowed(toolsOf(t, c.global, c.own), true); got != c.want {
			t.Errorf("{%s} under {%s}:\n got %s\nwant %s", c.global, c.own, got, c.want)
		}
	}
}

func TestSandboxRulesSpareOtherSessions(t *testing.T) {
	if got := allowed(toolsOf(t, `deny: ["group:fs"], sandbox: {tools: {deny: ["*"]}}`, ``), false); got != runtime+" browser" {
		t.Error(got)
	}
}

func TestARefusalNamesTheKeyAndTheFix(t *testing.T) {
	for _, c := range []struct{ global, own, tool, source, fix string }{
		{`allow: ["ls"]`, `deny: ["group:runtime"]`, "Bash", "agents.entries.a.tools.deny in creel.json:2", "out of agents.entries.a.tools.deny"},
		{`allow: ["ls"]`, ``, "read", "tools.allow in creel.json:1", `add "read" to tools.allow`},
		{`profile: "minimal"`, ``, "read", "tools.profile in creel.json:1", `add "read" to tools.alsoAllow`},
		{``, ``, "browser", "default", `add "browser" to tools.sandbox.tools.alsoAllow`},
		{`sandbox: {tools: {allow: ["ls"]}}`, ``, "browser", "default", `add "browser" to tools.sandbox.tools.allow`},
		{`exec: {applyPatch: {enabled: false}}`, ``, "apply_patch", "tools.exec.applyPatch.enabled in creel.json:1", "unset"},
	} {
		err := policy.Tool(toolsOf(t, c.global, c.own), c.tool, true).Err()
		if !errors.Is(err, fault.Policy) || !strings.Contains(fault.From(err).Message, c.source) || !strings.Contains(fault.From(err).Fix, c.fix) {
			t.Errorf("{%s}: got %v, want %q and %q", c.global, err, c.source, c.fix)
		}
	}
	if err := policy.Tool(toolsOf(t, ``, ``), "exec", true).Err(); err != nil {
		t.Error(err)
	}
}

func TestElevated(t *testing.T) {
	const chat = `elevated: {allowFrom: {discord: [1234567890123456789]}}`
	for _, c := range []struct {
		global, own, sender string
		closedBy            string
		capped              bool
	}{
		{``, ``, "local", "", true},
		{chat, ``, "local", "", true},
		{`elevated: {allowFrom: {local: ["*"]}}`, ``, "local", "", false},
		{`elevated: {allowFrom: {local: []}}`, ``, "local", "tools.elevated.allowFrom.local", false},
		{`elevated: {enabled: false}`, `elevated: {enabled: true}`, "local", "tools.elevated.enabled", true},
		{``, `elevated: {enabled: false}`, "local", "agents.entries.a.tools.elevated.enabled", true},
		{``, chat, "local", "agents.entries.a.tools.elevated.allowFrom.local", true},
		{`deny: ["exec"]`, ``, "local", "tools.deny", true},
		{chat, chat, "discord:1234567890123456789", "", false},
		{chat, ``, "discord:1234567890123456788", "tools.elevated.allowFrom.discord", false},
		{``, ``, "slack:local", "tools.elevated.allowFrom.slack", false},
	} {
		closedBy, capped := "", false
		for _, gate := range policy.Elevated(toolsOf(t, c.global, c.own), c.sender) {
			capped = capped || strings.Contains(gate.Reason, "looser than ask")
			if !gate.Open {
				closedBy += gate.ChangeWith
			}
		}
		if closedBy != c.closedBy || capped != c.capped {
			t.Errorf("%+v: closed by %q, capped %v", c, closedBy, capped)
		}
	}
}

func BenchmarkTool(b *testing.B) {
	tools := toolsOf(b, `profile: "coding", deny: ["web_*"]`, ``)
	for b.Loop() {
		policy.Tool(tools, "exec", true)
	}
}
