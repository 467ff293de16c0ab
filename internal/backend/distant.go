package backend

import (
	"context"
	"encoding/json"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/wire"
)

// The values of Plan.Copying.
const (
	Mirror = "mirror" // changes cross both ways, around each call
	Remote = "remote" // the copy is filled once, and is then the truth
)

// DistantBackend is a Backend whose places are Distant.
type DistantBackend interface {
	Backend
	// Sweep removes what a process that crashed has left on this machine.
	Sweep()
	// Reuses reports whether the planned place would have the files of the one that handle leads to.
	Reuses(handle json.RawMessage, next *Plan) bool
}

// Distant is a Place on another machine, which has copies of the host's folders in place of mounts.
type Distant interface {
	Place
	// Adapt returns the plan with the paths that the place really has.
	Adapt(*Plan) *Plan
	// Sync has the copies kept in step with the calls to guest.
	Sync(ctx context.Context, guest *wire.Client, order SyncOrder) error
	// Notices returns what the user has not been told yet.
	Notices() []string
	// Is reports whether a handle leads to the same files.
	Is(handle json.RawMessage) bool
}

// SyncOrder says how to Sync.
type SyncOrder struct {
	// Rules are a caller's. Without them no call is coming, and changes are only brought back.
	Rules *config.Sync
	// Alone says that no other call is under way.
	Alone bool
	// Guard is called before changes are brought back, and its done after them.
	Guard func() (held []string, done func(), err error)
}

type callerKey struct{}

// WithCaller tells a backend, which may have to log in again, the environment of whom it works for.
func WithCaller(ctx context.Context, env map[string]string) context.Context {
	return context.WithValue(ctx, callerKey{}, env)
}

// Caller returns what WithCaller was given, or nil.
func Caller(ctx context.Context) map[string]string {
	env, _ := ctx.Value(callerKey{}).(map[string]string)
	return env
}

// Leftover is the error of a Start that has made something which lasts, and must be recorded so that it can be removed.
type Leftover struct {
	Handle json.RawMessage
	Err    error
}

func (l *Leftover) Error() string { return l.Err.Error() }
func (l *Leftover) Unwrap() error { return l.Err }
