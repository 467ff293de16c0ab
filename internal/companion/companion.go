// Package companion speaks OpenClaw's protocol on exec-approvals.sock, where a companion
// program listens. The client sends one line of JSON and closes its side, and gets one
// line back. Each end checks that the other is the same user.
package companion

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/boundedjson"
	"github.com/creel/creel/internal/socket"
)

const maxLineBytes = 16 << 20

// message is a line of any kind: request and its decision, or exec and its exec-res.
type message struct {
	Type string `json:"type"`
	ID   string `json:"id,omitempty"`

	Token    string            `json:"token,omitempty"`
	Request  *approval.Request `json:"request,omitempty"`
	Decision string            `json:"decision,omitempty"`

	Nonce       string   `json:"nonce,omitempty"`
	Time        int64    `json:"ts,omitempty"`
	HMAC        string   `json:"hmac,omitempty"`
	RequestJSON string   `json:"requestJson,omitempty"`
	OK          *bool    `json:"ok,omitempty"`
	Payload     *Outcome `json:"payload,omitempty"`
	Error       *Refusal `json:"error,omitempty"`
}

func receive(conn io.Reader) (m message, err error) {
	line, err := bufio.NewReader(io.LimitReader(conn, maxLineBytes)).ReadBytes('\n')
	if len(line) == 0 {
		return m, err
	}
	return m, boundedjson.Unmarshal(line, &m)
}

func checkSameUser(conn *net.UnixConn) error {
	user, err := socket.PeerUser(conn)
	if err == nil && user != os.Geteuid() {
		err = fmt.Errorf("the other end belongs to user %d", user)
	}
	return err
}

// Conn is a connection to a companion, good for one question.
type Conn struct{ conn *net.UnixConn }

// Dial returns nil if no companion listens at path.
func Dial(ctx context.Context, path string) (*Conn, error) {
	conn, err := socket.Dial(ctx, path)
	if socket.NobodyListens(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := &Conn{conn.(*net.UnixConn)}
	if err := checkSameUser(c.conn); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close takes back the question, if there is one.
func (c *Conn) Close() { c.conn.Close() }

// Ask returns the companion's decision on a request.
func (c *Conn) Ask(ctx context.Context, token string, request *approval.Approval) (string, error) {
	defer c.Close()
	defer context.AfterFunc(ctx, c.Close)()
	if err := json.NewEncoder(c.conn).Encode(message{Type: "request", Token: token, ID: request.ID, Request: &request.Request}); err != nil {
		return "", err
	}
	_ = c.conn.CloseWrite() // it may have answered and gone already
	reply, err := receive(c.conn)
	if err == nil && (reply.Type != "decision" || reply.ID != "" && reply.ID != request.ID) {
		err = fmt.Errorf("it sent %.40q, which is no decision on this request", reply.Type)
	}
	return reply.Decision, err
}
