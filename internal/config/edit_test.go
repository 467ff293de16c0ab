package config_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

const (
	unset   = "\x00"
	sandbox = "agents.defaults.sandbox."
)

func change(t *testing.T, dir, key, value string) (string, error) {
	if value == unset {
		return config.Unset(t.Context(), dir, home, key)
	}
	return config.Set(t.Context(), dir, home, key, value)
}

func contents(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(data)
		return err
	}))
	return found
}

func TestEdits(t *testing.T) {
	split := files{"creel.json": "{tools: {$include: 'a'}}", "a": "{deny: ['ls']} // a"}
	joined := files{"creel.json": "{tools: {$include: 'a', deny: ['edit']}}", "a": "{deny: ['ls'], profile: 'full'}"}
	for _, c := range []struct {
		before                  files
		key, value, file, after string
	}{
		{nil, "session.scope", "global", "creel.json", "{\n  \"session\": {\n    \"scope\": \"global\"\n  }\n}\n"},
		{files{"openclaw.json": "{ // mine\r\n  cron: {},\r\n}"}, "cron.enabled", "true", "openclaw.json", "{ // mine\r\n  cron: {\r\n    enabled: true,\r\n  },\r\n}"},
		{split, "tools.profile", "coding", "a", "{deny: ['ls'], profile: 'coding'} // a"},
		{split, "tools.deny", unset, "a", "{} // a"},
		{split, "tools", unset, "creel.json", "{}"},
		{joined, "tools.profile", "coding", "a", "{deny: ['ls'], profile: 'coding'}"},
		{joined, "tools.deny[0]", unset, "a", "{deny: [], profile: 'full'}"},
		{joined, "tools.deny[2]", "read", "creel.json", "{tools: {$include: 'a', deny: ['edit', 'read']}}"},

		// Mending a config that is not valid, one problem at a time.
		{files{"creel.json": "{tools: {profile: 'x', denny: []}}"}, "tools.profile", "full", "creel.json", "{tools: {profile: 'full', denny: []}}"},
		{files{"creel.json": "{tools: {profile: 'x', denny: []}}"}, "tools.denny", unset, "creel.json", "{tools: {profile: 'x'}}"},
		{files{"creel.json": "{tools: {deny: [1, 2]}}"}, "tools.deny[0]", unset, "creel.json", "{tools: {deny: [2]}}"},
		{files{"creel.json": "{tools: {exec: {mode: 'x', ask: 'off'}}}"}, "tools.exec.mode", "ask", "creel.json", "{tools: {exec: {mode: 'ask', ask: 'off'}}}"},
		{files{"creel.json": "{$include: 'gone'}"}, "$include", unset, "creel.json", "{}"},
		{files{"creel.json": "{$include: 'gone'}", "a": "{tools: 1}"}, "$include", "a", "creel.json", "{$include: 'a'}"},
	} {
		dir := write(t, filepath.Join(t.TempDir(), "state"), c.before)
		file, err := change(t, dir, c.key, c.value)
		must(t, err)
		expected := files{".config.lock": ""}
		maps.Copy(expected, c.before)
		expected[c.file] = c.after
		if got := contents(t, dir); !maps.Equal(got, expected) || file != filepath.Join(dir, c.file) {
			t.Errorf("%s = %q wrote %s:\n got %q\nwant %q", c.key, c.value, file, got, expected)
		}
	}
}

func TestAValueIsTextWhereTheKeyTakesText(t *testing.T) {
	dir := t.TempDir()
	for _, c := range [][3]string{
		{"docker.user", "1000", `"1000"`}, {"docker.pidsLimit", "1000", "1000"}, {"docker.memory", "512m", `"512m"`},
		{"docker.env.A", "true", `"true"`}, {"docker.env.A", "", `""`}, {"docker.env.A", "//x", `"//x"`}, {"docker.env.A", "'q'", `"q"`},
		{"docker.env.A", "${HOME}", `"${HOME}"`}, {`docker.env["a.b"]`, "{source: 'env', id: 'A'}", `{"source":"env","id":"A"}`},
		{"docker.readOnlyRoot", "false", "false"}, {"docker.binds[0]", "/a:/b", `"/a:/b"`},
	} {
		_, err := change(t, dir, sandbox+c[0], c[1])
		must(t, err)
		got, err := config.Get(dir, home, sandbox+c[0])
		want(t, c[2]+" <nil>", string(got), err)
	}
}

