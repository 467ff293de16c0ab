package gitrepo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/creel/creel/internal/gitrepo/gittest"
)

// verdict judges a path as git does: an ignored parent settles it.
func verdict(p Patterns, name string, isDir bool) (matched, negated bool) {
	if parent := path.Dir(name); parent != "." {
		if matched, negated := verdict(p, parent, true); matched && !negated {
			return true, false
		}
	}
	return p.Match(name, isDir)
}

func TestPatternsAgreeWithGit(t *testing.T) {
	pieces := []string{
		"a", "a", "b", "b", ".c", "/", "/", "/", "*", "*", "*", "**", "**/", "/**", "***", "?", "!", "#", " ", `\ `, `\`, `\/`, `\*`, `\\`, "\r", "\x00",
		"[", "]", "-", "[a-c]", "[!a]", "[^b]", "[]a]", "[a/]", "[b-a]", `[\]-b]`, "[a-]", "[[:", ":]", "[[:alpha:]]", "[[:punct:][:space:]]", "[[:no:]]",
		"[[:a]", "{a,b}", "\xff", "é", "\ufeff",
	}
	texts := []string{
		"\ufeffa\r\nb.c\r", "a\\  \n", "a \n", "\\!a\n\\#a", "#a", "*\n!*/\n!*.c", "a/**/b", `a/**\/b`, "**/a/**/a/", "a/**\n!a/b/", "??", "{a,b}",
		"*.c\n!b.c\nb*", "*.b.c", "a//", "/", "!", `\\ `, "[a-c-e]", "[[:digit:]-b]", "[[::]]", "[[:]", "[--a]", "[!]]", "[\x80-\xff]*", "/*/b",
	}
	for class := range namedClasses {
		texts = append(texts, "[[:"+class+":]]")
	}
	// Versions of git differ on whether "a**/b" is "a*/b", as their manuals all say.
	disputed := regexp.MustCompile(`(?m)^!?[^*?[\\\n]*[^*?[\\\n/]\*\*`)
	random := rand.New(rand.NewPCG(1, 1))
	for len(texts) < 600 {
		text := ""
		for range 1 + random.IntN(5) {
			text += []string{"", "", "!"}[random.IntN(3)]
			for range 1 + random.IntN(4) {
				text += pieces[random.IntN(len(pieces))]
			}
			text += "\n"
		}
		if !disputed.MatchString(text) {
			texts = append(texts, text)
		}
	}
	names := []string{"a/", "a/a/", "a/b/", "a/b/a/", "a/b/a/b", "a/a/b", "a/a/b.c", "a/ab", "ab/", "ab/a", "ab/b/", "ab/b/.c", "b", "b.c", "a.b.c", "aab",
		"a ", " ", "!a", "#a", "*", `\`, "[", "]", "-", "d", "F", "7", "~", "\t", "\v", "a\r", "{a,b}", "\xff", "é"}

	// One run of git judges every case, each in a folder of its own.
	host := gittest.New(t)
	write := func(name, text string) {
		if err := os.WriteFile(host.Root+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var asked strings.Builder
	for i, text := range texts {
		for _, name := range append([]string{""}, names...) {
			if name == "" || strings.HasSuffix(name, "/") { // git takes what is missing for a file
				if err := os.Mkdir(fmt.Sprint(host.Root, "/", i, "/", name), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			if name != "" {
				fmt.Fprintf(&asked, "%d/%s\x00", i, strings.TrimSuffix(name, "/"))
			}
		}
		write(fmt.Sprint(i, "/.gitignore"), text)
	}
	write("asked", asked.String())
	fields := strings.Split(host.Run("git init -q; git -c core.ignoreCase=false check-ignore --no-index -nvz --stdin <asked"), "\x00")
	for _, text := range texts {
		p := ParsePatterns([]byte(text))
		for _, name := range names {
			line, winner := fields[1], fields[2]
			fields = fields[4:]
			name, isDir := strings.CutSuffix(name, "/")
			if matched, negated := verdict(p, name, isDir); matched != (line != "") || negated != strings.HasPrefix(winner, "!") {
				t.Errorf("%q on %q: matched %v, negated %v; git matches it with %q", text, name, matched, negated, winner)
			}
		}
	}
}

func TestMatchIgnoresParents(t *testing.T) {
	if matched, _ := ParsePatterns([]byte("build\n/build/")).Match("build/file", false); matched {
		t.Error("a file matched for its folder")
	}
}

func TestEmptyPatterns(t *testing.T) {
	for _, p := range []Patterns{{}, ParsePatterns([]byte("# comment\n\n  \n[open\n"))} {
		if matched, _ := p.Match("a", true); matched || !p.Empty() || p.MayMatchBelow("") {
			t.Errorf("%+v is not empty", p)
		}
	}
}

func TestMayMatchBelow(t *testing.T) {
	for _, test := range []struct {
		text, dir string
		want      bool
	}{
		{"build/out/*.json", ".", true},
		{"build/out/*.json", "build", true},
		{"build/out/*.json", "build/out", true},
		{"build/out/*.json", "build/out/a.json", false},
		{"build/out/*.json", "build/other", false},
		{"build/out/*.json", "src/build", false},
		{"!build/out", "build", false},
		{"*.json", "build", false},
		{"build/", "build", false},
		{"/build", "build", false},
		{"b*/x", "build", true},
		{"build/**", "build/a/b", true},
		{"**/x", "a/b", true},
		{"a/**/x", "b/c", false},
	} {
		if got := ParsePatterns([]byte(test.text)).MayMatchBelow(test.dir); got != test.want {
			t.Errorf("%q below %q: got %v", test.text, test.dir, got)
		}
	}
}

// With backtracking, or a quadratic parser, these would outlast the test.
func TestHostilePatternsEnd(t *testing.T) {
	name := strings.Repeat("a", 200)
	for _, text := range []string{
		strings.Repeat("*a", 100) + "b*", strings.Repeat("**/a*/", 50) + "b/*", "[" + strings.Repeat("[:", 2<<20) + "x]",
	} {
		if matched, _ := ParsePatterns([]byte(text)).Match(strings.Repeat(name+"/", 100)+name, false); matched {
			t.Errorf("%.20q matched", text)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	var text []byte
	for i := range 40 {
		text = fmt.Appendf(text, "name%d\ndir%[1]d/\n*.ext%[1]d\n/docs/out%[1]d\nlog%[1]d*\n", i)
	}
	p := ParsePatterns(text)
	for b.Loop() {
		p.Match("src/cmd/compile/internal/ssa/rewrite.go", false)
	}
}
