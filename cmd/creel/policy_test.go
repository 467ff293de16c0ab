package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/testhost"
)

const approvalsJSON, creelJSON = "exec-approvals.json", "creel.json"

// operator works only on the files of policy, and so needs no gateway.
type operator struct{ *user }

func newOperator(t *testing.T) operator {
	t.Parallel()
	top := t.TempDir()
	return operator{&user{T: t, program: program, dir: top, state: filepath.Join(top, "state")}}
}

// newPatient is an operator for whom the doctor can start a sandbox.
func newPatient(t *testing.T) operator { return operator{newUser(t)} }

func (o operator) save(name, content string) {
	path := filepath.Join(o.state, name)
	testhost.Write(o, path, content)
	if err := os.Chmod(path, 0o600); err != nil {
		o.Fatal(err)
	}
}

func (o operator) saved(name string) string { return testhost.Read(filepath.Join(o.state, name)) }

func (o operator) backups() (contents []string) {
	entries, _ := os.ReadDir(o.state)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".bak") {
			contents = append(contents, o.saved(entry.Name()))
		}
	}
	return contents
}

func (o operator) piped(input string, args ...string) outcome {
	command := o.command(args...)
	command.Stdin = strings.NewReader(input)
	return o.finish(command)
}

// holds checks pairs of a key and its value, as compact JSON, in a document.
func (o operator) holds(document string, pairs ...string) {
	o.Helper()
	doc, err := json5.Parse("output", []byte(document))
	if err != nil {
		o.Fatal(err)
	}
	for i := 0; i < len(pairs); i += 2 {
		path, _ := json5.ParsePath(pairs[i])
		got := "absent"
		if value := doc.Root.At(path); value != nil {
			got = string(value.JSON())
		}
		if got != pairs[i+1] {
			o.Errorf("%s is %s, not %s, in %s", pairs[i], got, pairs[i+1], document)
		}
	}
}

func (o operator) omits(text string, parts ...string) {
	o.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			o.Errorf("%q is in %s", part, text)
		}
	}
}

func TestApprovalsGetAndSet(t *testing.T) {
	o := newOperator(t)
	o.holds(o.ok("exec-approvals", "get", "--gateway", "--json"), "exists", "false", "file", `{"version":1,"defaults":{},"agents":{}}`, "effectivePolicy.scopes[0].mode.effective", `"ask"`)
	testhost.Equal(t, o.saved(approvalsJSON), "(missing)")

	o.save(creelJSON, `{tools: {exec: {mode: "full"}}, agents: {list: [{id: "main"}, {id: "far", tools: {exec: {host: "node"}}}]}}`)
	o.save(approvalsJSON, `{socket: {token: "hush"}, defaults: {security: "deny"}, agents: {default: {allowlist: [{pattern: "a\u001b[2J", argPattern: "("}]}}}`)
	report := o.ok("approvals", "get", "--json")
	o.holds(report, "file.socket", "absent", "file.agents.main.allowlist[0].argPattern", `"("`,
		"effectivePolicy.scopes[0].security.requested", `"full"`, "effectivePolicy.scopes[0].security.effective", `"deny"`,
		"effectivePolicy.scopes[0].security.winner.key", `"defaults.security"`, "effectivePolicy.scopes[0].ask.winner.key", `"tools.exec.mode"`,
		"effectivePolicy.scopes[1].runtimeApprovalsSource", `"node-runtime"`, "effectivePolicy.scopes[1].security.effective", `"unknown"`)
	text := o.ok("approvals", "get")
	testhost.Contains(t, text, "defaults.security in "+o.state, "managed by the node", "agents.default.allowlist[0]", "allows nothing")
	o.omits(text+report, "hush", "\x1b")

	// What get prints can be set again, and the token outlasts it.
	testhost.Equal(t, o.piped(report, "approvals", "set", "--stdin").code, 0)
	o.holds(o.saved(approvalsJSON), "socket.token", `"hush"`, "agents.default", "absent")
	testhost.Equal(t, len(o.backups()), 0)

	before := o.saved(approvalsJSON)
	o.put("bad.json", `{defaults: {security: "ful"}}`)
	o.fails(1, "bad.json:1:23", "approvals", "set", "--file", "bad.json")
	o.fails(1, "is empty", "approvals", "set", "--stdin")
	o.fails(1, "either --file or --stdin", "approvals", "set")
	o.fails(1, "no such file", "approvals", "set", "--file", "none.json")
	testhost.Equal(t, o.saved(approvalsJSON), before)

	o.save(approvalsJSON, before[:40])
	o.fails(1, approvalsJSON+":", "approvals", "get")
	o.fails(1, approvalsJSON+":", "approvals", "allowlist", "add", "ls")
	o.put("good.json", "// mine\n{defaults: {ask: 'always'}}")
	testhost.Contains(t, o.ok("approvals", "set", "--file", "good.json"), "The old file is kept")
	testhost.Equal(t, o.saved(approvalsJSON), "// mine\n{defaults: {ask: 'always'}, version: 1}")
	testhost.Equal(t, fmt.Sprint(o.backups()), fmt.Sprint([]string{before[:40]}))
}

