package sandbox

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/creel/creel/internal/backend"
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
	_, err = m.attach(ctx, e, name, limits)
	return err
}

// refresh is attach for an entry that may be connected, and learns whether it has work running.
func (m *Manager) refresh(ctx context.Context, e *entry, name string, limits wire.Hello) (*Record, error) {
	if e.live == nil {
		return m.attach(ctx, e, name, limits)
	}
	// A guest that has just answered does not end at its idle limit as the call arrives.
	if err := e.live.greet(ctx, limits); err != nil && !isGone(err) || !e.live.guest.Closed() {
		return e.live.record, err
	}
	return m.attach(ctx, e, name, limits)
}

// attach connects e to the sandbox in the registry, if that is still running. It returns
// its record either way, or nil.
func (m *Manager) attach(ctx context.Context, e *entry, name string, limits wire.Hello) (*Record, error) {
	record, err := m.registry.load(name)
	if err != nil || record == nil {
		m.disconnect(e, true)
		return nil, err
	}
	b, err := m.backend(record.Backend)
	if err != nil {
		return nil, err
	}
	// Guarded even if it has ended, since its last work may not have been audited.
	l := m.newLive(record)
	guardErr := l.admitted()
	if record.Unfinished {
		defer m.release(l, true)
		return record, m.discard(ctx, e, record)
	}
	if l.place, err = b.Attach(ctx, record.Handle); err == nil {
		if err = guardErr; err == nil {
			err = l.join(ctx, limits, false)
		}
	}
	if err == nil {
		l.memoryKills = l.place.MemoryKills()
		m.disconnect(e, true)
		e.connect(l)
		return record, nil
	}
	// A connection to another machine can be lost with all well there.
	gone := errors.Is(err, backend.ErrGone) || isGone(err) && record.Plan.Copying == ""
	if m.release(l, gone); !gone {
		return nil, err
	}
	wasThere := e.live != nil || l.place != nil
	if l.place != nil {
		if err := b.Stop(ctx, record.Handle); err != nil {
			return nil, err
		}
	}
	if m.disconnect(e, true); wasThere {
		e.notices = append(e.notices, wasLost)
	}
	return record, nil
}

const wasLost = "The sandbox was lost, with its processes and temporary files, so this is a new one. The workspace and its home are kept."

func isGone(err error) bool { return errors.Is(err, backend.ErrGone) || errors.Is(err, wire.ErrLost) }

// stop ends the recorded sandbox. Its record stays, for the folder that it names.
func (m *Manager) stop(ctx context.Context, e *entry, record *Record) error {
	return m.endWith(ctx, e, record, backend.Backend.Stop)
}

// discard is stop for a place that will not be started again.
func (m *Manager) discard(ctx context.Context, e *entry, record *Record) error {
	return m.endWith(ctx, e, record, backend.Backend.Remove)
}

func (m *Manager) endWith(ctx context.Context, e *entry, record *Record, end func(backend.Backend, context.Context, json.RawMessage) error) error {
	b, err := m.backend(record.Backend)
	if err == nil {
		err = end(b, ctx, record.Handle)
	}
	if err == nil {
		m.disconnect(e, true)
	}
	return err
}

func (m *Manager) disconnect(e *entry, accounted bool) {
	if e.live != nil {
		m.release(e.live, accounted)
		e.connect(nil)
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
