package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/socket"
	"github.com/creel/creel/internal/wire"
)

const (
	// handoverLead is how long a guest has to take its socket before a relay is tried too.
	handoverLead = 300 * time.Millisecond
	// answerPatience bounds the wait for a guest that has been started.
	answerPatience = 30 * time.Second
)

// errHoldChanged says that the host replaced a protected file while the container started.
var errHoldChanged = errors.New("a protected file changed while the sandbox started")

// launch has start begin the container, gives its guest a socket, and checks that the engine
// has mounted what was meant. No command has run in it by then.
func (p *place) launch(ctx context.Context, request *backend.Request, binds layout, start func() error) (seen wire.Surveyed, err error) {
	var targets wire.Strings
	sources := make([]fs.FileInfo, len(binds))
	for i, b := range binds {
		if targets = append(targets, b.target); b.source == "" {
			continue
		}
		if sources[i], err = lookLinkFree(b.source); err != nil && b.held {
			return seen, errHoldChanged
		} else if err != nil {
			return seen, fault.Sandbox.Errorf("cannot mount %s, so nothing was run: %w", b.source, err).WithFix("put it back, or make the call again")
		}
	}
	handed, withdraw, err := p.offerSocket()
	if err != nil {
		return seen, err
	}
	defer withdraw()
	if err := start(); err != nil {
		return seen, cmp.Or(p.explainUnseen(request, binds, err), err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerPatience, backend.ErrGone)
	defer cancel()
	conn, err := p.meet(ctx, handed)
	if withdraw(); err == nil {
		err = call(conn, func(guest *wire.Client) (err error) {
			seen, _, err = wire.Survey.Call(ctx, guest, targets, nil)
			return err
		})
	}
	switch {
	case err != nil:
		return seen, cmp.Or(context.Cause(ctx), err)
	case seen.Version != wire.Version || len(seen.Files) != len(binds):
		return seen, fault.Sandbox.Errorf("the %s beside this program is of another build", wire.GuestName).WithFix("install the two together, or delete that one")
	}
	for i, b := range binds {
		switch same := b.source == "" || isSame(b.source, sources[i], seen.Files[i], seen.Boot); {
		case b.held && (!same || !seen.Files[i].Mounted):
			return seen, errHoldChanged
		case !same:
			return seen, p.unseen(request, b.source, "has something else at")
		}
	}
	return seen, nil
}

// offerSocket waits for the guest to ask for its socket and its log. The guest then has a
// socket whose path no sandbox can replace, and that is reached with no engine in between.
func (p *place) offerSocket() (handed <-chan confine.Mark, withdraw func(), err error) {
	listening, log, err := p.Runtime.Open()
	if err != nil {
		return nil, nil, err
	}
	path := p.share().path(handoverName)
	offer, err := socket.Listen(path)
	if err = cmp.Or(err, os.Chmod(path, 0o666)); err != nil {
		return nil, nil, errors.Join(err, listening.Close(), log.Close())
	}
	taken := make(chan confine.Mark, 1)
	var offering sync.WaitGroup
	offering.Go(func() {
		defer listening.Close()
		defer log.Close()
		if conn, err := offer.AcceptUnix(); err == nil && handOver(conn, listening, log) == nil {
			taken <- peerOf(conn)
			conn.Close()
		}
	})
	return taken, func() {
		offer.Close()
		os.Remove(path)
		offering.Wait()
	}, nil
}

func handOver(conn *net.UnixConn, listening, log *os.File) error {
	err := conn.SetDeadline(time.Now().Add(answerPatience))
	if err == nil {
		_, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(listening.Fd()), int(log.Fd())), nil)
	}
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil {
		conn.Close()
	}
	return err
}

// meet finds out how the guest can be reached, and connects to it. Sockets do not cross
// into a virtual machine, as Docker Desktop has.
func (p *place) meet(ctx context.Context, handed <-chan confine.Mark) (io.ReadWriteCloser, error) {
	p.Relayed, p.Process = false, confine.Mark{}
	select {
	case p.Process = <-handed:
		return p.Dial(ctx)
	case <-time.After(handoverLead):
	}
	trying, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var conn io.ReadWriteCloser
	var err error
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		conn, err = p.dialRelay(trying)
	}()
	select {
	case p.Process = <-handed:
		giveUp()
		<-relayed
		return p.Dial(ctx)
	case <-relayed:
		p.Relayed = true
		return conn, err
	}
}

// call lends a connection to use, and closes it.
func call(conn io.ReadWriteCloser, use func(*wire.Client) error) error {
	defer conn.Close()
	guest, err := wire.NewClient(conn)
	if err != nil {
		return err
	}
	defer guest.Close()
	return use(guest)
}
