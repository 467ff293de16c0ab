package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/testhost"
)

// TestModelLabelledCases judges testdata/cases.jsonl, whose labels a model made, against
// the system's own programs. It runs none of them.
func TestModelLabelledCases(t *testing.T) {
	for name := range strings.FieldsSeq("git python3 perl jq rg make awk sha256sum") {
		if _, err := os.Stat("/usr/bin/" + name); err != nil {
			testhost.Lacks(t, "/usr/bin/%s is missing", name)
		}
	}
	dir := t.TempDir()
	for line := range strings.Lines(testhost.Read("testdata/cases.jsonl")) {
		var c struct {
			Command, Want, Allow string
			Rules                []config.Rule
			SafeBins             []string
			StrictInlineEval     bool
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		var exec config.Exec
		exec.SafeBins.Value, exec.StrictInlineEval.Value = c.SafeBins, c.StrictInlineEval
		host := NewHost(exec, &config.HostRules{Allowlist: append(c.Rules, rulesOf(strings.Fields(c.Allow)...)...)})
		if d := host.Judge(&Command{Line: c.Command, Dir: dir, Env: map[string]string{"PATH": "/usr/bin:/bin", "HOME": dir}}); d.Verdict != c.Want {
			t.Errorf("%q: got %s, want %s: %s", c.Command, d.Verdict, c.Want, d.Reason)
		}
	}
}

func set(key, value string) setting {
	return setting{Value: value, Source: config.Source{File: "f", Line: 1, Key: key}, ChangeWith: key}
}

func TestTheStricterLayerWins(t *testing.T) {
	for _, c := range []struct{ mode, ask, fileSecurity, fileAsk, fallback, want string }{
		{want: "allowlist/on-miss/deny by default"},
		{mode: "auto", want: "allowlist/on-miss/deny by mode"},
		{mode: "full", fallback: "full", want: "full/off/full by mode"},
		{mode: "full", ask: "always", want: "full/always/deny by mode"},
		{mode: "full", fileSecurity: "allowlist", fallback: "full", want: "allowlist/off/allowlist by file"},
		{mode: "deny", fileSecurity: "full", fileAsk: "always", want: "deny/always/deny by mode"},
		{fileSecurity: "full", want: "full/on-miss/deny by file"},
	} {
		exec := config.Exec{Ask: set("ask", c.ask)}
		if c.mode != "" {
			exec.Mode = set("mode", c.mode)
		}
		e := Merge(exec, &config.HostRules{Security: set("file", c.fileSecurity), Ask: set("file", c.fileAsk), AskFallback: set("file", c.fallback)})
		by, _, _ := strings.Cut(e.Security.Source.String(), " ")
		testhost.Equal(t, fmt.Sprintf("%s/%s/%s by %s", e.Security.Value, e.Ask.Value, e.AskFallback.Value, by), c.want)
	}
	mode, _ := Mode("allowlist", "on-miss")
	testhost.Equal(t, mode, "ask")
	_, ok := Mode("full", "always")
	testhost.Equal(t, ok, false)
}

func TestModes(t *testing.T) {
	for _, c := range []struct {
		mode, ask, fallback, callAsk string
		capped                       bool
		listed, unlisted             string // the verdict, and what an Ask comes to with nobody there
	}{
		{mode: "deny", listed: "deny", unlisted: "deny"},
		{mode: "allowlist", listed: "allow", unlisted: "deny"},
		{mode: "allowlist", callAsk: "always", listed: "ask deny", unlisted: "deny"},
		{mode: "allowlist", callAsk: "on-miss", listed: "allow", unlisted: "deny"},
		{mode: "ask", fallback: "full", listed: "allow", unlisted: "ask deny"},
		{mode: "ask", callAsk: "off", listed: "allow", unlisted: "ask deny"},
		{mode: "ask", ask: "always", fallback: "allowlist", listed: "ask allow", unlisted: "ask deny"},
		{mode: "full", listed: "allow", unlisted: "allow"},
		{mode: "full", ask: "always", fallback: "full", listed: "ask allow", unlisted: "ask allow"},
		{mode: "full", ask: "always", fallback: "allowlist", listed: "ask allow", unlisted: "ask deny"},
		{mode: "full", fallback: "full", capped: true, listed: "allow", unlisted: "ask deny"},
	} {
		r := newRig(t, "ls")
		r.exec.Mode, r.exec.Ask, r.rules.AskFallback = set("tools.exec.mode", c.mode), set("tools.exec.ask", c.ask), set("askFallback", c.fallback)
		for line, want := range map[string]string{"ls": c.listed, "id": c.unlisted} {
			command := r.command(line)
			command.Ask, command.Capped = c.callAsk, c.capped
			d := r.host().Judge(command)
			got := d.Verdict
			if got == Ask {
				got += " " + d.Unattended
			}
			if got != want || (d.Argv == nil) != (got == Deny) {
				t.Errorf("%+v, %s: got %s and %q: %s", c, line, got, d.Argv, d.Reason)
			}
			if got == Deny {
				testhost.Contains(t, d.Reason, "tools.exec.mode in f:1")
			}
		}
	}
}

func TestFullRunsALineAsWritten(t *testing.T) {
	r := newRig(t)
	r.exec.Mode.Value = "full"
	d := r.judge("ls 'unclosed")
	testhost.Equal(t, d.Verdict+" "+d.Argv[len(d.Argv)-1], "allow ls 'unclosed")
}

func TestEverydayLinesDoNotAsk(t *testing.T) {
	r := newRig(t, "git", "ls", "cat", "echo", "printf", "make", "sh", "bash", "find", "xargs", "python3", "mkdir")
	r.want(Allow,
		`D=src; ls "$D"`, `FOO=bar make`, `FILE_PATH=a; cat $FILE_PATH`, `export NO_COLOR=1 LC_ALL=en_US.UTF-8; ls`, `GIT_PAGER=cat git log`,
		`i=0; while [ $i -lt 3 ]; do i=$((i+1)); done`, `for ((i=0;i<3;i++)); do echo $((i*2)); done`, `for i in {1..3}; do echo $((i+1)); done`,
		`ls | while IFS= read -r f; do [ -f "$f" ] && cat "$f"; done`, `for f in *.txt; do cat < "$f" | wc -l; done`,
		`[ "$a" = "$b" ]`, `[[ -d . && $x == a* ]]`, `[[ $x =~ ^(a|b)$ ]]`, `make; [ $? -eq 0 ]`, `a=(x y); echo "${a[@]}" ${#a[@]} ${a[0]}`,
		"git commit -m \"$(cat <<'EOF'\nIt's done (at last)\nEOF\n)\"", "cat <<EOF\n$HOME $(ls)\nEOF", "cat <<-'A' <<\\B\n\ta\\\n\tA\nb\nB",
		"cat <<EOF |\na\nEOF\nwc -l", "cat <<EOF\nEOF", "echo \"a\\\nb\"", "# note\nls # more\n", "echo `ls`", `echo $'a\tb'`,
		`set -euo pipefail; shopt -s globstar; ls **/*.go`, `f() { local d="$1"; ls "$d"; }; f a`, `trap 'ls' EXIT`, `eval "ls -l"`,
		`command -v git`, `time git status`, `(cd sub && ls) & wait $!`, `echo x >/dev/stderr`, `printf '%s\n' "$x"`, `mkdir -p a/{b,c}`,
		`echo "${f%.txt}" "${f/a/b}" "${f:0:2}" "${x:-$(ls)}"`, `case $1 in a) ls;; *) cat;; esac`, `ls | head -20 | tail -n +2 | tr -d '\n' | cut -d/ -f1`,
		`find "$D" -name "$p"`, `find . -name *.py -exec cat {} +`, `find "$D" -type f -exec cat {} \;`, `find . -exec sh -c 'cat "$1"' _ {} \;`,
		`ls | xargs -I{} cat {}`, `ls | xargs`, `timeout "$T" make`, `env -u A B=1 nice -5 make`, `bash -euo pipefail -c 'ls | wc -l'`,
	)
}

func TestWhatCanHideAProgramAsks(t *testing.T) {
	r := newRig(t, "ls", "cat", "echo", "printf", "sh", "bash", "find", "xargs", "sudo")
	const x = `x='a[$(id)]'; `
	r.want(Ask,
		// Values that are evaluated.
		x+`echo $((x))`, x+`y=$x; ((y))`, x+`[[ $x -eq 1 ]]`, x+`echo ${a[x]}`, x+`echo ${PWD:x}`, x+`a[x]=1`, x+`a=([x]=1)`, x+`let x`,
		x+`echo ${!x}`, x+`echo ${x@P}`, x+`[ -v "$x" ]`, x+`[[ -v $x ]]`, x+`[ $o "$x" ]`, x+`read "$x"`, x+`unset "$x"`, x+`printf -v "$x" 1`,
		x+`declare -i y=x`, x+`declare "$x=1"`, x+`RANDOM=$x`, x+`wait -n -p "$x"`, x+`getopts a "$x"`, `ls 'a[$(id)]'; echo $((_))`,
		`for i in 1 2; do echo $((x)); read x; done`, `echo $(($(cat n)))`, `echo $((INHERITED))`, `y=(); declare y="$1"`, `: ${y[1]:=a}; local y="$1"`,
		`ls >&'$(id)'`, `echo $"text"`, `echo {$,}{x@P}`, `echo {Z..a}`,
		// Assignments of every form.
		`read PATH`, `printf -v PATH /x`, `printf %n PATH`, `: ${PATH:=/x}`, `((PATH=0))`, `ls {PATH}>/dev/null`, `unset PATH`, `PATH+=:/x`,
		`mapfile PATH`, `declare -n p=PATH`, `command export PATH=/x`, `export "$V"`, `export {PATH,a}=1`, `set -a`, `set -k`, `env -u PATH ls`,
		`BASH_CMDS[ls]=/x`, `BASH_ENV=x bash -c ls`, `PS4='$(id)'`, `CDPATH=/x`, `HOME=/x ls`, `RIPGREP_CONFIG_PATH=x ls`, `https_proxy=x ls`,
		`LC_ALL=zh_TW.BIG5`, `env 'BASH_FUNC_echo%%=() { id; }' bash -c echo`,
		// Builtins.
		`alias ls=id`, `hash -p /x ls`, `enable -f x y`, `trap id EXIT`, `trap "$x" EXIT`, `mapfile -C id a`, `compgen -C id`, `jobs -x id`, `fc -s`,
		`builtin eval id`, `command id`, `exec -a ls id`, `coproc ls`, `. ./x`, `eval "$x"`, `shopt -s expand_aliases`, `set`, `export -p`, `kill -0 1`,
		// Functions.
		`false && id() { :; }; id`, `(id() { :; }); id`, `id() { :; }; unset id; id`, `id() { :; }; command id`, `f() { f|f& }; f`, `cd() { :; }`,
		`/bin/ls() { :; }`, `X=ls; $X`,
		// Where the parser and the shell differ.
		"ls \r#; id", "ls $\\\n(id)", "cat <<EOF\nE\\\nOF\nid\nEOF", "cat <<EOF\n${x}EOF\n'$(id)'\nEOF", "cat <<EOF\n$(echo '\nEOF\nid\n')\nEOF",
		"cat <<EOF\n$(ls 'a\\\nb')\nEOF", "echo $(cat <<'EOF'\nEOF) $(id)\nEOF\n)", `echo "${x:-'$(id)'}"`, `echo ${x:-<(id)}`, `[[ a == @($(id)) ]]`, `[[ a =~ (<(id)) ]]`,
		"echo `echo \\`id\\``", "echo `echo '`; id; `'`", `ls | time id`, `let a=1|id`, `sh -c 'ls &>/dev/null id'`, `sh -c "ls \$'\\'; id #'"`,
		// Launchers.
		`env`, `sudo id`, `timeout $T ls`, `nice --new ls`, `ls | xargs env`, `ls | xargs find`, `xargs -I ls env ls`, `xargs -Ibin env ls`, `sh sub/notes.txt`,
		`xargs --process-slot-var=PATH ls`, `find . $X`, `find *`, `find . "$X" id \;`, `find . -exec ls "$X" -exec id \;`, `find . -exec {} \;`,
		`find . -fprintf -exec ls -exec id \;`, `bash -ic ls`, `bash -O extglob -c ls`, `sh <<<ls`, `/proc/self/exe`,
		// Sockets.
		`cat </dev/tcp/host/80`, `echo >/dev/udp/host/53`, `h=/dev/tcp/$(ls)/80; cat <$h`,
	)
}

func TestConstantsCountOnlyWhereTheyAreSure(t *testing.T) {
	r := newRig(t, "git ^status$", "ls")
	r.want(Allow, `c=status; git $c`, `c=stat && git "${c}us"`, `export c=status; git $c`, `git $'stat\x75s'`)
	r.want(Ask,
		`ls && c=status; git $c`, `(c=status); git $c`, `c=status | ls; git $c`, `c=status git $c`, `c=status; sh -c 'git $c'`, `local c=status; git $c`,
		`c=status; for i in 1 2; do git $c; c=push; done`, `c=status; f() { git $c; }; read c; f`, `{ c=status; } <missing; git $c`,
		": $((1/0)); c=status\ngit $c", "UID=1; c=status\ngit $c", `_=status; git $_`, `git stat?s`,
	)
	r.rules.Allowlist = rulesOf("git ~")
	r.want(Allow, `git HEAD~1`, `git --dir=~/a`)
	r.want(Ask, `c="a":~/b; git "$c"`, `git a=~/b`)
}

func TestPartsSayWhatMissedAndWhere(t *testing.T) {
	r := newRig(t, "git ^status$", "sh")
	const line = `git status && sh -c 'rm x' > out.txt`
	d := r.judge(line)
	var got []string
	for _, part := range d.Parts {
		testhost.Equal(t, line[part.Start:part.End], part.Text)
		got = append(got, part.Verdict+" "+part.Kind+" "+part.Text)
	}
	testhost.Equal(t, strings.Join(got, "|"), "allow program git status|allow program sh -c 'rm x'|ask program rm x|ask write > out.txt")
	testhost.Contains(t, d.Reason+d.Fix+d.Parts[3].Reason, "`rm x`", "allowlist add rm", r.dir+"/out.txt")
	testhost.Contains(t, r.judge("git push").Reason, "do not match the argPattern ^status$")
	testhost.Equal(t, len(d.Used), 2)
}

func TestDenylistAndAsklistWin(t *testing.T) {
	for _, mode := range []string{"ask", "full"} {
		r := newRig(t, "*")
		r.exec.Mode.Value = mode
		r.rules.Denylist, r.rules.Asklist = rulesOf("git ^push.*--force", r.root+"/linked/rm", "make ^a(", "python3"), rulesOf("git ^push")
		r.rules.Denylist[0].Reason = "history is shared"
		r.link("bin", r.root+"/linked")
		r.link(r.bin+"/git", r.dir+"/other")
		r.must(os.Link(r.bin+"/git", r.dir+"/hard"))
		r.must(os.Rename(r.bin+"/python3", r.bin+"/python3.12"))
		r.link("python3.12", r.bin+"/python3")
		for _, form := range []string{
			"git %s", r.bin + "/git %s", "./other %s", "./hard %s", `\g'i't %s`, "ls; env timeout 1 git %s", "f() { git %s; }", "bash -lc 'git %s'",
			"find . -exec git %s \\;", "echo $(command git %s)", "g=git; $g %s", "eval 'git %s'", "PATH=$X git %s",
		} {
			r.want(Deny, fmt.Sprintf(form, "push --force"))
		}
		r.want(Deny, "git $X", "ls | xargs git", "rm x", "make", "python3.12 x")
		r.want(Ask, "git push", "$CMD", "ls 'unclosed", "ls | sh", "cp "+r.bin+"/git g; ./g push --force", "creel approvals set")
		r.want(Allow, "git status", "ls $X")
		testhost.Contains(t, r.judge("git push --force").Reason, "denylist", "history is shared")

		r.rules.AskFallback.Value = "full"
		for _, line := range []string{"git push", "$CMD"} {
			testhost.Equal(t, r.judge(line).Unattended, Deny)
			testhost.Equal(t, len(r.offer(r.command(line)).Rules), 0)
		}
	}
}

func TestASlowPatternFailsClosed(t *testing.T) {
	const slow = `git ^(a+)+\1$`
	line := "git " + strings.Repeat("a", 60) + "b"
	r := newRig(t, slow)
	r.want(Ask, line)
	r.rules.Allowlist, r.rules.Denylist = rulesOf("git"), rulesOf(slow)
	r.want(Deny, line)
}

func TestArgPatterns(t *testing.T) {
	r := newRig(t, "git ^a\x00b c\x00$", "ls ^\x00\x00$", "cat ^ab?c", "make ^x([(]|z)|y")
	r.want(Allow, "git a 'b c'", "ls", "cat ac", "make zy")
	r.want(Ask, "git a b c", "ls a", "cat $INHERITED", "make $HOME/y")
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		want          bool
	}{
		{"/a/*", "/a/b", true}, {"/a/*", "/a/b/c", false}, {"/a/**", "/a/b/c", true}, {"/a/**/b", "/a/b", false}, {"/a?b", "/a/b", false},
		{"/?", "/ü", true}, {"/[ab]", "/a", false}, {"/[ab]*", "/[ab]", true}, {"**", "x", true}, {"*a*a*b", "aaaa", false},
	} {
		var index patternIndex
		index.add(newRule(&config.Rule{Pattern: c.pattern}, ""))
		if got := len(index.find(c.path, nil)) > 0; got != c.want {
			t.Errorf("%s on %s: got %v", c.pattern, c.path, got)
		}
	}
	r := newRig(t, "~/bin/g*")
	t.Setenv("HOME", r.root)
	r.want(Allow, "git")
}

