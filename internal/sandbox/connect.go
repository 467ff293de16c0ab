package sandbox

import (
	"cmp"
	"context"
	"errors"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

func (m *Manager) attachLocking(ctx context.Context, e *entry, name string, limits wire.Hello) error {
	if e.live != nil && !e.live.guest.Closed() {
		return nil
	}
	unlock, err := m.registry.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	return m.attach(ctx, e, name, limits)
}

// attach connects e to the sandbox in the registry, if that is still running.
func (m *Manager) attach(ctx context.Context, e *entry, name string, limits wire.Hello) error {
	record, err := m.registry.load(name)
	if err != nil || record == nil {
		m.disconnect(e, true)
		return err
	}
	b, err := m.backend(record.Backend)
	if err != nil {
		return err
	}
	// Guarded even if it has ended, since its last work may not have been audited.
	l := &live{record: record, watch: m.watchOf(record)}
	guardErr := l.watch.admit(l)
	if l.place, err = b.Attach(record.Handle); err == nil {
		l.memoryKills = l.place.MemoryKills()
		if err = guardErr; err == nil {
			err = l.join(ctx, limits)
		}
	}
	if err == nil {
		m.disconnect(e, true)
		e.live = l
		return nil
	}
	gone := isGone(err)
	if m.release(l, gone); !gone {
		return err
	}
	if e.live != nil || l.place != nil {
		e.notices = append(e.notices, "The sandbox was lost, with its processes and temporary files, so this is a new one. The workspace and its home are kept.")
	}
	return m.stop(e, record)
}

func isGone(err error) bool { return errors.Is(err, backend.ErrGone) || errors.Is(err, wire.ErrLost) }

func (m *Manager) start(ctx context.Context, record *Record, request *backend.Request, limits wire.Hello) (*live, error) {
	b := m.backends[record.Backend]
	l := &live{record: record, watch: m.watchOf(record)}
	// The walk of the workspace and the sync of the record overlap the start.
	guarded, saved := make(chan error), make(chan error, 1)
	go func() { guarded <- l.watch.admit(l) }()
	var err error
	if l.place, err = b.Start(ctx, request, record.Plan); err != nil {
		err = cmp.Or(err, <-guarded)
		m.release(l, true)
		return nil, err
	}
	record.Handle, record.Limits = l.place.Handle(), limits
	go func() { saved <- m.registry.save(record) }()
	if err = <-guarded; err == nil {
		err = l.join(ctx, limits)
	}
	if isGone(err) {
		err = fault.Sandbox.Errorf("the sandbox ended as soon as it started, so nothing was run").
			WithFix("its limits on memory, processes or open files may be too low; `creel sandbox explain` lists them")
	}
	if err = errors.Join(err, <-saved); err != nil {
		m.release(l, true)
		return nil, errors.Join(err, b.Remove(record.Handle))
	}
	return l, nil
}

// stop ends the recorded sandbox. Its record stays, for the folder that it names.
func (m *Manager) stop(e *entry, record *Record) error {
	b, err := m.backend(record.Backend)
	if err == nil {
		err = b.Remove(record.Handle)
	}
	if err == nil {
		m.disconnect(e, true)
	}
	return err
}

func (m *Manager) disconnect(e *entry, accounted bool) {
	if e.live != nil {
		m.release(e.live, accounted)
		e.live = nil
	}
}

// release lets go of a sandbox. Unless its processes are accounted for, by their
// end or by another connection, the guard is left on alert for whoever comes next.
func (m *Manager) release(l *live, accounted bool) {
	if l.guest != nil {
		l.guest.Close()
	}
	gone := l.watch.dismiss(l)
	// Not at once: a call that is blocked on a slow reader must not hold up others.
	m.releasing.Go(func() {
		l.users.Wait()
		if l.lingering && accounted {
			l.watch.end()
		}
		gone()
		if l.place != nil {
			l.place.Release()
		}
	})
}