func TestApprovalsLists(t *testing.T) {
	o := newOperator(t)
	o.save(creelJSON, `{agents: {entries: {build: {}}}}`)
	o.holds(o.ok("approvals", "allowlist", "add", " rg ", "--json"), "file.agents.*.allowlist[0].pattern", `"rg"`)
	before := o.saved(approvalsJSON)
	testhost.Contains(t, o.ok("approvals", "allowlist", "add", "rg"), "is there already")
	testhost.Contains(t, o.ok("approvals", "allowlist", "remove", "rg", "--agent", "build"), "is not there", "There is still")
	o.fails(1, `the nearest is "build"`, "approvals", "allowlist", "add", "ls", "--agent", "biuld")
	o.fails(1, "was not added", "approvals", "allowlist", "add", "ls", "--arg-pattern", "(")
	o.fails(1, "would match any", "approvals", "allowlist", "add", "ls", "--arg-pattern", "")
	o.fails(1, "is empty", "approvals", "denylist", "add", " ")
	o.fails(1, "whatever the arguments are", "approvals", "denylist", "add", "ls", "--arg-pattern", "(")
	testhost.Equal(t, o.saved(approvalsJSON), before)

	o.ok("approvals", "denylist", "add", "git", "--arg-pattern", "^push", "--reason", "no pushing", "--agent", "build")
	o.ok("approvals", "denylist", "add", "git", "--arg-pattern", "^reset", "--agent", "build")
	o.ok("approvals", "asklist", "add", "npm", "--reason", "look first")
	o.ok("approvals", "write-paths", "add", "~/out/**")
	o.holds(o.ok("approvals", "denylist", "remove", "git", "--arg-pattern", "^reset", "--agent", "build", "--json"),
		"file.agents.build.denylist[0].reason", `"no pushing"`, "file.agents.build.denylist[1]", "absent",
		"file.agents.*.asklist[0].reason", `"look first"`, "file.agents.*.writePaths", `["~/out/**"]`)
	o.holds(o.ok("approvals", "denylist", "remove", "git", "--agent", "build", "--json"), "file.agents.build", "absent")
	o.holds(o.ok("approvals", "write-paths", "remove", "~/out/**", "--json"), "file.agents.*.writePaths", "absent")

	log := o.saved("audit.jsonl")
	testhost.Equal(t, strings.Count(log, "\n"), 8)
	testhost.Contains(t, log, "creel approvals denylist remove", "^reset")
}

