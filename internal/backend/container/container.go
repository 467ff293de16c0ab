// Package container is the docker and podman backends. A place is a container whose first
// process is the guest. The engine's program is run to make and remove one, never for a call.
package container

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/guestprogram"
	"github.com/creel/creel/internal/wire"
)

// The labels of a container.
const (
	labelState   = "creel.state"
	labelSandbox = "creel.sandbox"
)

const (
	// lookPatience keeps an engine that hangs from holding up a listing.
	lookPatience = 10 * time.Second
	// removalPatience is how long the engine may take over a removal that it has begun itself.
	removalPatience = 20 * time.Second
)

// Backend makes containers with one kind of engine.
type Backend struct {
	kind, stateDir string
	guests         *guestprogram.Cache
	infos          sync.Map // an engine's key to its datedInfo
}

// New returns the backend for a state directory, whose label its containers carry.
func New(kind, stateDir string, guests *guestprogram.Cache) *Backend {
	return &Backend{kind: kind, stateDir: stateDir, guests: guests}
}

// Close implements backend.Backend.
func (*Backend) Close() {}

type handle struct {
	Engine *engine.Engine `json:"engine"`
	ID     string         `json:"id"`
	Name   string         `json:"name"`
	// State is the value of the container's labelState.
	State   string       `json:"state"`
	Runtime backend.Door `json:"runtime"`

	Image       string            `json:"image"`
	ImageID     string            `json:"imageId"`
	Environment map[string]string `json:"env"`
	// Common are the flags that helpers share with the container.
	Common []string `json:"common"`
	// Kept says that the container outlives its guest, since its root can be written.
	Kept bool `json:"kept,omitempty"`

	// Lent are the sandbox's own folders, if their files have an owner that the caller is not.
	Lent []string `json:"lent,omitempty"`
	// Caller is the user and group that the caller is in a container.
	Caller string `json:"caller"`

	// Relayed says that the guest could not be handed a socket. RelayKey then opens its own.
	Relayed  bool   `json:"relayed,omitempty"`
	RelayKey []byte `json:"relayKey"`
	// Process is the guest's, if this machine can see it.
	Process    confine.Mark         `json:"process,omitzero"`
	Protection []backend.Protection `json:"protection"`
}

// open returns backend.ErrGone for another state directory's container, as a copied registry names.
func (b *Backend) open(raw json.RawMessage) (*place, error) {
	p := new(place)
	if err := json.Unmarshal(raw, &p.handle); err != nil {
		return nil, err
	}
	if p.State != b.stateDir || p.Engine == nil {
		return nil, backend.ErrGone
	}
	return p, nil
}

// ifOurs calls do, unless the container is not this state directory's to touch.
func (b *Backend) ifOurs(raw json.RawMessage, do func(*place) error) error {
	p, err := b.open(raw)
	if errors.Is(err, backend.ErrGone) {
		return nil
	} else if err != nil {
		return err
	}
	return do(p)
}

// Attach implements backend.Backend.
func (b *Backend) Attach(ctx context.Context, raw json.RawMessage) (backend.Place, error) {
	p, err := b.open(raw)
	if err != nil {
		return nil, err
	}
	if !p.Relayed && !p.listens(ctx) {
		return nil, backend.ErrGone
	}
	if p.Relayed {
		if found, err := p.inspect(ctx, false); err != nil {
			return nil, err
		} else if !found.State.Running && !found.State.Paused {
			return nil, backend.ErrGone
		}
	}
	return p, nil
}

// listens tells without the engine whether a guest that was handed its socket is alive.
func (p *place) listens(ctx context.Context) bool {
	conn, err := p.Runtime.Dial(ctx)
	if err == nil {
		conn.Close()
	}
	return !errors.Is(err, backend.ErrGone)
}

// inspect returns backend.ErrGone if the container does not exist.
func (p *place) inspect(ctx context.Context, withSize bool) (engine.Container, error) {
	found, err := p.Engine.Containers(ctx, withSize, p.ID)
	if len(found) > 0 {
		return found[0], nil
	} else if err == nil || p.Engine.Uninstalled() {
		err = backend.ErrGone
	}
	return engine.Container{}, err
}

// Look implements backend.Backend, with one request to each engine and one for each image.
func (b *Backend) Look(ctx context.Context, handles []json.RawMessage) []backend.Condition {
	ctx, cancel := context.WithTimeoutCause(ctx, lookPatience, engine.ErrDown)
	defer cancel()
	conditions := make([]backend.Condition, len(handles))
	byEngine := map[string]map[*backend.Condition]*place{}
	for i, raw := range handles {
		conditions[i].State = backend.Stopped
		if p, err := b.open(raw); err == nil && !p.Engine.Uninstalled() {
			key := p.Engine.Key()
			if byEngine[key] == nil {
				byEngine[key] = map[*backend.Condition]*place{}
			}
			byEngine[key][&conditions[i]] = p
		}
	}
	var looks sync.WaitGroup
	for _, places := range byEngine {
		looks.Go(func() { look(ctx, places) })
	}
	looks.Wait()
	return conditions
}

