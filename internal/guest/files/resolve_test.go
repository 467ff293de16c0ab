package files

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/creel/creel/internal/fault"
)

func TestResolve(t *testing.T) {
	f := newFolder(t, layout{"a/b/file": "", "link": "-> a/b", "loop": "-> loop"})
	for path, want := range map[string]string{
		"": "", ".": "", "new//x/./": "/new/x", "~": "/home", "~/x": "/home/x", "./~/x": "/~/x", "~x": "/~x",
		"link/file": "/link/file", "link/..": "/a", "link/../new": "/a/new", "..x": "/..x", f.path("a/../link"): "/link",
	} {
		if got, err := Resolve(f.Paths, path); err != nil || got != f.Workdir+want {
			t.Errorf("%q: got %q, %v; want %q", path, got, err, f.Workdir+want)
		}
	}
	for path, want := range map[string]string{
		"nothing/../a": "does not exist", "link/file/..": "not a directory", "loop/..": "loop", "a\x00": "NUL", strings.Repeat("a/", 3000): "too long",
	} {
		_, err := Resolve(f.Paths, path)
		f.fails(err, fault.Input, want)
	}
}

func TestResolveAgreesWithTheKernel(t *testing.T) {
	f := newFolder(t, layout{"a/b/f": "", "a/l": "-> ..", "a/b/l": "-> ../l/a", "l": "-> a/b", "f": "-> l/f", "b": "-> nothing"})
	rapid.Check(t, func(t *rapid.T) {
		path := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "l", "..", "b", "f"}), 1, 5).Draw(t, "path"), "/")
		want, kernelErr := os.Stat(f.path(path))
		abs, err := Resolve(f.Paths, path)
		var got os.FileInfo
		if err == nil {
			got, err = os.Stat(abs)
		}
		if (err == nil) != (kernelErr == nil) || err == nil && !os.SameFile(got, want) {
			t.Fatalf("got %q, %v; the kernel says %v", abs, err, kernelErr)
		}
	})
}

func TestWithin(t *testing.T) {
	start := layout{"in/f": "a\n", "in/out": "-> ../inn/f", "in/dir": "-> ../inn", "in/dangling": "-> ../new", "inn/f": "a\n", "alias": "-> in"}
	f := newFolder(t, start)
	f.Within, f.Rule = []string{f.path("alias")}, "tools.fs.workspaceOnly"
	for _, path := range []string{"inn/f", "in/../inn/f", "in/out", "in/dir/f", "in/dir/new/x", "in/dangling"} {
		_, _, err := f.read(path, 0, 0)
		for _, err := range []error{err, f.write(path, "x"), f.edit(path, "a", "b"), f.patch(update(path, "a", "b"))} {
			f.fails(err, fault.Policy, "outside", f.Rule)
		}
	}
	f.fails(f.patch(move("in/f", "moved")), fault.Policy, "outside")
	f.fails(f.patch(move("in/dir", "in/d"), add("in/d/x", "x")), fault.Policy, "outside")
	f.holds(start)
	f.must(f.patch(remove("in/out"), update("in/f", "a", "b"), add("alias/new", "x")))
}
