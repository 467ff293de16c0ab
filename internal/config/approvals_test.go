package config_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/statedir"
	"github.com/creel/creel/internal/testhost"
)

const approvalsName = "exec-approvals.json"

func stateWith(t testing.TB, files files) statedir.Dir {
	dir := write(t, t.TempDir(), files)
	return statedir.Dir{Config: dir, Own: dir}
}

func approvals(t testing.TB, state statedir.Dir) *config.Approvals {
	t.Helper()
	a, err := config.LoadApprovals(state)
	must(t, err)
	return a
}

func approvalsText(state statedir.Dir) string { return testhost.Read(config.ApprovalsFile(state)) }

func patterns(rules []config.Rule) (names []string) {
	for _, rule := range rules {
		names = append(names, rule.Pattern)
	}
	return names
}

func TestApprovalsLayers(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	a := approvals(t, stateWith(t, files{approvalsName: `{
		socket: {path: "~/a.sock", token: " t "},
		defaults: {security: "deny", ask: "always", askFallback: "deny", denylist: ["rm"], writePaths: ["/a/**"]},
		agents: {
			main: {security: "full", allowlist: [{pattern: "${HOME}", source: "manual", commandText: "x", lastUsedAt: null, lastUsedCommand: null}]},
			"*": {ask: "off", allowlist: [" ls "], mcpTools: [{server: "s", tool: "t", source: "allow-always", addedAt: 1}]},
			default: {security: "allowlist", autoAllowSkills: true, allowlist: ["old"]},
			Build: {grants: [{pattern: "make", expiresAt: 5, source: "allow-always", binding: "b"}], writePaths: ["/b/**"]},
		}}`}))
	main, build, other := a.Agent("main"), a.Agent("build"), a.Agent("other")
	want(t, "full off deny true [ls old ${HOME}] [rm]", main.Security.Value, main.Ask.Value, main.AskFallback.Value, main.AutoAllowSkills.Value, patterns(main.Allowlist), patterns(main.Denylist))
	want(t, "agents.main.security agents.*.ask defaults.autoAllowSkills", main.Security.ChangeWith, main.Ask.ChangeWith, other.AutoAllowSkills.ChangeWith)
	want(t, "agents.default.allowlist[0] 7 true", main.Allowlist[1].Where.Key, main.Allowlist[1].Where.Line, main.Allowlist[2].Source == "")
	want(t, "5 allow-always b /b/**", build.Grants[0].ExpiresAt, build.Grants[0].Source, build.Grants[0].Binding, build.WritePaths[1].Value)
	want(t, "deny [ls] 0 true", other.Security.Value, patterns(other.Allowlist), len(other.Grants), a.Agent("main") == main)
	path, token := a.Socket()
	want(t, "/home/u/a.sock t", path, token)
}

func TestDamagedApprovalsSayWhereAndStay(t *testing.T) {
	for text, message := range map[string]string{
		"":               ":1:1: the file is empty",
		"// only this\n": "the file is empty",
		"[]":             "must be an object",
		`{"agents": {"main": {"allowlist": ["a",`:                      "the file ends before",
		`{version: 2, novel: 1}`:                                       ":1:11: version: version 2 is newer",
		`{version: "1"}`:                                               "remove the quotes",
		"{defaults: {\n  securty: 'deny'}}":                            `:2:3: defaults.securty: unknown key; the nearest valid name is "security"`,
		`{defaults: {ask: "on_miss"}}`:                                 "on-miss",
		`{security: "deny"}`:                                           "move it to defaults.security",
		`{$include: "./other.json"}`:                                   "$include: unknown key",
		`{defaults: {security: "${MODE}"}}`:                            "is not valid here",
		`{agents: {"!": {}}}`:                                          "neither an agent id nor *",
		`{agents: {a: {denyList: []}}}`:                                `"denylist"`,
		`{agents: {a: {allowlist: [" "]}}}`:                            "is empty",
		`{agents: {a: {allowlist: [{}]}}}`:                             "has no pattern",
		`{agents: {a: {grants: [{pattern: "a"}]}}}`:                    "has no expiresAt",
		`{agents: {a: {allowlist: [{pattern: "a", expiresAt: 1}]}}}`:   "only an entry of grants can end",
		`{agents: {a: {allowlist: [{pattern: "a", argpattern: ""}]}}}`: `"argPattern"`,
		`{socket: {path: "~other/a.sock"}}`:                            "socket.path",
	} {
		state := stateWith(t, files{approvalsName: text})
		_, loading := config.LoadApprovals(state)
		_, ensuring := config.EnsureSocketToken(t.Context(), state)
		rule := config.Rule{Pattern: "a"}
		for _, err := range []error{
			loading, ensuring, config.SaveRules(t.Context(), state, "a", []config.Rule{rule}),
			config.RecordUses(t.Context(), state, "a", []config.RuleUse{{Rule: rule}}, time.Now()),
		} {
			if !errors.Is(err, fault.Input) {
				t.Fatalf("%s: %v", text, err)
			}
			testhost.Contains(t, err.Error(), approvalsName, message, "creel approvals set")
		}
		testhost.Equal(t, approvalsText(state), text)
	}
}

