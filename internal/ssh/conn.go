package ssh

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// grace is how long ssh, and then its ProxyCommand, has to end by itself.
const grace = time.Second

// Conn is the input and output of the guest on a remote host.
type Conn struct {
	in, out *os.File
	reader  *bufio.Reader // of out; a large read passes it by
	stderr  tail
	broken  atomic.Bool

	stop   context.CancelFunc
	ended  chan struct{}
	status int // ssh's, once ended is closed
}

func start(program string, args, env []string) (*Conn, error) {
	stdin, in, inErr := os.Pipe()
	out, stdout, outErr := os.Pipe()
	said, stderr, saidErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)

	ctx, stop := context.WithCancel(context.Background())
	c := &Conn{in: in, out: out, reader: bufio.NewReaderSize(out, 16<<10), stop: stop, ended: make(chan struct{})}
	ssh := exec.CommandContext(ctx, program, args...)
	ssh.Env, ssh.Dir, ssh.SysProcAttr = env, "/", attributes()
	ssh.Stdin, ssh.Stdout, ssh.Stderr = stdin, stdout, stderr
	ssh.Cancel, ssh.WaitDelay = func() error { return ssh.Process.Signal(syscall.SIGTERM) }, grace

	err := cmp.Or(inErr, outErr, saidErr)
	if err == nil {
		started := make(chan error)
		go c.supervise(ssh, said, started)
		err = <-started
	}
	if err != nil {
		stop()
		closeAll(in, out, said)
		return nil, err
	}
	return c, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// supervise runs ssh, and then ends whatever that started.
func (c *Conn) supervise(ssh *exec.Cmd, said *os.File, started chan<- error) {
	// Linux takes the end of the thread that started a process for its parent's death.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := ssh.Start()
	if started <- err; err != nil {
		return
	}
	defer close(c.ended)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer said.Close()
		_, _ = io.Copy(&c.stderr, said)
	}()
	_ = ssh.Wait() // the status says all
	c.status = ssh.ProcessState.ExitCode()
	if syscall.Kill(-ssh.Process.Pid, syscall.SIGTERM) == nil {
		defer syscall.Kill(-ssh.Process.Pid, syscall.SIGKILL) //nolint:errcheck // most have ended by then
	}
	// A ProxyCommand shares ssh's stderr, so the end of that is the end of both.
	_ = said.SetReadDeadline(time.Now().Add(grace))
	<-drained
}

func (c *Conn) Read(p []byte) (int, error)  { return c.note(c.reader.Read(p)) }
func (c *Conn) Write(p []byte) (int, error) { return c.note(c.in.Write(p)) }

func (c *Conn) note(n int, err error) (int, error) {
	if err != nil {
		c.broken.Store(true)
	}
	return n, err
}

// Close ends ssh and its ProxyCommand at once, without waiting for what was written to arrive.
func (c *Conn) Close() error {
	c.stop()
	closeAll(c.in, c.out)
	<-c.ended
	return nil
}

// Said returns the last that ssh and the remote host wrote to stderr, as plain text.
func (c *Conn) Said() string {
	if c.broken.Load() {
		c.awaitEnd() // the stream may end before ssh says why
	}
	return c.stderr.String()
}

// awaitEnd reports whether ssh has ended, or does so soon.
func (c *Conn) awaitEnd() bool {
	select {
	case <-c.ended:
		return true
	case <-time.After(3 * grace):
		return false
	}
}
