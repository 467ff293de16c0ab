// Package remote is the backends whose sandboxes are on another machine: ssh and openshell.
// Both log in with ssh, and leave the rest to an attendant there.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/guestprogram"
	"github.com/creel/creel/internal/ssh"
	"github.com/creel/creel/internal/tree"
)

// The names of the backends.
const (
	SSH       = "ssh"
	OpenShell = "openshell"
)

// Host is what a backend needs of this machine.
type Host struct {
	StateDir string
	Guests   *guestprogram.Cache
	// Config returns the config as a caller sees it. A record holds no secret, so each login reads it again.
	Config func(config.Env) (*config.Config, error)
	// Writable lists the paths that any sandbox can write, from which no program may be run.
	Writable func() ([]string, error)
	// Env is used until a caller has brought its own.
	Env map[string]string
}

// provider is how one kind of machine is had and reached.
type provider interface {
	// plan says where the sandbox is to be, and may change the request to what applies there.
	plan(*backend.Request, site.Name) (*layout, error)
	// provide makes sure that there is a machine, and reports whether there may be one of the sandbox's own.
	provide(context.Context, *caller, *layout) (bool, error)
	// try stands in for a trial sandbox, or returns nil if one is to be made.
	try(context.Context, *caller, *layout) (backend.Place, error)
	// login returns backend.ErrGone for a machine that does not exist, or errAsleep.
	login(context.Context, *caller, route) (*ssh.Login, error)
	// suspend and destroy act on the whole machine, and report false if it is not the sandbox's alone.
	suspend(context.Context, *caller, route) (bool, error)
	destroy(context.Context, *caller, route) (bool, error)
}

// errAsleep says that a machine is stopped, and has its files.
var errAsleep = fmt.Errorf("it is stopped: %w", backend.ErrGone)

// Backend is safe for concurrent use.
type Backend struct {
	Host
	provider provider

	mu      sync.Mutex
	links   map[route]*link
	lastEnv map[string]string
	closed  bool
}

func newBackend(host Host, provider provider) *Backend {
	return &Backend{Host: host, provider: provider, links: map[route]*link{}, lastEnv: host.Env}
}

// scratch is a private folder.
func (h *Host) scratch() string { return filepath.Join(h.StateDir, "remote") }

// Sweep implements backend.DistantBackend.
func (b *Backend) Sweep() { ssh.Sweep(b.scratch()) }

// handle is a place in the registry.
type handle struct {
	Route route     `json:"route"`
	Site  site.Name `json:"site"`
	// Agent is whose settings log in, and Dir is the sandbox's own folder on this machine.
	Agent   string       `json:"agent"`
	Dir     string       `json:"dir"`
	Mode    string       `json:"mode"`
	Folders []folder     `json:"folders"`
	Started site.Started `json:"started"`
}

func parse(raw json.RawMessage) (h handle, exists bool) {
	return h, json.Unmarshal(raw, &h) == nil && h.Site != ""
}

func (h *handle) encode() json.RawMessage {
	raw, _ := json.Marshal(h) // plain data cannot fail
	return raw
}

// own names a file on this machine that is about the site.
func (h *handle) own(name string) string {
	return filepath.Join(h.Dir, "remote-"+shortHash(h.Route.address, h.Site), name)
}

// ask makes calls to the attendant of a place, if there is one.
func (b *Backend) ask(ctx context.Context, raw json.RawMessage, use func(*handle, *link) error) error {
	h, exists := parse(raw)
	if !exists {
		return backend.ErrGone
	}
	l, err := b.connect(ctx, b.callerOf(ctx, h.Agent), h.Route)
	if err != nil {
		return err
	}
	defer l.release()
	return l.explain(use(&h, l))
}

func unlessGone(err error) error {
	if errors.Is(err, backend.ErrGone) {
		return nil
	}
	return err
}

// Restart implements backend.Backend. Start finds the files that a stopped place has left.
func (*Backend) Restart(context.Context, *backend.Request, *backend.Plan, json.RawMessage) (backend.Place, error) {
	return nil, backend.ErrGone
}

// Attach implements backend.Backend.
func (b *Backend) Attach(ctx context.Context, raw json.RawMessage) (found backend.Place, err error) {
	err = b.ask(ctx, raw, func(h *handle, l *link) error {
		state, _, err := site.Look.Call(ctx, l.client, h.Site, nil)
		if err == nil && !state.Running {
			return backend.ErrGone
		} else if err == nil {
			found = b.newPlace(*h, l, state)
		}
		return err
	})
	return found, err
}

