package config_test

import (
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/creel/creel/internal/fault"
)

func TestDefaults(t *testing.T) {
	a := agent(t, parse(t, "", nil), "")
	s, d, e := a.Sandbox, a.Sandbox.Docker, a.Tools.Exec
	want(t, "main per-sender all agent true 24h0m0s 168h0m0s", a.ID, a.SessionScope.Value, s.Mode.Value, s.Scope.Value, s.RequireLandlock.Value, s.IdleLimit.Value, s.AgeLimit.Value)
	want(t, "", a.Workspace.Value, s.WorkspaceAccess.Value, s.WorkspaceRoot.Value, e.Mode.Value, e.Security.Value)
	want(t, "/workspace none [/tmp /var/tmp /run] 0 0 map[]", d.Workdir.Value, d.Network.Value, d.Tmpfs.Value, d.Memory.Value, d.PidsLimit.Value, d.Env)
	want(t, "auto 30m0s 10s 30m0s true false", e.Host.Value, e.Timeout.Value, e.Yield.Value, e.Retention.Value, e.PatchEnabled.Value, e.PatchWorkspaceOnly.Value)
	want(t, "default agents.defaults.sandbox.mode tools.exec.host", s.Mode.Source, s.Mode.ChangeWith, e.Host.ChangeWith)
}

func TestWhatIsProtectedByDefault(t *testing.T) {
	globs := agent(t, parse(t, "", nil), "").Sandbox.Protect.Value
	for path, protected := range map[string]bool{
		".mcp.json": true, "app/.claude/settings.local.json": true, ".vscode/tasks.json": true, "a/b/.envrc": true,
		".devcontainer/devcontainer.json": true, "lefthook.yml": true, ".mise.local.toml": true, ".husky/pre-commit": true,
		"package.json": false, "Makefile": false, ".vscode/extensions.json": false, "CLAUDE.md": false,
	} {
		if slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) }) != protected {
			t.Errorf("%s: protected should be %v", path, protected)
		}
	}
}

func TestOverrides(t *testing.T) {
	const own = `prune: {idleHours: 2}, mode: "all", docker: {binds: ["/b:/b"], env: {B: "2", C: "2"}, ulimits: {nproc: "1:2"}, memory: "1g", image: "x"}`
	c := parse(t, `{agents: {
		defaults: {sandbox: {mode: "off", docker: {binds: ["~/a:/a:ro"], env: {A: "1", B: "1"}, ulimits: {nofile: {hard: 9}}, cpus: 2, memorySwap: "-1"}}},
		list: [{id: "plain"}, {id: "own", sandbox: {`+own+`}}],
		entries: {shared: {sandbox: {scope: "shared", `+own+`}}},
	}}`, home)

	s := agent(t, c, "own").Sandbox
	d := s.Docker
	want(t, "all 2h0m0s docker 1073741824 -1 2", s.Mode.Value, s.IdleLimit.Value, s.Backend.Value, d.Memory.Value, d.MemorySwap.Value, d.CPUs.Value)
	want(t, "/home/u/a:/a:ro /b:/b {9 9} {1 2}", d.Binds[0].Value, d.Binds[1].Value, d.Ulimits["nofile"].Value, d.Ulimits["nproc"].Value)
	want(t, "[A B C] agents.list[1].sandbox.docker.env.B", slices.Sorted(maps.Keys(d.Env)), d.Env["B"].ChangeWith)
	want(t, "agents.list[1].sandbox.docker.binds[0] in /state/creel.json:3", d.Binds[1].Source)

	s = agent(t, c, "shared").Sandbox
	want(t, "all 24h0m0s 1 2 0 map[]", s.Mode.Value, s.IdleLimit.Value, len(s.Docker.Binds), len(s.Docker.Env), s.Docker.Memory.Value, s.Docker.EngineOnly)

	s = agent(t, c, "plain").Sandbox
	want(t, "off agents.defaults.sandbox.mode", s.Mode.Value, s.Mode.ChangeWith)
}

func TestBackend(t *testing.T) {
	native := "native"
	if runtime.GOOS != "linux" {
		native = "docker"
	}
	for keys, backend := range map[string]string{
		``:                 native + " default",
		`backend: "creel"`: native + " agents.defaults.sandbox.backend in /state/creel.json:1",
		`docker: {network: "bridge", readOnlyRoot: true, capDrop: ["ALL"], setupCommand: [], user: ""}`: native + " default",

		`docker: {readOnlyRoot: false}`:                      "docker agents.defaults.sandbox.docker.readOnlyRoot in /state/creel.json:1",
		`backend: "creel", docker: {setupCommand: ["true"]}`: "docker agents.defaults.sandbox.docker.setupCommand in /state/creel.json:1",
		`backend: "podman", docker: {image: "x"}`:            "podman agents.defaults.sandbox.backend in /state/creel.json:1",
	} {
		got := agent(t, parse(t, inSandbox(keys), nil), "").Sandbox.Backend
		want(t, backend, got.Value, got.Source)
	}
}

func TestAnAgentsModeHidesTheGlobalSecurity(t *testing.T) {
	c := parse(t, `{tools: {exec: {security: "full", ask: "off"}}, agents: {entries: {a: {tools: {exec: {mode: "deny"}}}, b: {}}}}`, nil)
	a, b := agent(t, c, "a").Tools.Exec, agent(t, c, "b").Tools.Exec
	want(t, "deny/ /full/off", a.Mode.Value+"/"+a.Security.Value+a.Ask.Value, b.Mode.Value+"/"+b.Security.Value+"/"+b.Ask.Value)
}

func TestHugeDurationsDoNotWrap(t *testing.T) {
	if got := agent(t, parse(t, inSandbox("prune: {maxAgeDays: 1e300}"), nil), "").Sandbox.AgeLimit.Value; got.Hours() < 1e5 {
		t.Error(got)
	}
}

func TestAgents(t *testing.T) {
	c := parse(t, `{agents: {defaults: {workspace: "~/w"}, list: [{id: "Code Review"}, {id: "ops", default: true}, {id: "own", workspace: "/own/"}]}}`, home)
	for id, printed := range map[string]string{
		"": "ops /home/u/w", "OPS": "ops /home/u/w", "main": "main /home/u/w", "own": "own /own",
		"Code Review": "code-review /home/u/w/code-review",
	} {
		a := agent(t, c, id)
		want(t, printed, a.ID, a.Workspace.Value)
	}
	_, err := c.Agent("opps")
	wantFault(t, err, fault.Input, `nearest is "ops"`)

	want(t, "b", parse(t, `{agents: {entries: {b: {}, a: {}}}}`, nil).DefaultAgent())

	c = parse(t, "", nil)
	first := agent(t, c, "any")
	first.Sandbox.Mode.Value = "changed by a caller"
	second := agent(t, c, "other")
	want(t, "any other all", first.ID, second.ID, second.Sandbox.Mode.Value)
	for _, id := range []string{"../x", "a:b", "-", " ", "é"} {
		_, err := c.Agent(id)
		wantFault(t, err, fault.Input, "not an agent id")
	}
}