func TestGrantsAreListedAndRevoked(t *testing.T) {
	o := newOperator(t)
	hash := "sha256:cwd-argv:v1:" + strings.Repeat("a", 64)
	o.save(approvalsJSON, fmt.Sprintf(`{agents: {main: {
		allowlist: [{id: "manual", pattern: "ls"}, {pattern: "/bin/git", argPattern: %q, source: "allow-always", description: "git status in /p", lastUsedAt: 5}],
		grants: [{id: "over", pattern: "a", expiresAt: 1}, {id: "live", pattern: "make", expiresAt: %d}]}}}`, hash, time.Now().Add(10*24*time.Hour).UnixMilli()))
	testhost.Contains(t, o.ok("approvals", "grants", "list"), "10d", "expired", "until revoked", "git status in /p")
	listing := o.ok("approvals", "grants", "list", "--json")
	o.holds(listing, "total", "3", "grants[0].grantId", `"live"`, "grants[2].expiresAtMs", "null", "grants[2].lastUsedAtMs", "5")

	var listed struct{ Grants []struct{ GrantID string } }
	if err := json.Unmarshal([]byte(listing), &listed); err != nil {
		t.Fatal(err)
	}
	for _, grant := range listed.Grants {
		o.holds(o.ok("approvals", "grants", "revoke", grant.GrantID, "--json"), "outcome", `"revoked"`)
	}
	o.fails(1, "there is no grant", "approvals", "grants", "revoke", "live")
	o.fails(1, "there is no grant", "approvals", "grants", "revoke", "manual")
	o.holds(o.saved(approvalsJSON), "agents.main", `{"allowlist":[{"id":"manual","pattern":"ls"}]}`)
}

func TestExecPolicy(t *testing.T) {
	o := newOperator(t)
	o.save(creelJSON, "// mine\n{tools: {exec: {$include: './exec.json'}}, agents: {entries: {main: {}, b: {tools: {exec: {mode: 'deny'}}}}}}")
	o.save("exec.json", `{security: "allowlist", ask: "always"}`)
	o.save(approvalsJSON, `{agents: {main: {ask: "always"}}}`)
	testhost.Contains(t, o.ok("exec-policy", "preset", "yolo"), "exec leaves the sandbox", "creel exec-policy set --host auto",
		"For agent b, security is still deny", "For agent main, ask is still always")
	o.holds(o.saved("exec.json"), "host", `"gateway"`, "mode", `"full"`, "security", "absent")
	o.holds(o.saved(approvalsJSON), "defaults", `{"security":"full","ask":"off","askFallback":"full"}`)
	testhost.Contains(t, o.ok("exec-policy", "show"), "exec leaves the sandbox")

	o.holds(o.ok("exec-policy", "set", "--ask", "always", "--host", "auto", "--json"), "applied", `{"host":"auto","ask":"always"}`, "warnings", "[]")
	o.holds(o.saved("exec.json"), "mode", "absent", "security", `"full"`, "ask", `"always"`)
	o.holds(o.ok("exec-policy", "preset", "deny-all", "--json"), "preset", `"deny-all"`, "effectivePolicy.scopes[0].security.effective", `"deny"`)

	config, approvals := o.saved("exec.json"), o.saved(approvalsJSON)
	o.fails(1, "on the node", "exec-policy", "set", "--host", "node", "--security", "full")
	o.fails(1, "on-miss", "exec-policy", "set", "--security", "full", "--ask", "onmiss")
	o.fails(1, "nothing to set", "exec-policy", "set")
	o.fails(1, "cautious", "exec-policy", "preset", "cautios")
	o.save(approvalsJSON, "{")
	o.fails(1, approvalsJSON, "exec-policy", "preset", "yolo")
	testhost.Equal(t, o.saved("exec.json"), config)
	o.save(approvalsJSON, approvals)
	o.save("exec.json", "{hots: 1}")
	o.fails(1, "hots", "exec-policy", "preset", "yolo")
	testhost.Equal(t, o.saved(approvalsJSON), approvals)
}

