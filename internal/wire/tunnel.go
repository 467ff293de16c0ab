package wire

import (
	"context"
	"encoding/binary"
	"io"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/segmentio/encoding/json"

	"github.com/creel/creel/internal/fault"
)

// Tunnel is a call whose stream, after the reply, is a plain stream of bytes.
type Tunnel[Request any] byte

// Open returns the stream once the server has accepted. ctx bounds only the wait for that.
func (t Tunnel[Request]) Open(ctx context.Context, c *Client, request Request) (io.ReadWriteCloser, error) {
	stream, err := c.session.OpenStream()
	if err != nil {
		return nil, c.lose(err)
	}
	conn := tunnel{stream}
	stopWatching := context.AfterFunc(ctx, func() { conn.Close() })
	var a answer
	if err = writeFrame(stream, mark{}, byte(t), request, nil); err == nil {
		a, err = receive(stream, 0, nil)
	}
	switch {
	case !stopWatching():
		return nil, ctx.Err()
	case err != nil:
		return nil, c.lose(err)
	case a.failure != nil:
		conn.Close()
		return nil, a.failure
	}
	return conn, nil
}

// Handle makes s answer with accept, and then give the stream to what that returned.
func (t Tunnel[Request]) Handle(s *Server, accept func(Request) (serve func(io.ReadWriteCloser), err error)) {
	if s.tunnels == nil {
		s.tunnels = map[byte]func([]byte, *yamux.Stream){}
	}
	s.tunnels[byte(t)] = func(header []byte, stream *yamux.Stream) {
		var request Request
		var serve func(io.ReadWriteCloser)
		err := json.Unmarshal(header, &request)
		if err == nil {
			serve, err = accept(request)
		}
		// If a write fails, so does all that follows.
		if err != nil {
			_ = writeFrame(stream, mark{}, kindFailure, fault.From(err), nil)
			return
		}
		_ = writeFrame(stream, mark{}, kindReply, nil, nil)
		serve(tunnel{stream})
	}
}

// tunnel closes both ways at once, as a yamux stream does not.
type tunnel struct{ *yamux.Stream }

func (t tunnel) Close() error {
	_ = t.SetDeadline(time.Unix(1, 0)) // it cannot fail
	go t.Stream.Close()                // which waits for a link that may be dead
	return nil
}

// Distant prepares a connection to another machine for a Client or a Server.
func Distant(conn io.ReadWriteCloser) io.ReadWriteCloser { return &link{ReadWriteCloser: conn} }

// link joins a yamux frame's header to its body, which would otherwise each be a packet.
type link struct {
	io.ReadWriteCloser
	held []byte
}

func (l *link) Write(data []byte) (int, error) {
	const headerBytes, typeData = 12, 0
	switch {
	case len(l.held) > 0 && len(data) <= 2*coalesceBytes:
		frame := append(l.held, data...) //nolint:gocritic // its room is kept below
		l.held = frame[:0]
		_, err := l.ReadWriteCloser.Write(frame)
		return len(data), err
	case len(l.held) > 0:
		if _, err := l.ReadWriteCloser.Write(l.held); err != nil {
			return 0, err
		}
		l.held = l.held[:0]
	case len(data) == headerBytes && data[1] == typeData && binary.BigEndian.Uint32(data[8:]) > 0:
		l.held = append(l.held, data...)
		return headerBytes, nil
	}
	return l.ReadWriteCloser.Write(data)
}
