package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
)

const (
	handshakePatience = 10 * time.Second
	maxInFlight       = 4096
	maxSessions       = 256
	// codeStopping answers a request that was not acted on and may be sent again.
	codeStopping = "STOPPING"
)

// connection is one client of the server. The state directory is private, so
// whoever connects is its owner.
type connection struct {
	server     *server
	frames     *frames
	caller     creel.Caller
	life       context.Context // ends with the connection
	subscribed atomic.Bool

	mu       sync.Mutex
	inFlight map[string]*request
	sessions map[creel.Selection]*creel.Session
}

type request struct {
	incoming
	attached []byte
	ctx      context.Context
	cancel   context.CancelFunc
	process  *creel.Process // of a run, under the connection's lock
}

func newConnection(s *server, conn net.Conn) *connection {
	return &connection{server: s, frames: newFrames(conn), inFlight: map[string]*request{}, sessions: map[creel.Selection]*creel.Session{}}
}

func (c *connection) serve() {
	defer c.frames.conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.life = ctx
	// A worker that is free takes the next request, with its stack already grown.
	next := make(chan *request)
	defer close(next)
	err := c.handshake()
	for err == nil {
		var r *request
		if r, err = c.receive(ctx); r == nil {
			continue
		}
		select {
		case next <- r:
		default:
			go func() {
				c.answer(r)
				for r := range next {
					c.answer(r)
				}
			}()
		}
	}
	if _, ours := errors.AsType[*fault.Error](err); ours {
		_ = c.frames.write(response("", nil, err), nil) // the connection ends either way
	}
}

func (c *connection) handshake() error {
	_ = c.frames.conn.SetReadDeadline(time.Now().Add(handshakePatience))
	challenge := map[string]any{"nonce": rand.Text(), "ts": time.Now().UnixMilli()}
	if err := c.frames.write(outgoing{Type: "event", Event: eventChallenge, Payload: challenge}, nil); err != nil {
		return err
	}
	in, _, err := c.frames.read()
	if err != nil {
		return err
	}
	var params connectParams
	if in.Method != methodConnect || json.Unmarshal(in.Params, &params) != nil || params.MinProtocol > protocolVersion || params.MaxProtocol < protocolVersion {
		refusal := fault.Input.Errorf("the first request must be %s, for protocol %d", methodConnect, protocolVersion).WithFix("run `creel gateway restart` with the client's build")
		return errors.Join(c.frames.write(response(in.ID, nil, refusal), nil), net.ErrClosed)
	}
	c.caller = params.Caller
	reply := hello{Type: "hello-ok", Protocol: protocolVersion}
	reply.Server.Version, reply.Server.Build, reply.Server.ConnID = Version(), build(), rand.Text()
	reply.Features.Methods = append(slices.Sorted(maps.Keys(methods())), methodCancel)
	reply.Features.Events = []string{EventProgress, EventStarted, EventStdout, EventStderr, EventRequested, EventResolved}
	reply.Auth.Role, reply.Policy.MaxPayload = "operator", MaxFrameBytes
	_ = c.frames.conn.SetReadDeadline(time.Time{})
	return c.frames.write(response(in.ID, reply, nil), nil)
}

// receive returns the next request, or nil if it has dealt with the frame itself.
func (c *connection) receive(ctx context.Context) (*request, error) {
	in, attached, err := c.frames.read()
	if err != nil {
		return nil, err
	}
	r := &request{incoming: in, attached: bytes.Clone(attached)}
	refusal := c.register(ctx, r)
	if refusal == nil {
		return r, nil
	}
	return nil, c.frames.write(*refusal, nil)
}

// register takes a request on, or returns the answer that it gets at once.
func (c *connection) register(ctx context.Context, r *request) *outgoing {
	c.mu.Lock()
	defer c.mu.Unlock()
	var params cancelParams
	switch {
	case r.Type != "req" || r.ID == "" || c.inFlight[r.ID] != nil:
		return new(response(r.ID, nil, fault.Input.Errorf("the frame is not a new request").WithFix(`give it the type "req" and an id of its own`)))
	case r.Method == methodCancel:
		if json.Unmarshal(r.Params, &params) == nil && c.inFlight[params.ID] != nil {
			c.inFlight[params.ID].cancel()
		}
		return new(response(r.ID, params, nil))
	case len(c.inFlight) >= maxInFlight:
		return new(response(r.ID, nil, fault.Limit.Errorf("%d requests are in flight on this connection", maxInFlight).WithFix("wait for some to end")))
	case !c.server.beginCall(r.Method):
		return new(response(r.ID, nil, notSent()))
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	c.inFlight[r.ID] = r
	return nil
}

func (c *connection) answer(r *request) {
	defer c.server.endCall()
	var payload any
	var err error
	if method := methods()[r.Method]; method != nil {
		payload, err = method(c, r)
	} else {
		err = fault.Input.Errorf("the gateway has no method %q", r.Method).WithFix("hello-ok lists the methods")
	}
	c.server.endWork(r.Method)
	c.mu.Lock()
	delete(c.inFlight, r.ID)
	c.mu.Unlock()
	if c.frames.write(response(r.ID, payload, err), nil) != nil {
		c.frames.conn.Close()
	}
	r.cancel()
}

// session is kept, so that a warm call does not resolve the config again.
func (c *connection) session(selection creel.Selection) *creel.Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	session := c.sessions[selection]
	if session == nil {
		if len(c.sessions) == maxSessions {
			clear(c.sessions)
		}
		session = c.server.runtime.SessionFor(c.caller, selection)
		c.sessions[selection] = session
	}
	return session
}
