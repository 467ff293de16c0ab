package wire

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/yamux"
	"github.com/segmentio/encoding/json"

	"github.com/creel/creel/internal/fault"
)

// ErrCancelled is the cause of a handler's context when the caller cancelled,
// rather than lost the connection.
var ErrCancelled = errors.New("the call was cancelled")

// Server answers calls with the handlers that were given to it.
type Server struct {
	// OnCall is told of each request before its handler runs.
	OnCall func()
	// Barrier returns the one for a request that has a mark.
	Barrier func() (Barrier, error)
	// Next, if set, is given the calls that have no handler.
	Next *Client

	handlers map[byte]func(context.Context, []byte, *Exchange) (any, error)
	tunnels  map[byte]func(header []byte, stream *yamux.Stream)
}

// Exchange is one call, as its handler sees it.
type Exchange struct {
	Body      []byte // of the request
	ReplyBody []byte

	mu     sync.Mutex
	stream io.Writer // nil once the reply is sent
}

// Emit sends an event of at most MaxEventBytes, waiting while the caller is
// behind. It fails after the reply.
func (e *Exchange) Emit(channel Channel, data []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stream == nil {
		return io.ErrClosedPipe
	}
	return writeFrame(e.stream, mark{}, byte(channel), nil, data)
}

// Handle makes s answer the method with handler.
func (m Method[Request, Reply]) Handle(s *Server, handler func(context.Context, Request, *Exchange) (Reply, error)) {
	if s.handlers == nil {
		s.handlers = map[byte]func(context.Context, []byte, *Exchange) (any, error){}
	}
	s.handlers[m.code] = func(ctx context.Context, header []byte, exchange *Exchange) (any, error) {
		var request Request
		if err := json.Unmarshal(header, &request); err != nil {
			return nil, err
		}
		return handler(ctx, request, exchange)
	}
}

// Serve answers calls on conn until it ends.
func (s *Server) Serve(conn io.ReadWriteCloser) {
	session, err := yamux.Server(conn, muxConfig(conn))
	for err == nil {
		var stream *yamux.Stream
		if stream, err = session.AcceptStream(); err == nil {
			go s.serveStream(stream)
		}
	}
	conn.Close()
}

type request struct {
	code         byte
	mark         mark
	header, body []byte
}

// serveStream keeps reading while a handler runs, to learn of a cancellation.
func (s *Server) serveStream(stream *yamux.Stream) {
	ctx, cancel := context.WithCancelCause(context.Background())
	requests := make(chan request)
	defer close(requests)
	go func() {
		defer stream.Close()
		for r := range requests {
			s.answer(ctx, stream, r)
		}
	}()
	for {
		p, err := readPrefix(stream)
		r := request{code: p.kind, mark: p.mark}
		if err == nil {
			r.header, r.body, err = p.readRest(stream, nil, maxRequestHeader, MaxFileBytes)
		}
		if err != nil {
			if !stream.Session().IsClosed() {
				err = ErrCancelled
			}
			cancel(err)
			return
		}
		if tunnel := s.tunnels[r.code]; tunnel != nil {
			tunnel(r.header, stream)
			cancel(nil)
			return
		}
		requests <- r
	}
}

func (s *Server) answer(ctx context.Context, stream *yamux.Stream, r request) {
	if s.OnCall != nil {
		s.OnCall()
	}
	exchange := &Exchange{Body: r.body, stream: stream}
	barrier, err := s.awaitMark(ctx, r.mark)
	if err != nil {
		_ = writeFrame(stream, mark{}, kindTurnedAway, fault.From(err), nil) // see below
		return
	}
	reply, err := s.handle(ctx, r, exchange)
	after, unsent := markOf(ctx, barrier)
	if unsent != nil || errors.Is(err, ErrLost) {
		stream.Session().Close() // which is how the caller knows of a loss
		return
	}
	exchange.mu.Lock()
	defer exchange.mu.Unlock()
	exchange.stream = nil
	// A failed write means that the caller is gone, which the reader will see.
	if err != nil {
		_ = writeFrame(stream, after, kindFailure, fault.From(err), nil)
		return
	}
	_ = writeFrame(stream, after, kindReply, reply, exchange.ReplyBody)
}

func (s *Server) handle(ctx context.Context, r request, exchange *Exchange) (any, error) {
	if handler, ok := s.handlers[r.code]; ok {
		return handler(ctx, r.header, exchange)
	} else if s.Next != nil {
		return s.passOn(ctx, r, exchange)
	}
	return nil, fault.Sandbox.Errorf("the sandbox's guest does not know call %d", r.code).WithFix("run `creel sandbox recreate`")
}

// passOn cancels the call only if the caller did. A lost connection ends no command.
func (s *Server) passOn(ctx context.Context, r request, exchange *Exchange) (any, error) {
	onward, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), ErrCancelled) {
			cancel()
		}
	})()
	a, err := s.Next.exchange(onward, outgoing{code: r.code, header: (*rawHeader)(&r.header), body: r.body, maxReplyBody: MaxFileBytes}, func(channel Channel, data []byte) {
		_ = exchange.Emit(channel, data) // if the caller is gone, so is this connection
	})
	if err == nil && a.failure != nil {
		err = a.failure
	}
	exchange.ReplyBody = a.body
	return (*rawHeader)(&a.header), err
}
