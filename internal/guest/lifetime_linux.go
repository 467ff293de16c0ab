package guest

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/guest/jobs"
	"github.com/creel/creel/internal/wire"
)

const (
	// A guest that nobody greets was started by a caller that has died.
	ungreetedLimit = time.Minute
	// shortestIdle lets the call arrive for which the guest has just been greeted.
	shortestIdle = 2 * time.Second
	// shutdownWindow is how long after a SIGTERM the rest of a shutdown may take.
	shutdownWindow = 5 * time.Second
	emptyCheck     = 5 * time.Second
)

// lifetime decides when a guest that is left alone ends itself.
type lifetime struct {
	table       *jobs.Table
	born        time.Time
	changed     chan struct{}
	terminate   chan os.Signal
	abandoned   chan struct{}
	connections atomic.Int32

	mu     sync.Mutex
	used   time.Time
	limits wire.Hello
}

func newLifetime(table *jobs.Table) *lifetime {
	now := time.Now()
	l := &lifetime{
		table: table, born: now, used: now, limits: wire.Hello{IdleLimit: ungreetedLimit},
		changed: make(chan struct{}, 1), terminate: make(chan os.Signal, 1), abandoned: make(chan struct{}, 1),
	}
	signal.Notify(l.terminate, unix.SIGTERM)
	return l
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

func (l *lifetime) remainingLocked() time.Duration {
	remaining, idle := time.Duration(1<<63-1), time.Since(l.used)
	if l.limits.IdleLimit > 0 {
		remaining = max(l.limits.IdleLimit, shortestIdle) - idle
	}
	if l.limits.AgeLimit > 0 {
		remaining = min(remaining, max(l.limits.AgeLimit-time.Since(l.born), wire.AgedPause-idle))
	}
	return remaining
}

// endWhenEmpty ends the guest once its jobs are forgotten or out of reach, unless somebody connects.
// What they left running is the host's to keep.
func (l *lifetime) endWhenEmpty() {
	for ; l.connections.Load() == 0; time.Sleep(emptyCheck) {
		if l.table.Empty() || isStateDeleted() && !l.table.Busy() {
			l.abandoned <- struct{}{}
			return
		}
	}
}

// isStateDeleted looks at the guest's own log, which lies beside its socket.
func isStateDeleted() bool {
	var log unix.Stat_t
	return unix.Fstat(unix.Stderr, &log) == nil && log.Nlink == 0
}

// isShutdown tells a SIGTERM of the host, which ends the gateway and the commands too
// and would wait minutes for us, from a stray "kill 1" in the sandbox.
func (l *lifetime) isShutdown() bool {
	for began := time.Now(); time.Since(began) < shutdownWindow; time.Sleep(20 * time.Millisecond) {
		if l.connections.Load() == 0 && !l.table.Busy() {
			return true
		}
	}
	return false
}

// await returns when no process is alive, and a limit has passed or the host is
// shutting down.
func (l *lifetime) await() {
	for {
		l.mu.Lock()
		remaining := l.remainingLocked()
		if remaining <= 0 && !l.table.Busy() {
			return // with the lock, so that no call starts from now on
		}
		l.mu.Unlock()
		if remaining > 0 {
			select {
			case <-time.After(remaining):
			case <-l.changed:
			case <-l.abandoned:
				if l.mu.Lock(); l.connections.Load() == 0 {
					return
				}
				l.mu.Unlock()
			case <-l.terminate:
				if l.isShutdown() {
					return
				}
			}
			continue
		}
		l.table.AwaitIdle(context.Background())
		l.touch()
	}
}
