package container

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/wire"
)

type place struct{ handle }

func (p *place) Handle() json.RawMessage {
	stored := p.handle
	stored.Engine = p.Engine.ToStore()
	raw, _ := json.Marshal(stored) // plain data cannot fail
	return raw
}

func (p *place) Protection() []backend.Protection { return p.handle.Protection }
func (p *place) Env() map[string]string           { return p.Environment }
func (p *place) Release()                         {}

func (p *place) Dial(ctx context.Context) (io.ReadWriteCloser, error) {
	if p.Relayed {
		return p.dialRelay(ctx)
	}
	return p.Runtime.Dial(ctx)
}

// ask makes calls of the backend's own, on a connection of their own.
func (p *place) ask(ctx context.Context, use func(context.Context, *wire.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	conn, err := p.Dial(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return call(conn, func(guest *wire.Client) error { return use(ctx, guest) })
}

func (p *place) MemoryKills() int64 {
	var seen wire.Surveyed
	_ = p.ask(context.Background(), func(ctx context.Context, guest *wire.Client) (err error) { // only a notice depends on it
		seen, _, err = wire.Survey.Call(ctx, guest, nil, nil)
		return err
	})
	return seen.MemoryKills
}

// Hold enters the container's mounts from here if it may, and else from a helper.
func (p *place) Hold(plan *backend.Plan, holds []backend.Hold) error {
	binds := layOut(plan, p.share())
	var anchors, inside []confine.Hold
	binds.inside(holds, func(_ bind, hold confine.Hold) { inside = append(inside, hold) })
	if len(inside) == 0 {
		return nil
	}
	for _, b := range binds {
		// The host drops any other mount when it removes the folder under it.
		if b.source != "" && (!b.readOnly || binds.holder(filepath.Dir(b.target)).source == "") {
			anchors = append(anchors, confine.Hold{Path: b.target, Anchor: true})
		}
	}
	inside = slices.Concat(anchors, inside)
	if holdFromHere(p.Process, inside) == nil {
		return nil
	}
	name := "holds-" + rand.Text()
	defer os.Remove(p.share().path(name))
	if err := p.share().writeJSON(name, inside); err != nil {
		return err
	}
	flags := []string{"--pid", "container:" + p.ID, "--security-opt", "apparmor=unconfined"}
	for _, capability := range []string{"SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "DAC_OVERRIDE"} {
		flags = append(flags, "--cap-add", capability)
	}
	_, err := p.runHelper(context.Background(), flags, wire.DoHold, sharedAt+"/"+name)
	return err
}
