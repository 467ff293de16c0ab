package gateway

import (
	"context"
	"errors"
	"net"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
)

// errNotSent is in the chain of an error that the gateway surely did not act on.
var errNotSent = errors.New("the gateway was stopping, so nothing was run")

// ErrWentAway is in the chain of the error of a call whose connection was lost.
var ErrWentAway = errors.New("the gateway went away")

// Conn is one connection to a gateway. It is safe for concurrent use.
type Conn struct {
	frames *frames
	hello  hello
	closed chan struct{}

	mu      sync.Mutex
	lastID  int
	pending map[string]*Pending
	lost    error
}

// Pending is a request that has been sent.
type Pending struct {
	ID      string
	conn    *Conn
	onEvent func(event string, data []byte)
	done    chan struct{}
	payload []byte
	err     error
}

func handshake(conn net.Conn) (*Conn, error) {
	c := &Conn{frames: newFrames(conn), closed: make(chan struct{}), pending: map[string]*Pending{}}
	params := connectParams{MinProtocol: protocolVersion, MaxProtocol: protocolVersion, Role: "operator", Caller: creel.ThisProcess()}
	params.Client.ID, params.Client.Mode, params.Client.Platform, params.Client.Version = "cli", "cli", runtime.GOOS, Version()
	go c.receive()
	defer time.AfterFunc(handshakePatience, c.Close).Stop()
	// Nothing is signed on the private socket, so there is no need to await the challenge.
	if err := c.Call(context.Background(), methodConnect, params, &c.hello); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connection, and with it every call in flight.
func (c *Conn) Close() { c.frames.conn.Close() }

// Closed is closed once the connection has ended.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

// Subscribe makes this client an approver. tell gets each request that waits, and gets it
// again once it has an answer; it holds back all else on the connection until it returns.
func (c *Conn) Subscribe(ctx context.Context, tell func(creel.Approval)) error {
	c.mu.Lock()
	c.pending[""] = &Pending{done: make(chan struct{}), onEvent: OnApproval(tell)}
	c.mu.Unlock()
	return c.Call(ctx, MethodSubscribe, nil, nil)
}

// OnApproval returns a handler for the events about approvals, which passes over the rest.
func OnApproval(tell func(creel.Approval)) func(event string, data []byte) {
	return func(event string, data []byte) {
		var approval creel.Approval
		if (event == EventRequested || event == EventResolved) && json.Unmarshal(data, &approval) == nil {
			tell(approval)
		}
	}
}

// Call sends a request and decodes the response's payload into reply, unless that
// is nil. When ctx ends, it cancels the request and awaits the outcome.
func (c *Conn) Call(ctx context.Context, method string, params, reply any) error {
	pending, err := c.Send(method, params, nil, nil)
	if err != nil {
		return err
	}
	return pending.Wait(ctx, reply)
}

// Send sends a request with raw bytes. onEvent gets its events' bytes or else payloads,
// and holds back all else on the connection until it returns.
func (c *Conn) Send(method string, params any, attached []byte, onEvent func(event string, data []byte)) (*Pending, error) {
	c.mu.Lock()
	c.lastID++
	p := &Pending{ID: strconv.Itoa(c.lastID), conn: c, onEvent: onEvent, done: make(chan struct{})}
	lost := c.lost
	c.pending[p.ID] = p
	c.mu.Unlock()
	err := lost
	if err == nil {
		err = c.frames.write(outgoing{Type: "req", ID: p.ID, Method: method, Params: params}, attached)
	}
	if err == nil {
		return p, nil
	}
	c.take(p.ID)
	if lost == nil && (errors.Is(err, fault.Input) || errors.Is(err, fault.Limit)) {
		return nil, err
	}
	// A frame that was not written to its end is never acted on.
	return nil, notSent()
}

func notSent() error { return fault.Sandbox.Errorf("%w", errNotSent).WithFix("make the call again") }

// Wait is the second half of Call.
func (p *Pending) Wait(ctx context.Context, reply any) error {
	select {
	case <-p.done:
	case <-ctx.Done():
		_, _ = p.conn.Send(methodCancel, cancelParams{ID: p.ID}, nil, nil) // a lost connection ends p too
		<-p.done
	}
	if p.err != nil || reply == nil {
		return p.err
	}
	return json.Unmarshal(p.payload, reply)
}

func (c *Conn) take(id string) *Pending {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pending[id]
	delete(c.pending, id)
	return p
}

func (c *Conn) receive() {
	for {
		in, attached, err := c.frames.read()
		if err != nil {
			c.fail(err)
			return
		}
		if in.Type == "event" {
			c.mu.Lock()
			p := c.pending[in.ID]
			c.mu.Unlock()
			if len(attached) == 0 {
				attached = in.Payload
			}
			if p != nil && p.onEvent != nil {
				p.onEvent(in.Event, attached)
			}
		} else if p := c.take(in.ID); p != nil {
			switch p.payload = in.Payload; {
			case in.Error == nil:
			case in.Error.Code == codeStopping:
				p.err = notSent()
			default:
				p.err = in.Error.err()
			}
			close(p.done)
		}
	}
}

func (c *Conn) fail(cause error) {
	c.Close()
	defer close(c.closed)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost = fault.Sandbox.Errorf("%w during the call (%w), which may or may not have taken effect", ErrWentAway, cause).
		WithFix(`check what it did before repeating it; the next call starts a new gateway, and process with action "list" shows a command that is still running`)
	for id, p := range c.pending {
		p.err = c.lost
		close(p.done)
		delete(c.pending, id)
	}
}
