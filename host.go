package creel

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
	"github.com/creel/creel/internal/sandbox"
	"github.com/creel/creel/internal/tool"
	"github.com/creel/creel/internal/wire"
)

// hostPrefix starts the id of a command on the host, which is also that of its request.
const hostPrefix = "host-"

func (s *Session) newHostCall(way way, start wire.Start, env map[string]string, ask string) *hostCall {
	start.ID = hostPrefix + start.ID
	return &hostCall{Selection: s.selection, Caller: s.caller, Way: way, Start: start, Env: env, Ask: ask}
}

// authorize judges a call. Unless it fails, the call may start now, or has a request.
func (s *Session) authorize(ctx context.Context, r *resolution, call *hostCall) (j judgement, request *asking, err error) {
	if j, err = s.judge(r, call); err != nil {
		return j, nil, err
	}
	if j.Verdict == policy.Ask {
		if request, err = s.findApprovers(ctx); err != nil {
			return j, nil, err
		}
		defer request.closeUnlessSent()
	}
	if j.Verdict == policy.Ask && request == nil {
		j.fallBack()
	}
	// What cannot be logged does not run.
	entry := j.entry(r, call, audit.KindDecision)
	entry.Decision, entry.Reason = j.Verdict, j.Reason
	if err := s.runtime.audit.Append(entry, s.caller.secrets()...); err != nil {
		return j, nil, fault.Sandbox.Errorf("cannot write the audit log, so nothing was run: %s", fault.From(err).Message).WithFix("make room in the state directory")
	}
	switch j.Verdict {
	case policy.Allow:
		return j, nil, nil
	case policy.Ask:
		return j, request, s.ask(r, call, j, request)
	}
	return j, nil, j.refusal()
}

// fallBack gives the verdict that askFallback makes of a request that nobody can answer.
func (j judgement) fallBack() {
	fallback := j.Policy.AskFallback
	j.Verdict = j.Unattended
	j.Reason += "; no approver is connected, and askFallback is " + fallback.Value + " (" + fallback.Source.String() + ")"
	j.Fix = strings.TrimSuffix("to be asked, the user can run `creel approvals watch`; "+j.Fix, "; ")
}

func (j judgement) entry(r *resolution, call *hostCall, kind string) audit.Entry {
	entry := audit.Entry{Kind: kind, ID: call.Start.ID, Agent: r.agent.ID, Session: r.key, Command: j.command.Text(), Dir: j.command.Dir}
	for _, part := range j.Parts {
		if part.Kind == policy.PartProgram && part.Path != "" {
			entry.Programs = append(entry.Programs, part.Path)
		}
	}
	slices.Sort(entry.Programs)
	entry.Programs = slices.Compact(entry.Programs)
	return entry
}

// hostRun is a command that may start, with the guest to start it.
type hostRun struct {
	runtime *Runtime
	lease   *sandbox.Lease
	start   wire.Start
	entry   audit.Entry
	secrets []string
}

func (s *Session) prepare(ctx context.Context, r *resolution, call *hostCall, j judgement) (*hostRun, error) {
	lease, err := s.runtime.sandboxes.Acquire(ctx, r.hostWant)
	if err != nil {
		return nil, err
	}
	run := &hostRun{runtime: s.runtime, lease: lease, start: call.Start, entry: j.entry(r, call, audit.KindRun), secrets: s.caller.secrets()}
	run.start.Command, run.start.Argv, run.start.Dir = "", j.Argv, j.command.Dir
	tool.SetEnvironment(&run.start, j.Env)
	s.runtime.uses.add(s.runtime, r.agent.ID, j.Used, run.secrets)
	s.runtime.hostJobs.Add(1)
	return run, nil
}

// saw must be told once how the call that started the job ended.
func (h *hostRun) saw(job wire.Job, err error) {
	if err != nil || !job.Running {
		h.finish(job, err)
		return
	}
	h.runtime.spawn(func() {
		job, _, err := wire.AwaitJob.Call(context.Background(), h.lease.Guest, h.start.JobRef, nil)
		h.finish(job, err)
	})
}

func (h *hostRun) finish(job wire.Job, err error) {
	defer h.runtime.hostJobs.Add(-1)
	defer h.lease.Release()
	switch {
	case err != nil:
		h.entry.Reason = "its end was not seen: " + fault.From(h.runtime.explainLoss(err)).Message
	case job.TimedOut:
		h.entry.Reason = "it timed out"
	case job.Killed:
		h.entry.Reason = "it was killed"
	}
	if err == nil {
		h.entry.ExitCode, h.entry.DurationMs = &job.ExitCode, job.Duration.Milliseconds()
	}
	h.runtime.note(h.entry, h.secrets...)
}

// startApproved calls start with a command that has been allowed, unless it has been
// started before, or policy or anything that was bound has changed since.
func (r *Runtime) startApproved(ctx context.Context, id string, start func(*hostRun) error) (*approval.Record, error) {
	return r.requests.Start(ctx, id, func(approved *Approval, stored []byte) error {
		run, err := r.verify(ctx, approved, stored)
		if err != nil {
			entry := entryFor(approved, audit.KindDecision)
			entry.Decision, entry.Reason = policy.Deny, fault.From(err).Message
			r.note(entry, secretsOf(stored)...)
			return err
		}
		return start(run)
	})
}

