// Package creel runs an AI agent's tools in a sandbox.
//
// [Open] a [Runtime], take a [Session] on a workspace, and then [Session.Call] a
// tool or [Session.Start] a command. Everything happens in the calling process;
// the creel program's gateway is built on this package too.
//
// The native backend makes a sandbox by starting the calling program again, and
// takes that process over while this package is being initialised, before main.
package creel

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/sandbox"
	"github.com/creel/creel/internal/statedir"
	"github.com/creel/creel/internal/wire"
)

// Error is the type of every error that has a cause and a fix to name.
type Error = fault.Error

// The kinds of [Error], for errors.Is.
const (
	ErrInput   = fault.Input   // the request or the config is wrong
	ErrPolicy  = fault.Policy  // a rule forbids the request
	ErrSandbox = fault.Sandbox // the sandbox failed or was lost
	ErrLimit   = fault.Limit   // a stated limit was reached
)

// Options configure a [Runtime]. The zero value gives the defaults of the creel program.
type Options struct {
	// StateDir holds the config, the registry and the sandboxes' own folders. If it
	// is empty, CREEL_STATE_DIR, OPENCLAW_STATE_DIR or ~/.creel is used.
	StateDir string
	// KeepSpare keeps one idle process ready to become the next native sandbox, which
	// halves the time that one takes to start.
	KeepSpare bool
	// Log gets what goes wrong outside any call. If it is nil, nothing is logged.
	Log *slog.Logger
}

// Runtime owns the sandboxes of one state directory. It is safe for concurrent use.
type Runtime struct {
	state     statedir.Dir
	sandboxes *sandbox.Manager
	config    atomic.Pointer[config.Config]
	log       *slog.Logger

	approvalsFile atomic.Pointer[config.Approvals]
	hostPolicies  sync.Map // an agent's id to its *hostPolicy
	requests      *approval.Broker
	askers        askers
	audit         *audit.Log
	uses          useRecorder
	hostJobs      atomic.Int32

	// life ends at Close, which then waits for the work in the background.
	life       context.Context
	end        context.CancelFunc
	spawning   sync.Mutex
	background sync.WaitGroup
}

// Open returns a runtime. It starts no sandbox, and reads the config only when a
// call needs it, so an edit applies to the next call.
func Open(options Options) (*Runtime, error) {
	state, err := statedir.Open(options.StateDir)
	if err != nil {
		return nil, err
	}
	log := options.Log
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	r := &Runtime{state: state, log: log}
	if r.sandboxes, err = sandbox.NewManager(state.Own, r.backends(options), log); err != nil {
		return nil, err
	}
	r.audit = audit.Open(state.Own)
	r.life, r.end = context.WithCancel(context.Background())
	r.requests = approval.NewBroker(state.Own, r.takeAnswer)
	r.spawn(r.pruneUnattended)
	return r, nil
}

// Resume connects to the sandboxes that are running already, so that the workspace
// of one with work in the background is guarded before any call names it. It also
// takes up the requests for approval that an earlier process left.
func (r *Runtime) Resume(ctx context.Context) error {
	r.resumeRequests(ctx)
	return r.sandboxes.Resume(ctx)
}

// Busy counts the sandboxes, and the commands on the host, that this runtime knows to be at work.
func (r *Runtime) Busy() int { return r.sandboxes.Busy() + int(r.hostJobs.Load()) }

// Close lets go of the sandboxes. They and their background commands go on, until
// their prune limits or [Runtime.Recreate].
func (r *Runtime) Close() {
	r.spawning.Lock()
	r.end()
	r.spawning.Unlock()
	r.sandboxes.Close()
	r.background.Wait()
	if err := r.audit.Close(); err != nil {
		r.log.Warn("closing the audit log", "error", err)
	}
}

// spawn runs work in the background, or once the runtime is closed, at once.
func (r *Runtime) spawn(work func()) {
	r.spawning.Lock()
	open := r.life.Err() == nil
	if open {
		r.background.Go(work)
	}
	r.spawning.Unlock()
	if !open {
		work()
	}
}

// explainLoss tells a guest that was let go of from one that died.
func (r *Runtime) explainLoss(err error) error {
	if !errors.Is(err, wire.ErrLost) || r.life.Err() == nil {
		return err
	}
	return fault.Sandbox.Errorf("Creel was stopped during the call, which may or may not have taken effect").
		WithFix(`check what it did before repeating it; a command of the exec tool goes on, and process with action "list" shows it`)
}

func (r *Runtime) loadConfig(env config.Env) (*config.Config, error) {
	if current := r.config.Load(); current != nil && current.Current(env) {
		return current, nil
	}
	loaded, err := config.Load(r.state.Config, env)
	if err == nil {
		r.config.Store(loaded)
	}
	return loaded, err
}
