package sshd

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// link stands for the network. It runs an sshd for each connection, and carries the bytes.
type link struct {
	listener *net.TCPListener
	running  sync.WaitGroup

	oneWay   atomic.Int64 // a time.Duration
	up, down atomic.Int64
	cutAt    atomic.Int64 // a value of up; 0 is never
	stall    atomic.Pointer[stall]
	refusing atomic.Bool
	// The most changes of direction that lie behind any bytes which that end has got.
	atServer, atClient atomic.Int64

	mutex sync.Mutex
	era   context.Context // ends when the connections made so far are to be dropped
	end   context.CancelFunc
}

func newLink(listener *net.TCPListener, sshd func() *exec.Cmd) *link {
	l := &link{listener: listener}
	l.era, l.end = context.WithCancel(context.Background())
	l.running.Go(func() {
		for {
			client, err := listener.AcceptTCP() // with TCP_NODELAY, as always in Go
			if err != nil {
				return
			}
			l.mutex.Lock()
			era := l.era
			l.mutex.Unlock()
			l.running.Go(func() { l.serve(era, client, sshd()) })
		}
	})
	return l
}

func (l *link) close() {
	l.listener.Close()
	l.mutex.Lock()
	l.end()
	l.mutex.Unlock()
	l.running.Wait()
}

// Drop cuts all open connections.
func (l *link) Drop() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.end()
	l.era, l.end = context.WithCancel(context.Background())
}

// SetDelay adds latency from now on, and leaves the bandwidth as it is.
func (l *link) SetDelay(roundTrip time.Duration) { l.oneWay.Store(int64(roundTrip / 2)) }

// Bytes counts what has gone to the server and come from it, over all connections.
func (l *link) Bytes() (up, down int64) { return l.up.Load(), l.down.Load() }

// RoundTrips counts how often the client has heard an answer that may depend on its having heard
// the one before. It takes a delay to tell bytes that were sent at once from those that waited.
func (l *link) RoundTrips() int { return int(l.atClient.Load() / 2) }

// CutAfter drops, once, the connection that takes this many more bytes to the server.
func (l *link) CutAfter(upBytes int64) { l.cutAt.Store(l.up.Load() + max(1, upBytes)) }

// StallAfter carries no more to the server, on the connection that takes this many more bytes
// there, until resume is called. It closes stalled when that begins.
func (l *link) StallAfter(upBytes int64) (stalled <-chan struct{}, resume func()) {
	s := &stall{at: l.up.Load() + upBytes, begun: make(chan struct{}), over: make(chan struct{})}
	l.stall.Store(s)
	return s.begun, func() { close(s.over) }
}

type stall struct {
	at          int64 // a value of up
	begun, over chan struct{}
}

func (l *link) awaitStall(ctx context.Context) {
	if s := l.stall.Load(); s != nil && l.up.Load() >= s.at && l.stall.CompareAndSwap(s, nil) {
		close(s.begun)
		select {
		case <-s.over:
		case <-ctx.Done():
		}
	}
}

// Down resets each new connection, until Up. The port stays taken, so that no other
// test's server can answer on it.
func (l *link) Down() { l.refusing.Store(true) }

// Up undoes Down.
func (l *link) Up() { l.refusing.Store(false) }

func (l *link) serve(era context.Context, client *net.TCPConn, sshd *exec.Cmd) {
	defer client.Close()
	if l.refusing.Load() {
		_ = client.SetLinger(0) // else it is only closed, which refuses it too
		return
	}
	server, err := startOnSocket(sshd)
	if err != nil {
		return // the client reports a closed connection
	}
	ctx, cut := context.WithCancel(era)
	l.running.Go(func() {
		defer cut()
		l.carry(ctx, server, client, &l.atServer, &l.atClient, func(n int) (int, bool) { l.awaitStall(ctx); return l.countUp(n) })
	})
	l.running.Go(func() {
		defer cut()
		l.carry(ctx, client, server, &l.atClient, &l.atServer, func(n int) (int, bool) { l.down.Add(int64(n)); return n, false })
	})
	<-ctx.Done()
	client.Close()
	server.Close()
	defer time.AfterFunc(5*time.Second, func() { _ = sshd.Process.Kill() }).Stop()
	_ = sshd.Wait() // it fails whenever a connection is cut
}

func startOnSocket(command *exec.Cmd) (*os.File, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
		err = syscall.SetNonblock(pair[0], true) // so that Close ends a Read
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "sshd"), os.NewFile(uintptr(pair[1]), "link")
	defer theirs.Close()
	command.Stdin, command.Stdout = theirs, theirs
	if err := command.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	return ours, nil
}

// countUp says how many of n bytes may pass, and whether they are the last.
func (l *link) countUp(n int) (pass int, last bool) {
	total, limit := l.up.Add(int64(n)), l.cutAt.Load()
	if limit == 0 || total < limit || !l.cutAt.CompareAndSwap(limit, 0) {
		return n, false
	}
	excess := min(total-limit, int64(n))
	l.up.Add(-excess)
	return n - int(excess), true
}

// carry goes on reading while earlier bytes wait out the delay, as a long cable does.
func (l *link) carry(ctx context.Context, to io.Writer, from io.Reader, atReceiver, atSender *atomic.Int64, count func(n int) (pass int, last bool)) {
	type packet struct {
		data  []byte
		due   time.Time
		turns int64
	}
	cable := make(chan packet, 1<<12) // more than SSH's window lets be in flight
	l.running.Go(func() {
		defer close(cable)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			select {
			case cable <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(l.oneWay.Load())), atSender.Load() + 1}:
			case <-ctx.Done():
				return
			}
		}
	})
	for p := range cable {
		if wait := time.Until(p.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
		}
		atReceiver.Store(max(atReceiver.Load(), p.turns))
		pass, last := count(len(p.data))
		if _, err := to.Write(p.data[:pass]); err != nil || last {
			return
		}
	}
}
