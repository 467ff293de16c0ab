package jsregexp

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

func mustCompile(t testing.TB, pattern string) *Regexp {
	t.Helper()
	compiled, err := Compile(pattern)
	if err != nil {
		t.Fatalf("%q: %v", pattern, err)
	}
	return compiled
}

func TestMeaning(t *testing.T) {
	for _, c := range []struct{ pattern, yes, no string }{
		{`^safe\.py$`, "safe.py", "safe.py\n"},
		{`\Aa`, "Aa", "a"},
		{`^\p{L}$`, "p{L}", "a"},
		{`^.$`, "é", "\u2028"},
		{`^..$`, "😀", "é"},
		{`^[😀]{2}$`, "😀", "😀😀"},
		{`\ud83d`, "😁", "\ufffd"},
		{`\bé`, "aé", "é"},
		{`^\d\s$`, "1\ufeff", "١ "},
		{`^[a-z-[b]]$`, "b]", "a"},
		{`^[^]$|[]`, "\n", ""},
		{`^a{,2}\c$`, `a{,2}\c`, "aa"},
		{`^\101\8\0$`, "A8\x00", "A8"},
		{`^(["']?)x\1$`, `"x"`, `"x'`},
		{`^(.)\1+$`, "aaa", "aab"},
		{`^(?:(a)|b)+\1$`, "ab", "aba"},
		{`(?=(a.))\1b`, "a b", "ab"},
		{`(?i:x|[a-z])b`, "xAb", "xAB"},
		{`(?<=\1(a))b`, "aab", "ab"},
		{`^(?!.*--force)push`, "push origin", "push --force"},
		{`^(?i:ç[k-s](?-i:a))$`, "ÇKa", "Ç\u212aa"},
		{`^(?i:[^a])$`, "b", "A"},
		{`(?m:^b$)`, "a\rb\u2029", "ab"},
		{`^(?s:.).$`, "\na", "a\n"},
		{`^(?:(?<x>a)|(?<x>b))\k<x>$`, "bb", "ba"},
	} {
		compiled := mustCompile(t, c.pattern)
		for text, want := range map[string]bool{c.yes: true, c.no: false} {
			if got, err := compiled.Match(text); got != want || err != nil {
				t.Errorf("%q on %q: %v, %v", c.pattern, text, got, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, patterns := range map[error][]string{
		fault.Input: {`(?i)a`, `(`, `)`, `[`, `\`, `a**`, `a++`, `^*`, `{1}`, `a{2,1}`, `[b-a]`, `(?<=a)+`, `(?>a)`, `(?#a)`, `(?P<a>b)`, `(?-:a)`,
			`(?ii:a)`, `(?i-i:a)`, `(?<a>.)(?<a>.)`, `(?<a>(?<a>.)|b)`, `(?<1>.)`, `(?<a>.)\k<b>`, `(?<a>.)\k`, "\xff"},
		ErrUnsupported: {`(a*)*\1`, `(?i:(a)\1)`, `(?=((?:|a)*))\1`},
		fault.Limit: {strings.Repeat("a", maxSize+1), strings.Repeat("(", maxDepth+1) + strings.Repeat(")", maxDepth+1),
			`a{99999999999999999999}`, `((a{999}){999}){999}`},
	} {
		for _, pattern := range patterns {
			if _, err := Compile(pattern); !errors.Is(err, want) {
				t.Errorf("%.40q: got %v, want %v", pattern, err, want)
			}
		}
	}
}

func TestUnknownAnswersAreErrors(t *testing.T) {
	if _, err := mustCompile(t, `^(a|aa)+$`).Match(strings.Repeat("a", 200) + "b"); !errors.Is(err, fault.Limit) {
		t.Errorf("a match without end gave %v", err)
	}
	if _, err := mustCompile(t, `.`).Match("\xff"); !errors.Is(err, fault.Input) {
		t.Errorf("bytes that are not UTF-8 gave %v", err)
	}
	testhost.Eventually(t, "the clock has stopped", func() bool {
		stacks := make([]byte, 1<<20)
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "regexp2")
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, pattern := range []string{`^(status|log|diff)( |$)`, `\bpush\b.*--force`, `^[\w ./-]+$`} {
		compiled := mustCompile(b, pattern)
		b.Run(pattern, func(b *testing.B) {
			for b.Loop() {
				_, _ = compiled.Match("push origin main --force")
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		mustCompile(b, `^(status|log|diff)( [\w./-]+)*$`)
	}
}
