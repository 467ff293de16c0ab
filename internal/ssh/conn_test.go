package ssh_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/ssh"
	"github.com/creel/creel/internal/testhost"
)

func TestEveryByteArrives(t *testing.T) {
	conn, _ := newRig(t).dial()
	sent, got := make([]byte, 8<<20), make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	go func() { _, _ = conn.Write(sent) }()
	_, err := io.ReadFull(conn, got)
	must(t, err)
	testhost.Equal(t, bytes.Equal(got, sent), true)
}

func TestALostConnectionSaysWhy(t *testing.T) {
	r := newRig(t)
	conn, _ := r.dial()
	r.server.Drop()
	_, err := conn.Read(make([]byte, 1))
	testhost.Equal(t, err, io.EOF)
	testhost.Contains(t, conn.Said(), "closed by remote host")
}

func TestADeadLinkIsNoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Hurry()
	conn, _ := r.dial()
	r.server.SetDelay(time.Hour)
	_, err := conn.Read(make([]byte, 1))
	testhost.Equal(t, err, io.EOF)
	testhost.Contains(t, conn.Said(), "not responding")
}

func TestCancellingEndsAProxyThatWillNot(t *testing.T) {
	r, sleeper := newRig(t), testhost.Sleeper()
	r.configure(`ProxyCommand sh -c 'trap "" HUP TERM; ` + sleeper + `; :'`)
	r.Identity = testhost.Read(r.IdentityFile)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := r.Dial(ctx)
		result <- err
	}()
	testhost.Eventually(t, "the proxy runs", func() bool { return testhost.Processes(sleeper) == 1 })
	cancel()
	testhost.Equal(t, errors.Is(<-result, context.Canceled), true)
	testhost.Equal(t, names(r.Scratch), "")
	testhost.Eventually(t, "the proxy has ended", func() bool { return testhost.Processes(sleeper) == 0 })
}

func TestCloseEndsARead(t *testing.T) {
	r := newRig(t)
	conn, _ := r.dial()
	go conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the read succeeded")
	}
	must(t, conn.Close())
}

func TestACrashEndsSSHAndItsKeysAreSwept(t *testing.T) {
	if dir := os.Getenv("CRASH_IN"); dir != "" {
		login := ssh.Login{Program: dir + "/ssh", Target: "box", Root: "/root", Identity: "key", Scratch: dir + "/scratch"}
		_, err := login.Dial(t.Context())
		t.Fatal(err)
	}
	dir, sleeper := t.TempDir(), testhost.Sleeper()
	testhost.Write(t, dir+"/ssh", "#!/bin/sh\nexec "+sleeper)
	testhost.Write(t, dir+"/scratch/unrelated", "")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "CRASH_IN="+dir)
	must(t, child.Start())
	testhost.Eventually(t, "ssh runs", func() bool { return testhost.Processes(sleeper) == 1 })

	ssh.Sweep(dir + "/scratch")
	folder := dir + "/scratch/" + strings.Fields(names(dir + "/scratch"))[0]
	testhost.Equal(t, permissions(t, folder), 0o700)
	testhost.Equal(t, permissions(t, folder+"/id"), 0o600)

	must(t, child.Process.Kill())
	_ = child.Wait()
	testhost.Eventually(t, "ssh has ended", func() bool { return testhost.Processes(sleeper) == 0 })
	ssh.Sweep(dir + "/scratch")
	testhost.Equal(t, names(dir+"/scratch"), "unrelated")
}
