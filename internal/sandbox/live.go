package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/guard"
	"github.com/creel/creel/internal/wire"
)

// greetingPatience bounds the wait for a guest that accepts and then says nothing.
const greetingPatience = 10 * time.Second

// live is a running sandbox that this process is connected to.
type live struct {
	record *Record
	place  backend.Place
	guest  *wire.Client
	watch  *watch
	// admitted returns once the guard covers the sandbox.
	admitted func() error
	registry registry
	// users are the leases and the watcher of lingering processes.
	users sync.WaitGroup

	// Under the lock of the sandbox's entry.
	limits    wire.Hello // with which it was last greeted
	calledAt  time.Time  // when a call to it last began
	wasBusy   bool       // when it was last greeted
	wasAlive  bool       // likewise, counting what its setup command left running
	refreshed string     // the state of Plan.Refresh.File when it last ran
	warnedOf  string     // the found mounts that a notice has said are missing

	mu                sync.Mutex
	calls             int
	lingering         bool // a goroutine keeps the guard alert until the sandbox is idle
	lingerAgain       bool
	memoryKills       int64
	usedAt, touchedAt time.Time

	holding     sync.Mutex
	held        bool
	heldVersion holdsVersion
}

func (m *Manager) newLive(record *Record) *live {
	l := &live{record: record, watch: m.watchOf(record), registry: m.registry, touchedAt: record.CreatedAt}
	l.admitted = sync.OnceValue(func() error { return l.watch.admit(l) })
	return l
}

func (l *live) dial(ctx context.Context) error {
	conn, err := l.place.Dial(ctx)
	if err == nil {
		l.guest, err = wire.NewClient(conn)
	}
	return err
}

// join connects to the guest. If a call is about to come, the holds are put in place while
// the guest gets ready; otherwise only if something is running.
func (l *live) join(ctx context.Context, limits wire.Hello, forCall bool) error {
	err := l.dial(ctx)
	if err != nil {
		return err
	}
	var holdErr error
	if forCall {
		holdErr = l.hold()
	}
	if err = l.greet(ctx, limits); l.wasAlive {
		holdErr = l.hold()
		l.linger()
	}
	return cmp.Or(err, holdErr)
}

// touch notes that the sandbox is in use, and now and then lets the registry know.
func (l *live) touch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.usedAt = time.Now(); l.usedAt.Sub(l.touchedAt) > recheckAfter {
		l.touchedAt = l.usedAt
		l.registry.touch(l.record.Name)
	}
}

// greet tells the guest its limits, and learns whether it has work running.
func (l *live) greet(ctx context.Context, limits wire.Hello) error {
	defer time.AfterFunc(greetingPatience, func() { l.guest.Close() }).Stop()
	// Counted first: a call that ends meanwhile may leave processes behind.
	l.mu.Lock()
	calls := l.calls
	l.mu.Unlock()
	status, _, err := wire.Greet.Call(ctx, l.guest, limits, nil)
	l.limits, l.calledAt = limits, time.Now()
	l.wasAlive, l.wasBusy = status.Busy, calls > 0 || status.Busy && !status.Resident
	return err
}

// surelyAwaits reports whether the guest has these limits, and is not about to end at one.
func (l *live) surelyAwaits(limits wire.Hello) bool {
	idle := time.Since(l.calledAt) + greetingPatience
	aged := limits.AgeLimit > 0 && time.Since(l.record.CreatedAt)+greetingPatience > limits.AgeLimit && idle > wire.AgedPause
	return l.limits == limits && !l.guest.Closed() && !aged && (limits.IdleLimit == 0 || idle < limits.IdleLimit)
}

// holdsForStart gives the holds to a backend that puts them in place as it starts.
func (l *live) holdsForStart() ([]backend.Hold, error) {
	if err := l.admitted(); err != nil {
		return nil, err
	}
	l.holding.Lock()
	defer l.holding.Unlock()
	holds, version, err := l.watch.holds()
	l.held, l.heldVersion = err == nil, version
	return forBackend(holds), err
}

func forBackend(guarded []guard.Hold) []backend.Hold {
	holds := make([]backend.Hold, len(guarded))
	for i, h := range guarded {
		holds[i] = backend.Hold(h)
	}
	return holds
}

// hold puts the guard's holds in place, if they have changed.
func (l *live) hold() error {
	l.holding.Lock()
	defer l.holding.Unlock()
	holds, version, err := l.watch.holds()
	if err == nil && l.held && version == l.heldVersion {
		return nil
	}
	if err == nil {
		err = l.place.Hold(l.record.Plan, forBackend(holds))
	}
	if err != nil {
		return fault.Sandbox.Errorf("cannot protect the files that the host runs, so nothing was run: %s", fault.From(err).Message).
			WithFix("run `creel sandbox recreate`")
	}
	l.held, l.heldVersion = true, version
	return nil
}

