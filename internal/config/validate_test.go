package config_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

func inDocker(keys string) string { return inSandbox("docker: {" + keys + "}") }

var invalid = map[string][]string{
	`[]`:                                                 {"creel.json:1:1: must be an object"},
	inSandbox("\n  mod: 'all'"):                          {"creel.json:2:3: agents.defaults.sandbox.mod", `"mode"`},
	inSandbox("workspace_access: 'ro'"):                  {`"workspaceAccess"`},
	inSandbox("mode: 'nonmain'"):                         {`creel.json:1:38`, `nearest valid one is "non-main"`},
	inSandbox("mode: true"):                              {"must be a string", "off, non-main, all"},
	inSandbox("mode: null"):                              {"not null"},
	inSandbox("backend: 'dokcer'"):                       {`"docker"`},
	inSandbox("image: 'x'"):                              {"belongs under agents.defaults.sandbox.docker"},
	inSandbox("tools: {deny: ['exec']}"):                 {"move it to tools.sandbox.tools"},
	inSandbox("perSession: true"):                        {`scope: "session"`},
	inSandbox("protect: ['a[']"):                         {"protect[0]", "not a valid glob"},
	inSandbox("protect: ['/etc/x']"):                     {"relative to the workspace"},
	inSandbox("protect: ['hooks/']"):                     {"relative to the workspace"},
	inSandbox("prune: {idleHours: -1}"):                  {"0 or more"},
	inSandbox("browser: {cdpPort: 65536}"):               {"from 1 to 65535"},
	inDocker("network: ' Host'"):                         {"host's own network"},
	inDocker("network: 'container:db'"):                  {"dangerouslyAllowContainerNamespaceJoin"},
	inDocker("seccompProfile: 'unconfined'"):             {"confinement off"},
	inDocker("memory: 'lots'"):                           {"not a size"},
	inDocker("memory: '1e30g'"):                          {"not a size"},
	inDocker("memory: 512"):                              {"counts bytes"},
	inDocker("cpus: Infinity"):                           {"out of range"},
	inDocker("cpus: NaN"):                                {"out of range"},
	inDocker("pidsLimit: '64'"):                          {"remove the quotes"},
	inDocker("pidsLimit: 1.5"):                           {"whole number"},
	inDocker("binds: '/a:/b'"):                           {"square brackets"},
	inDocker("binds: ['a:/b']"):                          {"source that is not an absolute"},
	inDocker("binds: ['/a:/b:r0']"):                      {"not ro or rw"},
	inDocker("workdir: '/.'"):                            {"whole sandbox"},
	inDocker("ulimits: {nofiles: 1}"):                    {`"nofile"`},
	inDocker("ulimits: {nofile: '9:8'}"):                 {"soft bound"},
	inDocker("env: {PORT: 80}"):                          {"put it in quotes"},
	inDocker("env: {'A=B': ''}"):                         {"the name does not match"},
	inDocker("env: {A: {id: 'A'}}"):                      {"has no source"},
	inDocker("env: {A: {source: 'env'}}"):                {"has no id"},
	inDocker("env: {A: {source: 'evn'}}"):                {`"env"`},
	inDocker("env: {A: {source: 'exec', id: 'a/../b'}}"): {". or .. part"},

	`{sandbox: {mode: "all"}}`:                   {"move it to agents.defaults.sandbox"},
	`{sandbox: {tools: {}}}`:                     {"move it to tools.sandbox"},
	`{agents: {sandbox: {}}}`:                    {"move it to agents.defaults.sandbox"},
	`{agents: {defaults: {tools: {}}}}`:          {"belongs under the top level"},
	`{agents: {defaults: {sanbox: {}}}}`:         {`"sandbox"`},
	`{agents: {list: [{id: "a", deny: []}]}}`:    {"move it to agents.list[0].tools.deny"},
	`{agents: {build: {workspace: "/w"}}}`:       {"move it to agents.entries.build"},
	`{tools: {exec: {tiemout: 5}}}`:              {`"timeoutSeconds"`},
	`{agents: {list: [{}]}}`:                     {"has no id"},
	`{agents: {list: [{id: "../"}]}}`:            {"not an agent id"},
	`{agents: {entries: {a: {id: "b"}}}}`:        {"differs from the entry's key"},
	`{agnets: {}}`:                               {`"agents"`},
	`{Tools: {}}`:                                {`"tools"`},
	`{"tools.deny": []}`:                         {"nest it"},
	`{session: {scop: "global"}}`:                {`"scope"`},
	`{plugins: {entries: {openshel: {}}}}`:       {`"openshell"`},
	`{tools: {denny: []}}`:                       {`"deny"`},
	`{tools: {deny: ["group:runtme"]}}`:          {`"group:runtime"`},
	`{tools: {deny: ["exec, write"]}}`:           {"own entry"},
	`{tools: {exec: {timeout: 5}}}`:              {`"timeoutSeconds"`},
	`{tools: {allow: ["a"], alsoAllow: ["b"]}}`:  {"both allow and alsoAllow"},
	`{tools: {exec: {mode: "ask", ask: "off"}}}`: {"older form"},

	`{agents: {list: [{id: "A"}], entries: {a: {}}}}`:                        {"listed twice"},
	`{agents: {entries: {a: {default: true}, b: {default: true}}}}`:          {"second default"},
	`{secrets: {providers: {v: {source: "exec", command: "vault"}}}}`:        {"not an absolute path"},
	`{plugins: {entries: {openshell: {config: {remoteWorkspaceDir: "/"}}}}}`: {"/sandbox or /agent"},
	`{tools: {profile: "x", deny: 1}, session: {scope: "y"}}`:                {"3 problems", "tools.profile", "tools.deny", "session.scope"},
}

