package native

import (
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/cgroup"
	"github.com/creel/creel/internal/confine"
)

// refillDelay keeps the making of a spare out of the way of the first command in
// the sandbox that took the last one.
const refillDelay = 20 * time.Millisecond

// Backend makes native sandboxes.
type Backend struct {
	processes

	mu        sync.Mutex
	keepSpare bool
	spare     *blank
	refill    *time.Timer
	sweep     sync.Once
}

// blank is a process that has paid for its clone, its start and its cgroup, and
// has never been a sandbox.
type blank struct {
	*confine.Blank
	limits cgroup.Limits
	group  *cgroup.Group
}

// New returns the backend. With keepSpare it keeps a blank ready, of the kind that
// the last sandbox needed.
func New(keepSpare bool) *Backend {
	b := &Backend{keepSpare: keepSpare}
	b.refillAfter(0, confine.ChooseIdentity(nil), wantedLimits(backend.Bounds{}))
	return b
}

func prepare(id confine.Identity, limits cgroup.Limits) (*blank, error) {
	b := &blank{limits: limits, group: cgroup.Create(rand.Text()[:16], limits)}
	unified, tasks, err := b.group.Entry()
	if err == nil {
		b.Blank, err = confine.Prepare(id, unified, tasks)
	}
	for _, file := range append(tasks, unified) {
		file.Close()
	}
	if err != nil {
		return nil, errors.Join(err, cgroup.Remove(b.group.Dirs))
	}
	return b, nil
}

func (b *blank) discard() {
	if b != nil && b.Discard() == nil {
		_ = cgroup.Remove(b.group.Dirs) // else a later sweep does
	}
}

func (b *Backend) takeBlank(id confine.Identity, limits cgroup.Limits) (taken *blank, err error) {
	b.mu.Lock()
	if s := b.spare; s != nil && s.Identity == id && s.limits == limits && s.Alive() {
		taken, b.spare = s, nil
	}
	b.mu.Unlock()
	if taken == nil {
		if taken, err = prepare(id, limits); err != nil {
			return nil, err
		}
	}
	b.sweep.Do(func() { time.AfterFunc(refillDelay, taken.group.Sweep) })
	b.refillAfter(refillDelay, id, limits)
	return taken, nil
}

func (b *Backend) refillAfter(delay time.Duration, id confine.Identity, limits cgroup.Limits) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refill != nil {
		b.refill.Stop()
	}
	b.refill = time.AfterFunc(delay, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.keepSpare {
			b.spare.discard()
			b.spare, _ = prepare(id, limits) // the next start meets the error, and reports it
		}
	})
}

// Close implements backend.Backend.
func (b *Backend) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spare.discard()
	b.spare, b.keepSpare = nil, false
}
