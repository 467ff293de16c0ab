package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/tree"
	"github.com/creel/creel/internal/wire"
)

// lookPatience bounds a question that only a notice depends on.
const lookPatience = 5 * time.Second

// place implements backend.Distant.
type place struct {
	handle
	link *link
	env  map[string]string

	// syncing is held for all of a Sync, and mu only to change what Notices reads.
	syncing sync.Mutex
	filled  []string
	// opened says what the mirror was last opened for, and settled that it was left with nothing to fill.
	opened  opening
	settled bool
	unlock  func()

	mu      sync.Mutex
	mirror  *tree.Mirror
	notices []string
}

func (*Backend) newPlace(h handle, l *link, state site.State) *place {
	l.retain()
	return &place{handle: h, link: l, env: state.Env, filled: state.Filled}
}

func (p *place) Handle() json.RawMessage { return p.encode() }

func (p *place) Is(raw json.RawMessage) bool {
	other, _ := parse(raw)
	return other.Route.address == p.Route.address && other.Site == p.Site
}

func (p *place) Protection() []backend.Protection  { return p.Started.Protection }
func (p *place) Env() map[string]string            { return p.env }
func (p *place) Ready(context.Context, bool) error { return nil }

// Hold has nothing to do: the mirror asks the guard whenever it brings something back.
func (p *place) Hold(*backend.Plan, []backend.Hold) error { return nil }

func (p *place) Examine(context.Context) []backend.Finding {
	return []backend.Finding{{Message: "logged in to " + p.Route.String() + ", and the guest runs there"}}
}

func (p *place) Dial(ctx context.Context) (io.ReadWriteCloser, error) {
	conn, err := site.Guest.Open(ctx, p.link.client, p.Site)
	if err == nil {
		return wire.Distant(conn), nil
	} else if state, _, lookErr := site.Look.Call(ctx, p.link.client, p.Site, nil); lookErr == nil && !state.Running {
		return nil, backend.ErrGone
	}
	return nil, p.link.explain(err)
}

func (p *place) MemoryKills() int64 {
	ctx, cancel := context.WithTimeout(context.Background(), lookPatience)
	defer cancel()
	state, _, _ := site.Look.Call(ctx, p.link.client, p.Site, nil)
	return state.MemoryKills
}

func (p *place) Release() {
	p.syncing.Lock()
	defer p.syncing.Unlock()
	p.closeMirror()
	p.link.release()
}

// Adapt leaves the environment to the place, which knows its own machine.
func (p *place) Adapt(plan *backend.Plan) *backend.Plan {
	adapted := *plan
	adapted.Home, adapted.Env, adapted.Mounts = p.Started.Home, nil, slices.Clone(p.Started.Mounts)
	if p.Started.Moved != nil {
		adapted.Workdir, adapted.Refresh = p.Started.Moved[plan.Workdir], nil
	}
	for _, m := range plan.Mounts {
		if m.Role == backend.RoleTemporary || m.Role == backend.RoleHidden || m.Target == plannedHome {
			continue
		}
		if p.Started.Moved != nil {
			m.Target, m.Aliases = cmp.Or(p.Started.Moved[m.Target], hostpath.Rebase(m.Target, plan.Workdir, adapted.Workdir)), nil
		}
		if m.Role == backend.RoleWorkspace {
			m.Reason = "a copy"
		}
		adapted.Mounts = append(adapted.Mounts, m)
	}
	return &adapted
}

func (p *place) Notices() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	notices := p.notices
	if p.notices = nil; p.mirror == nil {
		return notices
	}
	for _, notice := range p.mirror.Notices() {
		if p.Mode == backend.Remote && strings.Contains(notice, "sandbox.sync.") {
			notice += " The workspace is copied only once, so a change to that takes `creel sandbox recreate`."
		}
		notices = append(notices, notice)
	}
	return notices
}
