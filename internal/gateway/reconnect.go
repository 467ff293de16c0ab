package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/statedir"
)

// Client calls a state directory's gateway for as long as it lives, connecting
// again after a restart. It is safe for concurrent use.
type Client struct {
	State statedir.Dir

	mu   sync.Mutex
	conn *Conn
}

// Use calls use with a connection, and again with a new one if the first gateway
// surely did not act on it. A call that may have started is never made again.
func (c *Client) Use(ctx context.Context, use func(*Conn) error) error {
	var failed *Conn
	for attempt := 1; ; attempt++ {
		conn, err := c.connection(ctx, failed)
		if err != nil {
			return err
		}
		if err = use(conn); !errors.Is(err, errNotSent) || attempt == 3 {
			return err
		}
		failed = conn
	}
}

// Call is Conn.Call.
func (c *Client) Call(ctx context.Context, method string, params, reply any) error {
	return c.Stream(ctx, method, params, reply, nil)
}

// Stream is Call for a request that makes events, which go to onEvent as in Conn.Send.
func (c *Client) Stream(ctx context.Context, method string, params, reply any, onEvent func(event string, data []byte)) error {
	return c.Use(ctx, func(conn *Conn) error {
		pending, err := conn.Send(method, params, nil, onEvent)
		if err != nil {
			return err
		}
		return pending.Wait(ctx, reply)
	})
}

func (c *Client) connection(ctx context.Context, failed *Conn) (conn *Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The failed one is left to its gateway to close: other calls may be finishing on it.
	if c.conn == nil || c.conn == failed {
		c.conn, err = Connect(ctx, c.State)
	}
	return c.conn, err
}

// Answer answers a request that this client was asked about. If there is no decision, or
// it cannot be taken, the client abstains, so that nothing waits for it in vain.
func (c *Client) Answer(ctx context.Context, params ResolveParams) (err error) {
	why := params.By + " gave no answer"
	if params.Decision != "" {
		if err = c.Call(ctx, MethodResolve, params, nil); errors.Is(err, ErrWentAway) {
			err = c.Call(ctx, MethodResolve, params, nil) // to repeat an answer is harmless
		}
		if err == nil {
			return nil
		}
		why = "the answer of " + params.By + " could not be taken: " + fault.From(err).Message
	}
	return cmp.Or(err, c.Call(ctx, MethodAbstain, ResolveParams{ID: params.ID, Answer: creel.Answer{Reason: why}}, nil))
}
