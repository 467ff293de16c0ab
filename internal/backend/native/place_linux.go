package native

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/cgroup"
	"github.com/creel/creel/internal/confine"
)

type handle struct {
	Process    confine.Mark         `json:"process"`
	Runtime    backend.Door         `json:"runtime"`
	Cgroups    []string             `json:"cgroups,omitempty"`
	Protection []backend.Protection `json:"protection"`
}

func (h handle) cleanUp() error { return errors.Join(cgroup.Remove(h.Cgroups), h.Runtime.Remove()) }

type place struct {
	handle  handle
	process *confine.Process
}

func attach(raw json.RawMessage) (*place, error) {
	p := new(place)
	err := json.Unmarshal(raw, &p.handle)
	if err == nil {
		p.process, err = confine.Find(p.handle.Process)
	}
	if errors.Is(err, confine.ErrGone) {
		err = backend.ErrGone
	}
	return p, err
}

// processes finds and ends places that are each one process of this machine.
type processes struct{}

// Attach implements backend.Backend.
func (processes) Attach(_ context.Context, raw json.RawMessage) (backend.Place, error) {
	p, err := attach(raw)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Look implements backend.Backend.
func (processes) Look(_ context.Context, handles []json.RawMessage) []backend.Condition {
	conditions := make([]backend.Condition, len(handles))
	for i, raw := range handles {
		var h handle
		if conditions[i].State = backend.Stopped; json.Unmarshal(raw, &h) == nil && h.Process.Alive() {
			conditions[i].State = backend.Running
		}
	}
	return conditions
}

// Stop implements backend.Backend.
func (processes) Stop(_ context.Context, raw json.RawMessage) error {
	p, err := attach(raw)
	if err == nil {
		err = p.process.Kill()
	}
	if err != nil && !errors.Is(err, backend.ErrGone) {
		return err
	}
	return p.handle.cleanUp()
}

// Remove implements backend.Backend. A process that has stopped holds nothing.
func (p processes) Remove(ctx context.Context, raw json.RawMessage) error { return p.Stop(ctx, raw) }

// Restart implements backend.Backend.
func (processes) Restart(context.Context, *backend.Request, *backend.Plan, json.RawMessage) (backend.Place, error) {
	return nil, backend.ErrGone
}

// Work implements backend.Backend.
func (processes) Work(context.Context, json.RawMessage, bool) (backend.Work, error) {
	return backend.Work{}, nil
}

// Retire implements backend.Backend.
func (p processes) Retire(ctx context.Context, raw json.RawMessage, _ *backend.Plan) (json.RawMessage, error) {
	return nil, p.Stop(ctx, raw)
}

func (p *place) Handle() json.RawMessage {
	raw, _ := json.Marshal(p.handle) // plain data cannot fail
	return raw
}

func (p *place) Protection() []backend.Protection { return p.handle.Protection }
func (p *place) MemoryKills() int64               { return cgroup.OOMKills(p.handle.Cgroups) }
func (p *place) Release()                         { p.process.Release() }

func (p *place) Env() map[string]string                    { return nil }
func (p *place) Ready(context.Context, bool) error         { return nil }
func (p *place) Examine(context.Context) []backend.Finding { return nil }

func (p *place) Dial(ctx context.Context) (io.ReadWriteCloser, error) {
	return p.handle.Runtime.Dial(ctx)
}

func (p *place) Hold(plan *backend.Plan, holds []backend.Hold) error {
	var inside []confine.Hold
	for _, m := range plan.Mounts {
		if !m.ReadOnly && m.Source != "" {
			inside = append(inside, backend.Inside(holds, m.Source, m.Target)...)
		}
	}
	if len(inside) == 0 {
		return nil
	}
	return p.process.Hold(inside)
}
