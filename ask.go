package creel

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/companion"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
)

// Approver is a caller's part in the approval of its own command.
type Approver struct {
	// Tell gets the request, if the command needs one. It must not block.
	Tell func(Approval)
	// Present says that a person is at hand, who will call [Runtime.Resolve] or
	// [Runtime.Abstain]. The call then waits for the answer.
	Present bool
	// Resume makes [Session.Start], or a call of exec, wait for the request that it made in
	// an earlier runtime.
	Resume string
}

type approverKey struct{}

// WithApprover returns a context for a call whose caller wants to hear of its request.
func WithApprover(ctx context.Context, approver Approver) context.Context {
	return context.WithValue(ctx, approverKey{}, approver)
}

func approverOf(ctx context.Context) Approver {
	approver, _ := ctx.Value(approverKey{}).(Approver)
	return approver
}

// asking is who one request goes to, besides those who watch them all.
type asking struct {
	caller    Approver
	companion *companion.Conn
	token     string
	sent      bool
}

// findApprovers returns nil if nobody could answer.
func (s *Session) findApprovers(ctx context.Context) (*asking, error) {
	attended, err := s.runtime.requests.Attended(ctx)
	if err != nil {
		return nil, err
	}
	request := &asking{caller: approverOf(ctx)}
	if s.runtime.findCompanion(ctx, request); attended || request.caller.Present || request.companion != nil {
		return request, nil
	}
	return nil, nil
}

func (r *Runtime) findCompanion(ctx context.Context, request *asking) {
	approvals, err := r.loadApprovals()
	if err != nil {
		return // then nothing is asked
	}
	path, token := approvals.Socket()
	conn, err := companion.Dial(ctx, path)
	if conn != nil && token == "" {
		if token, err = config.EnsureSocketToken(ctx, r.state); err != nil {
			conn.Close()
		}
	}
	if err != nil {
		r.log.Warn("passing over the companion", "socket", path, "error", err)
		return
	}
	request.companion, request.token = conn, token
}

func (a *asking) closeUnlessSent() {
	if a != nil && a.companion != nil && !a.sent {
		a.companion.Close()
	}
}

// patience is how long the exec tool waits for the answer; negative is until it comes.
func (a *asking) patience(yield time.Duration) time.Duration {
	switch {
	case a.caller.Present || yield < 0:
		return -1
	case a.companion != nil:
		return yield
	}
	return 0
}

// ask stores a request and tells the approvers.
func (s *Session) ask(r *resolution, call *hostCall, j judgement, to *asking) error {
	offer, err := j.host.Offer(j.command, j.Decision)
	if err != nil {
		return err
	}
	settings, secrets := r.agent.Tools.Exec, s.caller.secrets()
	request := approval.Request{
		Command: j.command.Text(), Dir: j.command.Dir, Host: config.HostGateway, Agent: r.agent.ID, Session: r.key,
		Security: j.Policy.Security.Value, Ask: j.Policy.Ask.Value, Decisions: []string{AllowOnce, Deny},
		Env: map[string]string{}, Reason: j.Reason, Parts: j.Parts, Unbound: j.Unbound, Offer: *offer,
		GrantLimit: settings.GrantExpiry.Value.Milliseconds(), Highlight: settings.CommandHighlighting.Value,
	}
	if offer.Always {
		request.Decisions = []string{AllowOnce, AllowAlways, Deny}
	}
	for _, part := range j.Parts {
		if part.Kind == policy.PartProgram && part.Verdict != policy.Allow && request.ResolvedPath == "" {
			request.ResolvedPath = part.Path
		}
	}
	for name, value := range call.Env {
		request.Env[name] = audit.Mask(value, secrets...)
	}
	for i, rule := range request.Offer.Rules {
		request.Offer.Rules[i].Description = audit.Mask(rule.Description, secrets...)
	}
	record := &approval.Record{Approval: Approval{ID: call.Start.ID, Request: request}, Attached: call.Start.Attached}
	if record.Call, err = json.Marshal(call); err != nil {
		return err
	}
	if err := s.runtime.requests.Add(record, settings.ApprovalTimeout.Value); err != nil {
		return err
	}
	s.runtime.send(&record.Approval, to)
	return nil
}

// send also sees to it that the request expires on time.
func (r *Runtime) send(request *Approval, to *asking) {
	open, answered := context.WithCancel(r.life)
	if to.sent = true; to.caller.Present {
		r.askers.add(request.ID, 1)
	}
	if to.companion != nil {
		r.askers.add(request.ID, 1)
		r.spawn(func() { r.askCompanion(open, request, to) })
	}
	r.spawn(func() {
		defer answered()
		defer r.askers.forget(request.ID)
		r.requests.Await(open, request.ID)
	})
	if to.caller.Tell != nil {
		to.caller.Tell(*request)
	}
}

func (r *Runtime) askCompanion(ctx context.Context, request *Approval, to *asking) {
	decision, err := to.companion.Ask(ctx, to.token, request)
	if err == nil {
		_, _, err = r.Resolve(r.life, request.ID, Answer{Decision: decision, By: "the companion"})
	}
	if err != nil && ctx.Err() == nil {
		_ = r.Abstain(ctx, request.ID, "the companion gave no answer that could be used: "+fault.From(err).Message) // else it expires
	}
}

// rejoin puts a caller back with the request that it was waiting for.
func (r *Runtime) rejoin(ctx context.Context, id string, session *resolution, attached bool) error {
	record, err := r.requests.Get(ctx, id)
	if err == nil && (record.Attached != attached || record.Request.Session != session.key) {
		err = fault.Input.Errorf("request %s is another caller's", id).WithFix("start the command anew")
	}
	if err == nil && record.Answer == nil {
		r.send(&record.Approval, &asking{caller: approverOf(ctx)})
	}
	return err
}

// ErrStoppedWaiting is in the chain of the error of a call that was waiting for approval
// when the runtime closed. Its request is still there.
var ErrStoppedWaiting = errors.New("Creel was stopped") //nolint:staticcheck // it is a name

// await waits that long for a request's answer. A caller who gives up takes it back.
func (r *Runtime) await(ctx context.Context, id string, patience time.Duration) error {
	waiting, stop := withPatience(ctx, patience)
	defer stop()
	defer context.AfterFunc(r.life, stop)()
	r.requests.Await(waiting, id)
	switch {
	case r.life.Err() != nil:
		return fault.Sandbox.Errorf("%w while request %s waited for approval", ErrStoppedWaiting, id).
			WithFix("the request is kept; if it came from the exec tool, process follows it under that id")
	case ctx.Err() != nil:
		if record, err := r.requests.Withdraw(r.life, id, "its caller stopped waiting"); err != nil || record.Refusal() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// askers counts, for each request, the approvers that were asked by name and may yet answer.
type askers struct {
	mu     sync.Mutex
	counts map[string]int
}

func (a *askers) add(id string, delta int) (left int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counts == nil {
		a.counts = map[string]int{}
	}
	if left = a.counts[id] + delta; left > 0 {
		a.counts[id] = left
	} else {
		delete(a.counts, id)
	}
	return left
}

func (a *askers) forget(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.counts, id)
}
