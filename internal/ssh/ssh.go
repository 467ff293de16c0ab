// Package ssh logs in to a host with the user's own ssh program, so that aliases, ProxyJump
// and the agent work as they do in the user's shell. In that one login it puts Creel's guest
// on the host if it is not there, runs it, and hands over its input and output.
package ssh

import (
	"cmp"
	"context"
	"crypto/rand"
	"path"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
)

// Login is one way to reach a host.
type Login struct {
	Program string            // absolute
	Env     map[string]string // all of ssh's environment
	Target  string            // [user@]host[:port]

	StrictHostKeyChecking, UpdateHostKeys         bool
	IdentityFile, CertificateFile, KnownHostsFile string
	// These hold the contents of the three files, and win over them.
	Identity, Certificate, KnownHosts string
	// Config, if set, is the text of an ssh_config to use in place of the user's. Target is
	// then its alias, and the checking of host keys is left to it.
	Config string

	// Scratch is a private local folder, where data lies in files while ssh logs in.
	Scratch string
	// Root is the remote folder that holds the guest: absolute, or ~/...
	Root string
	// Guest returns the local path of the guest for a CPU, named as by GOARCH.
	Guest func(ctx context.Context, arch string) (path string, err error)
	// Keys is the block of the config that errors point to, as agents.defaults.sandbox.ssh.
	Keys string

	pace time.Duration // tests shorten it
}

// probeEvery is how long a link may be silent before ssh tests it. The other bounds follow from it.
func (l *Login) probeEvery() time.Duration { return cmp.Or(l.pace, 10*time.Second) }

// patience bounds each step of a login. It leaves ssh the time to say why it cannot connect.
func (l *Login) patience() time.Duration { return 5 * l.probeEvery() }

// key names a setting, for a fix. Whoever gives a Config has none of ssh's own.
func (l *Login) key(name string) string {
	if l.Config != "" {
		return l.Keys
	}
	return l.Keys + "." + name
}

// Dial logs in, and returns once the guest is up. ctx bounds only the dial.
func (l *Login) Dial(ctx context.Context) (*Conn, error) {
	if l.Target == "" {
		return nil, fault.Input.Errorf("no host is named to log in to").WithFix("set %s to user@host", l.key("target"))
	}
	if inHome := strings.TrimPrefix(l.Root, "~"); !path.IsAbs(inHome) || path.Clean(inHome) == "/" {
		return nil, fault.Input.Errorf("%q cannot be Creel's folder on a remote host", l.Root).
			WithFix("set %s to a folder such as /srv/creel or ~/creel", l.key("workspaceRoot"))
	}
	files, err := l.openFiles()
	if err != nil {
		return nil, err
	}
	defer files.remove()
	mark := rand.Text()
	conn, err := start(l.Program, l.arguments(files, greeting(mark)), l.environment())
	if err != nil {
		return nil, fault.Sandbox.Errorf("cannot run ssh: %w", err).WithFix("install OpenSSH's client, or set %s to its path", l.key("command"))
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	err = (&handshake{Login: l, conn: conn, mark: mark}).run(ctx, files.remove)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
