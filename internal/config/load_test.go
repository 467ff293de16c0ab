package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

type files = map[string]string

var home = config.Env{"HOME": "/home/u"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir string, files files) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func load(t testing.TB, dir string, env config.Env) *config.Config {
	t.Helper()
	c, err := config.Load(dir, env)
	must(t, err)
	return c
}

func parse(t testing.TB, text string, env config.Env) *config.Config {
	t.Helper()
	c, err := config.Parse("/state/creel.json", []byte(text), env)
	must(t, err)
	return c
}

func agent(t testing.TB, c *config.Config, id string) *config.Agent {
	t.Helper()
	a, err := c.Agent(id)
	must(t, err)
	return a
}

// want compares the values, printed with spaces between.
func want(t *testing.T, printed string, values ...any) {
	t.Helper()
	if got := strings.TrimSpace(fmt.Sprintln(values...)); got != printed {
		t.Errorf("\n got %s\nwant %s", got, printed)
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) || fault.From(err).Fix == "" {
		t.Errorf("got %v, want an error of kind %s with a fix and %q", err, string(kind), parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is missing from: %v", part, err)
		}
	}
}

func inSandbox(keys string) string { return "{agents: {defaults: {sandbox: {" + keys + "}}}}" }

func TestWhichFileIsUsed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not-yet")
	c := load(t, dir, nil)
	want(t, dir+"/creel.json [] all", c.File(), c.Files(), agent(t, c, "").Sandbox.Mode.Value)

	for _, step := range [][2]string{{"openclaw.json", "off"}, {"creel.json", "non-main"}} {
		write(t, dir, files{step[0]: inSandbox("mode: '" + step[1] + "'")})
		if c.Current(nil) {
			t.Errorf("a new %s went unnoticed", step[0])
		}
		c = load(t, dir, nil)
		want(t, step[0]+" "+step[1]+" true", filepath.Base(c.File()), agent(t, c, "").Sandbox.Mode.Value, c.Current(nil))
	}
}

func TestAnUnreadableConfigIsNeverTheDefaults(t *testing.T) {
	for cause, create := range map[string]func(string) error{
		"no such file":         func(path string) error { return os.Symlink("gone", path) },
		"not a regular file":   func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"is not a regular":     func(path string) error { return os.Mkdir(path, 0o700) },
		"creel.json:1:9: the ": func(path string) error { return os.WriteFile(path, []byte("{tools: "), 0o600) },
	} {
		dir := t.TempDir()
		must(t, create(filepath.Join(dir, "creel.json")))
		_, err := config.Load(dir, nil)
		wantFault(t, err, fault.Input, cause)
	}
}

func TestIncludes(t *testing.T) {
	dir := write(t, t.TempDir(), files{
		"creel.json":  `{tools: {$include: ["sub/a.json5", "b.json5"], deny: ["ls"], profile: "full"}, agents: {list: [{$include: "x.json5"}]}}`,
		"sub/a.json5": `{profile: "minimal", deny: {$include: "d.json5"}, exec: {host: "node", backgroundMs: 5}}`,
		"sub/d.json5": `["exec"]`,
		"b.json5":     "{deny: ['edit'],\n exec: {host: 'sandbox'}}",
		"x.json5":     `{id: "x"}`,
	})
	c := load(t, dir, nil)
	tools := agent(t, c, "x").Tools
	want(t, "[exec edit ls] full sandbox 5ms 5", tools.Global.Deny.Value, tools.Global.Profile.Value, tools.Exec.Host.Value, tools.Exec.Yield.Value, len(c.Files()))
	want(t, "tools.exec.host in "+dir+"/b.json5:2", tools.Exec.Host.Source)

	write(t, dir, files{"sub/d.json5": `["read"]`})
	if c.Current(nil) {
		t.Error("an edit to a nested include went unnoticed")
	}
}