func TestAWritableProgramIsNeverAllowedByName(t *testing.T) {
	r := newRig(t, "*", "git", "python3")
	r.writable, r.exec.PathPrepend.Value = []string{r.dir}, []string{r.dir + "/bin"}
	r.exec.SafeBinTrustedDirs.Value = []string{r.dir + "/bin"}
	r.want(Allow, "git status")
	r.want(Ask, "missing", `find "$D" -name x -exec ls \;`)
	for _, name := range []string{"git", "head", "timeout"} {
		r.program(r.dir+"/bin/"+name, "")
	}
	r.link(r.bin+"/python3", r.dir+"/bin/python3")
	r.want(Ask, "git status", "bin/git", "ls | head", "timeout 1 ls", "python3")
	r.rules.Allowlist = rulesOf(r.dir+"/bin/*", r.bin+"/*")
	r.want(Allow, "git status")
	r.want(Ask, "python3")
	r.rules.Allowlist = rulesOf(r.dir + "/bin/python3")
	r.want(Allow, "python3")
}

func TestSafeBins(t *testing.T) {
	r := newRig(t, "ls")
	r.want(Allow, "ls | head --li=2", "ls | tr '[:lower:]' '[:upper:]'", "wc -l <<<a", "ls | uniq -c -")
	r.want(Ask, "uniq --group file", "head $N", "wc *", "tail -5f", "{ head; } <f", "exec <f; head", "f() { head; }; f <f", "head 3<f <&3", `wc <<<"$(<f)"`)

	r.exec.SafeBins.Value = []string{"id", "cat", "sed", "head"}
	r.exec.SafeBinProfiles = map[string]config.Setting[config.SafeBinProfile]{
		"id":  {Value: config.SafeBinProfile{MaxPositional: new(1), ValueFlags: []string{"-n", "--limit"}, DeniedFlags: []string{"--list"}}},
		"sed": {},
	}
	r.want(Ask, "id")
	r.exec.SafeBinTrustedDirs.Value = []string{r.bin}
	r.want(Allow, "id -n 5 --lim=2 word")
	r.want(Ask, "id a b", "id --list=a", "id --li 2", "id -n /etc", "id -x", "cat", "sed", "wc")
	r.link(r.bin+"/rm", r.dir+"/head")
	r.want(Ask, "./head")
}