func TestDoctorMigratesOnce(t *testing.T) {
	o := newPatient(t)
	const config = `{
  // mine
  tools: { exec: { security: "allowlist", ask: "on-miss", safeBins: ["python3", "bash", "jq", "myfilter", "grep"], notifyOnExit: true } },
  agents: { list: [
    { id: "main", tools: { exec: { security: "full", ask: "off", timeoutSec: 5 } } },
    { id: "strict", sandbox: { perSession: true }, tools: { exec: { security: "full", ask: "always" } } },
  ] },
  cron: {},
}`
	var rules []string
	for i := range 20 {
		rules = append(rules, fmt.Sprintf("'tool%d', // rule %d\n", i, i))
	}
	approvals := `{agents: {default: {allowlist: [` + strings.Join(rules, "") + `{pattern: "/bin/old", source: "allow-always"}, {pattern: "bad", argPattern: "("}]}, gone: {}}}`
	o.save(creelJSON, config)
	o.save(approvalsJSON, approvals)
	o.save("plugin-binding-approvals.json", "{}")
	o.fails(1, "timeoutSec", "doctor")
	testhost.Equal(t, o.saved(creelJSON)+o.saved(approvalsJSON), config+approvals)

	if err := os.Chmod(filepath.Join(o.state, approvalsJSON), 0o666); err != nil {
		t.Fatal(err)
	}
	testhost.Contains(t, o.ok("doctor", "--fix"), "mode 0600", `"python3", an interpreter`, "tools.exec.notifyOnExit in", "no effect here: cron",
		"agents.main.allowlist[20]", `no agent "gone"`, "plugin-binding-approvals.json", "the native backend works here")
	o.holds(o.saved(creelJSON), "tools.exec.mode", `"ask"`, "tools.exec.safeBinProfiles", `{"myfilter":{"maxPositional":0}}`,
		"agents.list[0].tools.exec", `{"mode":"full","timeoutSeconds":5}`, "agents.list[1].tools.exec", `{"security":"full","ask":"always"}`, "agents.list[1].sandbox", `{"scope":"session"}`)
	o.holds(o.saved(approvalsJSON), "agents.main.allowlist[19]", `{"pattern":"tool19"}`, "agents.main.allowlist[20].pattern", `"bad"`, "agents.default", "absent")
	testhost.Contains(t, o.saved(creelJSON)+o.saved(approvalsJSON), "// mine", "// rule 0", "// rule 19")

	mended := o.saved(creelJSON) + o.saved(approvalsJSON) + o.saved("audit.jsonl")
	o.holds(o.ok("doctor", "--fix", "--json"), "ok", "true", "saved", "[]")
	testhost.Equal(t, o.saved(creelJSON)+o.saved(approvalsJSON)+o.saved("audit.jsonl"), mended)
	testhost.Equal(t, strings.Join(o.backups(), ""), config+approvals)

	o.save(approvalsJSON, `{"agents": {`)
	o.fails(1, approvalsJSON+":1:13", "doctor", "--fix")
	testhost.Equal(t, o.saved(approvalsJSON), `{"agents": {`)
}

func TestDoctorSaysWhyNoSandboxStarts(t *testing.T) {
	o := newOperator(t)
	o.save(creelJSON, `{agents: {defaults: {sandbox: {docker: {binds: ["/no/such/folder:/data"]}}}}}`)
	o.fails(1, "problem  sandbox", "doctor")
	o.omits(o.creel("doctor").stdout, "starts here")
}

const exportedApprovals = `{"path": "~/.openclaw/state/openclaw.sqlite#exec_approvals_config", "exists": true, "hash": "0",
	"file": {"version": 1, "socket": {"path": "/home/u/.openclaw/exec-approvals.sock"}, "defaults": {"ask": "off"},
		"agents": {"b": {"security": "full", "allowlist": [{"id": "1", "pattern": "rg"}]}}},
	"effectivePolicy": {"scopes": []}}`

