package ssh_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/ssh"
	"github.com/creel/creel/internal/testhost"
)

// echoGuest says how it was started, on one line, and then sends back what it gets.
const echoGuest = "#!/bin/sh\nprintf '\\006%s\\n' \"$0|$1|$2|$(umask)|$SSH_AUTH_SOCK$SSH_TTY$DISPLAY\"\nexec cat\n"

// rig is a server, and a login that works on it until a test changes either.
type rig struct {
	*ssh.Login
	t      *testing.T
	server *testhost.SSH
	root   string // where Root is at first
}

func newRig(t *testing.T, options ...string) *rig {
	t.Helper()
	server := testhost.StartSSH(t, options...)
	r := &rig{t: t, server: server, root: server.Home + "/.creel/remote", Login: &ssh.Login{
		Program: server.Command, Env: map[string]string{"PATH": os.Getenv("PATH")}, Target: server.Target,
		StrictHostKeyChecking: true, UpdateHostKeys: true, IdentityFile: server.IdentityFile, KnownHostsFile: server.KnownHostsFile,
		Scratch: t.TempDir() + "/scratch", Root: "~/.creel/remote", Keys: "sandbox.ssh",
	}}
	r.useGuest(echoGuest)
	return r
}

func (r *rig) useGuest(content string) {
	path := r.t.TempDir() + "/guest"
	testhost.Write(r.t, path, content)
	r.Guest = func(context.Context, string) (string, error) { return path, nil }
}

// useLargeGuest makes the upload larger than SSH's window.
func (r *rig) useLargeGuest() { r.useGuest(echoGuest + strings.Repeat("\x00\xff\r\n~.", 1<<20)) }

// configure puts lines at the top of the user's ssh_config.
func (r *rig) configure(lines ...string) {
	testhost.Write(r.t, r.server.ClientConfig, strings.Join(lines, "\n")+"\nHost *\n"+testhost.Read(r.server.ClientConfig))
}

// dial returns a connection that carries bytes both ways, and the fields of echoGuest's line.
func (r *rig) dial() (*ssh.Conn, []string) {
	r.t.Helper()
	conn, err := r.Dial(r.t.Context())
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	const probe = "\n~.\x00\x04\r\xff"
	_, err = io.WriteString(conn, probe)
	must(r.t, err)
	var got []byte
	for buffer := make([]byte, 4096); !strings.HasSuffix(string(got), probe); {
		n, err := conn.Read(buffer)
		must(r.t, err)
		got = append(got, buffer[:n]...)
	}
	return conn, strings.Split(strings.TrimSuffix(string(got), "\n"+probe), "|")
}

// fails checks the error of a dial, and that it left no key behind.
func (r *rig) fails(kind fault.Kind, parts ...string) {
	r.t.Helper()
	conn, err := r.Dial(r.t.Context())
	if err == nil {
		conn.Close()
	}
	if !errors.Is(err, kind) || fault.From(err).Fix == "" {
		r.t.Fatalf("got %v, want an error of kind %s with a fix and %q", err, string(kind), parts)
	}
	r.t.Log(err)
	testhost.Contains(r.t, err.Error(), parts...)
	testhost.Equal(r.t, names(r.Scratch), "")
}

// profile gives the option that runs lines before each command, as a profile would.
func profile(t *testing.T, lines string) string {
	path := t.TempDir() + "/shell"
	testhost.Write(t, path, "#!/bin/sh\n"+lines+"\nexec sh -c \"$SSH_ORIGINAL_COMMAND\"\n")
	return "ForceCommand exec '" + path + "'"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", program, err, output)
	}
}

func lookPath(t *testing.T, program string) string {
	t.Helper()
	testhost.Need(t, program)
	path, _ := exec.LookPath(program)
	return path
}

func names(dir string) string {
	entries, _ := os.ReadDir(dir)
	var list []string
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return strings.Join(list, " ")
}

func permissions(t *testing.T, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info.Mode().Perm()
}

// folderOf returns the name of the folder that holds a guest.
func folderOf(guest string) string { return filepath.Base(filepath.Dir(guest)) }