func TestSkillBins(t *testing.T) {
	r := newRig(t)
	c := r.command("jq .")
	c.SkillBins = func() []string { return []string{"jq"} }
	testhost.Equal(t, r.host().Judge(c).Verdict, Ask)
	r.rules.AutoAllowSkills.Value = true
	testhost.Equal(t, r.host().Judge(c).Verdict, Allow)
	c.Writable = []string{r.bin}
	testhost.Equal(t, r.host().Judge(c).Verdict, Ask)
}

func TestStrictInlineEval(t *testing.T) {
	r := newRig(t, "*")
	for name := range strings.FieldsSeq("ruby php lua5.4 osascript") {
		r.program(r.bin+"/"+name, "")
	}
	r.link("python3", r.bin+"/snake")
	r.exec.StrictInlineEval.Value = true
	inline := []string{
		"python3 -c1", "snake -Ic 1", "python3 $X", "python3 - <<<1", "python3 <(ls)", "python3 -m timeit 1", "timeout 1 node -p 1", "node --eval=1",
		"node --title x -e 1", "node --import data:x a.js", "ruby -rjson -ne 1", "perl -0777 -lanE 1", "perl '-Mx;1' a.pl", "php -r 1", "lua5.4 -e 1",
		"osascript -e 1", "awk -F: 1", "awk -f a --sou=1", "sed -i 1d f", "sed -f a f -e 1", "make --eval=x", "make -f -", "make 'X=$(shell id)'",
		`find . -exec ls \;`, "xargs ls", "sh -c 'python3 -c 1'",
	}
	r.want(Ask, inline...)
	r.want(Allow, "python3 --version", "python3 -u a.py -c 1", "node a.js -e", "perl -Mstrict -i.e a.pl", "awk -f a.awk f", "sed -n -f a f", "make -j4 test", "find .")
	testhost.Equal(t, len(r.offer(r.command(inline[0])).Rules), 0)

	r.exec.Mode.Value = "full"
	r.want(Ask, inline[0], "$CMD")
	c := r.command(inline[0])
	c.ElevatedFull = true
	testhost.Equal(t, r.host().Judge(c).Verdict, Allow)
	r.exec.Mode.Value = "allowlist"
	testhost.Equal(t, r.host().Judge(c).Verdict, Deny)
}