func (r *Runtime) verify(ctx context.Context, approved *Approval, stored []byte) (*hostRun, error) {
	var call hostCall
	if err := json.Unmarshal(stored, &call); err != nil {
		return nil, err
	}
	s := r.SessionFor(call.Caller, call.Selection)
	now, err := s.resolve()
	if err == nil {
		err = now.verdicts["exec"].Err()
	}
	if err == nil {
		call.Way, err = now.findWay(config.HostGateway, &call.Way.Elevated)
	}
	if err != nil {
		return nil, err
	}
	j, err := s.judge(now, &call)
	if err != nil {
		return nil, err
	}
	if j.Verdict == policy.Deny {
		return nil, j.refusal()
	}
	offer, err := j.host.Offer(j.command, j.Decision)
	if err == nil {
		err = policy.Drift(approved.Request.Offer.Bound, offer.Bound)
	}
	if err != nil {
		return nil, err
	}
	return s.prepare(ctx, now, &call, j)
}

// launch starts an allowed command that no caller is attached to, and returns its request.
func (r *Runtime) launch(id string) (*approval.Record, error) {
	record, err := r.requests.Get(r.life, id)
	if err != nil || record.Attached {
		return record, err
	}
	// Not the caller's context: whoever happens to start it must not end it by leaving.
	return r.startApproved(r.life, id, func(run *hostRun) error {
		run.start.Yield, run.start.Unread = 0, true
		job, _, err := wire.StartJob.Call(context.Background(), run.lease.Guest, run.start, nil)
		run.saw(job, err)
		return err
	})
}

// startOnHost is [Session.Start] for a command that leaves the sandbox.
func (s *Session) startOnHost(ctx context.Context, r *resolution, way way, command Command) (process *Process, err error) {
	attach := func(run *hostRun) (err error) {
		process, err = s.runtime.attach(ctx, run.lease.Guest, run.start, command, func(job wire.Job, err error) []string {
			run.saw(job, err)
			return nil
		})
		return err
	}
	call := s.newHostCall(way, s.startRequest(r, s.hostTarget(r), command), command.Env, "")
	id := approverOf(ctx).Resume
	if id == "" {
		j, request, err := s.authorize(ctx, r, call)
		if err != nil {
			return nil, err
		}
		if request == nil {
			run, err := s.prepare(ctx, r, call, j)
			if err == nil {
				err = attach(run)
			}
			return process, err
		}
		id = call.Start.ID
	} else if err := s.runtime.rejoin(ctx, id, r, true); err != nil {
		return nil, err
	}
	if err := s.runtime.await(ctx, id, -1); err != nil {
		return nil, err
	}
	record, err := s.runtime.startApproved(ctx, id, attach)
	switch {
	case process != nil:
		return process, nil
	case err != nil:
		return nil, err
	case record.Refusal() != nil:
		return nil, record.Refusal()
	}
	return nil, fault.Sandbox.Errorf("request %s was started before, and is never started twice", id).WithFix("check what it did before repeating it")
}

// execOnHost is the exec tool for a command that leaves the sandbox.
func (s *Session) execOnHost(ctx context.Context, r *resolution, way way, exec *tool.Exec) (*Result, error) {
	target := s.hostTarget(r)
	call := s.newHostCall(way, exec.Start(target), exec.Env, exec.Ask)
	j, request, err := s.authorize(ctx, r, call)
	switch {
	case err != nil:
		return nil, err
	case request != nil:
		return s.follow(ctx, r, call.Start, request.patience(call.Start.Yield))
	}
	run, err := s.prepare(ctx, r, call, j)
	if err != nil {
		return nil, err
	}
	target.Guest, target.Saw = run.lease.Guest, run.saw
	result, err := tool.RunJob(ctx, target, run.start)
	return onHost(result, ""), s.runtime.explainLoss(err)
}

// resumeExec follows a call's earlier request, wherever a new command would go by now.
func (s *Session) resumeExec(ctx context.Context, r *resolution, id string, exec *tool.Exec) (*Result, error) {
	if err := s.runtime.rejoin(ctx, id, r, false); err != nil {
		return nil, err
	}
	start := exec.Start(s.hostTarget(r))
	start.ID = id
	return s.follow(ctx, r, start, (&asking{caller: approverOf(ctx)}).patience(start.Yield))
}

// follow waits that long for an answer, and then as exec would for the command.
func (s *Session) follow(ctx context.Context, r *resolution, start wire.Start, patience time.Duration) (*Result, error) {
	if err := s.runtime.await(ctx, start.ID, patience); err != nil {
		return nil, err
	}
	return s.onJob(ctx, r, start.ID, func(target *tool.Target) (*Result, error) {
		waiting, stop := withPatience(ctx, start.Yield)
		defer stop()
		_, _, err := wire.AwaitJob.Call(waiting, target.Guest, start.JobRef, nil)
		action := "poll"
		if ctx.Err() != nil {
			action = "kill"
		} else if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return nil, err
		}
		return (&tool.Process{Action: action, SessionID: start.ID}).Run(context.WithoutCancel(ctx), target)
	})
}

// withPatience is context.WithTimeout, where a negative time is for ever.
func withPatience(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	if patience < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, patience)
}

// onHost marks a result as that of a command on the host.
func onHost(result *Result, approvalID string) *Result {
	if result != nil {
		if result.Details["host"] = config.HostGateway; approvalID != "" {
			result.Details["approvalId"] = approvalID
		}
	}
	return result
}
