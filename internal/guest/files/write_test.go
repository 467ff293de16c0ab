package files

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
	"github.com/creel/creel/internal/wire"
)

func TestWriteReplies(t *testing.T) {
	f := newFolder(t, nil)
	write := func(content string, changed, created bool) {
		t.Helper()
		got, err := Write(t.Context(), wire.Write{Paths: f.Paths, Path: "a/b/f"}, []byte(content))
		if want := (wire.WriteReply{Path: f.path("a/b/f"), Changed: changed, Created: created}); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		f.holds(layout{"a/b/f": content})
	}
	defer unix.Umask(unix.Umask(0o027))
	write("", true, true)
	if file, dir := f.stat("a/b/f").Mode(), f.stat("a").Mode().Perm(); file != 0o640 || dir != 0o750 {
		t.Errorf("modes %v and %v do not follow the umask", file, dir)
	}
	write("x\r\n\xff", true, false)
	f.must(os.Chtimes(f.path("a/b/f"), time.Time{}, time.Unix(1000, 0)))
	write("x\r\n\xff", false, false)
	f.must(f.edit("a/b/f", "x", "x"))
	if f.stat("a/b/f").ModTime().Unix() != 1000 {
		t.Error("unchanged content was written")
	}
}

// eachWriter runs a test for each tool that can turn "old\n" into "new\n".
func eachWriter(t *testing.T, test func(t *testing.T, change func(f *folder, path string) error)) {
	for name, change := range map[string]func(*folder, string) error{
		"write": func(f *folder, path string) error { return f.write(path, "new\n") },
		"edit":  func(f *folder, path string) error { return f.edit(path, "old", "new") },
		"patch": func(f *folder, path string) error {
			return f.patch(update(path, "old", "new"), add("x", ""), remove("x"))
		},
	} {
		t.Run(name, func(t *testing.T) { test(t, change) })
	}
}

func TestChangeKeepsEverythingElse(t *testing.T) {
	eachWriter(t, func(t *testing.T, change func(*folder, string) error) {
		long := strings.Repeat("n", 255)
		f := newFolder(t, layout{"f": "old\n", "d/target": "old\n", "link": "-> d/hop", "d/hop": "-> target", "one": "old\n", long: "old\n"})
		f.must(os.Link(f.path("one"), f.path("two")))
		if os.Geteuid() == 0 {
			f.must(os.Chown(f.path("f"), 1234, 5678))
		}
		if err := os.Chmod(f.path("f"), 0o671|os.ModeSetuid); err != nil {
			testhost.Lacks(t, "setuid files cannot be made here: %v", err)
		}
		hasAttributes := unix.Setxattr(f.path("f"), "user.note", []byte("kept"), 0) == nil
		before := f.stat("f")
		for _, path := range []string{"f", "link", "one", long} {
			f.must(change(f, path))
		}
		f.holds(layout{"f": "new\n", "d/target": "new\n", "link": "-> d/hop", "d/hop": "-> target", "one": "new\n", "two": "new\n", long: "new\n"})
		after := f.stat("f")
		if after.Mode() != before.Mode() || status(after).Uid != status(before).Uid || status(after).Gid != status(before).Gid {
			t.Errorf("%+v became %+v", status(before), status(after))
		}
		if os.SameFile(before, after) {
			t.Error("the file was written in place")
		}
		if got, _ := attributes(f.path("f")); hasAttributes && string(got["user.note"]) != "kept" {
			t.Errorf("the attributes are %q", got)
		}
	})
}

func TestWriteThroughDanglingLink(t *testing.T) {
	f := newFolder(t, layout{"link": "-> d/target"})
	_, _, err := f.read("link", 0, 0)
	f.fails(err, fault.Input, "is a link to d/target")
	f.must(f.write("link", "x"))
	f.holds(layout{"link": "-> d/target", "d/target": "x"})
}