// linger keeps the guard alert until the processes that outlived their call end.
func (l *live) linger() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lingerAgain = true; l.lingering {
		return
	}
	l.lingering = true
	l.watch.begin()
	l.users.Go(func() {
		var err error
		for l.keepLingering(err) {
			_, _, err = wire.AwaitIdle.Call(context.Background(), l.guest, struct{}{}, nil)
		}
		if err == nil {
			l.touch()
			l.watch.end()
		}
	})
}

// keepLingering covers a job that started between the guest's answer and now. If
// the connection is lost the processes may still run, so lingering stays set.
func (l *live) keepLingering(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	again := l.lingerAgain && err == nil
	l.lingerAgain, l.lingering = false, again || err != nil
	return again
}

func (l *live) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls > 0 || l.lingering
}

// refresh runs the plan's command if its file has changed since the last time.
func (l *live) refresh(ctx context.Context, plan *backend.Plan) error {
	if plan.Refresh == nil {
		return nil
	}
	state := func() string {
		info, err := os.Stat(plan.Refresh.File)
		if err != nil {
			return ""
		}
		return fmt.Sprint(info.ModTime().UnixNano(), info.Size())
	}
	if state() == l.refreshed {
		return nil
	}
	_, _, err := wire.StartJob.Call(ctx, l.guest, wire.Start{
		JobRef: wire.JobRef{ID: "refresh"}, Paths: wire.Paths{Workdir: "/", Home: plan.Home},
		Argv: plan.Refresh.Argv, Env: wire.Environment(l.env(plan)), Timeout: 5 * time.Minute, Yield: -1,
	}, nil)
	if err == nil {
		l.refreshed = state()
	}
	return err
}

// Lease is one call's use of a sandbox, which is not replaced while it lasts.
type Lease struct {
	Guest *wire.Client
	// Plan is the caller's own, whose environment may differ from other callers'.
	Plan *backend.Plan

	live    *live
	notices []string
}

func (l *live) lease(ctx context.Context, plan *backend.Plan, want *Want) (*Lease, error) {
	l.mu.Lock()
	l.calls++
	alone := l.calls == 1
	l.mu.Unlock()
	l.calledAt = time.Now()
	l.users.Add(1)
	l.watch.begin()
	lease := &Lease{Guest: l.guest, Plan: plan, live: l}
	err := l.hold()
	if distant, ok := l.place.(backend.Distant); ok && err == nil {
		lease.Plan = distant.Adapt(plan)
		err = distant.Sync(ctx, l.guest, backend.SyncOrder{Rules: &want.Request.Config.Sync, Alone: alone, Guard: l.watch.forMirror})
	}
	if err == nil {
		err = l.refresh(ctx, lease.Plan)
	}
	if err != nil {
		lease.end()
		return nil, err
	}
	return lease, nil
}

// Env returns a copy of the environment that every command starts from.
func (l *Lease) Env() map[string]string { return l.live.env(l.Plan) }

func (l *live) env(plan *backend.Plan) map[string]string {
	env := make(map[string]string, len(plan.Env)+len(l.place.Env()))
	maps.Copy(env, l.place.Env())
	maps.Copy(env, plan.Env)
	return env
}

// Saw must be told how each call that starts or asks about a job ended.
func (l *Lease) Saw(job wire.Job, err error) {
	// After a cancelled or broken call, nobody knows what is still running.
	if job.SandboxBusy || err != nil && !errors.Is(err, fault.Input) {
		l.live.linger()
	}
	const killed = 128 + 9
	if job.ExitCode != killed || job.Killed || job.TimedOut {
		return
	}
	kills := l.live.place.MemoryKills()
	l.live.mu.Lock()
	defer l.live.mu.Unlock()
	if kills > l.live.memoryKills {
		l.live.memoryKills = kills
		l.notices = append(l.notices, "A process was killed because the sandbox ran out of memory. The limit is sandbox.docker.memory.")
	}
}

// Release ends the lease, and returns what the user should be told.
func (l *Lease) Release() []string {
	defer l.end()
	if distant, ok := l.live.place.(backend.Distant); ok {
		l.notices = append(l.notices, distant.Notices()...)
	}
	return append(l.notices, l.live.watch.notices()...)
}

func (l *Lease) end() {
	l.live.touch()
	l.live.watch.end()
	l.live.mu.Lock()
	l.live.calls--
	l.live.mu.Unlock()
	l.live.users.Done()
}
