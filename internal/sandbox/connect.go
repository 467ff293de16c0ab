package sandbox

import (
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
	// Opened even for a sandbox that has ended, whose last work may be unaudited.
	l := &live{record: record, watch: m.openWatch(record.Watched)}
	if l.place, err = b.Attach(record.Handle); errors.Is(err, backend.ErrGone) {
		if e.live != nil {
			e.notices = append(e.notices, "The sandbox had ended, with its processes and temporary files, so this is a new one. The workspace and its home are kept.")
		}
		_ = l.watch.await()
		m.closeWatch(l.watch, nil)
		return m.stop(e, record)
	} else if err != nil {
		m.closeWatch(l.watch, nil)
		return err
	}
	l.memoryKills = l.place.MemoryKills()
	if err = m.join(ctx, l, limits); err != nil {
		m.release(l, false)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A guest that does not answer, or a workspace that is gone, is of no more use.
		e.notices = append(e.notices, "The sandbox no longer worked and was replaced. The workspace and its home are kept.")
		return m.stop(e, record)
	}
	m.disconnect(e, true)
	e.live = l
	return nil
}

// join connects to the guest and to the workspace's guard.
func (m *Manager) join(ctx context.Context, l *live, limits wire.Hello) error {
	if err := l.watch.await(); err != nil {
		return err
	}
	if l.watch != nil {
		m.mu.Lock()
		l.watch.holders[l] = struct{}{}
		m.mu.Unlock()
	}
	if err := errors.Join(l.hold(), l.connect(ctx)); err != nil {
		return err
	}
	busy, err := l.greet(ctx, limits)
	if busy {
		l.linger()
	}
	return err
}

func (m *Manager) start(ctx context.Context, record *Record, request *backend.Request, limits wire.Hello) (*live, error) {
	b := m.backends[record.Backend]
	l := &live{record: record, watch: m.openWatch(record.Watched)}
	var err error
	if l.place, err = b.Start(ctx, request, record.Plan); err != nil {
		m.closeWatch(l.watch, nil)
		return nil, err
	}
	record.Handle, record.Limits = l.place.Handle(), limits
	saved := make(chan error)
	go func() { saved <- m.registry.save(record) }()
	err = m.join(ctx, l, limits)
	if errors.Is(err, wire.ErrLost) {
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
	// Not at once: a call that is blocked on a slow reader must not hold up others.
	m.releasing.Go(func() {
		l.users.Wait()
		if l.lingering && accounted {
			l.watch.end()
		}
		m.closeWatch(l.watch, l)
		l.place.Release()
	})
}
