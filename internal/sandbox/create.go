package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/progress"
	"github.com/creel/creel/internal/wire"
)

const (
	setupTimeout = 30 * time.Minute
	// shownSetupBytes is how much of a failed setup command's output is shown.
	shownSetupBytes = 8 << 10
)

// create leaves e connected to a new place that has been set up, or leaves none.
func (m *Manager) create(ctx context.Context, e *entry, want *Want, request *backend.Request, record *Record) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	record.Unfinished = record.Plan.Setup != nil
	err := m.start(ctx, e, record, want.limits(), func(l *live) (backend.Place, error) {
		request.Holds = l.holdsForStart
		return m.backends[record.Backend].Start(ctx, request, record.Plan)
	})
	if err != nil {
		return explainEarlyEnd(err)
	}
	if record.Unfinished {
		err = m.setUp(ctx, e, want)
	}
	if err == nil {
		err = e.live.place.Ready(ctx, record.Unfinished)
	}
	if err == nil && record.Unfinished {
		record.Unfinished = false
		err = m.registry.save(record)
	}
	if err != nil {
		err = errors.Join(err, m.discard(context.WithoutCancel(ctx), e, record))
		m.disconnect(e, false) // even if it could not be removed
	}
	return err
}

func explainEarlyEnd(err error) error {
	if !isGone(err) {
		return err
	}
	return fault.Sandbox.Errorf("the sandbox ended as soon as it started, so nothing was run").
		WithFix(backend.FixEarlyEnd)
}

// start connects e to the place that begin starts, and records it.
func (m *Manager) start(ctx context.Context, e *entry, record *Record, limits wire.Hello, begin func(*live) (backend.Place, error)) (err error) {
	l := m.newLive(record)
	// The walk of the workspace and the sync of the record overlap the start.
	go l.admitted() //nolint:errcheck // it is asked again below
	if l.place, err = begin(l); err != nil {
		err = cmp.Or(err, l.admitted())
		m.release(l, true)
		if left, ok := errors.AsType[*backend.Leftover](err); ok {
			record.Handle, record.Limits = left.Handle, limits
			return errors.Join(err, m.registry.save(record))
		}
		return err
	}
	record.Handle, record.Limits = l.place.Handle(), limits
	if distant, ok := l.place.(backend.Distant); ok {
		record.Retired = slices.DeleteFunc(record.Retired, func(r Retired) bool { return r.Backend == record.Backend && distant.Is(r.Handle) })
	}
	saved := make(chan error, 1)
	go func() { saved <- m.registry.save(record) }()
	if err = l.admitted(); err == nil {
		err = l.join(ctx, limits, true)
	}
	if err = errors.Join(err, <-saved); err != nil {
		m.release(l, true)
		return errors.Join(err, m.backends[record.Backend].Stop(context.WithoutCancel(ctx), record.Handle))
	}
	e.connect(l)
	return nil
}

// setUp runs the plan's setup command as any other, under the guard and within the limits.
func (m *Manager) setUp(ctx context.Context, e *entry, want *Want) error {
	plan := e.live.record.Plan
	progress.Say(ctx, "Running "+plan.Setup.Source.Key)
	lease, err := e.live.lease(ctx, plan, want)
	if err != nil {
		return err
	}
	defer func() { e.notices = append(e.notices, lease.Release()...) }()
	env, err := want.Env(ctx, lease.Env())
	if err != nil {
		return err
	}
	job, output, err := wire.StartJob.Call(ctx, lease.Guest, wire.Start{
		JobRef: wire.JobRef{ID: "setup"}, Paths: wire.Paths{Workdir: plan.Workdir, Home: plan.Home},
		Argv: []string{"/bin/sh", "-lc", plan.Setup.Value}, Env: wire.Environment(env), Timeout: setupTimeout, Yield: -1, Resident: true,
	}, nil)
	if lease.Saw(job, err); err != nil || job.ExitCode == 0 {
		return err
	}
	how := fmt.Sprint("exited with ", job.ExitCode)
	if job.TimedOut {
		how = fmt.Sprint("took over ", setupTimeout)
	}
	shown := strings.ToValidUTF8(strings.TrimSpace(string(output[max(0, len(output)-shownSetupBytes):])), "\uFFFD")
	return fault.Sandbox.Errorf("the setup command (%s) %s, so the sandbox was removed and nothing else was run. Its output:\n%s", plan.Setup.Source, how, cmp.Or(shown, "(none)")).
		WithFix("%s", plan.Setup.Advise(string(output)))
}
