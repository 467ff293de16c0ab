package gitrepo

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parseWithGit(data []byte) (entries []Entry, valid bool) {
	cmd := exec.Command("git", "config", "--file", "-", "--list", "-z")
	cmd.Stdin = bytes.NewReader(data)
	out, err := cmd.Output()
	for item := range strings.SplitSeq(string(out), "\x00") {
		if key, value, ok := strings.Cut(item, "\n"); ok {
			entries = append(entries, Entry{key, value})
		} else if key != "" {
			entries = append(entries, Entry{key, "true"})
		}
	}
	return entries, err == nil
}

// The guard's verdict on a file is worth only as much as this agreement.
func TestParseConfigAgreesWithGit(t *testing.T) {
	// Versions of git differ on whether a tab inside a value becomes a space.
	spaces := strings.NewReplacer("\t", " ", "\r", " ")
	same := func(a, b Entry) bool { return a.Key == b.Key && spaces.Replace(a.Value) == spaces.Replace(b.Value) }
	pieces := rapid.SampledFrom([]string{
		"[core]", "[A.b]", `[a "B.\"c"]`, `[a ""]`, "\nkey = ", "\nKey-2=", "\nflag\n", "\n", "\r\n", "value", "value", " ", "\t", "\r",
		`"a ; b"`, `""`, "\\\n", "\\\r\n", `\n`, `\\`, `\"`, "#", ";", `"`, `\`, "[", "]", "=", "\ufeff",
	})
	rapid.Check(t, func(t *rapid.T) {
		data := []byte("[s]k=" + strings.Join(rapid.SliceOfN(pieces, 0, 14).Draw(t, "pieces"), ""))
		got, valid := ParseConfig(data)
		want, wantValid := parseWithGit(data)
		if valid != wantValid || valid && !slices.EqualFunc(got, want, same) {
			t.Fatalf("%q: got %q, %v; git has %q, %v", data, got, valid, want, wantValid)
		}
	})
}

func TestGitReadsWhatFormatConfigWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Entry {
			return Entry{
				rapid.StringMatching(`[ab](\.[A\\" \].#]{0,3})?\.k`).Draw(t, "key"),
				rapid.StringMatching(`[a\\"#; \t\r\n\[é]{0,6}`).Draw(t, "value"),
			}
		}), 1, 4).Draw(t, "entries")
		if got, valid := parseWithGit(FormatConfig(entries)); !valid || !slices.Equal(got, entries) {
			t.Fatalf("git read %q, want %q", got, entries)
		}
	})
}

func TestParseConfigRefusesNUL(t *testing.T) {
	if entries, valid := ParseConfig([]byte("[color \"x\x00\"]\nui = true\n")); valid || entries != nil {
		t.Errorf("got %q, %v", entries, valid)
	}
}