func TestOnlyRegularFiles(t *testing.T) {
	f := newFolder(t, layout{"dir/": "", "file": "", "loop": "-> loop"})
	f.must(unix.Mkfifo(f.path("fifo"), 0o666))
	for path, want := range map[string]string{
		"fifo": "FIFO", "/dev/null": "device", "dir": "directory", "new/": "directory", "file/x": "not a directory",
		"loop": "loop", "": "empty", strings.Repeat("n", 256): "too long",
	} {
		_, _, err := f.read(path, 0, 0)
		for _, err := range []error{err, f.write(path, "x"), f.edit(path, "a", "b")} {
			f.fails(err, fault.Input, want)
		}
	}
	f.must(f.patch(remove("fifo")))
	f.holds(layout{"dir/": "", "file": "", "loop": "-> loop"})
}

func TestNearNames(t *testing.T) {
	f := newFolder(t, layout{"src/README.md": "", "src/config.yaml": "", "src/other": ""})
	for path, want := range map[string]string{"src/readme.md": "src/README.md?", "src/config.json": "src/config.yaml?", "sr/other": "src/other?"} {
		f.fails(f.edit(path, "a", "b"), fault.Input, path+" does not exist", "did you mean "+f.path(want))
	}
	f.fails(f.edit("src/unrelated", "a", "b"), fault.Input, "use `ls`")
}

func TestSizeLimit(t *testing.T) {
	f := newFolder(t, layout{"huge": ""})
	f.must(os.Truncate(f.path("huge"), wire.MaxFileBytes+1))
	f.fails(f.edit("huge", "a", "b"), fault.Limit, "64 MiB")
	_, err := Write(t.Context(), wire.Write{Paths: f.Paths, Path: "new"}, make([]byte, wire.MaxFileBytes+1))
	f.fails(err, fault.Limit, "64 MiB")
	f.must(f.patch(move("huge", "moved"), remove("moved")))
	f.holds(layout{})
}

func TestConcurrentEdits(t *testing.T) {
	var before, after string
	for i := range 60 {
		before, after = before+fmt.Sprintf("<%d>\n", i), after+fmt.Sprintf("[%d]\n", i)
	}
	f := newFolder(t, layout{"f": before, "link": "-> f"})
	var wg sync.WaitGroup
	for i := range 60 {
		wg.Go(func() {
			path := []string{"f", "link"}[i%2]
			if err := f.edit(path, fmt.Sprintf("<%d>", i), fmt.Sprintf("[%d]", i)); err != nil {
				t.Error(err)
			}
			if reply, _, err := f.read(path, 0, 0); err != nil || reply.Lines != 60 {
				t.Errorf("a reader saw %+v, %v", reply, err)
			}
		})
	}
	wg.Wait()
	f.holds(layout{"f": after, "link": "-> f"})
}

func TestCommandsChangeIsNotLost(t *testing.T) {
	f := newFolder(t, layout{"f": "old"})
	err := change(t.Context(), f.Paths, func(tree *tree) error {
		e, _, err := tree.find("f", true)
		f.must(err)
		n, err := tree.writable(e)
		f.must(err)
		f.fill(layout{"f": "by a command"})
		_, err = tree.setContent(n, []byte("new"))
		return err
	})
	f.fails(err, fault.Input, "another process")
	f.holds(layout{"f": "by a command"})
}

func TestCancelled(t *testing.T) {
	f := newFolder(t, layout{"f": "old"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, writeErr := Write(ctx, wire.Write{Paths: f.Paths, Path: "f"}, []byte("new"))
	_, _, readErr := Read(ctx, wire.Read{Paths: f.Paths, Path: "f"})
	_, listErr := List(ctx, wire.List{Paths: f.Paths})
	for _, err := range []error{writeErr, readErr, listErr} {
		f.fails(err, fault.Sandbox, "stopped")
	}
	f.holds(layout{"f": "old"})
}