func TestNoRuleCoversAChangeOfPolicy(t *testing.T) {
	r := newRig(t, "*")
	r.link(ownPath(), r.bin+"/other")
	r.want(Allow, "creel version", "creel --state-dir x approvals get --json", "creel doctor", "other audit verify")
	for _, line := range []string{"creel approvals resolve 1 allow-once", "creel doctor --fix", "creel $X", "env other exec-policy preset yolo", "npx openclaw@1 config set a b"} {
		testhost.Equal(t, len(r.offer(r.command(line)).Rules), 0)
	}
}

func TestEnvironment(t *testing.T) {
	r := newRig(t, "ls")
	r.exec.PathPrepend.Value = []string{"/a", "/b"}
	c := r.command("ls")
	c.Env["BASH_ENV"], c.Env["BASH_FUNC_ls%%"], c.Env["LD_PRELOAD"], c.Env["CDPATH"] = "x", "x", "x", "x"
	c.Overrides = map[string]string{"FOO": "1", "GIT_PAGER": "cat"}
	d := r.host().Judge(c)
	testhost.Equal(t, d.Verdict, Allow)
	testhost.Equal(t, fmt.Sprint(d.Env), fmt.Sprintf("map[FOO:1 GIT_PAGER: HOME:%s INHERITED:word PATH:/a:/b:%s]", r.root, r.bin))

	for _, name := range []string{"TAR_OPTIONS", "POSIXLY_CORRECT"} {
		c.Overrides = map[string]string{name: "x"}
		testhost.Equal(t, r.host().Judge(c).Verdict, Ask)
	}
	r.exec.Mode.Value = "full"
	for _, name := range []string{"PATH", "path", "LD_AUDIT", "node_options", "PAGER", "CARGO_TARGET_X_RUNNER", "A B", ""} {
		c.Overrides = map[string]string{name: "x"}
		testhost.Equal(t, r.host().Judge(c).Verdict, Deny)
	}
}

