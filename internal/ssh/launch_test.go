package ssh_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/progress"
	"github.com/creel/creel/internal/testhost"
)

func TestTheGuestIsUploadedOnceAndEachDialIsOneLogin(t *testing.T) {
	r := newRig(t, profile(t, "umask 027; export TMPDIR=/nonexistent"))
	var told, asked []string
	guest := r.Guest
	r.Guest = func(ctx context.Context, arch string) (string, error) {
		asked = append(asked, arch)
		return guest(ctx, arch)
	}
	for range 2 {
		ctx, cancel := context.WithCancel(progress.With(t.Context(), func(step string) { told = append(told, step) }))
		conn, err := r.Dial(ctx)
		must(t, err)
		cancel()
		_, err = conn.Read(make([]byte, 1))
		must(t, err)
		conn.Close()
	}
	testhost.Equal(t, len(told), 1)
	testhost.Equal(t, asked[0], runtime.GOARCH)
	testhost.Equal(t, r.server.Logins(), 2)

	_, started := r.dial()
	path := fmt.Sprintf("%s/.guest/%.16x/creel-guest", r.root, sha256.Sum256([]byte(echoGuest)))
	testhost.Equal(t, strings.Join(started, " "), path+" attend "+r.root+" 0027 ")
	testhost.Equal(t, permissions(t, r.root), 0o700)

	must(t, os.Truncate(path, 3)) // as after a power cut
	r.dial()
	testhost.Equal(t, testhost.Read(path), echoGuest)
}

func TestShells(t *testing.T) {
	for name, lines := range map[string]func(t *testing.T) string{
		"tcsh": func(t *testing.T) string { return "exec " + lookPath(t, "tcsh") + ` -c "$SSH_ORIGINAL_COMMAND"` },
		"bash as sh": func(t *testing.T) string {
			return `SSH_ORIGINAL_COMMAND=$(echo "$SSH_ORIGINAL_COMMAND" | sed 's,/bin/sh,` + lookPath(t, "bash") + ` --norc --posix,g')`
		},
		"busybox alone": func(t *testing.T) string {
			bin := t.TempDir()
			run(t, lookPath(t, "busybox"), "--install", "-s", bin)
			return "PATH=" + bin + `; SSH_ORIGINAL_COMMAND=$(echo "$SSH_ORIGINAL_COMMAND" | sed 's,/bin/sh,sh,g')`
		},
		"noisy": func(*testing.T) string {
			return `seq 20000; seq 20000 >&2; echo "$SSH_ORIGINAL_COMMAND"; head -c 70000 /dev/zero; printf '\006no newline'`
		},
		"draining": func(*testing.T) string { return "timeout 0.2 cat >/dev/null" },
	} {
		t.Run(name, func(t *testing.T) {
			banner := t.TempDir() + "/banner"
			testhost.Write(t, banner, "Permission denied (to intruders)\n")
			r := newRig(t, profile(t, lines(t)), "Banner "+banner)
			r.useLargeGuest()
			const odd = `/it's a "$root" \n* %d ü!`
			r.Root = "~" + odd + "/"
			for range 2 {
				_, started := r.dial()
				testhost.Equal(t, started[2], r.server.Home+odd)
			}
			must(t, os.Chmod(r.server.Home+odd, 0o707))
			r.fails(fault.Policy, "writable by other users")
		})
	}
}

func TestAnInterruptedUploadIsHarmless(t *testing.T) {
	r := newRig(t)
	r.useLargeGuest()
	r.server.CutAfter(3 << 20)
	r.fails(fault.Sandbox, "was lost while Creel was uploading")
	testhost.Eventually(t, "the part is removed", func() bool { return names(r.root+"/.guest") == "" })
	r.dial()
}

func TestUploadsAtOnce(t *testing.T) {
	r := newRig(t)
	r.useLargeGuest()
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if conn, err := r.Dial(t.Context()); err != nil {
				t.Error(err)
			} else {
				conn.Close()
			}
		})
	}
	all.Wait()
	_, started := r.dial()
	testhost.Equal(t, names(r.root+"/.guest"), folderOf(started[0]))
}

