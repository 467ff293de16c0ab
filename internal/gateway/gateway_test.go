package gateway

import (
	"bufio"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/socket"
	"github.com/creel/creel/internal/statedir"
	"github.com/creel/creel/internal/testhost"
)

func serve(t *testing.T, idleExit time.Duration) (statedir.Dir, <-chan struct{}) {
	state, err := statedir.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		testhost.Equal(t, Serve(t.Context(), Options{State: state, Log: slog.Default(), IdleExit: idleExit, Ready: func() { close(ready) }}), nil)
	}()
	t.Cleanup(func() { <-ended })
	<-ready
	return state, ended
}

// rawClient knows the protocol only as it is documented.
type rawClient struct {
	t     *testing.T
	conn  net.Conn
	lines *bufio.Reader
}

func dialRaw(t *testing.T, state statedir.Dir) *rawClient {
	conn, err := socket.Dial(t.Context(), socketPath(state))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	c := &rawClient{t, conn, bufio.NewReader(conn)}
	c.expect(`"type":"event"`, `"event":"connect.challenge"`, `"nonce"`, `"ts"`)
	return c
}

func (c *rawClient) expect(parts ...string) {
	c.t.Helper()
	line, err := c.lines.ReadString('\n')
	testhost.Contains(c.t, fmt.Sprint(line, err), parts...)
}

func (c *rawClient) ask(line string, parts ...string) {
	c.t.Helper()
	fmt.Fprintln(c.conn, line)
	c.expect(parts...)
}

const connect = `{"type":"req","id":"c","method":"connect","params":{"minProtocol":4,"maxProtocol":4,"client":{"id":"cli","mode":"cli"},"role":"operator"}}`

func TestFrames(t *testing.T) {
	state, _ := serve(t, 0)
	c := dialRaw(t, state)
	c.ask(connect, `"type":"res","id":"c","ok":true`, `"type":"hello-ok"`, `"protocol":4`, `"tools.invoke"`)
	c.ask(`{"type":"req","id":"1","method":"gateway.status"}`, `"id":"1","ok":true`, `"running":true`)
	c.ask(`{"type":"req","id":"2","method":"nothing"}`, `"id":"2","ok":false`, `"code":"INVALID_REQUEST"`, `"kind":"input"`)
	c.ask(`{"type":"req","id":"3","method":"tools.list","params":{"agent":"x"}}`, `"ok":false`, "agent")
	c.ask(`{"type":"req","id":"4","method":"run.control","params":{"run":"9"},"bytes":3}`+"\nab", `"id":"4","ok":false`)
	c.ask(`{"type":"req","method":"gateway.status"}`, `"ok":false`)
	c.ask(`{"type":"req","id":"5","method":"sandbox.list"}`, `"sandboxes":[]`)
}

func TestBadClientGetsAnErrorAndHarmsNoOther(t *testing.T) {
	state, _ := serve(t, 0)
	good := dialRaw(t, state)
	good.ask(connect)
	for _, first := range []string{`{"type":"req","id":"1","method":"gateway.stop"}`, strings.ReplaceAll(connect, ":4", ":3"), "GET / HTTP/1.1"} {
		c := dialRaw(t, state)
		c.ask(first, `"ok":false`)
		c.expect("EOF")
	}
	for _, line := range []string{`{"params":` + strings.Repeat("[", 8<<20), `{"bytes":-1}`, `{"bytes":999999999}`} {
		c := dialRaw(t, state)
		c.ask(connect)
		c.ask(line, `"ok":false`, "not understood")
		c.expect("EOF")
	}
	good.ask(`{"type":"req","id":"1","method":"gateway.status"}`, `"running":true`)
}

func TestGatewayExitsOnceItsLastClientHasGone(t *testing.T) {
	const idleExit = 300 * time.Millisecond
	state, ended := serve(t, idleExit)
	c := dialRaw(t, state)
	c.ask(connect)
	time.Sleep(2 * idleExit)
	c.ask(`{"type":"req","id":"1","method":"gateway.status"}`, `"ok":true`)
	c.conn.Close()
	<-ended
	_, err := Dial(t.Context(), state)
	testhost.Equal(t, err, ErrNotRunning)
}

// leaving stands in for a gateway that greets each client, and is stopping by its next request.
func leaving(t *testing.T, saysSo bool) statedir.Dir {
	state, err := statedir.Open(t.TempDir())
	testhost.Equal(t, err, nil)
	listener, err := socket.Listen(socketPath(state))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			frames := newFrames(conn)
			if in, _, err := frames.read(); err == nil {
				_ = frames.write(response(in.ID, hello{}, nil), nil)
			}
			if in, _, err := frames.read(); err == nil && saysSo {
				_ = frames.write(response(in.ID, nil, notSent()), nil)
			}
			conn.Close()
		}
	}()
	return state
}

func TestGatewayThatIsLeavingIsNotRunning(t *testing.T) {
	for _, saysSo := range []bool{true, false} {
		state := leaving(t, saysSo)
		status, err := StatusOf(t.Context(), state)
		testhost.Equal(t, err, nil)
		testhost.Equal(t, status.Running, false)
		testhost.Equal(t, status.StateDir, state.Config)
		_, err = Stop(t.Context(), state, StopParams{})
		testhost.Equal(t, err, nil)
	}
}

func TestOnlyWorkKeepsAGatewayFromBeingReplaced(t *testing.T) {
	state, ended := serve(t, time.Hour)
	// Its answers fill the socket and are never read, so some stay in flight.
	asker := dialRaw(t, state)
	asker.ask(connect, `"ok":true`)
	for i := range 8 {
		fmt.Fprintf(asker.conn, `{"type":"req","id":"%d%s","method":"gateway.status"}`+"\n", i, strings.Repeat("x", 1<<20))
	}
	status, err := StatusOf(t.Context(), state)
	testhost.Equal(t, err, nil)
	testhost.Equal(t, status.Calls, 0)
	c := dialRaw(t, state)
	c.ask(connect, `"ok":true`)
	c.ask(`{"type":"req","id":"1","method":"gateway.stop","params":{"ifIdle":true}}`, `"id":"1","ok":true`)
	asker.conn.Close()
	<-ended
}