func TestApprovalsMustBeAPrivateFile(t *testing.T) {
	state := stateWith(t, files{approvalsName: "{}"})
	file := config.ApprovalsFile(state)
	refused := func(message string) {
		t.Helper()
		_, err := config.LoadApprovals(state)
		testhost.Contains(t, fmt.Sprint(err), message)
	}
	must(t, os.Chmod(file, 0o666))
	refused("written by other users")
	must(t, errors.Join(os.Remove(file), os.Symlink("gone", file)))
	refused("cannot read")
	must(t, errors.Join(os.Remove(file), os.Mkdir(file, 0o700)))
	refused("not a regular file")
}

func TestOpenClawsDirectoryNeedsAnImport(t *testing.T) {
	state := stateWith(t, files{approvalsName: "{}"})
	state.Own = filepath.Join(state.Config, "creel")
	_, err := config.EnsureSocketToken(t.Context(), state)
	testhost.Contains(t, fmt.Sprint(err), "creel import")
	testhost.Equal(t, approvalsText(state), "(missing)")
}

func TestApprovalsAreCurrentUntilEdited(t *testing.T) {
	state := stateWith(t, nil)
	missing := approvals(t, state)
	path, token := missing.Socket()
	want(t, "true true true", missing.Current(), path == filepath.Join(state.Own, "exec-approvals.sock"), token == "")

	first, err := config.EnsureSocketToken(t.Context(), state)
	must(t, err)
	written := approvals(t, state)
	second, err := config.EnsureSocketToken(t.Context(), state)
	must(t, err)
	want(t, "false true true 32", missing.Current(), written.Current(), first == second, len(first))
	write(t, state.Own, files{approvalsName: "{}"})
	testhost.Equal(t, written.Current(), false)
}

func TestSavingKeepsWhatIsThere(t *testing.T) {
	state := stateWith(t, files{approvalsName: `// mine
{
  agents: {
    default: {
      mcpTools: [{ server: 's', tool: 't', later: true }],
      allowlist: [
        { id: 'kept', pattern: '/bin/sh', argPattern: 'h', source: 'allow-always', binding: 'old' }, // a script
      ],
      grants: [
        { pattern: 'ended', expiresAt: 1 },
      ],
    },
  },
}
`})
	must(t, os.Chmod(config.ApprovalsFile(state), 0o644))
	must(t, config.SaveRules(t.Context(), state, "main", []config.Rule{
		{Pattern: "/bin/sh", ArgPattern: "h", Source: config.SourceAllowAlways, Binding: "new"},
		{ID: "g", Pattern: "make", ExpiresAt: 1 << 50},
	}))
	testhost.Equal(t, approvalsText(state), `// mine
{
  agents: {
    default: {
      mcpTools: [{ server: 's', tool: 't', later: true }],
      allowlist: [
        { id: 'kept', pattern: '/bin/sh', argPattern: 'h', source: 'allow-always', binding: 'new' }, // a script
      ],
      grants: [
        {
          id: 'g',
          pattern: 'make',
          expiresAt: 1125899906842624,
        },
      ],
    },
  },
}
`)
	info, err := os.Stat(config.ApprovalsFile(state))
	must(t, err)
	testhost.Equal(t, info.Mode().Perm(), 0o600)

	before := approvalsText(state)
	testhost.Contains(t, fmt.Sprint(config.SaveRules(t.Context(), state, "main", []config.Rule{{}})), "would damage")
	testhost.Equal(t, approvalsText(state), before)
}

