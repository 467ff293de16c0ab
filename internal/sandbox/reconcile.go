package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// reconcile leaves e connected to a sandbox that meets want, or that is busy and allows less.
func (m *Manager) reconcile(ctx context.Context, e *entry, want *Want) (err error) {
	name := want.Request.Name
	unlock, err := m.registry.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	identity := hostpath.Identity(want.Origin.Workspace)
	if plan := m.planIfUnchanged(ctx, e, want); plan != nil {
		want.waiting = ""
		want.match(e.live, plan, identity)
		return nil
	}
	earlier, err := m.refresh(ctx, e, name, want.limits())
	if err != nil {
		if earlier = m.leftBehind(ctx, e, want); earlier == nil {
			return err
		}
	}
	if earlier == nil && hostpath.Identity(want.Request.Dir) == "" {
		defer func() {
			if err != nil {
				err = errors.Join(err, m.forgetFailure(context.WithoutCancel(ctx), e, want))
			}
		}()
	}
	if err := m.findFolder(ctx, e, want, earlier); err != nil {
		return err
	}
	request, plan, err := m.prepare(e, want)
	if err != nil {
		return err
	}
	hash, toStart := want.configHash(plan), plan
	if earlier != nil && e.live == nil {
		if err := m.restart(ctx, e, want, request, earlier, plan); err != nil {
			return err
		}
	}
	want.waiting = ""
	if l := e.live; l != nil {
		// Kept open across a swap, the guard need not walk the workspace again.
		defer l.watch.dismiss(nil)()
		if hash == l.record.ConfigHash {
			toStart = withToolchainsOf(l.record.Plan, plan)
		}
		earlier = l.record
		if err := m.retireIfOutdated(ctx, e, want, plan, hash); err != nil {
			return err
		}
	}
	if e.live == nil {
		record := &Record{
			Version: recordVersion, Name: name, Origin: want.Origin, Dir: request.Dir, CreatedAt: time.Now(),
			ConfigHash: hash, Shape: want.shape(plan), Plan: toStart, Watched: watchedFor(request, plan),
		}
		if earlier != nil {
			record.Retired = earlier.Retired
		}
		if err := m.create(ctx, e, want, request, record); err != nil {
			return err
		}
	} else if want.waiting != "" {
		running := *e.live.record.Plan
		running.Env, running.Refresh, plan = plan.Env, nil, &running
	}
	want.match(e.live, plan, identity)
	return nil
}

// planIfUnchanged returns the plan if a sandbox on another machine meets it as it is, and
// need not be greeted, which would cost the call a second round trip.
func (m *Manager) planIfUnchanged(ctx context.Context, e *entry, want *Want) *backend.Plan {
	l := e.live
	if l == nil || l.record.Plan.Copying == "" || l.record.Dir != want.Request.Dir || !l.surelyAwaits(want.limits()) || m.findFolder(ctx, e, want, l.record) != nil {
		return nil
	}
	_, plan, err := m.prepare(e, want)
	if err != nil || want.configHash(plan) != l.record.ConfigHash || len(lacking(l.record.Plan, plan)) > 0 {
		return nil
	}
	return plan
}

// leftBehind returns the record of a sandbox on another machine if want leads elsewhere. That
// its machine does not answer, perhaps the reason for the change, must not block the new one.
func (m *Manager) leftBehind(ctx context.Context, e *entry, want *Want) *Record {
	record, _ := m.registry.load(want.Request.Name)
	if record == nil || ctx.Err() != nil {
		return nil
	}
	distant, ok := m.backends[record.Backend].(backend.DistantBackend)
	if !ok {
		return nil
	}
	if _, plan, err := m.Plan(want); err != nil || distant.Reuses(record.Handle, plan) {
		return nil
	}
	m.disconnect(e, false)
	return record
}

// prepare is Plan, after it has brought the sandbox's copy of the skills up to date.
func (m *Manager) prepare(e *entry, want *Want) (*backend.Request, *backend.Plan, error) {
	b, request, err := m.request(want)
	if err != nil {
		return nil, nil, err
	}
	problems, err := request.CopySkills()
	if err != nil {
		return nil, nil, err
	}
	if !slices.Equal(problems, e.skillProblems) {
		e.notices, e.skillProblems = append(e.notices, problems...), problems
	}
	plan, err := b.Plan(request)
	return request, plan, err
}

