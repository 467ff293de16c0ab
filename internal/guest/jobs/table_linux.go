// Package jobs runs a guest's commands and keeps their output.
package jobs

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/wire"
)

const (
	maxRunning = 1024
	// Beyond either of these, the oldest ended jobs are forgotten early.
	maxEnded         = 64
	maxEndedLogBytes = 1 << 30
)

// Table holds the jobs of this process. It reaps every child, so a process can
// have only one, and must start children no other way.
type Table struct {
	self int
	// ownsAll says that whatever descends from this process is some job's.
	ownsAll bool

	mu       sync.Mutex
	tags     tagger
	jobs     map[string]*job
	leaders  map[int]*job
	resident uint64        // the tag of the job with Start.Resident, or 0
	idle     chan struct{} // closed when the last child goes; nil while there is none
}

// NewTable makes this process the parent of its children's orphans. On a host, some of those may be a daemon's that is no job's any more.
func NewTable(onHost bool) (*Table, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	tags, err := newTagger()
	if err != nil {
		return nil, err
	}
	t := &Table{self: os.Getpid(), ownsAll: !onHost, tags: tags, jobs: map[string]*job{}, leaders: map[int]*job{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			t.reap()
		}
	}()
	return t, nil
}

func (t *Table) reap() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if err != nil && t.idle != nil {
			close(t.idle)
			t.idle = nil
		}
		if pid <= 0 {
			return
		}
		if j := t.leaders[pid]; j != nil {
			delete(t.leaders, pid)
			j.exited <- status
		}
	}
}

// Busy reports whether any process that a job started is alive.
func (t *Table) Busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.idle != nil
}

// OnlyResidents reports whether every process that is alive was left by the resident job.
func (t *Table) OnlyResidents() bool {
	t.mu.Lock()
	resident := t.resident
	possible := resident != 0 && t.idle != nil && len(t.leaders) == 0
	t.mu.Unlock()
	return possible && len(t.tagged(func(pid int, tag uint64) bool { return tag != resident && t.isDescendant(pid) })) == 0
}

// Empty reports whether no job is running, or kept for its output.
func (t *Table) Empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.jobs) == 0
}

// AwaitIdle returns once the table is not busy, or ctx ends.
func (t *Table) AwaitIdle(ctx context.Context) {
	t.mu.Lock()
	idle := t.idle
	t.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}

// List returns the jobs of an owner that outlived the call that started them,
// oldest first.
func (t *Table) List(owner string) []wire.Job {
	states := []wire.Job{}
	for _, j := range t.kept() {
		if j.start.Owner == owner {
			states = append(states, j.state())
		}
	}
	return states
}

func (t *Table) kept() []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	var kept []*job
	for _, j := range t.jobs {
		if j.kept.Load() {
			kept = append(kept, j)
		}
	}
	slices.SortFunc(kept, func(a, b *job) int { return cmp.Compare(a.tag, b.tag) })
	return kept
}

func (t *Table) find(ref wire.JobRef) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.jobs[ref.ID]; j != nil && j.start.Owner == ref.Owner {
		return j, nil
	}
	return nil, wire.NoSuchJob(ref.ID)
}

func (t *Table) forget(j *job) {
	t.mu.Lock()
	delete(t.jobs, j.start.ID)
	t.mu.Unlock()
	j.kept.Store(false)
	j.log.close()
}

// keep leaves a job listed until its retention has passed since its last process
// ended, or newer jobs need the room.
func (t *Table) keep(j *job) {
	j.kept.Store(true)
	var expire func()
	expire = func() {
		if j.state().Left > 0 {
			time.AfterFunc(max(j.start.Retain, time.Minute), expire)
			return
		}
		t.forget(j)
	}
	go func() {
		<-j.done
		time.AfterFunc(j.start.Retain, expire)
		t.evict()
	}()
}

func (t *Table) evict() {
	count, size := 0, int64(0)
	for _, j := range slices.Backward(t.kept()) {
		if !j.ended() {
			continue
		}
		count, size = count+1, size+j.log.size()
		if (count > maxEnded || size > maxEndedLogBytes) && j.state().Left == 0 {
			t.forget(j)
		}
	}
}