// Look implements backend.Backend.
func (b *Backend) Look(ctx context.Context, handles []json.RawMessage) []backend.Condition {
	conditions := make([]backend.Condition, len(handles))
	var looks sync.WaitGroup
	for i, raw := range handles {
		looks.Go(func() {
			switch place, err := b.Attach(ctx, raw); {
			case err == nil:
				place.Release()
				conditions[i].State = backend.Running
			case errors.Is(err, backend.ErrGone):
				conditions[i].State = backend.Stopped
			default:
				conditions[i] = backend.Condition{State: backend.Unreachable, Problem: fault.From(err).Message}
			}
		})
	}
	looks.Wait()
	return conditions
}

// Work implements backend.Backend. What cannot be looked into is taken to hold some.
func (b *Backend) Work(ctx context.Context, raw json.RawMessage, _ bool) (work backend.Work, err error) {
	h, _ := parse(raw)
	unknown := backend.Work{Kind: "remote", Where: cmp.Or(h.Started.Dir, h.Route.Root)} // a start that failed has not said where
	err = b.ask(ctx, raw, func(h *handle, l *link) error {
		holdings, _, err := site.Work.Call(ctx, l.client, h.Site, nil)
		if err != nil {
			return err
		}
		options := tree.Options{Journal: h.own("journal")}
		for _, name := range holdings.Copies {
			options.Folders = append(options.Folders, tree.Folder{Name: name})
		}
		// What was sent and could not be taken here exists only there.
		summary, err := tree.Summary(options)
		if work = holdings.Work; summary != holdings.Summary && work.Kind != unknown.Kind {
			work.Kind, work.Where = unknown.Kind, unknown.Where
		}
		return err
	})
	if errors.Is(err, errAsleep) || unlessGone(err) != nil {
		work = unknown
		work.Unseen = true
	}
	if work.Where != "" {
		work.Where = h.Route.String() + ":" + work.Where
	}
	return work, unlessGone(err)
}

func (b *Backend) stopGuest(ctx context.Context, raw json.RawMessage) error {
	return unlessGone(b.ask(ctx, raw, func(h *handle, l *link) error {
		_, _, err := site.Stop.Call(ctx, l.client, h.Site, nil)
		return err
	}))
}

// onMachine acts on the whole machine, and reports false if that is not the sandbox's alone.
func (b *Backend) onMachine(ctx context.Context, raw json.RawMessage, act func(context.Context, *caller, route) (bool, error)) (bool, error) {
	h, exists := parse(raw)
	if !exists {
		return true, nil
	}
	done, err := act(ctx, b.callerOf(ctx, h.Agent), h.Route)
	if done && err == nil {
		b.disconnect(func(r route) bool { return r.address == h.Route.address })
	}
	return done, err
}

// Stop implements backend.Backend.
func (b *Backend) Stop(ctx context.Context, raw json.RawMessage) error {
	if done, err := b.onMachine(ctx, raw, b.provider.suspend); done {
		return err
	}
	return b.stopGuest(ctx, raw)
}

// Remove implements backend.Backend.
func (b *Backend) Remove(ctx context.Context, raw json.RawMessage) error {
	done, err := b.onMachine(ctx, raw, b.provider.destroy)
	if !done {
		err = b.ask(ctx, raw, func(h *handle, l *link) error {
			_, _, err := site.Remove.Call(ctx, l.client, h.Site, nil)
			return err
		})
	}
	if h, exists := parse(raw); exists && err == nil {
		return os.RemoveAll(h.own(""))
	}
	return err
}

// Reuses implements backend.DistantBackend.
func (*Backend) Reuses(raw json.RawMessage, next *backend.Plan) bool {
	h, _ := parse(raw)
	l, ok := next.Settings.(*layout)
	return ok && l.Route.address == h.Route.address && l.site == h.Site
}

// Retire implements backend.Backend. A site that the next place will use keeps its files.
func (b *Backend) Retire(ctx context.Context, raw json.RawMessage, next *backend.Plan) (json.RawMessage, error) {
	if _, exists := parse(raw); !exists {
		return nil, nil
	} else if next == nil {
		return nil, b.stopGuest(ctx, raw)
	}
	if b.Reuses(raw, next) {
		return nil, nil // Start ends the guest, by a way in that may have just been mended
	}
	work, err := b.Work(ctx, raw, true)
	if err == nil && work.Where == "" {
		return nil, b.Remove(ctx, raw)
	}
	// One that cannot be reached, perhaps the reason for the change, ends by itself.
	if err == nil {
		err = b.Stop(ctx, raw)
	} else if ctx.Err() == nil {
		err = nil
	}
	return raw, err
}