func TestImport(t *testing.T) {
	o := newOperator(t)
	o.put("old/openclaw.json", `{
		channels: {slack: {botToken: "hush-1"}}, env: {vars: {CI: "1", MODEL_KEY: "hush-2"}},
		secrets: {providers: {keys: {source: "file", path: "keys.json"}, models: {source: "exec", command: "/bin/vault", env: {TOKEN: "hush-3"}}}},
		tools: {web: {search: {apiKey: "hush-4"}}, exec: {mode: "full"}}, plugins: {entries: {other: {config: {key: "hush-5"}}}},
		agents: {$include: "./agents.json"}}`)
	o.put("old/agents.json", `{
		defaults: {model: "m", workspace: "ws", sandbox: {docker: {env: {CI: "${CI}", GH: {source: "file", provider: "keys", id: "/gh"}}}}},
		list: [{id: "Main", name: "M"}, {id: "b", default: true}]}`)
	o.put("exported", exportedApprovals)
	o.put("broken", `{defaults: {security: "open"}}`)
	o.fails(1, "broken:1:23", "import", "old/openclaw.json", "broken")
	o.fails(1, "holds exec approvals, not a config", "import", "--config", "exported")
	o.fails(1, "nothing to import", "import")
	testhost.Equal(t, o.saved(creelJSON), "(missing)")

	said := o.piped(exportedApprovals, "import", "--config", "old/openclaw.json", "--approvals", "-")
	testhost.Contains(t, said.stdout, "agents.b.allowlist: 1 entry", "channels", "agents.defaults.sandbox.mode")
	old := filepath.Join(o.dir, "old")
	o.holds(o.saved(creelJSON), "agents.entries", `{"main":{},"b":{"default":true}}`, "agents.defaults.workspace", `"`+old+`/ws"`,
		"agents.defaults.sandbox.docker.env.CI", `"${CI}"`, "env.vars", `{"CI":"1"}`, "secrets.providers.keys.path", `"`+old+`/keys.json"`, "plugins", "absent")
	o.holds(o.saved(approvalsJSON), "socket", "absent", "agents.b.allowlist[0].id", `"1"`)
	o.omits(said.stdout+o.saved(creelJSON)+o.saved("audit.jsonl"), "hush")
	o.holds(o.ok("import", "exported", "old/openclaw.json", "--json"), "saved", "[]")

	o.save(approvalsJSON, `{defaults: {security: "deny", ask: "always"}}`)
	o.fails(1, `defaults.ask: "always", not "off"`, "import", "exported")
	testhost.Contains(t, o.ok("import", "exported", "--merge"), "looser than before: for agent b, security was deny and is now full")
	o.holds(o.saved(approvalsJSON), "defaults", `{"security":"deny","ask":"always"}`, "agents.b.security", `"full"`)

	o.save(creelJSON, `{tools: {exec: {security: "deny"}}, agents: {list: [{id: "b"}]}}`)
	o.fails(1, "has settings already", "import", "old/openclaw.json")
	o.holds(o.ok("import", "old/openclaw.json", "--merge", "--json"), "kept", `["tools.exec.mode"]`)
	o.holds(o.saved(creelJSON), "tools.exec", `{"security":"deny"}`, "agents.list", `[{"id":"b","default":true}]`)
	o.ok("import", "old/openclaw.json", "exported", "--replace")
	o.holds(o.ok("exec-policy", "show", "--json"), "effectivePolicy.scopes[0].mode.effective", `"full"`)
	testhost.Equal(t, len(o.backups()), 4)
}

func TestImportIntoOpenClawsOwnDirectory(t *testing.T) {
	o := newOperator(t)
	const config = `{tools: {exec: {mode: "allowlist"}}}`
	o.save("state/openclaw.sqlite", "")
	o.save("openclaw.json", config)
	o.fails(1, "creel import", "approvals", "allowlist", "add", "ls")
	o.fails(1, "creel import", "exec-policy", "preset", "yolo")
	testhost.Contains(t, o.ok("import", filepath.Join(o.state, "openclaw.json")), "where it is", "Nothing runs on the host yet")

	testhost.Equal(t, o.piped(`{"version": 1, "defaults": {}, "agents": {}}`, "import", "-").code, 0)
	o.holds(o.ok("approvals", "get", "--json"), "exists", "true")
	o.fails(1, "only reads", "exec-policy", "preset", "yolo")
	o.holds(o.saved("creel/"+approvalsJSON), "defaults", "{}")
	entries, _ := os.ReadDir(o.state)
	testhost.Equal(t, fmt.Sprint(len(entries), o.saved("openclaw.json")), "3"+config)
}

func TestConfigEditsAreAudited(t *testing.T) {
	o := newOperator(t)
	o.ok("config", "set", "tools.exec.mode", "deny")
	o.ok("config", "set", "agents.defaults.sandbox.docker.env.PLAIN", "hush")
	o.ok("config", "set", "agents.defaults.sandbox.docker", `{env: {OTHER: "hush"}}`)
	o.ok("config", "unset", "tools.exec.mode")
	log := o.ok("audit")
	testhost.Contains(t, log, "creel config set", "set tools.exec.mode to deny", "docker.env.PLAIN", "unset tools.exec.mode")
	o.omits(log, "hush")
}
