package guest

import (
	"context"
	"sync"
	"time"

	"github.com/creel/creel/internal/guest/jobs"
	"github.com/creel/creel/internal/wire"
)

const (
	// A guest that nobody greets was started by a caller that has died.
	ungreetedLimit = time.Minute
	// An old guest that is still in use ends in a pause, not between two calls.
	agedPause = 5 * time.Minute
)

// lifetime decides when a guest that is left alone ends itself.
type lifetime struct {
	table   *jobs.Table
	born    time.Time
	changed chan struct{}

	mu     sync.Mutex
	used   time.Time
	limits wire.Hello
}

func newLifetime(table *jobs.Table) *lifetime {
	now := time.Now()
	return &lifetime{table: table, born: now, used: now, changed: make(chan struct{}, 1), limits: wire.Hello{IdleLimit: ungreetedLimit}}
}

func (l *lifetime) touch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used = time.Now()
}

func (l *lifetime) setLimits(limits wire.Hello) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limits = limits
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *lifetime) remaining() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	remaining, idle := time.Duration(1<<63-1), time.Since(l.used)
	if l.limits.IdleLimit > 0 {
		remaining = l.limits.IdleLimit - idle
	}
	if l.limits.AgeLimit > 0 {
		remaining = min(remaining, max(l.limits.AgeLimit-time.Since(l.born), agedPause-idle))
	}
	return remaining
}

// await returns when a limit has passed and no process is alive.
func (l *lifetime) await() {
	for {
		if remaining := l.remaining(); remaining > 0 {
			select {
			case <-time.After(remaining):
			case <-l.changed:
			}
			continue
		}
		if !l.table.Busy() {
			return
		}
		l.table.AwaitIdle(context.Background())
		l.touch()
	}
}