func TestARefusedEditLeavesNoTrace(t *testing.T) {
	only := func(text string) files { return files{"creel.json": text} }
	joined := files{"creel.json": "{tools: {$include: 'a', deny: ['edit']}}", "a": "{deny: ['ls']}"}
	for _, c := range []struct {
		before            files
		key, value, cause string
	}{
		{nil, sandbox + "mode", "al", `"all"`},
		{nil, sandbox + "mod", "all", `"mode"`},
		{nil, "sandbox.mode", "all", "agents.defaults.sandbox"},
		{nil, "nonsense.key", "1", "neither Creel nor OpenClaw"},
		{nil, sandbox + "mode.x", "1", "is a string"},
		{nil, "agents.list.0.id", "a", "agents.list[0]"},
		{nil, "agents.list[3].id", "a", "index 0"},
		{nil, "a..b", "1", "not a key"},
		{nil, "tools.deny", "[exec]", "not JSON5"},
		{nil, "tools.deny", "exec", "square brackets"},
		{nil, "tools.deny", unset, "not set"},
		{only("{tools: {profile: 'x'}}"), "tools.profile", "x", "not valid here"},
		{only("{tools: {allow: ['ls']}}"), "tools.alsoAllow", "['read']", "both allow and alsoAllow"},
		{only("{agents: {list: [{id: 'a'}]}}"), "agents.list[0].id", unset, "has no id"},
		{only("{tools: "), "tools.profile", "full", "the file ends"},
		{only("{tools: {$include: 'gone'}}"), "tools.profile", "full", "cannot read"},
		{joined, "tools.deny", "['read']", "more than one file"},
		{joined, "tools.deny", unset, "more than one file"},
		{joined, "tools.$include", "b", "by hand"},
		{files{"creel.json": "{agents: {entries: {a: {$include: 'x'}, b: {$include: 'x'}}}}", "x": "{}"}, "agents.entries.a.workspace", "/a", "2 places"},
		{files{"openclaw.json": "{}", "state/openclaw.sqlite": ""}, "tools.profile", "full", "only reads"},
	} {
		dir := write(t, t.TempDir(), c.before)
		_, err := change(t, dir, c.key, c.value)
		wantFault(t, err, fault.Input, c.cause)
		if got := contents(t, dir); !maps.Equal(got, c.before) {
			t.Errorf("%s = %q left %q", c.key, c.value, got)
		}
	}
}

func TestAnIncludeFromElsewhereIsReadOnly(t *testing.T) {
	outside := write(t, t.TempDir(), files{"a": "{}"})
	dir := write(t, t.TempDir(), files{"creel.json": "{tools: {$include: '" + outside + "/a'}}"})
	_, err := config.Set(t.Context(), dir, config.Env{"OPENCLAW_INCLUDE_ROOTS": outside}, "tools.profile", "full")
	wantFault(t, err, fault.Input, "outside the config's directory")
}

func TestEditsAtOnceAllLand(t *testing.T) {
	dir := t.TempDir()
	var group sync.WaitGroup
	for i := range 10 {
		group.Go(func() {
			if _, err := change(t, dir, fmt.Sprintf("%sdocker.env.V%d", sandbox, i), "x"); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	want(t, "10", len(agent(t, load(t, dir, nil), "").Sandbox.Docker.Env))
}

func TestGet(t *testing.T) {
	dir := write(t, t.TempDir(), files{"creel.json": `{cron: {a: 0x10}, tools: {profile: "bad", exec: {host: "node"}},
		agents: {defaults: {workspace: "~/${X}"}, list: [{id: "a", sandbox: {docker: {image: "i"}}}]}}`})
	for key, value := range map[string]string{
		"cron": `{"a":16}`, "tools.profile": `"bad"`, "agents.defaults.workspace": `"~/${X}"`,
		sandbox + "mode": `"all"`, sandbox + "docker.tmpfs": `["/tmp","/var/tmp","/run"]`,
		"agents.list[0].sandbox.scope": `"agent"`, "agents.list[0].sandbox.backend": `"docker"`, "agents.list[0].tools.exec.host": `"node"`,
	} {
		got, err := config.Get(dir, home, key)
		want(t, value+" <nil>", string(got), err)
	}
	for key, cause := range map[string]string{
		sandbox + "docker.gpus": "no default", "agents.list[1].sandbox.mode": "not set", "cron.b": "not set", sandbox + "scop": `"scope"`,
	} {
		_, err := config.Get(dir, home, key)
		wantFault(t, err, fault.Input, cause)
	}
}
