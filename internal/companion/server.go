package companion

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/boundedjson"
	"github.com/creel/creel/internal/socket"
)

const (
	// freshness is how far the time of an exec message may be from ours.
	freshness = 10 * time.Second
	// readPatience bounds the wait for a client's line.
	readPatience = 10 * time.Second
)

// Run is a command that a client asks the companion to run.
type Run struct {
	Command   []string          `json:"command"`
	Dir       string            `json:"cwd"`
	Env       map[string]string `json:"env"`
	TimeoutMs int64             `json:"timeoutMs"`
	Agent     string            `json:"agentId"`
	Session   string            `json:"sessionKey"`
	// Decision is set if a person has answered at the client's end already.
	Decision string `json:"approvalDecision"`
}

// Outcome is how a Run ended.
type Outcome struct {
	ExitCode int    `json:"exitCode"`
	TimedOut bool   `json:"timedOut"`
	Success  bool   `json:"success"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

// Refusal is why a Run did not happen.
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Reason  string `json:"reason,omitempty"`
}

// Server is the listening end. A handler's context ends when its client hangs up.
type Server struct {
	// Token returns the approvals file's, as it is now.
	Token func() (string, error)
	// Decide returns a person's decision, or "" if there is none.
	Decide func(context.Context, *approval.Approval) string
	Run    func(context.Context, Run) (*Outcome, *Refusal)
	// Refused is told of each client that is turned away.
	Refused func(error)

	mu     sync.Mutex
	nonces map[string]time.Time // with when each can be forgotten
}

// Serve answers clients until ctx ends.
func (s *Server) Serve(ctx context.Context, listener *net.UnixListener) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		clients.Go(func() {
			defer conn.Close()
			if err := s.answer(ctx, conn); err != nil {
				s.Refused(err)
			}
		})
	}
}

func (s *Server) answer(ctx context.Context, conn *net.UnixConn) error {
	if err := checkSameUser(conn); err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Now().Add(readPatience))
	in, err := receive(conn)
	if err != nil {
		return fmt.Errorf("its message is not understood: %w", err)
	}
	token, err := s.Token()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		socket.AwaitHangUp(ctx, conn)
	}()
	out := message{ID: in.ID}
	switch in.Type {
	case "request":
		if out.Type, out.Decision = "decision", approval.Deny; !hmac.Equal([]byte(in.Token), []byte(token)) || in.Request == nil {
			err = errors.New("its token is not the approvals file's, or it has no request")
		} else if out.Decision = s.Decide(ctx, &approval.Approval{ID: in.ID, Request: *in.Request}); out.Decision == "" {
			return nil
		}
	case "exec":
		var run Run
		if run, out.Error = s.authenticate(in, token); out.Error != nil {
			err = errors.New(out.Error.Message)
		} else {
			out.Payload, out.Error = s.Run(ctx, run)
		}
		out.Type, out.OK = "exec-res", new(out.Error == nil)
	default:
		return fmt.Errorf("its message has the unknown type %.40q", in.Type)
	}
	_ = json.NewEncoder(conn).Encode(out) // it may have given up waiting
	return err
}

func (s *Server) authenticate(in message, token string) (run Run, refusal *Refusal) {
	invalid := func(reason, message string) (Run, *Refusal) {
		return run, &Refusal{Code: "INVALID_REQUEST", Reason: reason, Message: message}
	}
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "%s:%d:%s", in.Nonce, in.Time, in.RequestJSON)
	switch sent := time.UnixMilli(in.Time); {
	case !hmac.Equal([]byte(in.HMAC), hex.AppendEncode(nil, mac.Sum(nil))):
		return invalid("hmac", "the message is not signed with the approvals file's token")
	case time.Since(sent).Abs() > freshness:
		return invalid("ttl", fmt.Sprintf("the message was not signed within %v of now", freshness))
	case !s.firstUse(in.Nonce, sent.Add(2*freshness)):
		return invalid("replay", "the message has been sent before")
	}
	if err := boundedjson.Unmarshal([]byte(in.RequestJSON), &run); err != nil {
		return invalid("json", "requestJson is not understood: "+err.Error())
	}
	return run, nil
}

func (s *Server) firstUse(nonce string, forgetAt time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nonces == nil {
		s.nonces = map[string]time.Time{}
	}
	maps.DeleteFunc(s.nonces, func(_ string, at time.Time) bool { return time.Now().After(at) })
	if _, used := s.nonces[nonce]; used {
		return false
	}
	s.nonces[nonce] = forgetAt
	return true
}
