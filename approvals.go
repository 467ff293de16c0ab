package creel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/config"
)

type (
	// Approval is a request to run a command on the host, and what became of it.
	Approval = approval.Approval
	// Answer is a person's answer to an [Approval].
	Answer = approval.Answer
)

// The decisions of an [Answer].
const (
	AllowOnce   = approval.AllowOnce
	AllowAlways = approval.AllowAlways
	Deny        = approval.Deny
)

// Pending returns the requests that wait for an answer, oldest first.
func (r *Runtime) Pending(ctx context.Context) []Approval {
	pending := []Approval{}
	for _, record := range r.requests.Open(ctx) {
		if record.Answer == nil {
			pending = append(pending, record.Approval)
		}
	}
	return pending
}

// Watch makes the caller an approver until ctx ends. tell gets each request that waits,
// and gets it again once it has an answer.
func (r *Runtime) Watch(ctx context.Context, tell func(Approval)) error {
	leave, err := approval.Attend(ctx, r.state.Own)
	if err != nil {
		return err
	}
	go func() {
		defer leave()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(r.life, stop)()
		r.requests.Watch(ctx, tell)
	}()
	return nil
}

// Resolve answers a request, and starts its command if that is allowed and nobody is
// attached to it. The first answer wins; to repeat it is no error, but is not applied.
func (r *Runtime) Resolve(ctx context.Context, id string, answer Answer) (resolved Approval, applied bool, err error) {
	answer.By = cmp.Or(answer.By, "an approver")
	record, applied, err := r.requests.Resolve(ctx, id, answer)
	if err == nil && answer.Allows() {
		record, err = r.launch(id)
	}
	if err != nil {
		return Approval{}, applied, err
	}
	return record.Approval, applied, nil
}

// Abstain says that an approver who was asked will not answer. The request is withdrawn
// if nobody else can.
func (r *Runtime) Abstain(ctx context.Context, id, why string) error {
	attended, err := r.requests.Attended(ctx)
	if left := r.askers.add(id, -1); err != nil || attended || left > 0 {
		return err
	}
	if record, err := r.requests.Get(ctx, id); err != nil || record.Answer != nil {
		return err
	}
	_, err = r.requests.Withdraw(ctx, id, why)
	return err
}

// takeAnswer logs an answer and saves what it grants, before it counts.
func (r *Runtime) takeAnswer(ctx context.Context, answered *Approval, call []byte) error {
	answer, secrets := answered.Answer, secretsOf(call)
	entry := entryFor(answered, audit.KindApproval)
	entry.Decision, entry.Reason, entry.By = answer.Decision, answer.Reason, answer.By
	if !answer.Allows() {
		r.note(entry, secrets...) // a refusal stands even if it cannot be logged
		return nil
	}
	if answer.Decision == AllowAlways {
		if err := r.saveRules(ctx, answered); err != nil {
			return err
		}
	}
	return r.audit.Append(entry, secrets...)
}

func entryFor(a *Approval, kind string) audit.Entry {
	return audit.Entry{Kind: kind, ID: a.ID, Agent: a.Request.Agent, Session: a.Request.Session, Command: a.Request.Command, Dir: a.Request.Dir}
}

// secretsOf returns those of a stored call's caller.
func secretsOf(stored []byte) []string {
	var call hostCall
	_ = json.Unmarshal(stored, &call) // one that is damaged fails when it is started
	return call.Caller.secrets()
}

func (r *Runtime) saveRules(ctx context.Context, answered *Approval) error {
	request, answer := &answered.Request, answered.Answer
	approvals, err := r.loadApprovals()
	if err != nil {
		return err
	}
	rules := slices.Clone(request.Offer.Rules)
	if lasts := cmp.Or(answer.For, request.GrantLimit); lasts > 0 {
		for i := range rules {
			rules[i].ExpiresAt = answer.At + lasts
		}
	}
	if err := config.SaveRules(ctx, r.state, request.Agent, rules); err != nil {
		return err
	}
	for _, rule := range rules {
		r.note(audit.Entry{
			Kind: audit.KindPolicy, ID: answered.ID, Agent: request.Agent, By: answer.By, File: approvals.File(),
			Change: fmt.Sprintf("saved a rule for %s: %s", rule.Pattern, rule.Description),
		})
	}
	return nil
}

func (r *Runtime) resumeRequests(ctx context.Context) {
	for _, record := range r.requests.Open(ctx) {
		if record.Answer == nil {
			to := new(asking)
			r.findCompanion(ctx, to)
			r.send(&record.Approval, to)
		} else if _, err := r.launch(record.ID); err != nil {
			r.log.Warn("starting an approved command", "id", record.ID, "error", err)
		}
	}
}
