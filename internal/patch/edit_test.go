package patch

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/creel/creel/internal/fault"
)

// TestMain fixes the seed of the property tests; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func pairs(texts ...string) (edits []Replacement) {
	for pair := range slices.Chunk(texts, 2) {
		edits = append(edits, Replacement{pair[0], pair[1]})
	}
	return edits
}

func wantInputError(t *testing.T, err error, parts ...string) {
	t.Helper()
	typed, ok := errors.AsType[*fault.Error](err)
	if !ok || typed.Kind != fault.Input || typed.Fix == "" {
		t.Fatalf("got %v, want an input error with a fix", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}

func TestEdit(t *testing.T) {
	wide := func(e Encoding, text string) string { return string(e.encode(text)) }
	for _, c := range []struct {
		name, file string
		edits      []Replacement
		want       string
	}{
		{"against the original", "a b c", pairs("c", "a", "a", "b", "b", "c"), "b c a"},
		{"adjacent", "ab", pairs("a", "1", "b", "2"), "12"},
		{"everything", "a\n", pairs("a\n", ""), ""},
		{"no final newline", "a\nb", pairs("b", "c\nd"), "a\nc\nd"},
		{"LF text in CRLF", "a\r\nb\r\nc\r\n", pairs("a\nb", "a\nx\ny"), "a\r\nx\r\ny\r\nc\r\n"},
		{"new lines in CRLF", "a\r\nb", pairs("b", "b\nc"), "a\r\nb\r\nc"},
		{"from a line end", "a\r\nb\r\n", pairs("\nb", ""), "a\r\n"},
		{"CRLF text in LF", "a\nb\n", pairs("a\r\nb", "x\r\ny"), "x\ny\n"},
		{"mixed ends", "a\r\nb\nc\r\nd\n", pairs("a\nb\nc\nd\n", "a\nB\nc\nx\nd\n"), "a\r\nB\nc\r\nx\r\nd\n"},
		{"line ends on request", "a\r\nb\r\n", pairs("a\r\n", "a\n"), "a\nb\r\n"},
		{"lone CR", "a\rb\n", pairs("b", "c"), "a\rc\n"},
		{"BOM", bom + "a\n", pairs("a", "b"), bom + "b\n"},
		{"BOM given", bom + "a\n", pairs(bom+"a", bom+"b"), bom + "b\n"},
		{"UTF-16LE", wide(UTF16LE, "é😀\r\nb\r\n"), pairs("😀\nb", "x\nü"), wide(UTF16LE, "éx\r\nü\r\n")},
		{"UTF-16BE", "\xfe\xff\x00a\x00\n", pairs("a", "b"), "\xfe\xff\x00b\x00\n"},
		{"Latin-1 beside", "\xe9 \xe8 n=1\r\n", pairs("n=1", "n=2"), "\xe9 \xe8 n=2\r\n"},
		{"Latin-1 as shown", "\xe0\r\ncaf\xe9 = 1\r\n", pairs("caf\ufffd = 1", "caf\ufffd = 2"), "\xe0\r\ncaf\xe9 = 2\r\n"},
		{"Latin-1 replaced", "caf\xe9\n", pairs("caf\ufffd", "tea"), "tea\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := Edit("f", []byte(c.file), c.edits, 1000)
			if err != nil || string(got.File) != c.want {
				t.Errorf("got %q, %v; want %q", got.File, err, c.want)
			}
		})
	}
}

func TestEditRefused(t *testing.T) {
	const code = "package main\n\nfunc total(items []int) int {\n\tsum := 0\n\tfor _, n := range items {\n\t\tsum += n \n\t}\n\tlog(\"it’s\u00a0done\")\n\treturn sum\n}"
	for _, c := range []struct {
		name, file string
		edits      []Replacement
		want       []string
	}{
		{"none", "a", nil, []string{"no edits"}},
		{"empty", "a", pairs("a", "b", "", "x"), []string{"edits[1].oldText is empty"}},
		{"several", "x\ny\nx\n", pairs("x", "z"), []string{"2 places", "lines 1, 3"}},
		{"overlapping itself", "aaa", pairs("aa", "b"), []string{"2 places"}},
		{"many", strings.Repeat("x\n", 50), pairs("x", "z"), []string{"more than 10 places", "9, 10, ..."}},
		{"overlap", "1\nabc", pairs("bc", "", "ab", ""), []string{"edits[1] and edits[0] overlap at line 2"}},
		{"typo", code, pairs("func totl(items []int)", ""), []string{"     3| func total(items []int) int {", "Line 3 differs"}},
		{"part of a line", code, pairs("range item {", ""), []string{"Line 5 differs"}},
		{"indentation", code, pairs("{\n    sum := 0\n    for _, n", ""), []string{"Line 4 differs only in indentation (tabs: 1, spaces: 0 in the file, tabs: 0, spaces: 4 given)"}},
		{"trailing space", code, pairs("range items {\n\t\tsum += n\n\t}", ""), []string{"Line 6 differs only in white space at its end", `"\t\tsum += n "`}},
		{"odd space", code, pairs("log(\"it’s done\")", ""), []string{"invisible characters", `\u00a0`}},
		{"quotes", code, pairs("log(\"it's\u00a0done\")", ""), []string{"Line 8 differs only in the kind of quotes"}},
		{"case", code, pairs("return SUM", ""), []string{"Line 9 differs only in upper and lower case"}},
		{"final newline", code, pairs("return sum\n}\n", ""), []string{"Line 10 differs in that the file ends without a line end"}},
		{"past the end", code + "\n", pairs("\treturn sum\n}\n// x\n", ""), []string{"The file ends there"}},
		{"line numbers", code, pairs("4|\tsum := 0\n5|\tfor _, n := range items {", ""), []string{"Line 4 differs"}},
		{"already made", code, pairs("sum := 1", "sum := 0"), []string{"already stands at line 4"}},
		{"unlike", code, pairs("zzzzqqqq", ""), []string{"None of its 10 lines"}},
		{"long line", strings.Repeat("x=1;", 9000) + "callTheThing(42);" + strings.Repeat("y=2;", 9000), pairs("callTheThing(43)", ""), []string{"...", "callTheThing(42)"}},
		{"empty file", "", pairs("a", ""), []string{"is empty"}},
		{"binary", "a\x00b\x00", pairs("ab", ""), []string{"binary"}},
		{"Latin-1 guessed", "un caf\xe9 noir\n", pairs("un café noir", ""), []string{"not UTF-8"}},
		{"untraceable byte", "\xe9 \xe8 1", pairs("\ufffd \ufffd 1", "\ufffd \ufffd 2"), []string{"no telling", "iconv"}},
		{"broken UTF-16", "\xff\xfea\x00\x00\xd8", pairs("a", "b"), []string{"not well formed"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Edit("f", []byte(c.file), c.edits, 1000)
			wantInputError(t, err, c.want...)
			if len(err.Error()) > 2000 {
				t.Errorf("the error has %d bytes", len(err.Error()))
			}
		})
	}
}

func TestEditDiff(t *testing.T) {
	file := []byte("1\n2\n3\n4\n5\n6\n7\n8\n9\nA\nB\nC")
	got, err := Edit("f", file, pairs("1\n2\n", "1\n", "C", "D\nE"), 1000)
	want := "--- f\n+++ f\n@@ -1,5 +1,4 @@\n 1\n-2\n 3\n 4\n 5\n@@ -9,4 +8,5 @@\n 9\n A\n B\n-C\n" + noNewline + "+D\n+E\n" + noNewline
	if err != nil || got.Diff != want || got.DiffCut {
		t.Errorf("got %v, %+v; want\n%s", err, got, want)
	}
	if got, _ := Edit("f", file, pairs("5", strings.Repeat("é", 99)), 50); !got.DiffCut || len(got.Diff) > 50 || Shown(got.Diff) != got.Diff {
		t.Errorf("the cut diff is %q", got.Diff)
	}
}

// The result is the plain replacement, and the diff leads to it.
func TestEditProperty(t *testing.T) {
	filler := rapid.StringOfN(rapid.RuneFrom([]rune("ab\n\n")), 0, 20, -1)
	rapid.Check(t, func(t *rapid.T) {
		var before, after string
		var edits []Replacement
		for i := range rapid.IntRange(1, 2*fewNeedles).Draw(t, "edits") {
			gap := filler.Draw(t, "gap")
			e := Replacement{filler.Draw(t, "left") + fmt.Sprintf("<%d>", i) + filler.Draw(t, "right"), filler.Draw(t, "new")}
			before, after, edits = before+gap+e.OldText, after+gap+e.NewText, append(edits, e)
		}
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		before, after = strings.ReplaceAll("\n"+before, "\n", end), strings.ReplaceAll("\n"+after, "\n", end)
		got, err := Edit("f", []byte(before), edits, 1<<20)
		if err != nil || string(got.File) != after {
			t.Fatalf("got %q, %v; want %q", got.File, err, after)
		}
		if again, err := applyOne(got.Diff, before); err != nil || again != after {
			t.Fatalf("the diff gives %q, %v; want %q\n%s", again, err, after, got.Diff)
		}
	})
}

func TestSearchesAgreeWithBruteForce(t *testing.T) {
	letters := rapid.RuneFrom([]rune("aab"))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(letters, 0, 60, -1).Draw(t, "text")
		needles := rapid.SliceOfN(rapid.StringOfN(letters, 1, 7, -1), 1, 30).Draw(t, "needles")
		sole := soleOccurrencesAtOnce(text, needles)
		for i, needle := range needles {
			var want []int
			for at := range text {
				if strings.HasPrefix(text[at:], needle) {
					want = append(want, at)
				}
			}
			if got := slices.Collect(occurrences(text, needle)); !slices.Equal(got, want) {
				t.Fatalf("%q is at %v, not %v", needle, want, got)
			}
			if len(want) == 1 && sole[i] != want[0] || len(want) != 1 && sole[i] != -1 {
				t.Fatalf("%q is at %v, but its sole place is given as %d", needle, want, sole[i])
			}
		}
	})
}

