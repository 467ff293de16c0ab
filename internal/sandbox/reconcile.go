package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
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
	earlier, err := m.refresh(ctx, e, name, want.limits())
	if err != nil {
		return err
	}
	if err := checkWorkspaceIsThere(earlier, want); err != nil {
		return err
	}
	if earlier == nil && hostpath.Identity(want.Request.Dir) == "" {
		defer func() {
			if err != nil {
				err = errors.Join(err, m.forgetFailure(context.WithoutCancel(ctx), e, want))
			}
		}()
	}
	identity := hostpath.Identity(want.Origin.Workspace)
	request, plan, err := m.prepare(e, want)
	if err != nil {
		return err
	}
	hash, toStart := want.configHash(plan), plan
	if earlier != nil && e.live == nil {
		if err := m.restart(ctx, e, want, request, earlier, hash); err != nil {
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
		if err := m.retireIfOutdated(ctx, e, want, plan, hash); err != nil {
			return err
		}
	}
	if e.live == nil {
		record := &Record{
			Version: recordVersion, Name: name, Origin: want.Origin, Dir: request.Dir, CreatedAt: time.Now(),
			ConfigHash: hash, Shape: want.shape(plan), Plan: toStart, Watched: watchedFor(request, plan),
		}
		if err := m.create(ctx, e, want, request, record); err != nil {
			return err
		}
	} else if want.waiting != "" {
		running := *e.live.record.Plan
		running.Env, running.Refresh, plan = plan.Env, nil, &running
	}
	e.live.touch()
	want.plan, want.workspace, want.matched, want.matchedAt = plan, identity, e.live, time.Now()
	return nil
}

// checkWorkspaceIsThere keeps a call from going on in an empty folder as if it were the old one.
func checkWorkspaceIsThere(earlier *Record, want *Want) error {
	private := backend.PrivateWorkspace(want.Request.Dir)
	if earlier == nil || want.Request.Access == backend.AccessReadWrite || earlier.Plan.HostWorkspace != private {
		return nil
	}
	if _, err := os.Lstat(private); !os.IsNotExist(err) {
		return nil // the start will say what else is wrong with it
	}
	return fault.Sandbox.Errorf("%s is gone, which was the only copy of the workspace of sandbox %s, so nothing was run", private, earlier.Name).
		WithFix("put it back, or start from an empty one with `creel sandbox recreate %s`", earlier.Name)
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

// restart starts the place of a stopped sandbox again if it still fits, and else clears it away.
func (m *Manager) restart(ctx context.Context, e *entry, want *Want, request *backend.Request, earlier *Record, hash string) error {
	b, err := m.backend(earlier.Backend)
	if err != nil {
		return err
	}
	if hash == earlier.ConfigHash && !earlier.Unfinished {
		record := *earlier
		record.CreatedAt = time.Now()
		err := m.start(ctx, e, &record, want.limits(), func(*live) (backend.Place, error) { return b.Restart(ctx, request, record.Plan, record.Handle) })
		if !errors.Is(err, backend.ErrGone) {
			return err
		}
	} else if work, _ := b.Work(ctx, earlier.Handle); work.Where != "" && !earlier.Unfinished {
		e.notices = append(e.notices, "The sandbox's settings changed, so this is a new one. "+rootIsGone)
	}
	return m.discard(ctx, e, earlier)
}

const rootIsGone = "What was written to its root is gone; the workspace and its home are kept."

// retireIfOutdated removes the running sandbox if plan needs another and it is idle.
func (m *Manager) retireIfOutdated(ctx context.Context, e *entry, want *Want, plan *backend.Plan, hash string) error {
	l := e.live
	changed, missing := hash != l.record.ConfigHash, lacking(l.record.Plan, plan)
	slices.Sort(missing)
	reason := "to show " + strings.Join(missing[:min(len(missing), 3)], ", ")
	switch {
	case !changed && (len(missing) == 0 || l.wasBusy && l.warnedOf == reason):
		return nil
	case changed && l.wasBusy && want.shape(plan) == l.record.Shape && l.record.Plan.Within(plan):
		want.waiting = "The sandbox's settings now allow more, which takes a new sandbox. That waits until its running work ends; this call had the old settings."
		return nil
	case changed && l.wasBusy:
		return fault.Sandbox.Errorf("the settings or the workspace folder of sandbox %s changed while it has work running, so nothing was run", l.record.Name).
			WithFix("wait for the work to end, or end it with the process tool or `creel sandbox recreate`; the next call then gets a new sandbox")
	case l.wasBusy:
		l.warnedOf = reason
		e.notices = append(e.notices, fmt.Sprintf("The sandbox must be started again %s, which waits until its work ends.", reason))
		return nil
	case l.keptDespite == reason && !changed:
		return nil
	case changed:
		reason = "because its settings or its workspace folder changed"
	}
	work, err := m.backends[l.record.Backend].Work(ctx, l.record.Handle)
	lost := "Its temporary folders are empty; the workspace and its home are kept."
	switch {
	case err != nil:
		return err
	case work.Where != "" && !changed:
		l.keptDespite = reason
		e.notices = append(e.notices, fmt.Sprintf("The sandbox must be made anew %s, which would lose what was written to its root. `creel sandbox recreate` does that.", reason))
		return nil
	case work.Where != "":
		lost = rootIsGone
	}
	e.notices = append(e.notices, fmt.Sprintf("The sandbox was started again %s. %s", reason, lost))
	return m.discard(ctx, e, l.record)
}

// forgetFailure takes away all trace of a first start that failed.
func (m *Manager) forgetFailure(ctx context.Context, e *entry, want *Want) error {
	if record, _ := m.registry.load(want.Request.Name); record != nil {
		return m.erase(ctx, e, record)
	}
	return removeTree(want.Request.Dir)
}