func TestOnlyGuestsUnusedForWeeksAreRemoved(t *testing.T) {
	r := newRig(t)
	_, started := r.dial()
	guests, own := r.root+"/.guest/", folderOf(started[0])
	for _, name := range []string{"old/creel-guest", "recent/creel-guest", "running/other", "upload-left"} {
		testhost.Write(t, guests+name, "")
	}
	run(t, "cp", lookPath(t, "sleep"), guests+"running/creel-guest")
	running := exec.CommandContext(t.Context(), guests+"running/creel-guest", "600")
	running.Args[0] = "sleep"
	must(t, running.Start())
	t.Cleanup(func() { _ = running.Wait() })
	for name, days := range map[string]int{own: 30, "old": 30, "recent": 10, "running": 30, "upload-left": 30} {
		must(t, os.Chtimes(guests+name, time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	r.dial()
	testhost.Equal(t, names(guests), own+" recent running")

	r.useGuest(echoGuest + "# a later build\n")
	r.dial()
	testhost.Contains(t, names(guests), own)
}

func TestRoots(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ setup, refusal string }{
		{"chmod 1777 a", ""},
		{"mkdir -m 755 a/root", ""},
		{"mv a real; ln -s ./real/../real b; ln -s $PWD/b a", ""},
		{"mkdir b; ln -s ../b a/root", "a/root is a symbolic link"},
		{"ln -s ../nowhere a/root", "a/root is a symbolic link"},
		{"mkdir b a/root; ln -s ../../b a/root/.guest", ".guest is a symbolic link"},
		{"mkdir -m 770 a/root", "a/root is writable by other users"},
		{"mkdir -m 1777 a/root", "a/root is writable by other users"},
		{"mkdir a/root; mkdir -m 702 a/root/.guest", ".guest is writable by other users"},
		{"chmod 777 a", "a is writable by other users, who could swap"},
		{"mv a real; mkdir -m 777 b; ln -s ../real b/c; ln -s b/c a", "b is writable by other users, who could swap"},
		{"chmod 775 a; chgrp 54321 a", "a is writable by other users, who could swap"},
		{"mkdir a/root; chown 54321 a/root", "a/root is owned by another user"},
		{"mkdir -p a/root/.guest; chown 54321 a/root/.guest", ".guest is owned by another user"},
		{"chown 54321 a", "a is owned by another user, who could swap"},
		{"mv a real; ln -s real a; chown -h 54321 a", "a is owned by another user, who could swap"},
	} {
		if strings.Contains(c.setup, "54321") && os.Getuid() != 0 {
			continue // only root can give a file away
		}
		dir := t.TempDir()
		run(t, "sh", "-ec", `umask 022; cd "$0"; mkdir a; `+c.setup, dir)
		if r.Root = dir + "/a/root"; c.refusal != "" {
			r.fails(fault.Policy, c.refusal, "sandbox.ssh.workspaceRoot")
			continue
		}
		_, started := r.dial()
		resolved, err := filepath.EvalSymlinks(r.Root)
		must(t, err)
		testhost.Equal(t, started[2], resolved)
	}

	r.Root = r.server.IdentityFile + "/root"
	r.fails(fault.Sandbox, "is not a folder")
	must(t, os.Symlink("loop", r.server.Home+"/loop"))
	r.Root = "~/loop/root"
	r.fails(fault.Sandbox, "too many levels")
	for _, r.Root = range []string{"", "/", "~", "~/..", "relative", "~other/x"} {
		r.fails(fault.Input, "sandbox.ssh.workspaceRoot")
	}
}

func TestDisks(t *testing.T) {
	testhost.Need(t, "unshare", "mount")
	if output, err := exec.Command("unshare", "-Urm", "true").CombinedOutput(); err != nil {
		testhost.Lacks(t, "cannot make a user namespace: %s", output)
	}
	for mount, part := range map[string]string{"noexec": "mounted noexec", "size=1m": "is full", "ro": "Read-only file system"} {
		t.Run(mount, func(t *testing.T) {
			// In the namespace, root's folders seem to be a stranger's unless the test runs as root.
			bin := t.TempDir()
			testhost.Write(t, bin+"/ls", "#!/bin/sh\n"+lookPath(t, "ls")+` "$@" | sed 's/ 65534 / 0 /'`)
			r := newRig(t, profile(t, "PATH="+bin+`:$PATH exec unshare -Urm sh -c 'mount -t tmpfs -o mode=700,`+mount+` none "$HOME" && eval "$SSH_ORIGINAL_COMMAND"'`))
			r.useLargeGuest()
			r.fails(fault.Sandbox, part, "sandbox.ssh.workspaceRoot")
		})
	}
}

func TestHostsThatCannotServe(t *testing.T) {
	uname := func(says string) string {
		bin := t.TempDir()
		testhost.Write(t, bin+"/uname", "#!/bin/sh\necho "+says)
		return "PATH=" + bin + ":$PATH"
	}
	for name, c := range map[string]struct {
		profile string
		parts   []string
	}{
		"mac":      {uname("Darwin arm64"), []string{`"Darwin"`, "needs Linux", "sandbox.ssh.target"}},
		"cpu":      {uname("Linux s390x"), []string{`"s390x" CPU`, "sandbox.ssh.target"}},
		"no uname": {uname(""), []string{"`uname` does not work"}},
		"no tools": {uname("Linux x86_64") + `; PATH=${PATH%%:*}; exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"`, []string{"has no `cat`"}},
		"nologin":  {"echo This account is currently not available.; exit 1", []string{"no usable shell", "currently not available", "sandbox.ssh.target"}},
		"forced":   {"exec true", []string{"forced command"}},
		"no input": {"exec </dev/null", []string{"swallows the input"}},
		"reads":    {"cat >/dev/null", []string{"hangs or waits for input"}},
		"floods":   {`exec yes "$(printf '\033[2J')"`, []string{"keeps printing", `\x1b[2J`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, profile(t, c.profile))
			r.Identity = testhost.Read(r.IdentityFile)
			if name == "reads" {
				r.Hurry()
			}
			r.fails(fault.Sandbox, c.parts...)
		})
	}
}

func TestAGuestThatDoesNotComeUp(t *testing.T) {
	r := newRig(t)
	r.useGuest("#!/bin/sh\necho no room >&2; exit 3")
	r.fails(fault.Sandbox, "did not start", "status 3", "no room")

	r.useGuest(echoGuest)
	_, started := r.dial()
	must(t, os.Chmod(started[0], 0o600))
	r.fails(fault.Sandbox, "programs cannot be run")

	r.Guest = func(context.Context, string) (string, error) {
		return "", fault.Limit.Errorf("no compiler").WithFix("get one")
	}
	r.fails(fault.Limit, "no compiler")
}
