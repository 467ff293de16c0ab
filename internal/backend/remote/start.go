package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/plaintext"
)

const (
	// A copy's files have other inodes and change times, and git would read them all again to be sure.
	copiedGitConfig = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
	// Objects that the sandbox packs stay on the host, and would be sent again.
	mirroredGitConfig = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
)

// Start implements backend.Backend. The copies are filled by the first Sync, so that one
// which is interrupted leaves a sandbox to go on with.
func (b *Backend) Start(ctx context.Context, request *backend.Request, plan *backend.Plan) (backend.Place, error) {
	l := plan.Settings.(*layout)
	c := b.callerOf(backend.WithCaller(ctx, request.Env), request.Agent)
	c.untrusted = plan.Writable()
	if request.Trial {
		if place, err := b.provider.try(ctx, c, l); place != nil || err != nil {
			return place, err
		}
	}
	order, folders := orderOf(request, plan)
	h := handle{Route: l.Route, Site: l.site, Agent: request.Agent, Dir: request.Dir, Mode: l.Mode, Folders: folders}
	for i, f := range folders {
		order.Copies[i].Irreplaceable = l.Mode == backend.Remote && !f.OneWay && hostpath.Identity(h.filledMark(f.Name)) != ""
	}
	if err := request.MakeOwnFolder(h.own("")); err != nil {
		return nil, err
	} else if plan.HostWorkspace != request.Workspace {
		if err := request.MakeOwnFolder(plan.HostWorkspace); err != nil {
			return nil, err
		}
	}
	order.Git = request.GitSettings(ctx)
	if order.Git.Config = append(order.Git.Config, copiedGitConfig...); l.Mode == backend.Mirror {
		order.Git.Config = append(order.Git.Config, mirroredGitConfig...)
	}
	if err := os.WriteFile(h.own("gitignore"), order.Git.Ignore, 0o600); err != nil {
		return nil, err
	}
	if l.Mode == backend.Remote {
		if err := os.WriteFile(h.unmirroredMark(), nil, 0o600); err != nil {
			return nil, err
		}
	}
	var p *place
	made, err := b.provider.provide(ctx, c, l)
	if err == nil {
		p, err = b.startGuest(ctx, c, request, l, &h, order)
	}
	// Only a sandbox with a record can be recreated.
	if err != nil && (made || h.Started.Lost) {
		return nil, &backend.Leftover{Handle: h.encode(), Err: err}
	} else if err != nil {
		return nil, err
	}
	return p, nil
}

func (b *Backend) startGuest(ctx context.Context, c *caller, request *backend.Request, l *layout, h *handle, order site.Order) (*place, error) {
	link, err := b.connect(ctx, c, l.Route)
	if err != nil {
		return nil, err
	}
	defer link.release()
	// A workspace that holds the site's own folder can lose the note of what the machine came with.
	text, _ := os.ReadFile(h.own("found"))
	_ = json.Unmarshal(text, &order.Found) // there is none at first
	if h.Started, _, err = site.Start.Call(ctx, link.client, order, nil); err != nil {
		return nil, link.explain(err)
	} else if h.Started.Lost {
		return nil, fault.Sandbox.Errorf("the workspace in %s:%s is gone, which was the only copy of the work of sandbox %s, so nothing was run", l.Route, h.Started.Dir, request.Name).
			WithFix("put it back, or start again from this machine's with `creel sandbox recreate %s`", request.Name)
	}
	if found, _ := json.Marshal(h.Started.Found); order.Managed {
		if err := os.WriteFile(h.own("found"), found, 0o600); err != nil {
			return nil, err
		}
	}
	state := h.Started.State
	if h.Started.State = (site.State{}); order.Managed {
		h.Started.Protection = append([]backend.Protection{managedBy(l.spec)}, h.Started.Protection...)
	}
	p := b.newPlace(*h, link, state)
	p.notices = startNotices(request, order, h)
	return p, nil
}

func startNotices(request *backend.Request, order site.Order, h *handle) (notices []string) {
	if h.Started.Unconfined == "" {
		return nil
	}
	if !order.Managed {
		notices = append(notices, fmt.Sprintf("%s allows no namespaces (%s), so commands there have its network and see its processes. `creel sandbox explain` shows what does confine them.",
			h.Route, plaintext.Line(h.Started.Unconfined)))
	}
	if git := request.Git; len(git.Borrowed) > 0 || (git.InPlace || len(git.Outside) > 0) && order.GitDir == "" {
		notices = append(notices, "Git does not work in this sandbox: the repository needs files at paths of this machine, which cannot be made there. Use a plain clone or a linked work tree as the workspace.")
	}
	for _, f := range h.Folders {
		for _, name := range h.Started.Skip[f.Name] {
			if _, err := os.Lstat(filepath.Join(f.Source, name)); err == nil && f.Ignores && !slices.Contains([]string{".git", backend.SkillsPoint, copySkills}, name) {
				notices = append(notices, fmt.Sprintf(`The sandbox came with a "%s" of its own, so this machine's is not there. Choose a folder for the workspace that is empty in the sandbox.`, plaintext.Line(name)))
			}
		}
	}
	return notices
}
