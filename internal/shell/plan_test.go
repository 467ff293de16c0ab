package shell

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/testhost"
)

// The policy's tests run plans in real bash. These are about their words and their pins.

func startWith(t *testing.T, programs string) Start {
	dir := hostpath.Real(t.TempDir())
	for name := range strings.FieldsSeq(programs) {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return Start{Dir: dir, Env: map[string]string{"PATH": dir, "HOME": "/home/u"}}
}

func TestPins(t *testing.T) {
	start := startWith(t, "a b echo env sh bash xargs find")
	for line, want := range map[string]string{
		`'a' x | \b "$(a)" # a`:       `@/a x | @/b "$(@/a)" # a`,
		"a <<E; b\n`b` a\nE":          "@/a <<E; @/b\n`@/b` a\nE",
		`X=1 env -i Y=2 ./a`:          `X=1 @/env -i Y=2 @/a`,
		`bash -c "a 'x'"`:             `@/bash --norc -c '@/a '"'"'x'"'"''`,
		`echo | xargs -n1 2>&1`:       `echo | @/xargs -n1 @/echo 2>&1`,
		`find . -exec xargs \; -ok b`: `@/find . -exec @/xargs @/echo \; -ok @/b`,
		`eval a '&&' b`:               `eval '@/a && @/b'`,
		`a() { b; }; a`:               `a() { @/b; }; a`,
		`cd /; a; cd /`:               `{ cd / || exit; }; @/a; cd /`,
		`a; $X; b`:                    `@/a; $X; @/b`,
		`a; . ./env; b`:               `@/a; . ./env; b`,
		"a \r#; b":                    "a \r#; b",
	} {
		testhost.Equal(t, strings.ReplaceAll(Line(line, start).Line(), start.Dir, "@"), want)
	}
	argv := Words([]string{"env", "A=b c", "xargs"}, start).Argv()
	testhost.Equal(t, strings.ReplaceAll(strings.Join(argv, "|"), start.Dir, "@"), "@/env|A=b c|@/xargs|@/echo")
}

func TestKnownWordsAreWhatBashMakesOfThem(t *testing.T) {
	testhost.Need(t, "bash")
	start := startWith(t, "")
	pieces := []string{"a", "=", ":", "~", "/", `\`, `\\`, "'", `"`, "$'", `\n`, `\x41`, `\101`, `\"`, "$", "$v", "${w}", "{", "}", ",", "[", "]", "é", "-", "!", " "}
	const prelude = `v='p q'; w=r; printf '%s\0' . `
	script, want := "", []string(nil)
	for seed := range 3000 {
		line := prelude + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Example(seed), "") + " ."
		if plan := Line(line, start); len(plan.Doubts) == 0 {
			if words, known := Values(plan.Programs[0].Args[1:]); known {
				script, want = script+line+"; echo -n ';'\n", append(want, strings.Join(words, "\x00")+"\x00")
			}
		}
	}
	bash := exec.Command("bash", "--norc")
	bash.Dir, bash.Env, bash.Stdin = start.Dir, []string{"HOME=/home/u"}, strings.NewReader(script)
	output, err := bash.Output()
	got := strings.Split(string(output), ";")
	if err != nil || len(got) != len(want)+1 || len(want) < 1000 {
		t.Fatalf("%d results for %d lines: %v", len(got)-1, len(want), err)
	}
	for i, line := range slices.Collect(strings.Lines(script)) {
		if got[i] != want[i] {
			t.Errorf("%s: bash has %q, the plan %q", line, got[i], want[i])
		}
	}
}

func TestJoinedWordsAreReadBack(t *testing.T) {
	start := startWith(t, "")
	for seed := range 300 {
		words := append([]string{"a=b"}, rapid.SliceOf(rapid.StringMatching(`[ -~\né]*`)).Example(seed)...)
		program := Line(Join(words), start).Programs[0]
		if args, _ := Values(program.Args); !slices.Equal(append([]string{program.Name}, args...), words) {
			t.Errorf("%q came back as %q", words, args)
		}
	}
}

func TestResolve(t *testing.T) {
	dir := startWith(t, "file").Dir
	for link, target := range map[string]string{"first": "second", "second": dir + "/file", "here": ".", "loop": "loop", "dangling": "new/x", "own": "/proc/self"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	var disk Disk
	for path, want := range map[string]string{"here/first": dir + "/file", "here/..": filepath.Dir(dir), "dangling": dir + "/new/x", "loop": "", "own/cwd": ""} {
		testhost.Equal(t, disk.Resolve(Under(dir, path)).Real, want)
	}
	file := disk.Resolve(dir + "/here/first")
	if !file.Regular || len(file.Links) != 3 || len(file.Aliases) != 2 || file.ID != Identify(dir+"/file") {
		t.Errorf("got %+v", file)
	}
}
