package wire

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/creel/creel/internal/boundedjson"
	"github.com/creel/creel/internal/fault"
)

const (
	// Opening and closing a stream costs four writes, so a few are kept.
	idleStreams = 4
	// cancelGrace is how long a guest gets to confirm that a call has stopped.
	cancelGrace = 10 * time.Second
)

// ErrLost is in the chain of an error after which the guest cannot be used.
var ErrLost = errors.New("the sandbox was lost")

// ErrTurnedAway is in the chain of an error of a call that had no effect, and may be made again on a new connection.
var ErrTurnedAway = errors.New("nothing was run")

// Client calls a guest. It is safe for concurrent use.
type Client struct {
	session *yamux.Session
	idle    chan *yamux.Stream
	distant bool
	barrier atomic.Pointer[Barrier]
}

// NewClient takes over a byte stream that leads to a guest.
func NewClient(conn io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(conn, muxConfig(conn))
	if err != nil {
		return nil, err
	}
	go func() {
		// A guest has no reason to open a stream, and each would hold a buffer.
		_, _ = session.AcceptStream()
		session.Close()
	}()
	_, distant := conn.(*link)
	return &Client{session: session, distant: distant, idle: make(chan *yamux.Stream, idleStreams)}, nil
}

// Close drops the connection. The guest and its background jobs go on.
func (c *Client) Close() error { return c.session.Close() }

// Closed reports whether the connection has ended.
func (c *Client) Closed() bool { return c.session.IsClosed() }

// Ended is closed when the connection has ended.
func (c *Client) Ended() <-chan struct{} { return c.session.CloseChan() }

// SetBarrier makes the calls from now on pass b, which may be nil.
func (c *Client) SetBarrier(b Barrier) { c.barrier.Store(&b) }

// Call sends a request and returns the reply with its body. When ctx ends, it
// cancels the call and returns once the guest has stopped it.
func (m Method[Request, Reply]) Call(ctx context.Context, c *Client, request Request, body []byte) (Reply, []byte, error) {
	return m.Stream(ctx, c, request, body, nil)
}

// Stream is Call for a request that makes events. The bytes are valid only until
// onEvent returns, and the guest is held back for as long as it takes.
func (m Method[Request, Reply]) Stream(ctx context.Context, c *Client, request Request, body []byte, onEvent func(Channel, []byte)) (Reply, []byte, error) {
	var reply Reply
	var barrier Barrier
	if b := c.barrier.Load(); b != nil && !m.noFiles {
		barrier = *b
	}
	sent, err := markOf(ctx, barrier)
	if err != nil {
		if ctx.Err() != nil {
			return reply, nil, ctx.Err()
		}
		return reply, nil, c.turnedAway(err)
	}
	answer, err := c.exchange(ctx, outgoing{sent, m.code, request, body, m.maxReplyBody}, onEvent)
	if err != nil {
		return reply, nil, err
	}
	if answer.turnedAway {
		return reply, nil, c.turnedAway(errors.New(answer.failure.Message))
	}
	if answer.mark.given && barrier != nil {
		if err := barrier.Await(ctx, answer.mark.count); err != nil && ctx.Err() != nil {
			return reply, nil, ctx.Err()
		} else if err != nil {
			return reply, nil, c.lose(err)
		}
	}
	if answer.failure != nil {
		return reply, nil, answer.failure
	}
	if err := boundedjson.Unmarshal(answer.header, &reply); err != nil {
		return reply, nil, c.lose(err)
	}
	return reply, answer.body, nil
}

type outgoing struct {
	mark         mark
	code         byte
	header       any
	body         []byte
	maxReplyBody int
}

type answer struct {
	mark         mark
	header, body []byte
	failure      *fault.Error
	turnedAway   bool
}

func (c *Client) exchange(ctx context.Context, call outgoing, onEvent func(Channel, []byte)) (a answer, err error) {
	if err := ctx.Err(); err != nil {
		return a, err
	}
	stream, err := c.takeStream()
	if err != nil {
		return a, c.lose(err)
	}
	stopWatching := context.AfterFunc(ctx, func() {
		_ = stream.SetDeadline(time.Now().Add(cancelGrace))
		stream.Close()
	})
	if err = writeFrame(stream, call.mark, call.code, call.header, call.body); err == nil {
		a, err = receive(stream, call.maxReplyBody, onEvent)
	}
	cancelled := !stopWatching()
	if !cancelled && err == nil {
		c.keepStream(stream)
	}
	switch {
	case cancelled && (err != nil || a.failure != nil):
		return a, ctx.Err()
	case err != nil:
		return a, c.lose(err)
	}
	return a, nil
}

func receive(stream io.Reader, maxBody int, onEvent func(Channel, []byte)) (a answer, err error) {
	var event []byte
	for {
		p, err := readPrefix(stream)
		if err != nil {
			return a, err
		}
		if p.kind != kindReply && p.kind != kindFailure && p.kind != kindTurnedAway {
			if onEvent == nil {
				return a, errors.New("it sent an event that nobody asked for")
			}
			if _, event, err = p.readRest(stream, event, 0, MaxEventBytes); err != nil {
				return a, err
			}
			onEvent(Channel(p.kind), event)
			continue
		}
		a.mark, a.turnedAway = p.mark, p.kind == kindTurnedAway
		if a.header, a.body, err = p.readRest(stream, nil, maxReplyHeader, maxBody); err != nil || p.kind == kindReply {
			return a, err
		}
		a.failure = new(fault.Error)
		return a, boundedjson.Unmarshal(a.header, a.failure)
	}
}

func (c *Client) takeStream() (*yamux.Stream, error) {
	select {
	case stream := <-c.idle:
		return stream, nil
	default:
		return c.session.OpenStream()
	}
}

func (c *Client) keepStream(stream *yamux.Stream) {
	select {
	case c.idle <- stream:
	default:
		stream.Close()
	}
}

func (c *Client) lose(cause error) error {
	if c.session.Close(); c.distant {
		return fault.Sandbox.Errorf("the connection or %w during the call (%w), which may or may not have taken effect", ErrLost, cause).
			WithFix(`check what it did before repeating it; the next call connects again, and process with action "list" shows a command that has gone on`)
	}
	return fault.Sandbox.Errorf("%w during the call (%w), which may or may not have taken effect", ErrLost, cause).
		WithFix("check what it did before repeating it; the next call gets a working sandbox, and the workspace is kept")
}

func (c *Client) turnedAway(cause error) error {
	c.session.Close()
	return fault.Sandbox.Errorf("the workspace could not be mirrored (%s), so %w", cause.Error(), ErrTurnedAway).WithFix("make the call again")
}
