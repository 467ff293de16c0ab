package files

import (
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

// inNamespace runs the test again in user and mount namespaces of its own, and
// reports whether this is that run.
func inNamespace(t *testing.T) bool {
	const marker = "CREEL_TEST_NAMESPACE"
	if os.Getenv(marker) != "" {
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			testhost.Lacks(t, "mounts are refused here: %v", err)
		}
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", out)
	} else if err != nil || strings.Contains(string(out), "--- SKIP") {
		testhost.Lacks(t, "namespaces are refused here: %v %s", err, out)
	}
	return false
}

func (f *folder) mount(source, target, kind string, flags uintptr, options string) {
	f.Helper()
	f.must(unix.Mount(source, f.path(target), kind, flags, options))
	f.Cleanup(func() { f.must(unix.Unmount(f.path(target), unix.MNT_DETACH)) })
}

func (f *folder) bind(source, target string) { f.mount(f.path(source), target, "", unix.MS_BIND, "") }

// newDisk is newFolder on a file system of its own, of 256 KiB.
func newDisk(t *testing.T, l layout) *folder {
	f := newFolder(t, nil)
	f.mount("tmpfs", "", "tmpfs", 0, "size=256k")
	f.fill(l)
	return f
}

func TestFullDisk(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	f := newDisk(t, layout{"f": "old\n", "one": "old\n", "gone": ""})
	f.must(os.Link(f.path("one"), f.path("two")))
	start, big := f.layout(), strings.Repeat("x", 300<<10)
	for _, err := range []error{
		f.write("f", big), f.write("one", big), f.write("d/new", big),
		f.patch(remove("gone"), update("f", "old", "new"), add("d/e/new", big)),
		f.patch(remove("gone"), update("f", "old", "new"), update("one", "old", big)),
	} {
		f.fails(err, fault.Limit, "no space")
	}
	f.holds(start)
}

func TestProtectedFiles(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	start := layout{"f": "old\n", "gone": "", "guarded": "old\n", "ro/f": "old\n"}
	f := newDisk(t, start)
	for _, path := range []string{"guarded", "ro"} {
		f.bind(path, path)
		f.must(unix.Mount("", f.path(path), "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	}
	first := update("f", "old", "new") + remove("gone") + add("d/new", "")
	for _, path := range []string{"guarded", "ro/f"} {
		for _, err := range []error{
			f.write(path, "old\n"), f.write("ro/d/new", ""), f.edit(path, "old", "new"),
			f.patch(first, update(path, "old", "new")), f.patch(first, remove(path)), f.patch(first, move(path, "moved")), f.patch(first, move("f", "ro/moved")),
		} {
			f.fails(err, fault.Policy, "read-only", "sandbox.protect")
		}
	}
	f.holds(start)
}

func TestOtherMounts(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	f := newDisk(t, layout{"source": "1\n", "point": "", "a/f": "1\n", "b/": "", "other/": "", "run*": "1\n", "link": "-> x"})
	f.bind("source", "point")
	f.bind("a", "b")
	f.mount("tmpfs", "other", "tmpfs", 0, "")
	f.must(f.edit("point", "1", "2"))

	start := f.layout()
	ops := update("point", "2", "3") + update("a/f", "1", "2") + update("b/f", "2", "3") + move("run", "other/d/run") + "@@\n-1\n+2\n" + move("link", "other/link")
	f.fails(f.patch(ops, add("a/new", ""), add("b/new", "")), fault.Input, "already exists")
	f.fails(f.patch(ops, add("z/"+strings.Repeat("n", 256), "")), fault.Input, "too long")
	f.holds(start)
	f.must(f.patch(ops))
	f.holds(layout{"source": "3\n", "point": "3\n", "a/f": "3\n", "b/f": "3\n", "other/d/run*": "2\n", "other/link": "-> x"})
}

// dropCapabilities leaves the test's thread with the rights of an ordinary user.
// The thread ends with the test.
func (f *folder) dropCapabilities() {
	runtime.LockOSThread()
	f.must(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &make([]unix.CapUserData, 2)[0]))
}

func TestPermissions(t *testing.T) {
	eachWriter(t, func(t *testing.T, change func(*folder, string) error) {
		f := newFolder(t, layout{"locked": "old\n", "closed/f": "old\n", "theirs": "old\n", "setuid": "old\n"})
		f.must(errors.Join(os.Chmod(f.path("locked"), 0o444), os.Chmod(f.path("closed"), 0o555), os.Chmod(f.path("theirs"), 0o666)))
		t.Cleanup(func() { f.must(os.Chmod(f.path("closed"), 0o755)) })
		root := os.Geteuid() == 0
		if root {
			f.must(errors.Join(os.Chown(f.path("theirs"), 1234, 1234), os.Chown(f.path("setuid"), 1234, 1234), os.Chmod(f.path("setuid"), 0o666|os.ModeSetuid)))
		}
		owner := status(f.stat("theirs")).Uid
		f.dropCapabilities()

		f.fails(change(f, "locked"), fault.Policy, "permission denied")
		f.fails(f.write("closed/new", ""), fault.Policy, "permission denied")
		f.fails(f.patch(update("theirs", "old", "undone"), remove("closed/f")), fault.Policy, "permission denied")
		if root {
			f.fails(change(f, "setuid"), fault.Policy, "setuid")
		}
		f.must(change(f, "closed/f"))
		f.must(change(f, "theirs"))
		f.holds(layout{"locked": "old\n", "closed/f": "new\n", "theirs": "new\n", "setuid": "old\n"})
		if status(f.stat("theirs")).Uid != owner {
			t.Error("the owner changed")
		}
	})
}

func TestACLs(t *testing.T) {
	// The kernel's form of u::rw-,u:1234:r--,g::r--,m::r--,o::---.
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][3]uint32{{0x01, 6, 0}, {0x02, 4, 1234}, {0x04, 4, 0}, {0x10, 4, 0}, {0x20, 0, 0}} {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, e[0]|e[1]<<16), e[2])
	}
	f := newFolder(t, layout{"with": "old", "d/without": "old"})
	if err := unix.Setxattr(f.path("with"), "system.posix_acl_access", acl, 0); err != nil {
		t.Skipf("no ACLs here: %v", err)
	}
	f.must(unix.Setxattr(f.path("d"), "system.posix_acl_default", acl, 0))
	for _, name := range []string{"with", "d/without"} {
		before, err := attributes(f.path(name))
		f.must(errors.Join(err, f.write(name, "new")))
		after, err := attributes(f.path(name))
		if err != nil || !maps.EqualFunc(before, after, func(a, b []byte) bool { return string(a) == string(b) }) {
			t.Errorf("%s: %q became %q, %v", name, before, after, err)
		}
	}
}

func TestProc(t *testing.T) {
	f := newFolder(t, nil)
	if _, body, err := f.read("/proc/self/status", 0, 1); err != nil || !strings.HasPrefix(body, "Name:") {
		t.Errorf("got %q, %v", body, err)
	}
	f.fails(f.write("/proc/self/comm", "x"), fault.Policy, "kernel")
}
