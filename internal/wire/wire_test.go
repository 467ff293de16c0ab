package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/yamux"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

func connect(t *testing.T, serve func(io.ReadWriteCloser)) *Client {
	host, guest := net.Pipe()
	go serve(guest)
	client, err := NewClient(host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func frame(kind byte, headerBytes, bodyBytes int, rest string) []byte {
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{kind}, uint32(headerBytes)), uint32(bodyBytes)), rest...)
}

func TestAGuestThatLiesIsLost(t *testing.T) {
	deep := `{"entries":` + strings.Repeat("[", 20<<20)
	for name, answer := range map[string][]byte{
		"huge header":    frame(kindReply, 1<<31, 0, ""),
		"unwanted body":  frame(kindReply, 2, 1, "{}x"),
		"unwanted event": frame(byte(Stdout), 0, 1, "x"),
		"not JSON":       frame(kindReply, 1, 0, "?"),
		"endless depth":  frame(kindReply, len(deep), 0, deep),
		"cut short":      frame(kindReply, 10, 0, "{"),
	} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, func(conn io.ReadWriteCloser) {
				session, _ := yamux.Server(conn, muxConfig(nil))
				if stream, err := session.Accept(); err == nil {
					_, _ = stream.Write(answer)
					stream.Close()
				}
			})
			_, _, err := ListDir.Call(t.Context(), client, List{}, nil)
			testhost.Equal(t, errors.Is(err, ErrLost) && errors.Is(err, fault.Sandbox) && client.Closed(), true)
		})
	}
}

func TestHandlerTellsCancellationFromALostConnection(t *testing.T) {
	for _, cancelled := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		var server Server
		started, cause := make(chan struct{}), make(chan error, 1)
		AwaitIdle.Handle(&server, func(ctx context.Context, _ struct{}, _ *Exchange) (Status, error) {
			close(started)
			<-ctx.Done()
			cause <- context.Cause(ctx)
			return Status{}, ctx.Err()
		})
		client := connect(t, server.Serve)
		go func() {
			if <-started; cancelled {
				cancel()
			} else {
				client.Close()
			}
		}()
		_, _, err := AwaitIdle.Call(ctx, client, struct{}{}, nil)
		testhost.Equal(t, errors.Is(<-cause, ErrCancelled), cancelled)
		testhost.Equal(t, errors.Is(err, context.Canceled), cancelled)
		testhost.Equal(t, client.Closed(), !cancelled)
		cancel()
	}
}

func TestErrorsAndOddBytesCrossTheWire(t *testing.T) {
	var server Server
	argv := Strings{"", "\xff\n", "a b", ""}
	StartJob.Handle(&server, func(_ context.Context, start Start, _ *Exchange) (Job, error) {
		return Job{}, fault.Limit.Errorf("%v", slices.Equal(start.Argv, argv)).WithFix("wait")
	})
	client := connect(t, server.Serve)
	_, _, err := StartJob.Call(t.Context(), client, Start{Argv: argv}, nil)
	testhost.Equal(t, errors.Is(err, fault.Limit), true)
	testhost.Equal(t, err.Error(), "true\nFix: wait")
	_, _, err = ListDir.Call(t.Context(), client, List{}, nil)
	testhost.Contains(t, err.Error(), "recreate")
}