func TestUsesFindTheirEntry(t *testing.T) {
	state := stateWith(t, files{approvalsName: `{agents: {main: {allowlist: ["gone", "ls", {pattern: "/bin/git", argPattern: "sha256:cwd-argv:v1:a"}]}}}`})
	var uses []config.RuleUse
	for _, rule := range approvals(t, state).Agent("main").Allowlist {
		uses = append(uses, config.RuleUse{Rule: rule, Command: "run secret", ResolvedPath: "/p"})
	}
	write(t, state.Own, files{approvalsName: `{agents: {b: {allowlist: ["gone"]}, "*": {denylist: ["ls"], allowlist: ["ls"]}, ` +
		`main: {allowlist: [{pattern: "/bin/git", argPattern: "sha256:cwd-argv:v1:a", lastUsedCommand: "old"}]}}}`})
	must(t, config.RecordUses(t.Context(), state, "main", uses, time.UnixMilli(7)))
	must(t, config.RecordUses(t.Context(), state, "main", uses, time.UnixMilli(6)))
	testhost.Equal(t, approvalsText(state), `{agents: {b: {allowlist: ["gone"]}, "*": {denylist: ["ls"], allowlist: [{pattern: "ls", lastUsedAt: 7, lastUsedCommand: "run secret", lastResolvedPath: "/p"}]}, `+
		`main: {allowlist: [{pattern: "/bin/git", argPattern: "sha256:cwd-argv:v1:a", lastUsedAt: 7, lastResolvedPath: "/p"}]}}}`)

	must(t, os.Remove(config.ApprovalsFile(state)))
	must(t, config.RecordUses(t.Context(), state, "main", uses, time.Now()))
	testhost.Equal(t, approvalsText(state), "(missing)")
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	const variable, processes, goroutines, each = "CREEL_TEST_WRITER", 3, 3, 4
	if dir := os.Getenv(variable); dir != "" {
		state := statedir.Dir{Config: dir, Own: dir}
		var group sync.WaitGroup
		for g := range goroutines {
			group.Go(func() {
				for i := range each {
					rule := config.Rule{Pattern: fmt.Sprint(os.Getpid(), "-", g, "-", i)}
					if err := errors.Join(config.SaveRules(t.Context(), state, "main", []config.Rule{rule}),
						config.RecordUses(t.Context(), state, "main", []config.RuleUse{{Rule: rule}}, time.Now())); err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		return
	}
	state := stateWith(t, nil)
	var group sync.WaitGroup
	for range processes {
		group.Go(func() {
			writer := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			writer.Env = append(os.Environ(), variable+"="+state.Own)
			if output, err := writer.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	group.Wait()
	ids := map[string]bool{}
	for _, entry := range approvals(t, state).Entries() {
		if entry.LastUsedAt != 0 {
			ids[entry.ID] = true
		}
	}
	testhost.Equal(t, len(ids), processes*goroutines*each)
}

func manyRules(count int) (rules []config.Rule, uses []config.RuleUse) {
	for i := range count {
		rule := config.Rule{Pattern: fmt.Sprint("/usr/bin/tool", i), ArgPattern: fmt.Sprintf("sha256:cwd-argv:v1:%064d", i), Source: config.SourceAllowAlways}
		rules, uses = append(rules, rule), append(uses, config.RuleUse{Rule: rule, ResolvedPath: rule.Pattern})
	}
	return rules, uses
}

func TestManyEntriesInOneEdit(t *testing.T) {
	rules, uses := manyRules(10_000)
	state := stateWith(t, files{approvalsName: `{"agents":{"main":{"allowlist":["ls"]}}}`})
	must(t, config.SaveRules(t.Context(), state, "main", rules))
	must(t, config.RecordUses(t.Context(), state, "main", uses, time.UnixMilli(7)))
	text := approvalsText(state)
	want(t, "10000 0", strings.Count(text, `"lastUsedAt":7,`), strings.Count(text, "\n"))
}

func BenchmarkApprovals(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		rules, uses := manyRules(count)
		state := stateWith(b, nil)
		must(b, config.SaveRules(b.Context(), state, "main", rules))
		run := func(name string, work func(context.Context)) {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					work(b.Context())
				}
			})
		}
		run("load", func(context.Context) { approvals(b, state).Agent("main") })
		run("one use", func(ctx context.Context) { must(b, config.RecordUses(ctx, state, "main", uses[:1], time.Now())) })
		run("all uses", func(ctx context.Context) { must(b, config.RecordUses(ctx, state, "main", uses, time.Now())) })
	}
}

func TestModernizeKeepsMeaningAndComments(t *testing.T) {
	state := stateWith(t, files{approvalsName: `{
  agents: {
    default: {
      security: "full", // loose
      ask: "always",
      allowlist: [
        // both have it
        "ls",
        { pattern: "git", commandText: "git log", lastUsedAt: null },
      ],
    },
    main: { security: "allowlist", allowlist: ["ls"] },
  },
}`})
	modernize := func() bool {
		changed, err := config.EditApprovals(t.Context(), state, func(d *config.ApprovalsDraft) error { d.Modernize(); return nil })
		must(t, err)
		return changed
	}
	document := string(approvals(t, state).Document())
	want(t, "true false", modernize(), modernize())
	testhost.Equal(t, document, `{"version":1,"defaults":{},"agents":{"main":{"security":"allowlist","allowlist":[{"pattern":"ls"},{"pattern":"git"}],"ask":"always"}}}`)
	testhost.Equal(t, string(approvals(t, state).Document()), document)
	testhost.Contains(t, approvalsText(state), "// loose", "// both have it")
}

func TestUpdateChangesBothFilesOrNeither(t *testing.T) {
	const before = `{defaults: {security: "deny"}}`
	state := stateWith(t, files{approvalsName: before, "creel.json": "{}"})
	update := func(mode string, meanwhile func()) error {
		_, err := config.Update(t.Context(), state, nil, func(c *config.Change) error {
			draft, err := c.Config()
			must(t, err)
			file, err := c.Approvals()
			must(t, err)
			file.SetDefault("security", "full")
			draft.Set(json5.Path{json5.Key("tools"), json5.Key("exec"), json5.Key("mode")}, json5.NewString(mode))
			meanwhile()
			return nil
		})
		return err
	}
	testhost.Contains(t, fmt.Sprint(update("wrong", func() {})), "is not valid here")
	testhost.Equal(t, approvalsText(state), before)

	file := filepath.Join(state.Config, "creel.json")
	testhost.Contains(t, fmt.Sprint(update("full", func() { must(t, errors.Join(os.Remove(file), os.Mkdir(file, 0o700))) })), "cannot write to "+file)
	testhost.Equal(t, approvalsText(state), before)

	must(t, os.Remove(file))
	must(t, update("full", func() {}))
	want(t, "full full", approvals(t, state).Agent("main").Security.Value, agent(t, load(t, state.Config, nil), "main").Tools.Exec.Mode.Value)
}

func TestOnlyPlainSettingsMayBeLogged(t *testing.T) {
	for key, may := range map[string]bool{
		"tools.exec.mode": true, "tools.deny": true, "agents.list[0].sandbox.scope": true,
		"agents": false, "agents.list": false, "channels.slack.botToken": false, "env.vars.KEY": false, "secrets.providers.a.args": false,
		"agents.defaults.sandbox.docker.env.A": false, "agents.defaults.sandbox.docker.env.A.id": false, "agents.defaults.sandbox.ssh.identityData": false,
	} {
		if config.MayLog(key) != may {
			t.Errorf("%s: want %v", key, may)
		}
	}
}
