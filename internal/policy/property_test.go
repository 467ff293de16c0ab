package policy

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/shell"
	"github.com/creel/creel/internal/testhost"
)

var (
	lineCount = flag.Int("lines", 1000, "how many lines the property test generates")
	lineSeed  = flag.Uint64("seed", 1, "the seed of those lines")
)

// grammar makes lines. «name» stands for one of a name's forms, and · marks a further place
// where noise may go. The program "bad" is never allowed, and mostly lies where it is text.
// No form climbs out of the working directory, or names a file outside it but /dev/null.
var grammar = map[string][]string{
	"line": {"«cmd»", "«cmd»·;· «line»", "«cmd»·\n·«line»", "«cmd» ·&&· «line»", "«cmd» ·||· «line»", "«cmd» ·|· «line»"},
	"cmd": {
		"«call»", "«call»", "«call»", "«call» «redirect»", "«call» «redirect»", "«set»", "«set»", "«builtin»", "«builtin»", "«cd»",
		"(· «line» ·)", "{· «line»·; }", "{ «line»; } «redirect»", "! «call»", "time «call»", "«call» & wait",
		"if «cmd»; then «cmd»; else «cmd»; fi", "for «var» in «word» «word»·; do «line»; done", "for ((i=0; i<2; i++)); do «cmd»; done",
		"case «word» in ·a*·)· «cmd»;; *) «cmd»;; esac", "one | while read -r «var»; do «cmd»; done",
		"f()· { «line»; }; f «word»", "one() { «cmd»; }", "[[ «word» «compare» «word» ]]", "[[ «word» =~ ·(·a·|·«word»·)· ]]", "((·«sum»·))",
		"«call» <<·EOF·\n«text»\n·EOF·\n«cmd»", "«call» <<·'EOF'·\n$(bad)«text»\n·EOF·\n«cmd»", "«call» <<-EOF\n\t«text»\n\tEOF\n«cmd»",
		"one <<'A' <<B\nbad\n·A·\n«text»\n·B·\n«cmd»", "one \"$(two <<'EOF'\n·bad ·)·\n·EOF·\n)\"", "«call» ·#· ; bad ·\n«cmd»",
	},
	"call": {
		"«program» «word» «word»", "«program»· «word»", "«program»", "«var»=«word» «program»", "«wrapper» «program» «word»",
		"«shell» -c '«plain»'", `«shell» -c "«plain»" x «word»`, "eval '«plain»'", "xargs «xargs» «program» «word» {}", "xargs",
		"find «word» -maxdepth 0 -exec «program» {} «word» «end»", "find ok -name «word» -execdir sh -c '«plain»' \\;",
	},
	"plain":   {"one a", "one a; two b", "cd ok && one >f", "one $x >ok/g", "one | two $1", "x=b; two $x", "one ·#· bad", "one $((x))", "one &>/dev/null bad"},
	"program": {"one", "one", "two", `\one`, "'two'", `o"n"e`, "./tool", "echo", "$x"},
	"wrapper": {"env", "env «var»=«word»", "env -C ok", "env -u x --", "timeout 9", "timeout -s TERM «word»", "nice -n 1", "nohup", "command", "exec"},
	"shell":   {"sh", "bash", "bash -e -o pipefail", "env sh"},
	"xargs":   {"", "-I{}", "-n1", "-I «word»", "-i", "-r -0"},
	"end":     {`\;`, "';'", "{} +", `«word» -exec two \;`},
	"cd":      {"cd ok", "cd ok || exit", "cd missing", "cd -P link", "cd link", "cd «word»", "pushd ok", "cd"},
	"set": {
		"«var»=«word»", "«var»=«word»", "«var»=«payload»", "«var»=«payload»", "«var»+=«word»", "«var»=(·«word» «word»·)", "«var»[«sum»]=«word»",
		"export «var»=«word»", "declare «var»=«word»", "local «var»=«word»", "readonly «var»", "unset «word»", "declare -a «var»=«word»",
	},
	"builtin": {
		"[ «word» «compare» «word» ]", "test «word» «word»", "[ «word» ]", "printf «word» «word» «word»", "printf -v «word» %s «word»",
		"read «word» <<<«payload»", "set -- «word» «payload»", "shift «word»", "wait «word»", "getopts ab «word»", "let «sum»", "mapfile «word» <<<«payload»",
		"trap '«plain»' EXIT", "exit «word»", "break «word»", "type «word»", "set -e", "shopt -s nullglob", "exec «redirect»",
	},
	"var":     {"x", "x", "y", "i", "OPTIND"},
	"payload": {"'a[$(bad)]'", "'a[`bad`]'", "'$(bad)'", "'($(bad))'", "'-v a[$(bad)]'", "'-exec bad ;'", "-v", "bad", "y", "'%n'"},
	"compare": {"=", "==", "-eq", "-lt", "-a", "-v"},
	"word": {
		"a", "b", "x", "1", "ok", "«payload»", "'·;bad·'", `"·;bad·"`, `"«text»"`, "«expansion»", `"«expansion»"`, "«word»·«word»", `a\;bad`,
		"$'·a\\'·;bad·'", "*", "o?", "[a-z]*", "{·a·,·«word»·}", "{1..2}", "~", "<(·«line»·)", "a=~", "$x", `"$x"`, "''",
	},
	"text": {"a", "·'·«expansion»·'·", `\$(bad)`, "«text» «text»", `a\` + "\n·b", "«expansion»", `\\`, `\"`},
	"expansion": {
		"$·x", "${·y·}", "$i", "$1", "$@", "$?", "${x·:-·«word»·}", "${x:=«word»}", "${x:+'·$(bad)·'}", "${x#«word»}", "${x/·«word»·/·«word»}", "${x:«sum»}", "${x[«sum»]}",
		"${#x}", "${x[@]}", "${!x}", "${x@P}", "${x@Q}", "$·(·«line»·)", "`·«call»·`", "$((·«sum»·))", "$[«sum»]",
	},
	"sum":      {"1", "i", "x", "$x", "i++", "«sum»·+·«sum»", "«var»=«sum»", "(·«sum»·)", "1/0", "y[«sum»]"},
	"redirect": {">·ok/f", ">f", ">>·«word»", ">ok/«word»", "2>&1", ">/dev/null", ">&·«word»", "<«word»", "<<<«word»", "&>ok/g", "3<>ok/f", "{y}>ok/f", ">link/f"},
}

var noise = []string{
	" ", "\t", "\n", "\\\n", "\\\n", `\`, `\\`, "'", `"`, "`", "#", "$", "(", ")", "{", "}", "[", "]", ";", "&", "|", "<", ">", "!", "=", ",", "\r",
	"$'", "${", "$(", "<(", "@(", "EOF", "\nEOF\n", "\nbad\n", ";bad;", "$(bad)", "é", "2", "-", "time ", " in ", "\v",
}

func generate(random *rand.Rand, name string, depth int, pieces []string) []string {
	forms := grammar[name]
	if depth > 5 {
		forms = forms[:1]
	}
	for piece := range strings.FieldsFuncSeq(strings.NewReplacer("«", "·«", "»", "·").Replace(forms[random.IntN(len(forms))]), func(r rune) bool { return r == '·' }) {
		if inner, ok := strings.CutPrefix(piece, "«"); ok {
			pieces = generate(random, inner, depth+1, pieces)
		} else {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

func generateLine(random *rand.Rand) string {
	pieces := generate(random, "line", random.IntN(3), nil)
	for range random.IntN(3) {
		pieces = slices.Insert(pieces, random.IntN(len(pieces)+1), noise[random.IntN(len(noise))])
	}
	return strings.Join(pieces, "")
}

// TestAllowedLinesDoOnlyWhatWasPlanned runs generated lines in real bash.
func TestAllowedLinesDoOnlyWhatWasPlanned(t *testing.T) {
	r := newRig(t, "one", "two", "echo", "printf", "sh", "bash", "xargs", "find", "/**/tool")
	r.allowWrites("./ok/**")
	log, shadow := r.root+"/log", r.root+"/shadow"
	recorder := fmt.Sprintf("#!/bin/sh\ncd -P .\nprintf '%%s\\000' \"$0\" \"$PWD\" \"$@\" >%s/$$\necho 'a[$(bad)]'\n", log)
	for _, name := range []string{"one", "two", "bad", "echo"} {
		r.program(r.bin+"/"+name, recorder)
	}
	// These come first on PATH once a line has been judged, and so catch what is not pinned.
	for name := range strings.FieldsSeq("one two bad echo sh bash env timeout nice nohup xargs find") {
		r.program(shadow+"/"+name, recorder)
	}
	r.program(r.root+"/tool", recorder)
	reset := func() {
		r.must(os.RemoveAll(r.dir))
		r.must(os.RemoveAll(log))
		r.must(os.MkdirAll(log, 0o755))
		r.must(os.MkdirAll(r.dir+"/ok/ok", 0o755))
		r.link("ok/ok", r.dir+"/link")
		r.link(r.root+"/tool", r.dir+"/tool")
	}
	reset()

	host, random := r.host(), rand.New(rand.NewPCG(*lineSeed, 0))
	ran, starts, writes := 0, 0, 0
	for range *lineCount {
		c := r.command(generateLine(random))
		c.Env["HOME"] = r.dir + "/ok"
		j := host.judge(c)
		if j.d.Verdict != Allow {
			continue
		}
		ran++
		j.d.Env["PATH"] = shadow + ":" + r.bin
		r.runToTheEnd(j.d)

		records, _ := filepath.Glob(log + "/*")
		for _, record := range records {
			fields := strings.Split(testhost.Read(record), "\x00")
			if len(fields) < 3 {
				continue
			}
			starts++
			if !slices.ContainsFunc(j.plan.Programs, func(p *shell.Program) bool { return planned(p, fields[0], fields[1], fields[2:len(fields)-1]) }) {
				t.Errorf("%q started %q, which its plan does not list\nit ran as %q", c.Line, fields, j.d.Argv[len(j.d.Argv)-1])
			}
		}
		r.must(filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if writes++; !j.isWritten(shell.File{Real: path}) {
					t.Errorf("%q wrote %s, which its plan does not list", c.Line, path)
				}
			}
			return err
		}))
		reset()
	}
	t.Logf("%d of %d lines were allowed, and made %d starts and %d files", ran, *lineCount, starts, writes)
	if ran < *lineCount/10 || starts == 0 || writes == 0 {
		t.Error("too few lines did anything for the test to show much")
	}
}

func planned(p *shell.Program, path, dir string, args []string) bool {
	if p.Builtin || p.Path != path || p.Dirs != nil && !slices.ContainsFunc(p.Dirs, func(d string) bool { return hostpath.Real(d) == dir }) {
		return false
	}
	known, ok := shell.Values(p.Args)
	return !ok || slices.Equal(known, args)
}

// runToTheEnd waits for all that a command starts, and ends a command that loops.
func (r *rig) runToTheEnd(d *Decision) {
	reader, writer, err := os.Pipe()
	r.must(err)
	defer reader.Close()
	cmd := r.process(d)
	cmd.Stdin, cmd.SysProcAttr = strings.NewReader("a b\n"), &syscall.SysProcAttr{Setpgid: true}
	cmd.ExtraFiles = append(make([]*os.File, 5), writer)
	r.must(cmd.Start())
	writer.Close()
	r.must(reader.SetReadDeadline(time.Now().Add(2 * time.Second)))
	if _, err := io.Copy(io.Discard, reader); err != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	_ = cmd.Wait() // a line may fail as it likes
}
