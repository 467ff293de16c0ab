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

	handlers map[byte]func(context.Context, []byte, *Exchange) (any, error)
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
	return writeFrame(e.stream, byte(channel), nil, data)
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
	session, err := yamux.Server(conn, muxConfig())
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
		r := request{code: p.kind}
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
		requests <- r
	}
}

func (s *Server) answer(ctx context.Context, stream io.Writer, r request) {
	if s.OnCall != nil {
		s.OnCall()
	}
	exchange := &Exchange{Body: r.body, stream: stream}
	var reply any
	var err error
	if handler, ok := s.handlers[r.code]; ok {
		reply, err = handler(ctx, r.header, exchange)
	} else {
		err = fault.Sandbox.Errorf("the sandbox's guest does not know call %d", r.code).WithFix("run `creel sandbox recreate`")
	}
	exchange.mu.Lock()
	defer exchange.mu.Unlock()
	exchange.stream = nil
	// A failed write means that the caller is gone, which the reader will see.
	if err != nil {
		_ = writeFrame(stream, kindFailure, fault.From(err), nil)
		return
	}
	_ = writeFrame(stream, kindReply, reply, exchange.ReplyBody)
}