func look(ctx context.Context, places map[*backend.Condition]*place) {
	var e *engine.Engine
	var ids []string
	images := map[string]string{}
	for _, p := range places {
		e, ids, images[p.Image] = p.Engine, append(ids, p.ID), ""
	}
	var naming sync.WaitGroup
	naming.Go(func() {
		for _, name := range slices.Collect(maps.Keys(images)) {
			image, _ := e.Image(ctx, name) // one that is missing is not the container's either
			images[name] = image.ID
		}
	})
	found, err := e.Containers(ctx, false, ids...)
	naming.Wait()
	states := map[string]string{}
	for _, container := range found {
		if container.State.Paused {
			states[container.ID] = backend.Paused
		} else if container.State.Running {
			states[container.ID] = backend.Running
		}
	}
	for condition, p := range places {
		if err != nil {
			*condition = backend.Condition{State: backend.Unreachable, Problem: fault.From(err).Message}
		} else if condition.OldImage = images[p.Image] != p.ImageID; states[p.ID] != "" {
			condition.State = states[p.ID]
		}
	}
}

// Stop implements backend.Backend. A container that somebody has paused looks like one
// that is lost, and is spared.
func (b *Backend) Stop(ctx context.Context, raw json.RawMessage) error {
	return b.ifOurs(raw, func(p *place) error {
		found, err := p.inspect(ctx, false)
		switch {
		case found.State.Paused:
			return fault.Sandbox.Errorf("the container %s is paused, so nothing was run", p.Name).
				WithFix("run `%s unpause %s`, or `creel sandbox recreate`", p.Engine.Kind, p.Name)
		case !p.Kept:
			return p.remove(ctx)
		case found.State.Running:
			_, err = p.Engine.Output(ctx, "stop", p.ID)
		case errors.Is(err, backend.ErrGone):
			err = nil
		}
		if err != nil {
			return err
		}
		return p.Runtime.Remove()
	})
}

// Remove implements backend.Backend.
func (b *Backend) Remove(ctx context.Context, raw json.RawMessage) error {
	return b.ifOurs(raw, func(p *place) error { return p.discard(ctx) })
}

func (p *place) discard(ctx context.Context) error {
	if err := p.remove(ctx); err != nil || p.Runtime == "" {
		return err
	}
	return p.vacate(ctx)
}

// vacate takes away what is kept on the host for a container that will not run again.
func (p *place) vacate(ctx context.Context) error {
	_ = p.chown(ctx, p.Caller) // if the image is gone, whatever needs those files says whose they are
	return os.RemoveAll(p.share().dir)
}

// chown gives what is in the lent folders to a user and a group, which only the engine can.
func (p *place) chown(ctx context.Context, owner string) error {
	flags, errand := []string{"--cap-add", "CHOWN", "--cap-add", "DAC_OVERRIDE"}, []string{wire.DoChown, owner}
	for i, dir := range p.Lent {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			target := fmt.Sprint(backend.OwnDir, "/", i)
			flags, errand = append(flags, bind{source: dir, target: target}.flag()...), append(errand, target)
		}
	}
	if len(errand) == 2 {
		return nil
	}
	_, err := p.runHelper(ctx, flags, errand...)
	return err
}

func (p *place) remove(ctx context.Context) error {
	var err error
	if p.ID != "" {
		err = removeContainer(ctx, p.Engine, p.ID)
	}
	// The engine itself removes one that has ended, as soon as it is up again.
	if err != nil && !p.Engine.Uninstalled() && (p.Kept || p.Relayed) {
		return err
	}
	if p.Runtime != "" && !p.Relayed && p.listens(ctx) {
		return cmp.Or[error](err, fault.Sandbox.Errorf("the container %s still runs, but %s at %s does not know it", p.Name, p.Engine.Kind, p.Engine.Address()).
			WithFix("remove it with the engine that has it, and try again"))
	}
	return p.Runtime.Remove()
}

func removeContainer(ctx context.Context, e *engine.Engine, id string) error {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		_, err := e.Output(ctx, "rm", "--force", "--volumes", id)
		switch {
		case err == nil, errors.Is(err, engine.ErrNotFound):
			return nil
		case !strings.Contains(err.Error(), "already in progress") || time.Since(began) > removalPatience:
			return err
		}
	}
}

// runHelper has the guest's program run an errand as root, in a container of its own with
// only the capabilities that flags add. Nothing of the image is run.
func (p *place) runHelper(ctx context.Context, flags []string, errand ...string) ([]byte, error) {
	return p.Engine.Output(ctx, slices.Concat(
		[]string{"run", "--rm", "--network", "none", "--read-only", "--cap-drop", "ALL", "--user", "0:0"},
		p.Common, p.share().bind().flag(), flags, []string{p.ImageID}, errand)...)
}
