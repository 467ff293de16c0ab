package patch

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/creel/creel/internal/fault"
)

func applyOne(input, file string) (string, error) {
	ops, err := Parse([]byte(input))
	if err != nil {
		return "", err
	}
	if len(ops) != 1 {
		return "", fmt.Errorf("%d ops", len(ops))
	}
	result, err := ops[0].Apply("f", []byte(file))
	return string(result), err
}

func update(hunks string) string {
	return "*** Begin Patch\n*** Update File: f\n" + hunks + "*** End Patch\n"
}

func unified(hunks string) string { return "--- a/f\n+++ b/f\n" + hunks }

const (
	twins     = "def one():\n  x\n  return\ndef two():\n  x\n  return\n"
	classes   = "class A:\n def run():\n  x\nclass B:\n def run():\n  x\n"
	noNewline = "\\ No newline at end of file\n"
)

func TestApply(t *testing.T) {
	simple := update("@@\n-a\n+b\n")
	for _, c := range []struct{ name, patch, file, want string }{
		{"no @@", update(" a\n-b\n+c\n"), "a\nb\n", "a\nc\n"},
		{"here-document", "apply_patch <<'EOF'\n" + simple + "EOF\n", "a\n", "b\n"},
		{"fence and prose", "Here:\n```diff\n" + simple + "```\n- done\n", "a\n", "b\n"},
		{"CRLF patch", strings.ReplaceAll(simple, "\n", "\r\n"), "a\n", "b\n"},
		{"BOM patch", bom + simple, "a\n", "b\n"},
		{"UTF-16 patch", string(UTF16LE.encode(simple)), "a\n", "b\n"},
		{"blank context", update("@@\n a\n\n-b\n+c\n\n"), "a\n\nb\nz\n", "a\n\nc\nz\n"},
		{"phantom last line", update("@@\n-a\n+b\n \n"), "a\n", "b\n"},
		{"anchor", update("@@ def two():\n-  x\n+  y\n"), twins, strings.Replace(twins, "two():\n  x", "two():\n  y", 1)},
		{"partial anchor", update("@@ def one\n-  x\n+  y\n"), twins, strings.Replace(twins, "x", "y", 1)},
		{"anchor as context", update("@@ a\n a\n-b\n"), "a\nb\n", "a\n"},
		{"anchor repeated", update("@@ f\n-a\n+A\n@@ f\n-c\n+C\n"), "f\na\nb\nc\n", "f\nA\nb\nC\n"},
		{"nested anchors", update("@@ class B:\n@@ def run():\n-  x\n+  y\n"), classes, classes[:len(classes)-2] + "y\n"},
		{"insert at anchor", update("@@ a\n+x\n"), "a\nb\n", "a\nx\nb\n"},
		{"order settles twins", update("@@\n-x\n+1\n@@\n-x\n+2\n"), "x\nx\n", "1\n2\n"},
		{"shared context", update("@@\n-a\n+A\n b\n@@\n b\n-c\n+C\n"), "a\nb\nc\n", "A\nb\nC\n"},
		{"append", update("@@\n+z\n*** End of File\n"), "a\n", "a\nz\n"},
		{"append unended", update("@@\n+z\n"), "a\r\nb", "a\r\nb\r\nz"},
		{"append to empty", update("@@\n+z\n"), "", "z\n"},
		{"end of file", update("@@\n-x\n+y\n*** End of File\n"), "x\nx\n", "x\ny\n"},
		{"last line removed", update("@@\n-b\n"), "a\nb", "a"},
		{"trailing space kept", update("@@\n a\n-b\n+c\n"), "a \nb\t\n", "a \nc\n"},
		{"exact before loose", simple, "a \na\n", "a \nb\n"},
		{"mixed ends", update("@@\n a\n-b\n+B\n c\n+d\n"), "a\r\nb\nc\r\n", "a\r\nB\nc\r\nd\r\n"},
		{"BOM file", simple, bom + "a\n", bom + "b\n"},
		{"UTF-16 file", simple, string(UTF16BE.encode("a\r\n")), string(UTF16BE.encode("b\r\n"))},
		{"Latin-1", update("@@\n \ufffd\n-caf\ufffd 1\n+caf\ufffd 2\n"), "\xe0\ncaf\xe9 1\n", "\xe0\ncaf\xe9 2\n"},
		{"directives as text", update("@@\n *** End Patch\n+*** Add File: x\n"), "*** End Patch\n", "*** End Patch\n*** Add File: x\n"},
		{"add", "*** Begin Patch\n*** Add File: f\n+a\n\n+\n\n*** End Patch", "", "a\n\n\n"},
		{"add empty", "*** Begin Patch\n*** Add File: f\n*** End Patch", "", ""},

		{"stated line settles twins", unified("@@ -2 +2 @@\n-x\n+y\n"), "x\nx\nx\n", "x\ny\nx\n"},
		{"shifted", unified("@@ -40,2 +40,2 @@\n a\n-b\n+c\n"), "z\na\nb\n", "z\na\nc\n"},
		{"drift", unified("@@ -1 +1 @@\n-a\n+A\n@@ -2 +2 @@\n-x\n+y\n"), "z\na\nx\nx\n", "z\nA\ny\nx\n"},
		{"counted too few", unified("@@ -1,1 +1,1 @@\n a\n-b\n+c\n d\n\n"), "a\nb\nd\n", "a\nc\nd\n"},
		{"counted too many", unified("@@ -1,9 +1,9 @@\n-a\n+b\n\n"), "a\nz\n", "b\nz\n"},
		{"no numbers", unified("@@ ... @@\n-a\n+b\n"), "z\na\n", "z\nb\n"},
		{"no context", unified("@@ -0,0 +1 @@\n+0\n@@ -1,0 +3 @@\n+x\n"), "a\nb\n", "0\na\nx\nb\n"},
		{"newline added", unified("@@ -1 +1 @@\n-a\n" + noNewline + "+a\n"), "a", "a\n"},
		{"newline removed", unified("@@ -1 +1 @@\n-a\n+a\n" + noNewline), "a\n", "a"},
		{"newline not mentioned", unified("@@ -1 +1 @@\n-a\n+b\n"), "a", "b"},
		{"LF diff, CRLF file", unified("@@ -1 +1,2 @@\n a\n+b\n"), "a\r\n", "a\r\nb\r\n"},
		{"line ends changed", unified("@@ -1 +1 @@\n-a\r\n+a\n"), "a\r\n", "a\n"},
		{"BOM in the diff", unified("@@ -1 +1 @@\n-" + bom + "a\n+" + bom + "b\n"), bom + "a\n", bom + "b\n"},
		{"SQL comments", unified("@@ -1,2 +1,2 @@\n--- a\n+++ b\n z\n"), "-- a\nz\n", "++ b\nz\n"},
		{"mail", "From 1 Mon\nSubject: x\n\n- why\n---\n f | 2 +-\n\n" + unified("@@ -1 +1 @@\n-a\n+b\n") + "-- \n2.39.5\n\n", "a\n", "b\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := applyOne(c.patch, c.file); err != nil || got != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestApplyRefused(t *testing.T) {
	for _, c := range []struct{ name, patch, file, want string }{
		{"empty", "", "", "names no file"},
		{"empty envelope", "*** Begin Patch\n*** End Patch\n", "", "names no file"},
		{"cut short", "*** Begin Patch\n*** Add File: f\n+a\n", "", "cut short"},
		{"unknown directive", "*** Begin Patch\n*** Rename File: f\n*** End Patch", "", "line 2 of the patch"},
		{"no path", "*** Begin Patch\n*** Delete File: \n*** End Patch", "", "path is missing"},
		{"no hunks", update(""), "", "has no hunks"},
		{"add without +", "*** Begin Patch\n*** Add File: f\n+a\n b\n*** End Patch", "", "line 4 of the patch"},
		{"line without sign", update("@@\na\n-b\n"), "", "line 4 of the patch"},
		{"formats mixed", update("@@\n-a\n") + unified("@@\n-a\n"), "", "do not mix"},
		{"twins", update("@@\n-  x\n+  y\n"), twins, "at lines 2 and 5"},
		{"twin anchors", update("@@ def run():\n-  x\n+  y\n"), classes, "at lines 3 and 6"},
		{"twin insertions", update("@@ a\n+x\n"), "a\na\n", "more than one place"},
		{"three places, two hunks", update("@@\n-x\n@@\n-x\n"), "x\nx\nx\n", "more than one place"},
		{"anchor out of order", update("@@ b\n-y\n@@ a\n-x\n"), "a\nx\nb\ny\nx\n", "order of the file"},
		{"unknown anchor", update("@@ def on\n-  x\n"), twins, `No line holds "def on"`},
		{"indentation counts", update("@@\n def one():\n-x\n"), twins, "only in indentation"},
		{"part of a line", update("@@\n-b\n"), "ab\n", "does not fit"},
		{"out of order", update("@@\n-b\n@@\n-a\n"), "a\nb\n", "order of the file"},
		{"not at the end", update("@@\n-a\n*** End of File\n"), "a\nb\n", "end of the file"},
		{"shifted twins", unified("@@ -9 +9 @@\n-  x\n+  y\n"), twins, "at lines 2 and 5"},
		{"shifted twin blocks", unified("@@ -8 +8 @@\n-a\n@@ -9 +8 @@\n-b\n"), "a\nb\na\nb\n", "more than one place"},
		{"insertion past the end", unified("@@ -9,0 +10 @@\n+x\n"), "a\n", "no context"},
		{"broken hunk", unified("@@ -1,3 +1,3 @@\n-a\nb\n-c\n"), "a\nb\nc\n", "line 6 of the patch"},
		{"other content deleted", "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", "a\nb\n", "does not list"},
		{"binary", "diff --git a/p.png b/p.png\nindex 1..2 100644\nGIT binary patch\nliteral 1\n", "", "binary patch cannot be applied (p.png)"},
		{"binary by diff", "Binary files a/p.png and b/p.png differ\n", "", "p.png"},
		{"link", "diff --git a/l b/l\nnew file mode 120000\n", "", "symbolic link"},
		{"submodule", "diff --git a/s b/s\nindex 1..2 160000\n", "", "submodule"},
		{"merge", "diff --cc f\n", "", "merge"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := applyOne(c.patch, c.file)
			wantInputError(t, err, c.want)
		})
	}
}

func TestNames(t *testing.T) {
	const hunk, epoch = "\n@@ -1 +1 @@\n-a\n+b\n", "\t1970-01-01 00:00:00.000000000 +0000"
	for input, want := range map[string]string{
		"--- x\n+++ x" + hunk:                                  `0 "x" []`,
		"--- x.orig\t2024-01-01\n+++ x\t2024-01-02" + hunk:     `0 "x" [x.orig]`,
		"--- old/d/x\n+++ new/d/x" + hunk:                      `0 "d/x" [new/d/x old/d/x]`,
		"--- /dev/null\n+++ b/x y\t\n@@ -0,0 +1 @@\n+a\n":      `1 "x y" []`,
		"--- o/x" + epoch + "\n+++ n/x\n@@ -0,0 +1 @@\n+a\n":   `1 "x" [n/x o/x]`,
		"--- o/x\n+++ n/x" + epoch + "\n@@ -1 +0,0 @@\n-a\n":   `2 "x" [n/x o/x]`,
		"diff --git a/x a/x\n--- a/x\n+++ a/x" + hunk:          `0 "a/x" []`,
		"diff --git i/x w/x\n--- i/x\n+++ w/x" + hunk:          `0 "x" []`,
		`diff --git "a/\303\251\t" "b/\303\251\t"` + hunk:      `0 "é\t" []`,
		"diff --git a/x b/y b/x b/y\ndeleted file mode 100644": `2 "x b/y" []`,
	} {
		ops, err := Parse([]byte(input))
		if err != nil {
			t.Errorf("%q: %v", input, err)
		} else if got := fmt.Sprintf("%d %q %v", ops[0].Action, ops[0].Path, ops[0].Others); got != want {
			t.Errorf("%q: got %s, want %s", input, got, want)
		}
	}
}

// With a search that restarts at each line, these would cost the product of the two sizes.
func TestRepeatedLines(t *testing.T) {
	const line = "the same line, again and again\n"
	file := strings.Repeat(line, 60_000) + "end\n"
	context := strings.Repeat(" "+line, 30_000)
	if got, err := applyOne(update("@@\n"+context+"-end\n"), file); err != nil || got+"end\n" != file {
		t.Errorf("patch: %v", err)
	}
	_, err := Edit("f", []byte(file), pairs(strings.Repeat(line, 30_000)+"and\n", ""), 1000)
	wantInputError(t, err, "closest lines")
}

func FuzzPatch(f *testing.F) {
	f.Add(update("*** Move to: g\n@@ a\n@@ b\n c\n-d\n+e\n\n@@\n+f\n*** End of File\n"), "a\nb\nc\r\nd")
	f.Add("*** Begin Patch\r\n*** Add File: f\r\n+a\r\n*** Delete File: g\r\n*** End Patch", "")
	f.Add(unified("@@ -1,2 +1,2 @@\n a\n-b\n"+noNewline+"+c\n@@ -2,0 +3 @@\n+d\n"), bom+"a\nb")
	f.Add("diff --git a/f b/g\nnew mode 100755\ncopy from f\ncopy to \"g\\t\"\n"+unified("@@\n-\ufffd x\n+\ufffd y\n"), "\xe9 x\n")
	f.Fuzz(func(t *testing.T, input, file string) {
		check := func(err error) {
			if typed, ok := errors.AsType[*fault.Error](err); err != nil && (!ok || typed.Fix == "") {
				t.Fatalf("an error without a fix: %v", err)
			}
		}
		ops, err := Parse([]byte(input))
		check(err)
		for _, op := range ops {
			if op.Path == "" {
				t.Fatal("an op without a path")
			}
			_, err := op.Apply("f", []byte(file))
			check(err)
		}
		old, replacement, _ := strings.Cut(input, "\n+")
		_, err = Edit("f", []byte(file), pairs(old, replacement), 100)
		check(err)
		if same, _, err := Overwrite("f", []byte(file), []byte(Shown(EncodingOf([]byte(file)).decode([]byte(file))))); err != nil || string(same) != file {
			t.Fatalf("writing what was read gives %q, %v", same, err)
		}
	})
}