func TestIncludesAreBounded(t *testing.T) {
	outside := write(t, t.TempDir(), files{"out.json5": "{tools: {deny: ['exec']}}"})
	deep, wide := files{"11": "{}"}, files{"8": "{}"}
	for i := 1; i <= 10; i++ {
		deep[fmt.Sprint(i)] = fmt.Sprintf("{$include: '%d'}", i+1)
	}
	for i := 1; i < 8; i++ {
		wide[fmt.Sprint(i)] = "{$include: [" + strings.Repeat(fmt.Sprintf("'%d',", i+1), 10) + "]}"
	}
	for _, c := range []struct {
		include, cause string
		files          files
	}{
		{`"gone"`, "creel.json:1:12: $include: cannot read", nil},
		{`5`, "must be a path", nil},
		{`"a\0"`, "must be a path", nil},
		{`"` + strings.Repeat("a", 4096) + `"`, "4096 characters", nil},
		{`"a"`, "circular", files{"a": "{$include: 'creel.json'}"}},
		{`"a"`, "a:1:2: expected a key", files{"a": "{,}"}},
		{`"a", tools: {}`, "cannot be merged", files{"a": "[]"}},
		{`"a"`, "larger than", files{"a": strings.Repeat(" ", 2<<20+1)}},
		{`"1"`, "more than 10 deep", deep},
		{`"1"`, "too much is included", wide},
		{`"` + outside + `/out.json5"`, "outside the config's directory", nil},
		{`"link/out.json5"`, "outside the config's directory", nil},
	} {
		dir := write(t, write(t, t.TempDir(), c.files), files{"creel.json": "{$include: " + c.include + "}"})
		must(t, os.Symlink(outside, filepath.Join(dir, "link")))
		_, err := config.Load(dir, nil)
		wantFault(t, err, fault.Input, c.cause)
	}

	dir := write(t, t.TempDir(), files{"creel.json": "{$include: '" + outside + "/out.json5'}"})
	c := load(t, dir, config.Env{"OPENCLAW_INCLUDE_ROOTS": "/nowhere:" + outside})
	want(t, "[exec] false", agent(t, c, "").Tools.Global.Deny.Value, c.Current(nil))
}

func TestVariables(t *testing.T) {
	env := config.Env{"A": "1", "EMPTY": "", "MODE": "off", "NESTED": "${A}", "BOTH": "caller"}
	c := parse(t, `{
		env: {vars: {INLINE: "in", BOTH: "config"}},
		models: {key: "${NOT_OURS}"},
		agents: {defaults: {sandbox: {mode: "${MODE}", docker: {dns: [
			"${A}${A}", "$${A}", "${EMPTY}", "${a} ${1} $A ${ ${A", "${NESTED}", "${INLINE} ${BOTH}"]}}}},
	}`, env)
	sandbox := agent(t, c, "").Sandbox
	want(t, "off 11|${A}|${EMPTY}|${a} ${1} $A ${ ${A|${A}|in caller", sandbox.Mode.Value, strings.Join(sandbox.Docker.DNS.Value, "|"))
	if w := c.Warnings(); len(w) != 1 || !strings.Contains(w[0], "dns[2]: ${EMPTY} is not set") {
		t.Errorf("warnings: %q", w)
	}

	env["NOT_OURS"] = "x"
	want(t, "true", c.Current(env))
	env["EMPTY"] = "x"
	want(t, "false", c.Current(env))
}

func TestPathsThatCannotBeFilledInFailOnlyTheirAgent(t *testing.T) {
	c := parse(t, `{agents: {entries: {a: {workspace: "/srv/${UNSET}/a"}, b: {workspace: "~/b"}, c: {workspace: "c"}}}}`, nil)
	_, err := c.Agent("a")
	wantFault(t, err, fault.Input, "creel.json:1:36", "${UNSET}")
	_, err = c.Agent("b")
	wantFault(t, err, fault.Input, "HOME")
	want(t, "/state/c false", agent(t, c, "c").Workspace.Value, c.Current(home))
}

func TestCurrentSeesEveryEdit(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "creel.json")
	write(t, dir, files{"creel.json": "{} // 0"})
	for i := range 50 {
		c := load(t, dir, nil)
		info, err := os.Stat(path)
		must(t, err)
		want(t, "true", c.Current(nil))
		write(t, dir, files{"creel.json": fmt.Sprintf("{} // %d", (i+1)%10)})
		must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
		want(t, "false", c.Current(nil))
	}
	c := load(t, dir, nil)
	must(t, os.Remove(path))
	want(t, "false true", c.Current(nil), slices.Equal(c.Files(), []string{path}))
}

func manyAgents() string {
	var text strings.Builder
	for i := range 500 {
		fmt.Fprintf(&text, "{id: 'a%d', workspace: '~/w%[1]d', sandbox: {docker: {memory: '1g'}}, tools: {deny: ['edit']}},\n", i)
	}
	return "{agents: {list: [" + text.String() + "]}}"
}

func BenchmarkLoad(b *testing.B) {
	for name, text := range map[string]string{"small": inSandbox("mode: 'all'"), "500 agents": manyAgents()} {
		dir := write(b, b.TempDir(), files{"creel.json": text})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				agent(b, load(b, dir, home), "")
			}
		})
	}
}

func BenchmarkBeforeEachCall(b *testing.B) {
	c := load(b, write(b, b.TempDir(), files{"creel.json": manyAgents()}), home)
	for b.Loop() {
		c.Current(home)
		agent(b, c, "a499")
	}
}
