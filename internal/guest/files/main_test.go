package files

import (
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

// TestMain fixes the umask and the seed of the property tests; -rapid.seed still
// overrides that.
func TestMain(m *testing.M) {
	unix.Umask(0o022)
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// layout maps paths to contents. "-> x" is a link, a path with a final slash an
// empty directory, and one with a final star an executable.
type layout map[string]string

// folder is a working directory that the tools are called in.
type folder struct {
	testing.TB
	wire.Paths
}

func newFolder(t testing.TB, l layout) *folder {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	f := &folder{t, wire.Paths{Workdir: dir, Home: dir + "/home"}}
	f.must(err)
	f.fill(l)
	return f
}

func (f *folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *folder) path(name string) string { return f.Workdir + "/" + name }

func (f *folder) fill(l layout) {
	f.Helper()
	for name, content := range l {
		f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o777))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			f.must(os.Symlink(target, f.path(name)))
		} else if name, ok := strings.CutSuffix(name, "*"); ok {
			f.must(os.WriteFile(f.path(name), []byte(content), 0o777))
		} else if !strings.HasSuffix(name, "/") {
			f.must(os.WriteFile(f.path(name), []byte(content), 0o666))
		}
	}
}

func (f *folder) stat(name string) fs.FileInfo {
	f.Helper()
	info, err := os.Lstat(f.path(name))
	f.must(err)
	return info
}

func (f *folder) layout() layout {
	f.Helper()
	l := layout{}
	f.must(fs.WalkDir(os.DirFS(f.Workdir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		delete(l, filepath.Dir(name)+"/")
		switch {
		case e.IsDir():
			l[name+"/"] = ""
		case e.Type() == fs.ModeSymlink:
			target, err := os.Readlink(f.path(name))
			l[name] = "-> " + target
			return err
		default:
			content, err := os.ReadFile(f.path(name))
			if f.stat(name).Mode()&0o100 != 0 {
				name += "*"
			}
			l[name] = string(content)
			return err
		}
		return nil
	}))
	return l
}

// holds checks the whole folder, so a stray file fails it.
func (f *folder) holds(want layout) {
	f.Helper()
	if got := f.layout(); !maps.Equal(got, want) {
		f.Errorf("the folder holds\n%.200q, want\n%.200q", got, want)
	}
}

func (f *folder) fails(err error, kind fault.Kind, parts ...string) {
	f.Helper()
	typed, ok := errors.AsType[*fault.Error](err)
	if !ok || typed.Kind != kind || typed.Fix == "" {
		f.Fatalf("got %#v, want an error of kind %s with a fix", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			f.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}

func (f *folder) read(path string, offset, limit int) (wire.ReadReply, string, error) {
	reply, body, err := Read(f.Context(), wire.Read{Paths: f.Paths, Path: path, Offset: offset, Limit: limit})
	return reply, string(body), err
}

func (f *folder) write(path, content string) error {
	_, err := Write(f.Context(), wire.Write{Paths: f.Paths, Path: path}, []byte(content))
	return err
}

func (f *folder) edit(path, oldText, newText string) error {
	_, _, err := Edit(f.Context(), wire.Edit{Paths: f.Paths, Path: path, Edits: []wire.Replacement{{OldText: oldText, NewText: newText}}})
	return err
}

func (f *folder) apply(input string) (wire.PatchReply, error) {
	return Patch(f.Context(), wire.Patch{Paths: f.Paths}, []byte(input))
}

// patch applies the ops that add, update, move and remove return.
func (f *folder) patch(ops ...string) error {
	_, err := f.apply(envelope(ops...))
	return err
}

func envelope(ops ...string) string {
	return "*** Begin Patch\n" + strings.Join(ops, "") + "*** End Patch\n"
}

func add(path, line string) string { return "*** Add File: " + path + "\n+" + line + "\n" }
func remove(path string) string    { return "*** Delete File: " + path + "\n" }
func move(from, to string) string  { return "*** Update File: " + from + "\n*** Move to: " + to + "\n" }

func update(path, from, to string) string {
	return "*** Update File: " + path + "\n@@\n-" + from + "\n+" + to + "\n"
}