// restart starts the place of a stopped sandbox again if it still fits, and else retires it.
func (m *Manager) restart(ctx context.Context, e *entry, want *Want, request *backend.Request, earlier *Record, plan *backend.Plan) error {
	b, err := m.backend(earlier.Backend)
	if err != nil {
		return err
	}
	if want.configHash(plan) == earlier.ConfigHash && !earlier.Unfinished {
		record := *earlier
		record.CreatedAt = time.Now()
		err := m.start(ctx, e, &record, want.limits(), func(*live) (backend.Place, error) { return b.Restart(ctx, request, record.Plan, record.Handle) })
		if i := slices.Index(e.notices, wasLost); err == nil && i >= 0 {
			e.notices[i] = "The sandbox had stopped, with its processes and temporary files, and was started again. All else is kept."
		}
		if !errors.Is(err, backend.ErrGone) {
			return err
		}
		if earlier.Plan.Image != "" && !earlier.Plan.Bounds.ReadOnlyRoot && !bytes.Equal(earlier.Handle, noPlace) {
			e.notices = append(e.notices, "The sandbox's container is gone, with whatever was written to its root, so this is a new one.")
		}
	}
	return m.retire(ctx, e, earlier, plan)
}

// retire makes way for a new place, and loses no work.
func (m *Manager) retire(ctx context.Context, e *entry, record *Record, next *backend.Plan) error {
	var handle json.RawMessage
	err := m.endWith(ctx, e, record, func(b backend.Backend, ctx context.Context, running json.RawMessage) (err error) {
		handle, err = b.Retire(ctx, running, next)
		return err
	})
	if handle == nil {
		return err
	}
	if work, err := m.backends[record.Backend].Work(ctx, handle, false); err != nil && record.Plan.Copying != "" {
		e.notices = append(e.notices, fmt.Sprintf("The new sandbox is in another place. The last one, on %s, does not answer, and keeps its files until `creel sandbox recreate`.", record.Plan.Where))
	} else if work.Where != "" && record.Plan.Copying != "" {
		e.notices = append(e.notices, fmt.Sprintf("The new sandbox is in another place. What exists only in the last one is kept in %s, until `creel sandbox recreate`.", work.Where))
	} else if work.Where != "" {
		e.notices = append(e.notices, fmt.Sprintf("The new container has a fresh root. What was written to the last one is kept in %s; `%s cp` gets at it.", work.Where, record.Backend))
	}
	record.Handle, record.Retired = noPlace, append(record.Retired, Retired{record.Backend, handle})
	return errors.Join(err, m.registry.save(record))
}

func stillAtWork(record *Record, changes string) error {
	return fault.Sandbox.Errorf("sandbox %s has work running, and must be started again for a change (%s), so nothing was run", record.Name, changes).
		WithFix("wait for the work to end, or end it with the process tool or `creel sandbox recreate`; the next call then gets a new sandbox")
}

// retireIfOutdated retires the running sandbox if plan needs another and it is idle.
func (m *Manager) retireIfOutdated(ctx context.Context, e *entry, want *Want, plan *backend.Plan, hash string) error {
	l := e.live
	var reason string
	if hash != l.record.ConfigHash {
		changes := want.changes(l.record, plan)
		if l.wasBusy && maps.Equal(want.shape(plan), l.record.Shape) && l.record.Plan.Within(plan) {
			want.waiting = fmt.Sprintf("The sandbox's settings now allow more (%s), which takes a new sandbox. That waits until its running work ends; this call had the old settings.", changes)
			return nil
		} else if l.wasBusy {
			return stillAtWork(l.record, changes)
		}
		reason = fmt.Sprintf("for a change (%s)", changes)
	} else if missing := lacking(l.record.Plan, plan); len(missing) == 0 {
		return nil
	} else if reason = "to show " + firstFew(missing); l.wasBusy {
		if l.warnedOf != reason {
			l.warnedOf = reason
			e.notices = append(e.notices, fmt.Sprintf("The sandbox must be started again %s, which waits until its work ends.", reason))
		}
		return nil
	}
	e.notices = append(e.notices, fmt.Sprintf("The sandbox was started again %s. Its temporary folders are empty; the workspace and its home are kept.", reason))
	return m.retire(ctx, e, l.record, plan)
}

// forgetFailure takes away all trace of a first start that failed.
func (m *Manager) forgetFailure(ctx context.Context, e *entry, want *Want) error {
	// On another machine it may have found the files of a sandbox whose record was lost.
	if record, _ := m.registry.load(want.Request.Name); record != nil && record.Plan.Copying != "" {
		return nil
	} else if record != nil {
		return m.erase(ctx, e, record)
	}
	return hostpath.RemoveTree(want.Request.Dir)
}
