package creel

import (
	"context"
	"errors"
	"strings"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/sandbox"
	"github.com/creel/creel/internal/tool"
	"github.com/creel/creel/internal/wire"
)

// process takes a call of the process tool to wherever its command is: the sandbox, the
// host, or a request that waits.
func (s *Session) process(ctx context.Context, r *resolution, call *tool.Process) (result *Result, notices []string, err error) {
	switch {
	case call.Action == "list":
		return s.listJobs(ctx, r)
	case r.sandboxed && !strings.HasPrefix(call.SessionID, hostPrefix):
		lease, err := s.runtime.sandboxes.AcquireRunning(ctx, r.want)
		if err != nil {
			return nil, nil, err
		}
		return s.inSandbox(ctx, r, call, lease)
	}
	if record, err := s.runtime.requests.Get(ctx, call.SessionID); err == nil && record.Answer == nil && r.owns(record) {
		switch call.Action {
		case "kill", "remove":
			// If it has been started meanwhile, that command is killed below.
			if record, err = s.runtime.requests.Withdraw(ctx, record.ID, "the agent took it back"); err != nil {
				return nil, nil, err
			} else if record.Answer.Decision == approval.Withdrawn {
				return onHost(tool.Withdrawn(record.ID), record.ID), nil, nil
			}
		case "poll", "log":
			waiting, stop := context.WithTimeout(ctx, call.Wait())
			defer stop()
			s.runtime.requests.Await(waiting, record.ID)
		default:
			return nil, nil, fault.Input.Errorf("session %s has not started: it waits for approval", record.ID).WithFix(`poll it first, or take it back with action "kill"`)
		}
	}
	result, err = s.onJob(ctx, r, call.SessionID, func(target *tool.Target) (*Result, error) { return call.Run(ctx, target) })
	return result, nil, err
}

func (r *resolution) owns(record *approval.Record) bool {
	return record.Request.Agent == r.agent.ID && !record.Attached
}

// onJob calls use if the command has started on the host, and else says what became of it.
func (s *Session) onJob(ctx context.Context, r *resolution, id string, use func(*tool.Target) (*Result, error)) (*Result, error) {
	approvalID := ""
	record, err := s.runtime.launch(id)
	switch {
	case errors.Is(err, approval.ErrUnknown), err == nil && !r.owns(record): // it needed no approval, or is not ours
	case err != nil:
		return nil, err
	case record.Answer == nil:
		return onHost(tool.Pending(id, record.Request.Reason, record.ExpiresAt), id), nil
	case record.Refusal() != nil:
		return onHost(tool.Failure("exec", record.Refusal()), id), nil
	default:
		approvalID = id
	}
	lease, err := s.runtime.sandboxes.AcquireRunning(ctx, r.hostWant)
	if err != nil {
		return nil, err
	} else if lease == nil {
		return nil, wire.NoSuchJob(id)
	}
	defer lease.Release()
	target := s.hostTarget(r)
	target.Guest = lease.Guest
	result, err := use(target)
	return onHost(result, approvalID), s.runtime.explainLoss(err)
}

func (s *Session) listJobs(ctx context.Context, r *resolution) (result *Result, notices []string, err error) {
	var jobs, pending []wire.Job
	for _, record := range s.runtime.requests.Open(ctx) {
		if record.Answer == nil && r.owns(record) {
			pending = append(pending, wire.Job{ID: record.ID, Label: record.Request.Command})
		}
	}
	for _, want := range []*sandbox.Want{r.want, r.hostWant} {
		lease, err := s.runtime.sandboxes.AcquireRunning(ctx, want)
		if err == nil && lease != nil {
			var more []wire.Job
			more, _, err = wire.ListJobs.Call(ctx, lease.Guest, wire.JobRef{Owner: r.agent.ID}, nil)
			jobs, notices = append(jobs, more...), append(notices, lease.Release()...)
		}
		if err != nil {
			return nil, notices, err
		}
	}
	return tool.Listing(jobs, pending), notices, nil
}
