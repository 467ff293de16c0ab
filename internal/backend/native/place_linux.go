package native

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/cgroup"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/socket"
)

type handle struct {
	Process    confine.Mark         `json:"process"`
	Runtime    string               `json:"runtime"`
	Cgroups    []string             `json:"cgroups,omitempty"`
	Protection []backend.Protection `json:"protection"`
}

func (h handle) socket() string { return h.Runtime + ".sock" }
func (h handle) log() string    { return h.Runtime + ".log" }

// open makes the guest's listening socket and its log.
func (h handle) open() (listening, log *os.File, err error) {
	listener, err := socket.Listen(h.socket())
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if listening, err = listener.File(); err != nil {
		return nil, nil, err
	}
	if log, err = os.OpenFile(h.log(), os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600); err != nil {
		listening.Close()
	}
	return listening, log, err
}

func (h handle) cleanUp() error {
	err := cgroup.Remove(h.Cgroups)
	for _, path := range []string{h.socket(), h.log()} {
		if removeErr := os.Remove(path); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	return err
}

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
func (processes) Attach(raw json.RawMessage) (backend.Place, error) {
	p, err := attach(raw)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Running implements backend.Backend.
func (processes) Running(raw json.RawMessage) bool {
	var h handle
	return json.Unmarshal(raw, &h) == nil && h.Process.Alive()
}

// Remove implements backend.Backend.
func (processes) Remove(raw json.RawMessage) error {
	p, err := attach(raw)
	if err == nil {
		err = p.process.Kill()
	}
	if err != nil && !errors.Is(err, backend.ErrGone) {
		return err
	}
	return p.handle.cleanUp()
}

func (p *place) Handle() json.RawMessage {
	raw, _ := json.Marshal(p.handle) // plain data cannot fail
	return raw
}

func (p *place) Protection() []backend.Protection { return p.handle.Protection }
func (p *place) MemoryKills() int64               { return cgroup.OOMKills(p.handle.Cgroups) }
func (p *place) Release()                         { p.process.Release() }

func (p *place) Dial(ctx context.Context) (io.ReadWriteCloser, error) {
	conn, err := socket.Dial(ctx, p.handle.socket())
	if socket.NobodyListens(err) {
		err = backend.ErrGone
	}
	return conn, err
}

func (p *place) Hold(plan *backend.Plan, holds []backend.Hold) error {
	var inside []confine.Hold
	for _, m := range plan.Mounts {
		if m.ReadOnly || m.Source == "" {
			continue
		}
		for _, hold := range holds {
			switch {
			case hostpath.Within(hold.Path, m.Source):
				inside = append(inside, confine.Hold{Path: hostpath.Rebase(hold.Path, m.Source, m.Target), ReadOnly: hold.ReadOnly})
			case hold.ReadOnly && hostpath.Within(m.Source, hold.Path):
				inside = append(inside, confine.Hold{Path: m.Target, ReadOnly: true})
			}
		}
	}
	if len(inside) == 0 {
		return nil
	}
	return p.process.Hold(inside)
}
