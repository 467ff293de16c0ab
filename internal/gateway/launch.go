package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/socket"
	"github.com/creel/creel/internal/statedir"
	"github.com/creel/creel/internal/statefile"
)

// ErrNotRunning says that a state directory has no gateway.
var ErrNotRunning = errors.New("no gateway is running")

const maxLogBytes = 1 << 20

// Dial connects to the running gateway, of whatever build.
func Dial(ctx context.Context, state statedir.Dir) (*Conn, error) {
	conn, err := socket.Dial(ctx, socketPath(state))
	if socket.NobodyListens(err) {
		return nil, ErrNotRunning
	} else if err != nil {
		return nil, err
	}
	c, err := handshake(conn)
	switch {
	case errors.Is(err, net.ErrClosed):
		return nil, fault.Sandbox.Errorf("the gateway of %s does not answer", state.Own).
			WithFix("it may be suspended; `fuser %s` shows its process, which is safe to kill", filepath.Join(state.Own, "gateway.lock"))
	case errors.Is(err, fault.Sandbox):
		return nil, ErrNotRunning // it was just leaving
	}
	return c, err
}

// hasLeft reports whether a call failed because its gateway stopped after it was dialled.
func hasLeft(err error) bool { return errors.Is(err, errNotSent) || errors.Is(err, ErrWentAway) }

// StatusOf asks the running gateway. One that is stopping counts as not running.
func StatusOf(ctx context.Context, state statedir.Dir) (Status, error) {
	status := Status{StateDir: state.Config}
	c, err := Dial(ctx, state)
	if err == nil {
		defer c.Close()
		err = c.Call(ctx, MethodStatus, nil, &status)
	}
	if errors.Is(err, ErrNotRunning) || hasLeft(err) {
		return status, nil
	}
	return status, err
}

// Stop stops the running gateway, and returns what it was once it has gone.
func Stop(ctx context.Context, state statedir.Dir, params StopParams) (Status, error) {
	var status Status
	c, err := Dial(ctx, state)
	if err != nil {
		return status, err
	}
	defer c.Close()
	if err := c.Call(ctx, MethodStop, params, &status); err != nil && !hasLeft(err) {
		return status, err
	}
	<-c.closed
	// The lock says when it has let go of everything, unless a new one is quicker.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if unlock, err := lockLife(ctx, state); err == nil {
		unlock()
	}
	return status, nil
}

// Connect connects to a gateway of this build, starting one if need be.
func Connect(ctx context.Context, state statedir.Dir) (*Conn, error) {
	if c, err := dialThisBuild(ctx, state); !errors.Is(err, ErrNotRunning) {
		return c, err
	}
	unlock, err := statefile.Lock(ctx, filepath.Join(state.Own, "gateway-start.lock"))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if c, err := dialThisBuild(ctx, state); !errors.Is(err, ErrNotRunning) {
		return c, err
	}
	if err := launch(state); err != nil {
		return nil, err
	}
	return Dial(ctx, state)
}

func dialThisBuild(ctx context.Context, state statedir.Dir) (*Conn, error) {
	c, err := Dial(ctx, state)
	if err != nil || c.hello.Server.Build == build() {
		return c, err
	}
	c.Close()
	if _, err := Stop(ctx, state, StopParams{IfIdle: true}); err != nil && !errors.Is(err, ErrNotRunning) {
		return nil, fault.Sandbox.Errorf("the running gateway is another build of Creel (%s), and was not replaced: %s", c.hello.Server.Version, fault.From(err).Message).
			WithFix("run `creel gateway restart`; sandboxes and their background commands survive it")
	}
	return nil, ErrNotRunning
}

// launch starts a gateway that exits when idle. Its standard output is a pipe, to
// which it writes a line when it is ready.
func launch(state statedir.Dir) error {
	logPath := filepath.Join(state.Own, "gateway.log")
	logged := int64(0)
	if info, err := os.Stat(logPath); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(logPath, logPath+".1") // failing that, it grows
	} else if err == nil {
		logged = info.Size()
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	program := ownProgram()
	// By its name where that still leads to it, so that it is listed as creel.
	if path, err := os.Executable(); err == nil && hostpath.Identity(path) == hostpath.Identity(program) {
		program = path
	}
	gateway := &exec.Cmd{
		Path: program, Args: []string{program, "gateway", "run", "--on-demand", "--state-dir", state.Config},
		// It must keep nothing of the shell that happened to start it.
		Dir: "/", Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		Stdout: readyEnd, Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	keepInheritedFiles()
	err = gateway.Start()
	readyEnd.Close()
	if err != nil {
		return fault.Sandbox.Errorf("cannot start the gateway: %w", err).WithFix("run `creel gateway run` to see why")
	}
	go func() { _ = gateway.Wait() }()
	_ = ready.SetReadDeadline(time.Now().Add(2 * handOver))
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		said, _ := io.ReadAll(io.NewSectionReader(log, logged, 4<<10))
		return fault.Sandbox.Errorf("the gateway did not start: %s", bytes.TrimSpace(said)).WithFix("see %s", logPath)
	}
	return nil
}

// keepInheritedFiles keeps what this process inherited from its children. Held by a
// gateway, a pipe or a lock of the calling script would stay open for minutes.
func keepInheritedFiles() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