func TestProblemsNameThePlaceAndTheFix(t *testing.T) {
	for text, parts := range invalid {
		_, err := config.Parse("creel.json", []byte(text), home)
		wantFault(t, err, fault.Input, parts...)
	}
}

func TestAProblemNeverQuotesAVariable(t *testing.T) {
	_, err := config.Parse("creel.json", []byte(inSandbox("mode: '${TOKEN}', docker: {memory: '${TOKEN}'}")), config.Env{"TOKEN": "hunter2"})
	if wantFault(t, err, fault.Input, "${TOKEN}"); strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestWarnings(t *testing.T) {
	for text, part := range map[string]string{
		`{futureBlock: {}}`:                                   "passed over",
		`{tools: {deny: ["exce", "web_search"]}}`:             `did you mean "exec"`,
		`{tools: {byProvider: {x: {deny: ["exec"]}}}}`:        "which model",
		`{tools: {exec: {applyPatch: {allowModels: ["m"]}}}}`: "which model",
		`{secrets: {egressProxy: {enabled: true}}}`:           "no effect",
	} {
		if got := parse(t, text, nil).Warnings(); len(got) != 1 || !strings.Contains(got[0], part) {
			t.Errorf("%s warns %q, want %q", text, got, part)
		}
	}
}

func TestAFullConfigLoadsInSilence(t *testing.T) {
	data, err := os.ReadFile("testdata/full.json5")
	must(t, err)
	want(t, "[]", parse(t, string(data), home).Warnings())
}

func TestTheDocumentedExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/config.md")
	must(t, err)
	examples := regexp.MustCompile("(?s)```json5\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("no examples")
	}
	for _, example := range examples {
		want(t, "[]", parse(t, string(example[1]), home).Warnings())
	}
}

func TestEveryDefaultInTheJSONSchemaIsValidAndDescribed(t *testing.T) {
	type node struct {
		Description string
		Default     json.RawMessage
		Properties  map[string]json.RawMessage
	}
	defaults := 0
	var walk func(data []byte, before, after string)
	walk = func(data []byte, before, after string) {
		var n node
		must(t, json.Unmarshal(data, &n))
		if n.Description == "" && before != "" {
			t.Errorf("%s has no description", before)
		}
		if n.Default != nil {
			defaults++
			want(t, "[]", parse(t, before+string(n.Default)+after, home).Warnings())
		}
		for name, property := range n.Properties {
			if name != "$include" && string(property) != "true" {
				walk(property, before+"{"+name+":", "}"+after)
			}
		}
	}
	walk(config.Schema(), "", "")
	if defaults < 40 {
		t.Errorf("only %d defaults", defaults)
	}
}

func FuzzParse(f *testing.F) {
	full, err := os.ReadFile("testdata/full.json5")
	must(f, err)
	f.Add(string(full))
	for text := range invalid {
		f.Add(text)
	}
	name := f.TempDir() + "/creel.json"
	f.Fuzz(func(t *testing.T, text string) {
		c, err := config.Parse(name, []byte(text), home)
		if err == nil {
			c.SecretFiles()
			_, err = c.Agent("")
		}
		if err != nil && (!errors.Is(err, fault.Input) || fault.From(err).Fix == "") {
			t.Errorf("untyped error: %v", err)
		}
	})
}
