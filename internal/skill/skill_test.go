package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/testhost"
)

// home holds work, state and bin, with the programs a to f.
type home struct {
	testing.TB
	top   string
	env   map[string]string
	agent *config.Agent
}

func newHome(t testing.TB, settings string) *home {
	top := hostpath.Real(t.TempDir())
	h := &home{TB: t, top: top, env: map[string]string{"HOME": top, "PATH": top + "/bin", "SET": "1"}}
	for _, name := range "abcdef" {
		testhost.Write(t, h.path("bin/"+string(name)), "#!/bin/sh\n")
	}
	loaded, err := config.Parse(h.path("state/creel.json"), []byte(settings), h.env)
	if err == nil {
		h.agent, err = loaded.Agent("")
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func (h *home) path(name string) string { return filepath.Join(h.top, name) }

func (h *home) skill(dir, metadata string) {
	testhost.Write(h, h.path(dir+"/SKILL.md"), "---\ndescription: does: this\nmetadata: { openclaw: { "+metadata+" } }\n---\nText.\n")
}

func (h *home) needing(dir, bin string) { h.skill(dir, fmt.Sprintf("requires: { bins: [%q] }", bin)) }

func (h *home) link(name, target string) {
	testhost.Equal(h, os.MkdirAll(filepath.Dir(h.path(name)), 0o755), nil)
	testhost.Equal(h, os.Symlink(h.path(target), h.path(name)), nil)
}

func (h *home) bins(writable ...string) string {
	for i, name := range writable {
		writable[i] = h.path(name)
	}
	return strings.Join(TrustedBins(h.agent, h.path("work"), h.path("state"), h.env, writable), " ")
}

func (h *home) list() (text string) {
	for _, skill := range List(h.agent, h.path("work"), h.path("state"), h.env) {
		text += fmt.Sprintf("%s in %s: %s\n", skill.Name, skill.Dir, skill.WhyNot)
	}
	return strings.ReplaceAll(text, h.top+"/", "")
}

// settle dates what was read as if the files were old, so that it is used again.
func settle() {
	cache.Lock()
	defer cache.Unlock()
	for _, scan := range cache.scans {
		scan.started = time.Now().Add(hostpath.SettleTime)
	}
}

func TestFrontMatter(t *testing.T) {
	for _, text := range []string{
		"---\nname: x\nmetadata: {\"openclaw\":{\"requires\":{\"bins\":[\"a\",\"b\"]}}}\n---",
		"---\nname: 'x' # c\nmetadata:\n  {\n    // c\n    \"openclaw\": { \"requires\": { \"bins\": [\"a\", \"b\",], }, },\n  }\n---\n",
		"\uFEFF---\r\nname: x\r\ndescription: a: [b\r\nmetadata:\r\n  openclaw:\r\n    requires:\r\n      bins:\r\n        - a\r\n        - b\r\nother: 1\r\n---\r\nname: y",
		"---\nmetadata: '{clawdbot: {requires: {bins: \"a, b\"}}}'\nname: >\n  x\n---\n",
	} {
		m, err := parseManifest(text)
		testhost.Equal(t, fmt.Sprint(m.name, m.bins, err), "x[a b] <nil>")
	}
	bomb := "---\nmetadata:\n  k0: &k0 [x,x,x,x,x,x,x,x,x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("  k%d: &k%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*k%d,", i), 9))
	}
	for _, text := range []string{"---\nname: x\n", "---\nname: x\nname: y\n---", "---\nmetadata: {a\n---", bomb + "---",
		"---\nmetadata: " + strings.Repeat("[", maxValue-9) + "\n---", "---\nname: " + strings.Repeat("x", maxValue) + "\n---"} {
		if _, err := parseManifest(text); err == nil {
			t.Errorf("%.40q was accepted", text)
		}
	}
}

func TestEligibility(t *testing.T) {
	h := newHome(t, `{ channels: { chat: {} }, cron: { enabled: false }, skills: { install: { nodeManager: "npm" }, load: { watch: true },
		entries: { off: { enabled: false }, s: { enabled: true, env: { GIVEN: "x" }, apiKey: { source: "env", id: "K" }, config: { any: 1 } } } } }`)
	for metadata, want := range map[string]string{
		``:                             "",
		`os: ["` + runtime.GOOS + `"]`: "",
		`os: ["win32"], always: true`:  "it is only for win32",
		`skillKey: "off"`:              "skills.entries.off.enabled is false",
		`always: true, requires: { bins: ["z"], env: ["Z"] }`:                   "",
		`requires: { bins: ["a", "z"] }`:                                        "z is not on PATH",
		`requires: { anyBins: ["z", "a"] }`:                                     "",
		`requires: { anyBins: ["y", "z"] }`:                                     "none of y, z is on PATH",
		`requires: { env: ["SET", "GIVEN", "KEY"] }, primaryEnv: "KEY"`:         "",
		`requires: { env: ["KEY"] }`:                                            "the variable KEY is not set",
		`requires: { config: ["channels.chat", "browser.enabled"] }`:            "",
		`requires: { config: ["skills.entries.s.config.any", "cron.enabled"] }`: "cron.enabled is not on in the config",
	} {
		h.skill("state/skills/s", metadata)
		testhost.Equal(t, h.list(), "s in state/skills/s: "+want+"\n")
	}
}

func TestAnAgentsOwnList(t *testing.T) {
	for own, want := range map[string]string{``: "a", `skills: ["two"]`: "b", `skills: []`: ""} {
		h := newHome(t, `{ agents: { defaults: { skills: ["one"] }, entries: { main: { `+own+` } } } }`)
		h.needing("state/skills/one", "a")
		h.needing("state/skills/two", "b")
		testhost.Equal(t, h.bins(), want)
	}
}

func TestWhereSkillsAreFound(t *testing.T) {
	h := newHome(t, `{ skills: { load: { extraDirs: ["~/extra", "${UNSET}/x", "single"], allowSymlinkTargets: ["~/allowed"] } } }`)
	for _, dir := range []string{"work/skills/same", "state/skills/same", "extra/group/deep", "extra/group/deep/inner", "extra/.hidden", "extra/node_modules/x",
		"extra/1/2/3/4/5/6/7", "state/single", "allowed/x", "outside/y", "outside/z"} {
		h.skill(dir, "")
	}
	h.link("extra/x", "allowed/x")
	h.link("extra/y", "outside/y")
	h.link("extra/loop", "extra")
	h.link("extra/self", "extra/self")
	h.link("state/skills/z", "outside/z")
	h.link("state/skills/zz/SKILL.md", "outside/y/SKILL.md")
	testhost.Equal(t, h.list(), `same in work/skills/same: 
same in state/skills/same: the skill in work/skills/same has the same name
z in outside/z: 
zz in state/skills/zz: SKILL.md is a link out of the folder
single in state/single: 
deep in extra/group/deep: 
x in allowed/x: 
`)
}

func TestOnlyPlainNamesAreTrusted(t *testing.T) {
	h := newHome(t, `{}`)
	h.skill("state/skills/s", `requires: { bins: ["b", "a"], anyBins: ["a", "g++", "*", "/bin/sh", "../x", "a b", "-x", "~"] }`)
	h.skill("state/skills/not", `requires: { bins: ["c", "z"] }`)
	testhost.Equal(t, h.bins(), "a b g++")
}

func TestASandboxHasNoSay(t *testing.T) {
	h := newHome(t, `{}`)
	h.needing("state/skills/own", "a")
	h.needing("work/skills/planted", "b")
	h.needing("work/inside", "c")
	h.link("state/skills/into", "work/inside")
	h.needing("outside/chosen", "d")
	h.link("work/hop", "outside/chosen")
	h.link("state/skills/through", "work/hop")
	h.needing("state/skills/file", "e")
	h.link("alias", "work")
	testhost.Equal(t, h.bins(), "a b c d e")
	testhost.Equal(t, h.bins("work"), "a e")
	testhost.Equal(t, h.bins("alias", "state/skills/file/SKILL.md"), "a")
	testhost.Equal(t, h.bins("bin"), "")

	testhost.Equal(t, os.RemoveAll(h.path("work/skills")), nil)
	h.link("work/skills", "outside")
	testhost.Equal(t, h.bins("work"), "a e")
}

func TestOddFiles(t *testing.T) {
	h := newHome(t, `{ skills: { load: { extraDirs: ["~/pipe"] } } }`)
	h.needing("state/skills/good", "a")
	testhost.Write(t, h.path("state/skills/huge/SKILL.md"), strings.Repeat("x", maxManifest+1))
	testhost.Equal(t, os.Mkdir(h.path("state/skills/pipe"), 0o755), nil)
	for _, name := range []string{"pipe", "state/skills/pipe/SKILL.md"} {
		testhost.Equal(t, syscall.Mkfifo(h.path(name), 0o600), nil)
	}
	testhost.Equal(t, h.bins(), "a")
	testhost.Equal(t, strings.Count(h.list(), "not a regular file of at most"), 2)
}

func TestChangesApplyToTheNextCall(t *testing.T) {
	h := newHome(t, `{}`)
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, ""},
		{func() { h.needing("state/skills/group/one", "a") }, "a"},
		{func() { h.needing("state/skills/group/one", "b") }, "b"},
		{func() { h.needing("state/skills/group/two", "z") }, "b"},
		{func() { testhost.Write(t, h.path("bin/z"), "") }, "b"},
		{func() { _ = os.Chmod(h.path("bin/z"), 0o755) }, "b z"},
		{func() { os.Remove(h.path("state/skills/group/one/SKILL.md")) }, "z"},
		{func() { os.Remove(h.path("bin/z")) }, ""},
	} {
		time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
		step.change()
		testhost.Equal(t, h.bins(), step.want)
		settle()
		testhost.Equal(t, h.bins(), step.want)
	}
}

func BenchmarkTrustedBins(b *testing.B) {
	for _, count := range []int{0, 5, 50} {
		h := newHome(b, `{}`)
		for i := range count {
			h.needing(fmt.Sprint("state/skills/", i), "a")
		}
		h.bins("work")
		settle()
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				h.bins("work")
			}
		})
	}
}