func TestWhatRunsIsWhatWasJudged(t *testing.T) {
	r := newRig(t, "show", "sh", "bash", "xargs", "find")
	r.exec.PathPrepend.Value = []string{r.root + "/early"}
	r.program(r.root+"/it's here/real", "#!/bin/sh\necho \"${0##*/} $*\"\n")
	r.link("../it's here/real", r.root+"/it's here/show")
	r.exec.PathPrepend.Value = append(r.exec.PathPrepend.Value, r.root+"/it's here")
	testhost.Write(t, r.root+"/.bashrc", "echo start-up file")

	line := r.command(`cd sub; env show 1; bash -c 'show "$0"' 2; show 3 | xargs sh -c 'show $1'; find . -name 'n*' -exec show {} +`)
	line.Env["SSH_CLIENT"], line.Env["BASH_ENV"] = "x", r.root+"/.bashrc"
	words := r.command("")
	words.Argv = []string{"timeout", "9", "bash", "-c", `show "$0"`, "$(id) *"}
	first, second := r.host().Judge(line), r.host().Judge(words)
	testhost.Equal(t, first.Verdict+second.Verdict, Allow+Allow)
	r.program(r.root+"/early/show", "#!/bin/sh\necho planted\n")
	testhost.Equal(t, r.run(first)+r.run(second), "show 1\nshow 2\nshow 3\nshow ./notes.txt\nshow $(id) *\n")

	// After a script has been read in, the line's own PATH must decide.
	testhost.Write(t, r.dir+"/activate", "PATH="+r.bin+":"+r.root+"/it\\'s\\ here")
	testhost.Equal(t, r.run(r.judge(". ./activate; show 4")), "show 4\n")
	words.Argv = []string{"missing"}
	testhost.Contains(t, r.run(r.host().Judge(words)), "missing", "not found")
}

