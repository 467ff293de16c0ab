package policy

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

func TestHashesAreOpenClaws(t *testing.T) {
	testhost.Equal(t, argvHash("/proj", []string{"status"}), hashPrefix+"37edda4dff2fa1bb177cf4a59b7d91fcf637cc24d0dc15cf99d0172e0d529ae5")
	testhost.Equal(t, argvHash("/proj", nil), hashPrefix+"99852afe8ded64c5ceef435a9ba0b44ce3ed30c0a093ba16c9124e61c58a7fae")
	testhost.Equal(t, argvHash("/srv/çay/", []string{"a b", "", "ü"}), hashPrefix+"2c11de79faaa433ddcacfa279b80fda74047c1dc663c3f31a7712edcb604abf4")
}

func TestAlwaysSavesOneProgramInOneDirectory(t *testing.T) {
	r := newRig(t, "ls")
	offer := r.save("ls && timeout 5 git status | head")
	testhost.Equal(t, len(offer.Rules), 1)
	testhost.Equal(t, offer.Rules[0], config.Rule{
		Pattern: r.bin + "/git", ArgPattern: argvHash(r.dir, []string{"status"}), Source: config.SourceAllowAlways, Description: "git status in " + r.dir,
	})
	r.link("git", r.bin+"/other")
	r.want(Allow, "git status", "cd sub && cd .. && git 'status'")
	r.want(Ask, "git status -s", "cd sub && git status", "cd $X; git status", "other status", "GIT_DIR=x git status")

	r.save("cd sub; git log")
	r.want(Ask, "git log")
}

func TestWhatNoProgramRuleCanCoverIsSavedAsItsText(t *testing.T) {
	for line, looser := range map[string]string{
		"git diff >fix.patch":                  "git diff",
		"git add *.go":                         "git add *",
		"PYTHONPATH=a make":                    "make",
		"ls; cd new; git status":               "git status",
		"python3 - <<EOF\nprint(1)\nEOF":       "python3 - <<EOF\nprint(2)\nEOF",
		"cp a sub/notes.txt; sh sub/notes.txt": "cp b sub/notes.txt; sh sub/notes.txt",
	} {
		r := newRig(t, "ls", "cp")
		rules := r.save(line).Rules
		testhost.Equal(t, len(rules), 1)
		testhost.Equal(t, rules[0].Pattern, exactPattern(line))
		r.want(Ask, looser)
		c := r.command(line)
		c.Overrides = map[string]string{"TAR_OPTIONS": "x"}
		testhost.Equal(t, r.host().Judge(c).Verdict, Ask)
		c.Overrides, c.Dir = nil, r.dir+"/sub"
		testhost.Equal(t, r.host().Judge(c).Verdict, Ask)
	}
}