func TestOverwrite(t *testing.T) {
	for _, c := range []struct{ name, file, content, want, note string }{
		{"plain", "a\n", "b\r\n", "b\r\n", ""},
		{"CRLF as read", "a\r\n", "b\r\n", "b\r\n", ""},
		{"CRLF to LF", "a\r\n", "a\n", "a\n", "had CRLF"},
		{"BOM kept", bom + "a", "b", bom + "b", "BOM"},
		{"BOM not doubled", bom + "a", bom + "b", bom + "b", "BOM"},
		{"only a BOM", bom, "", bom, ""},
		{"emptied", bom + "a", "", "", ""},
		{"UTF-16", "\xff\xfea\x00", "é", "\xff\xfe\xe9\x00", "utf-16le"},
		{"bytes over UTF-16", "\xff\xfea\x00", "\x89PNG", "\x89PNG", ""},
		{"Latin-1 as read", "\xe9 \xe8", "\ufffd \ufffd", "\xe9 \xe8", ""},
		{"Latin-1 changed", "caf\xe9 1", "2 caf\ufffd", "2 caf\xe9", ""},
	} {
		got, note, err := Overwrite("f", []byte(c.file), []byte(c.content))
		if err != nil || string(got) != c.want || !strings.Contains(note, c.note) || c.note == "" && note != "" {
			t.Errorf("%s: got %q, %q, %v; want %q, %q", c.name, got, note, err, c.want, c.note)
		}
	}
	_, _, err := Overwrite("f", []byte("\xe9 \xe8"), []byte("\ufffd"))
	wantInputError(t, err, "not UTF-8")
}
