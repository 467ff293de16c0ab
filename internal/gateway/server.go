package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/socket"
	"github.com/creel/creel/internal/statedir"
	"github.com/creel/creel/internal/statefile"
)

const (
	// IdleExit is how long a gateway that a call started waits for the next one.
	IdleExit = 10 * time.Minute
	// stopGrace lets short calls finish when the gateway stops.
	stopGrace = 2 * time.Second
	// handOver is how long a new gateway waits for the last one to finish stopping.
	handOver    = 15 * time.Second
	socketCheck = 5 * time.Second
)

func socketPath(state statedir.Dir) string { return filepath.Join(state.Own, "gateway.sock") }

// lockLife is held for as long as a gateway runs.
func lockLife(ctx context.Context, state statedir.Dir) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, handOver)
	defer cancel()
	unlock, err = statefile.Lock(ctx, filepath.Join(state.Own, "gateway.lock"))
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.Sandbox.Errorf("another gateway still holds %s", state.Own).WithFix("`creel gateway status` shows its process; stop that one first")
	}
	return unlock, err
}

// Options configure Serve.
type Options struct {
	State statedir.Dir
	Log   *slog.Logger
	// IdleExit, if it is not 0, ends the gateway once it has had no client and no
	// busy sandbox for that long.
	IdleExit time.Duration
	// Ready is called when clients can connect.
	Ready func()
}

type server struct {
	Options
	runtime   *creel.Runtime
	startedAt time.Time
	stop      context.CancelFunc

	mu          sync.Mutex
	connections map[*connection]struct{}
	calls       int // whose answer has not been written
	working     int // those of them that are work, and have no result yet
	stopping    bool
	drained     chan struct{} // closed when it is stopping and the last call has ended
	idleTimer   *time.Timer
}

// Serve runs a gateway until ctx ends, a client stops it, or it has been idle.
func Serve(ctx context.Context, options Options) error {
	unlock, err := lockLife(ctx, options.State)
	if err != nil {
		return err
	}
	defer unlock()
	runtime, err := creel.Open(creel.Options{StateDir: options.State.Config, KeepSpare: true, Log: options.Log})
	if err != nil {
		return err
	}
	path := socketPath(options.State)
	listener, err := socket.Listen(path)
	if err != nil {
		runtime.Close()
		return err
	}
	ours := hostpath.Identity(path)
	s := &server{Options: options, runtime: runtime, startedAt: time.Now(), connections: map[*connection]struct{}{}, drained: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	if s.IdleExit > 0 {
		s.idleTimer = time.AfterFunc(s.IdleExit, s.exitIfIdle)
	}
	go s.accept(listener)
	go func() {
		if err := runtime.Resume(ctx); err != nil {
			s.Log.Warn("finding the running sandboxes", "error", err)
		}
	}()
	s.Ready()

	// With its socket gone, as when the state directory is deleted, nobody could reach or stop it.
	for ctx.Err() == nil && hostpath.Identity(path) == ours {
		select {
		case <-ctx.Done():
		case <-time.After(socketCheck):
		}
	}
	if hostpath.Identity(path) == ours {
		os.Remove(path)
	}
	listener.Close()
	s.shutDown()
	return nil
}

func (s *server) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.Log.Warn("accepting a client", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := newConnection(s, conn)
		s.mu.Lock()
		s.connections[c] = struct{}{}
		s.mu.Unlock()
		go func() {
			c.serve()
			s.mu.Lock()
			defer s.mu.Unlock()
			if delete(s.connections, c); s.idleTimer != nil {
				s.idleTimer.Reset(s.IdleExit)
			}
		}()
	}
}

// exitIfIdle stays for a busy sandbox, whose workspace needs guarding.
func (s *server) exitIfIdle() {
	busy := s.runtime.Busy() > 0
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.connections) > 0:
	case busy:
		s.idleTimer.Reset(s.IdleExit)
	default:
		s.beginStopLocked()
	}
}

func (s *server) beginStopLocked() {
	if !s.stopping && s.calls == 0 {
		close(s.drained)
	}
	s.stopping = true
	s.stop()
}

func (s *server) shutDown() {
	s.mu.Lock()
	s.beginStopLocked()
	s.mu.Unlock()
	s.awaitCalls()
	// The runtime goes first: a call that ended with its connection would be
	// cancelled, and its command killed, where now it goes on as a session.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.runtime.Close()
	}()
	s.awaitCalls()
	s.mu.Lock()
	for c := range s.connections {
		c.frames.conn.Close()
	}
	s.mu.Unlock()
	<-closed
}

func (s *server) awaitCalls() {
	select {
	case <-s.drained:
	case <-time.After(stopGrace):
	}
}

// beginCall reports false if the gateway takes no more calls.
func (s *server) beginCall(method string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return false
	}
	if s.calls++; isWork(method) {
		s.working++
	}
	return true
}

// isWork is false of the methods about the gateway itself, which do not make it busy.
func isWork(method string) bool { return method != MethodStatus && method != MethodStop }

// endWork comes before the answer is written, so that its client finds the gateway idle.
func (s *server) endWork(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if isWork(method) {
		s.working--
	}
}

func (s *server) endCall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls--; s.calls == 0 && s.stopping {
		close(s.drained)
	}
}

func (s *server) status() Status {
	busy := s.runtime.Busy()
	s.mu.Lock()
	defer s.mu.Unlock()
	return Status{
		Running: true, StateDir: s.State.Config, PID: os.Getpid(), Version: Version(), Socket: socketPath(s.State),
		OnDemand: s.IdleExit > 0, StartedAt: s.startedAt, Calls: s.working, BusySandboxes: busy,
	}
}

func (s *server) requestStop(params StopParams) (Status, error) {
	status := s.status()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case params.IfIdle && !status.OnDemand:
		return status, fault.Sandbox.Errorf("it was started by hand, as process %d", status.PID)
	case params.IfIdle && s.working > 0:
		return status, fault.Sandbox.Errorf("it has calls in flight")
	}
	s.beginStopLocked()
	return status, nil
}