func TestASavedRuleEndsWhenItsScriptChanges(t *testing.T) {
	for _, line := range []string{
		"./Makefile", "python3 -u Makefile x", "sh Makefile", "make", "make -C ../work", "node -r ./Makefile sub/notes.txt", "awk -f Makefile",
		"python3 <Makefile", "sh -c 'perl Makefile'", "python3 Makefile >out", ". ./Makefile",
	} {
		r := newRig(t)
		r.program(r.dir+"/Makefile", "one")
		approved := r.save(line)
		testhost.Contains(t, approved.Rules[len(approved.Rules)-1].Description, "until a change to "+r.dir+"/Makefile")
		r.program(r.dir+"/Makefile", "two")
		testhost.Contains(t, r.judge(line).Reason, "has changed")
		err := Drift(approved.Bound, r.offer(r.command(line)).Bound)
		if !errors.Is(err, fault.Policy) || !strings.Contains(err.Error(), "Makefile has changed") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestTheScriptOfAShellThatIsNotFollowedIsBound(t *testing.T) {
	for _, line := range []string{"sh <job", "bash -s a <job", "sh /dev/stdin <job", "bash -O extglob job", "zsh job", "zsh -o errexit job a", "zsh <job"} {
		r := newRig(t)
		r.program(r.bin+"/zsh", "\x7fELF")
		testhost.Write(t, r.dir+"/job", "one")
		approved := r.offer(r.command(line))
		testhost.Equal(t, approved.Always, false)
		testhost.Write(t, r.dir+"/job", "two")
		if err := Drift(approved.Bound, r.offer(r.command(line)).Bound); err == nil || !strings.Contains(err.Error(), "job has changed") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestASavedScriptCannotBeSwappedByTheLine(t *testing.T) {
	r := newRig(t, "ls", "cp")
	r.allowWrites("./**")
	testhost.Write(t, r.dir+"/a.py", "")
	r.save("python3 a.py")
	r.want(Allow, "ls && python3 a.py | head >out", "python3 a.py; cp b a.py")
	r.want(Ask, "ls >a.py; python3 a.py", "cp b a.py; python3 a.py")
}

func TestDrift(t *testing.T) {
	for want, change := range map[string]func(*rig, *Command){
		"":            func(r *rig, _ *Command) { testhost.Write(t, r.dir+"/unrelated", "") },
		"environment": func(_ *rig, c *Command) { c.Env["NEW"] = "1" },
		"bin/git":     func(r *rig, _ *Command) { r.program(r.root+"/early/git", "") },
		"bin/ls":      func(r *rig, _ *Command) { r.program(r.bin+"/ls", "\x7fELF, longer") },
		"work/tool":   func(r *rig, _ *Command) { r.program(r.dir+"/tool", "\x7fELF2") },
		"work/out":    func(r *rig, _ *Command) { r.link("elsewhere", r.dir+"/out") },
		"work/late":   func(r *rig, _ *Command) { testhost.Write(t, r.dir+"/late", "") },
		"directory": func(r *rig, _ *Command) {
			r.must(os.Rename(r.dir, r.root+"/old"))
			r.program(r.dir+"/tool", "\x7fELF1")
		},
	} {
		r := newRig(t)
		r.writable, r.exec.PathPrepend.Value = []string{r.dir}, []string{r.root + "/early"}
		r.program(r.dir+"/tool", "\x7fELF1")
		c := r.command("git status; ls >out; ./tool; python3 late")
		approved := r.offer(c)
		change(r, c)
		if err := Drift(approved.Bound, r.offer(c).Bound); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestUnboundCodeCanOnlyBeAllowedForATime(t *testing.T) {
	for _, line := range []string{"python3 -m pytest", "npm test", `eval "$X"`, "./later.sh", "python3 later.py", "ls | python3", "ls >a.py; python3 a.py"} {
		r := newRig(t, "ls")
		offer := r.offer(r.command(line))
		if offer.Always || offer.Limit == "" || len(r.judge(line).Unbound) == 0 {
			t.Errorf("%s: %+v", line, offer)
		}
		r.exec.UnboundCode.Value = "deny"
		r.want(Deny, line)
		for _, rule := range offer.Rules {
			rule.ExpiresAt = 1001
			r.rules.Grants = append(r.rules.Grants, rule)
		}
		r.want(Allow, line)
		r.rules.Grants[0].ExpiresAt = 1000
		r.want(Deny, line)
	}
}

func TestAskAlwaysSavesNothing(t *testing.T) {
	r := newRig(t)
	r.save("git status")
	r.exec.Ask.Value = "always"
	offer := r.offer(r.command("git status"))
	testhost.Equal(t, len(offer.Rules), 0)
	testhost.Contains(t, offer.Limit, "ask is always")
}

func TestOpenClawsRules(t *testing.T) {
	r := newRig(t)
	testhost.Write(t, r.dir+"/a.py", "")
	r.rules.Allowlist = []config.Rule{
		{Pattern: r.bin + "/python3", ArgPattern: argvHash(r.dir, []string{"a.py"}), Source: config.SourceAllowAlways},
		{Pattern: exactPattern("ls $X"), Source: config.SourceAllowAlways},
	}
	r.want(Allow, "python3 a.py", " ls $X")
	r.writable = []string{r.dir}
	r.want(Ask, "python3 a.py")

	testhost.Equal(t, Inactive(r.rules.Allowlist[0])+Inactive(r.rules.Allowlist[1])+Inactive(rulesOf("git ^a")[0]), "")
	for _, rule := range append(rulesOf("git (", "git sha256:argv:0", "", exactPattern("ls")), config.Rule{Pattern: "git", Source: config.SourceAllowAlways}) {
		if Inactive(rule) == "" {
			t.Errorf("%+v counts as active", rule)
		}
	}
}