func TestLimits(t *testing.T) {
	r := newRig(t, "ls")
	r.want(Deny, strings.Repeat("ls;", 50_000), "ls \x00", "")
	r.want(Allow, strings.Repeat("true && ", 2000)+"ls", strings.Repeat("true | ", 2000)+"ls", ": $(("+strings.Repeat("1+", 20_000)+"1))")
	r.want(Ask,
		strings.Repeat("(", 100_000), strings.Repeat("$(", 200)+"ls"+strings.Repeat(")", 200), strings.Repeat(":;", 20_000),
		strings.Repeat("eval ", 1000)+"ls", strings.Repeat("command ", 10_000)+"ls", strings.Repeat("env ", 1000)+"ls",
		strings.Repeat("for a in b; do cd /; ", 40)+"ls"+strings.Repeat("; done", 40),
	)
}

func TestAHostIsSafeToShare(t *testing.T) {
	r := newRig(t, "git ^status")
	r.rules.Denylist = rulesOf("git ^push")
	host := r.host()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { testhost.Equal(t, host.Judge(r.command("git status | head")).Verdict, Allow) })
	}
	group.Wait()
}

func BenchmarkJudge(b *testing.B) {
	lines := []string{
		`git log -n 5 --format='%h %s' src/main.go`, `cat -n src/main.go | head -40`, "cat <<'EOF' > check.py\nimport os\nprint(os.name)\nEOF\npython3 check.py",
	}
	for _, c := range []struct {
		name string
		rule func(r *rig, i int) config.Rule
	}{
		{"few", nil},
		{"names", func(_ *rig, i int) config.Rule { return config.Rule{Pattern: fmt.Sprint("tool", i)} }},
		{"paths", func(_ *rig, i int) config.Rule { return config.Rule{Pattern: fmt.Sprint("/opt/bin/tool", i)} }},
		{"globs", func(_ *rig, i int) config.Rule { return config.Rule{Pattern: fmt.Sprintf("/**/tool%d/bin/*", i)} }},
		{"argPatterns", func(_ *rig, i int) config.Rule {
			return config.Rule{Pattern: "git", ArgPattern: fmt.Sprintf("^task%d( |$)", i)}
		}},
		{"hashes", func(r *rig, i int) config.Rule {
			return config.Rule{Pattern: r.bin + "/git", ArgPattern: argvHash(r.dir, []string{fmt.Sprint(i)}), Source: config.SourceAllowAlways}
		}},
	} {
		for _, list := range []string{"allowlist", "denylist"} {
			b.Run(c.name+"/"+list, func(b *testing.B) {
				r := newRig(b, "git ^log", "cat", "python3")
				r.allowWrites("./**")
				rules := rulesOf("rm")
				for i := 0; c.rule != nil && i < 10_000; i++ {
					rules = append(rules, c.rule(r, i))
				}
				if list == "denylist" {
					r.rules.Denylist = rules
				} else {
					r.rules.Allowlist = slices.Concat(rules, r.rules.Allowlist)
				}
				r.must(os.Chtimes(r.bin, time.Time{}, time.Unix(1, 0)))
				host, c := r.host(), r.command("")
				for i := 0; b.Loop(); i++ {
					if c.Line = lines[i%len(lines)]; host.Judge(c).Verdict != Allow {
						b.Fatal(host.Judge(c).Reason)
					}
				}
			})
		}
	}
}

func TestALauncherThatIsNotFollowedAsks(t *testing.T) {
	for _, name := range []string{"prlimit", "choom", "uclampset", "coresched", "runcon", "numactl", "run0"} {
		r := newRig(t, name)
		r.program(r.bin+"/"+name, "\x7fELF")
		r.want(Allow, name+" --version")
		r.want(Ask, name+" rm a")
	}
}
