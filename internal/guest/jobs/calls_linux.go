package jobs

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

// Start answers wire.StartJob.
func (t *Table) Start(ctx context.Context, start wire.Start, exchange *wire.Exchange) (wire.Job, error) {
	j, err := t.spawn(start)
	if err != nil {
		return wire.Job{}, err
	}
	sinks := []io.Writer{j.log}
	if start.Terminal != nil {
		sinks[0] = io.MultiWriter(&j.modes, j.log)
	}
	if start.Attached {
		_ = exchange.Emit(wire.Started, nil) // a lost caller shows in ctx
		sinks = []io.Writer{emitter{exchange, wire.Stdout}, emitter{exchange, wire.Stderr}}
	}
	go j.supervise(sinks...)

	var yield <-chan time.Time
	if start.Yield >= 0 {
		yield = time.After(start.Yield)
	}
	select {
	case <-j.done:
		// Interrupted, it had no chance to stop what it left in the background.
		if start.Attached && (j.signalled.Load() || j.status.Signaled()) {
			j.killAndWait()
		}
	case <-yield:
	case <-ctx.Done():
		if start.Attached || errors.Is(context.Cause(ctx), wire.ErrCancelled) {
			j.killAndWait()
		}
	}
	if ctx.Err() != nil && !j.ended() {
		t.keep(j) // the connection dropped, and the output waits for a poll
		return wire.Job{}, context.Cause(ctx)
	}
	var state wire.Job
	if start.Unread {
		state = j.state()
	} else {
		state = j.report(exchange)
	}
	if state.Kept = state.Running || state.Left > 0 || state.Omitted > 0 || start.Yield == 0; state.Kept {
		t.keep(j)
	} else {
		t.forget(j)
	}
	return state, nil
}

type emitter struct {
	exchange *wire.Exchange
	channel  wire.Channel
}

func (e emitter) Write(p []byte) (int, error) { return len(p), e.exchange.Emit(e.channel, p) }

func (j *job) killAndWait() {
	j.kill(&j.killed)
	if !j.leaderAlive() {
		<-j.done
	}
}

// Poll answers wire.PollJob.
func (t *Table) Poll(ctx context.Context, poll wire.Poll, exchange *wire.Exchange) (wire.Job, error) {
	j, err := t.find(poll.JobRef)
	if err != nil {
		return wire.Job{}, err
	}
	select {
	case <-j.done:
	case <-time.After(poll.Wait):
	case <-j.log.news():
		// Output is often a command's last act; its end belongs in the same reply.
		select {
		case <-j.done:
		case <-time.After(min(poll.Wait, 25*time.Millisecond)):
		}
	case <-ctx.Done():
		return wire.Job{}, context.Cause(ctx)
	}
	return j.report(exchange), nil
}

// Await answers wire.AwaitJob, once the job has ended. It takes none of its output.
func (t *Table) Await(ctx context.Context, ref wire.JobRef, _ *wire.Exchange) (wire.Job, error) {
	j, err := t.find(ref)
	if err != nil {
		return wire.Job{}, err
	}
	select {
	case <-j.done:
		return j.state(), nil
	case <-ctx.Done():
		return wire.Job{}, context.Cause(ctx)
	}
}

// Page answers wire.PageLog.
func (t *Table) Page(_ context.Context, request wire.Page, exchange *wire.Exchange) (wire.LogPage, error) {
	j, err := t.find(request.JobRef)
	if err != nil {
		return wire.LogPage{}, err
	}
	state := j.state()
	page, text := j.log.page(request.Offset, request.Limit)
	page.Job, exchange.ReplyBody = state, text
	return page, nil
}

// Signal answers wire.SignalJob.
func (t *Table) Signal(_ context.Context, request wire.Signal, _ *wire.Exchange) (wire.Job, error) {
	j, err := t.find(request.JobRef)
	if err != nil {
		return wire.Job{}, err
	}
	if request.Resize != nil && j.start.Terminal != nil {
		_ = j.streams.resize(*request.Resize) // fails only if the job has ended
	}
	if request.Name != "" {
		signal := unix.SignalNum(request.Name)
		if signal == 0 {
			return wire.Job{}, fault.Input.Errorf("there is no signal %q", request.Name).WithFix("use a name such as SIGINT")
		}
		j.signal(signal)
	}
	return j.state(), nil
}

// Kill answers wire.KillJob.
func (t *Table) Kill(_ context.Context, ref wire.JobRef, exchange *wire.Exchange) (wire.Job, error) {
	j, err := t.find(ref)
	if err != nil {
		return wire.Job{}, err
	}
	j.killAndWait()
	return j.report(exchange), nil
}

// Forget answers wire.ForgetJob.
func (t *Table) Forget(_ context.Context, ref wire.JobRef, _ *wire.Exchange) (wire.Job, error) {
	j, err := t.find(ref)
	if err != nil {
		return wire.Job{}, err
	}
	state := j.state()
	if state.Running || state.Left > 0 {
		return wire.Job{}, fault.Input.Errorf("session %s still has processes running", ref.ID).
			WithFix(`use action "remove", which kills them first`)
	}
	t.forget(j)
	state.Kept = false
	return state, nil
}
