package files

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

func TestPatch(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after layout
		ops           []string
	}{
		{"twice, once by a link", layout{"f": "1\n", "l": "-> f"}, layout{"f": "3\n", "l": "-> f"}, []string{update("f", "1", "2"), update("l", "2", "3")}},
		{"add, update, move", nil, layout{"d/e/g": "2\n"}, []string{add("f", "1"), update("f", "1", "2"), move("f", "d/e/g")}},
		{"replace", layout{"f": "1\n"}, layout{"f": "2\n"}, []string{remove("f"), add("f", "2")}},
		{"move with a change", layout{"f*": "1\n"}, layout{"g*": "2\n"}, []string{move("f", "g") + "@@\n-1\n+2\n"}},
		{"move onto itself", layout{"d/f": "1\n", "l": "-> d"}, layout{"d/f": "2\n", "l": "-> d"}, []string{move("d/f", "l/f") + "@@\n-1\n+2\n"}},
		{"swap", layout{"a": "A", "b": "B"}, layout{"a": "B", "b": "A"}, []string{move("a", "t"), move("b", "a"), move("t", "b")}},
		{"links themselves", layout{"f": "1", "l": "-> f", "d": "-> gone"}, layout{"f": "1", "m": "-> f"}, []string{move("l", "m"), remove("d")}},
		{"file to directory", layout{"a": "1"}, layout{"a/b": "1"}, []string{move("a", "a/b")}},
		{"link to directory", layout{"d/x": "1", "l": "-> d"}, layout{"d/x": "1", "l/x": "2\n"}, []string{remove("l"), add("l/x", "2")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFolder(t, c.before)
			f.must(f.patch(c.ops...))
			f.holds(c.after)
		})
	}
}

func TestPatchSummary(t *testing.T) {
	f := newFolder(t, layout{"u": "1\n", "same": "1\n", "m": "", "d": ""})
	got, err := f.apply(envelope(add("./n", ""), update("u", "1", "2"), update("u", "2", "3"), update("same", "1", "1"), move("m", "m2"), remove("d")))
	if want := "{Added:[./n] Modified:[u m2] Deleted:[d] Moved:[{From:m To:m2}]}"; err != nil || fmt.Sprintf("%+v", got) != want {
		t.Errorf("got %+v, %v; want %s", got, err, want)
	}
}

func TestFailedPatchChangesNothing(t *testing.T) {
	start := layout{"a": "1\n", "b": "1\n", "c": "1\n", "dangling": "-> gone", "dir/": ""}
	f := newFolder(t, start)
	for last, want := range map[string]string{
		update("missing", "1", "2"): "missing does not exist",
		remove("missing"):           "missing does not exist",
		update("c", "9", "2"):       "does not fit c",
		update("b", "1", "2"):       "earlier in the patch",
		add("c", "x"):               "c already exists",
		add("dangling", "x"):        "already exists",
		add("new/deep/f", "x"):      "already exists",
		add("new/deep", "x"):        "directory",
		add("c/x", "x"):             "not a directory",
		move("a", "c"):              "c already exists",
		remove("dir"):               "directory",
		// Only the last rename finds this out.
		add("new/"+strings.Repeat("n", 256), "x"): "too long",
	} {
		before := f.stat("a")
		f.fails(f.patch(add("new/deep/f", "x"), update("a", "1", "2"), remove("b"), last), fault.Input, want)
		f.holds(start)
		if !sameVersion(before, f.stat("a")) {
			t.Errorf("%q: a is not the file it was", last)
		}
	}
}

func TestPatchHardLinks(t *testing.T) {
	f := newFolder(t, layout{"a": "1\n"})
	f.must(os.Link(f.path("a"), f.path("b")))
	f.fails(f.patch(update("a", "1", "longer"), add("d/"+strings.Repeat("n", 256), "")), fault.Input, "too long")
	f.holds(layout{"a": "1\n", "b": "1\n"})
	f.must(f.patch(update("a", "1", "2"), update("b", "2", "3"), move("a", "c"), move("b", "d")))
	f.holds(layout{"c": "3\n", "d": "3\n"})
	if !os.SameFile(f.stat("c"), f.stat("d")) {
		t.Error("the link is broken")
	}
}

func TestPlainDiffFindsItsFile(t *testing.T) {
	f := newFolder(t, layout{"x": "1\n"})
	_, err := f.apply("--- x\n+++ x.new\n@@ -1 +1 @@\n-1\n+2\n")
	f.must(err)
	f.holds(layout{"x": "2\n"})
}

// Whatever git says turns one tree into another does so here.
func TestPatchAgreesWithGit(t *testing.T) {
	testhost.Need(t, "git")
	names := rapid.SampledFrom([]string{"a", "b c", "é", "q\"t\tab", "d/e", "d/b/f g", "z"})
	line := rapid.SampledFrom([]string{"x\n", "x\n", "y\n", "\n", " \n", "x\r\n", "\r\n", "-- a\n", "++ b\n", "@@ -1 +1 @@\n", "caf\xe9\n", "*** End Patch\n", "\\ x\n", "-- \n", "- \n", "a line that is long enough to be recognised\n"})
	lines := rapid.SliceOfN(line, 0, 30)
	ending := rapid.SampledFrom([]string{"", "", "end", "x\r"})
	start := rapid.SampledFrom([]string{"", "", "", "\ufeff"})
	star := rapid.SampledFrom([]string{"", "", "*"})
	repo := t.TempDir()
	git := func(f *folder, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = f.Workdir, []string{"GIT_DIR=" + repo, "GIT_WORK_TREE=" + f.Workdir, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		f.must(err)
		return string(out)
	}
	git(newFolder(t, nil), "init")
	record := func(f *folder) string {
		git(f, "add", "-A")
		return strings.TrimSpace(git(f, "write-tree"))
	}
	rapid.Check(t, func(r *rapid.T) {
		before, after := layout{}, layout{}
		sources := [][]string{nil}
		for _, name := range rapid.SliceOfNDistinct(names, 1, 5, rapid.ID).Draw(r, "before") {
			sources = append(sources, lines.Draw(r, "lines"))
			before[name+star.Draw(r, "mode")] = start.Draw(r, "start") + strings.Join(sources[len(sources)-1], "") + ending.Draw(r, "ending")
		}
		for _, name := range rapid.SliceOfNDistinct(names, 1, 5, rapid.ID).Draw(r, "after") {
			content := start.Draw(r, "start")
			for _, l := range rapid.SampledFrom(sources).Draw(r, "source") {
				if rapid.IntRange(0, 9).Draw(r, "change") == 9 {
					l = strings.Join(rapid.SliceOfN(line, 0, 2).Draw(r, "new"), "")
				}
				content += l
			}
			after[name+star.Draw(r, "mode")] = content + ending.Draw(r, "ending")
		}
		f := newFolder(t, before)
		diff := git(f, "diff", "-C", "-C", rapid.SampledFrom([]string{"-U1", "-U3"}).Draw(r, "context"), record(f), record(newFolder(t, after)))
		if diff == "" {
			return
		}
		_, err := f.apply(diff)
		got := f.layout()
		maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasSuffix(name, "/") })
		if err != nil || !maps.Equal(got, after) {
			r.Fatalf("%v\ngot  %q\nwant %q\n%q", err, got, after, diff)
		}
	})
}
