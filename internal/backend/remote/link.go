package remote

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/ssh"
	"github.com/creel/creel/internal/wire"
)

// spareLogin is how long a login that nothing uses is kept for the next thing that will.
const spareLogin = time.Minute

// address says which files a route leads to.
type address struct {
	Target string `json:"target,omitempty"`
	Root   string `json:"root"`

	Gateway   string `json:"gateway,omitempty"`
	Endpoint  string `json:"endpoint,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Sandbox   string `json:"sandbox,omitempty"`
}

func (a address) String() string { return cmp.Or(a.Target, a.Sandbox) }

// route is an address and the way in, less any secret.
type route struct {
	address
	Command               string `json:"command"`
	StrictHostKeyChecking bool   `json:"strictHostKeyChecking,omitempty"`
	UpdateHostKeys        bool   `json:"updateHostKeys,omitempty"`
	IdentityFile          string `json:"identityFile,omitempty"`
	CertificateFile       string `json:"certificateFile,omitempty"`
	KnownHostsFile        string `json:"knownHostsFile,omitempty"`
	// DataFrom names the keys that give data in place of those files, so that two agents' do not share a login.
	DataFrom string `json:"dataFrom,omitempty"`
}

// caller is on whose behalf a login is made.
type caller struct {
	*Host
	env   map[string]string
	agent string
	// untrusted are more paths that a sandbox can write.
	untrusted []string
}

func (b *Backend) callerOf(ctx context.Context, agent string) *caller {
	b.mu.Lock()
	defer b.mu.Unlock()
	if env := backend.Caller(ctx); env != nil {
		b.lastEnv = env
	}
	return &caller{Host: &b.Host, env: b.lastEnv, agent: agent}
}

// settings are the agent's as they are now, or if it is no longer listed, the default agent's.
func (c *caller) settings() (*config.Config, *config.Sandbox, error) {
	loaded, err := c.Config(c.env)
	if err != nil {
		return nil, nil, err
	}
	agent, err := loaded.Agent(c.agent)
	if err != nil {
		if agent, err = loaded.Agent(loaded.DefaultAgent()); err != nil {
			return nil, nil, err
		}
	}
	return loaded, &agent.Sandbox, nil
}

func (c *caller) writable() ([]string, error) {
	paths, err := c.Writable()
	return append(c.untrusted, paths...), err
}

// program finds a command that no sandbox could have written, and the environment to run it in.
func (c *caller) program(command, key string) (program string, env map[string]string, err error) {
	writable, err := c.writable()
	if err != nil {
		return "", nil, err
	}
	program, _ = hostpath.Program(command, c.env["PATH"], writable)
	if strings.Contains(command, "/") {
		if program, err = exec.LookPath(command); err != nil || !hostpath.Avoids(program, writable) {
			program = ""
		}
	}
	if program == "" {
		return "", nil, fault.Sandbox.Errorf("there is no program %q outside the folders that a sandbox can write", command).
			WithFix("install it on PATH, or set %s to its absolute path", key)
	}
	env = map[string]string{}
	maps.Copy(env, c.env)
	var trusted []string
	for _, dir := range filepath.SplitList(env["PATH"]) {
		if hostpath.Avoids(dir, writable) {
			trusted = append(trusted, dir)
		}
	}
	env["PATH"] = strings.Join(trusted, ":")
	return program, env, os.MkdirAll(c.scratch(), 0o700)
}

// link is one login, which all the sandboxes at its address share.
type link struct {
	backend *Backend
	route   route
	// ready is closed once the login has succeeded or failed.
	ready  chan struct{}
	cancel context.CancelFunc
	err    error
	conn   *ssh.Conn
	client *wire.Client

	// Under the backend's lock.
	users int
	spare *time.Timer
}

// connect returns a link that must be released.
func (b *Backend) connect(ctx context.Context, c *caller, r route) (*link, error) {
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return nil, fault.Sandbox.Errorf("Creel is shutting down, so nothing was run").WithFix("make the call again")
	}
	l := b.links[r]
	if l == nil || l.failed() {
		l = &link{backend: b, route: r, ready: make(chan struct{})}
		b.links[r] = l
		// Others may come to wait for it, so it does not end with this caller.
		var dialing context.Context
		dialing, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
		go func() {
			defer close(l.ready)
			l.err = l.dial(dialing, c)
		}()
	}
	l.users++
	b.mu.Unlock()
	select {
	case <-l.ready:
		if l.err == nil {
			return l, nil
		}
		l.release()
		return nil, l.err
	case <-ctx.Done():
		l.release()
		return nil, ctx.Err()
	}
}

func (l *link) failed() bool {
	select {
	case <-l.ready:
		return l.err != nil || l.client.Closed()
	default:
		return false
	}
}

func (l *link) dial(ctx context.Context, c *caller) error {
	login, err := l.backend.provider.login(ctx, c, l.route)
	if err != nil {
		return err
	}
	login.Scratch, login.Root = c.scratch(), l.route.Root
	login.Guest = func(ctx context.Context, arch string) (string, error) {
		writable, err := c.writable()
		if err != nil {
			return "", err
		}
		return c.Guests.Get(ctx, arch, c.env, writable)
	}
	if l.conn, err = login.Dial(ctx); err == nil {
		l.client, err = wire.NewClient(wire.Distant(l.conn))
	}
	return err
}

func (l *link) retain() {
	l.backend.mu.Lock()
	defer l.backend.mu.Unlock()
	l.users++
}

func (l *link) release() {
	b := l.backend
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.users--; l.users > 0 {
		return
	}
	if l.spare != nil {
		l.spare.Stop()
	}
	l.spare = time.AfterFunc(spareLogin, func() {
		b.mu.Lock()
		unused := l.users == 0
		if unused && b.links[l.route] == l {
			delete(b.links, l.route)
		}
		if b.mu.Unlock(); unused {
			l.close()
		}
	})
}

func (l *link) close() {
	l.cancel()
	if <-l.ready; l.client != nil {
		l.client.Close()
	}
}

// explain names the machine in an error, and keeps a lost connection from passing for a lost sandbox.
func (l *link) explain(err error) error {
	if err == nil || errors.Is(err, backend.ErrGone) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if l.client.Closed() {
		return fault.Sandbox.Errorf("the connection to %s was lost (%s), so %w", l.route, cmp.Or(l.conn.Said(), "ssh did not say why"), wire.ErrTurnedAway).
			WithFix("make the call again, which connects again; commands in the background go on")
	}
	failure := fault.From(err)
	return failure.Kind.Errorf("on %s: %s", l.route, failure.Message).WithFix("%s", failure.Fix)
}

// disconnect ends the logins to an address.
func (b *Backend) disconnect(matches func(route) bool) {
	b.mu.Lock()
	var ended []*link
	for r, l := range b.links {
		if matches(r) {
			ended = append(ended, l)
			delete(b.links, r)
		}
	}
	b.mu.Unlock()
	for _, l := range ended {
		l.close()
	}
}

// Close implements backend.Backend.
func (b *Backend) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.disconnect(func(route) bool { return true })
}
