package attendant

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// loginEnv is what the login's profile has set up, less what is about the login itself.
func loginEnv() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "SSH_") && !slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_", "SHELL", "TERM"}, name) {
			env[name] = value
		}
	}
	return env
}

func (p *place) start(ctx context.Context, order site.Order) (started site.Started, err error) {
	if err := p.stop(ctx); err != nil {
		return started, err
	}
	if err := os.Mkdir(p.dir, 0o700); err == nil {
		defer func() {
			if p.Native == nil && !p.Fenced.Alive() {
				_ = hostpath.RemoveTree(p.dir) // nobody has a record of it, and it holds nothing
			}
		}()
	} else if !os.IsExist(err) {
		return started, err
	}
	p.Native, p.Fenced, p.Managed = nil, confine.Mark{}, order.Managed
	if whole, err := p.makeCopies(order.Copies, order.Found); !whole {
		return site.Started{Lost: err == nil, Dir: p.where()}, err
	}
	if err := p.locate(&order); err != nil {
		return started, err
	}
	request := &backend.Request{
		Workspace: p.file("none"), Access: backend.AccessNone, Dir: p.dir, Runtime: p.door(), Hidden: []string{p.root},
		Config:  config.Sandbox{Docker: order.Docker, RequireLandlock: order.RequireLandlock},
		UserGit: &order.Git, Env: loginEnv(), Umask: order.Umask,
	}
	if !order.Managed {
		started, err = p.startNative(ctx, request, order)
	}
	if refusal, refused := errors.AsType[confine.Refusal](err); refused && order.Required.IsSet() {
		return started, fault.Policy.Errorf("%s cannot be enforced, so nothing was run: %s", order.Required, refusal).
			WithFix("%s; or take the setting away", fault.From(err).Fix)
	} else if refused || order.Managed {
		started, err = p.startFenced(ctx, request, order, err)
	}
	if err != nil {
		return started, err
	}
	started.Dir, started.Skip, started.Found = p.where(), map[string][]string{}, map[string][]string{}
	for _, c := range order.Copies {
		started.Skip[c.Name], started.Found[c.Name] = p.Copies[c.Name].Skip, p.Copies[c.Name].Found
	}
	if err := p.save(false); err != nil {
		return started, errors.Join(err, p.stop(ctx))
	}
	started.State, err = p.look(ctx, order.Site)
	return started, err
}

// path turns the source of an order's mount into a path of this machine.
func (p *place) path(source string) string {
	name, rest, _ := strings.Cut(source, "/")
	if f := p.Copies[name]; f != nil {
		return filepath.Join(f.Path, rest)
	}
	return p.file(source)
}

// holder returns the copy that the sandbox works in, and the target of its mount.
func (p *place) holder(order site.Order) (*folder, string) {
	for _, m := range order.Mounts {
		for _, f := range p.Copies {
			if f.Path == m.Source && !m.ReadOnly && (m.Role == backend.RoleWorkspace || m.Role == backend.RolePrivate) {
				return f, m.Target
			}
		}
	}
	return nil, ""
}

// locate gives each mount its real source.
func (p *place) locate(order *site.Order) error {
	for i := range order.Mounts {
		m := &order.Mounts[i]
		m.Source = p.path(m.Source)
		if err := os.MkdirAll(m.Source, 0o755); err != nil {
			return err
		}
	}
	workspace, target := p.holder(*order)
	workspace.skip(filepath.Join(workspace.Path, backend.SkillsPoint))
	for i := range order.Mounts {
		m := &order.Mounts[i]
		if m.Role != backend.RoleSkills {
			continue
		}
		// Only here can it be seen whether the agent has put something of its own in that place.
		point := hostpath.Rebase(m.Target, target, workspace.Path)
		if link, _ := os.Readlink(point); link == m.Source {
			os.Remove(point)
		}
		if own, err := os.ReadDir(point); m.Target == target+"/skills" && (len(own) > 0 || err != nil && !os.IsNotExist(err)) {
			m.Source, m.Target = filepath.Dir(m.Source), filepath.Join(target, backend.SkillsPoint)
		}
		workspace.skip(hostpath.Rebase(m.Target, target, workspace.Path))
	}
	return nil
}

// startNative has the native backend plan a sandbox with no workspace, and adds the order's mounts.
func (p *place) startNative(ctx context.Context, request *backend.Request, order site.Order) (started site.Started, err error) {
	plan, err := p.native.Plan(request)
	if err != nil {
		return started, err
	}
	plan.Mounts = slices.DeleteFunc(plan.Mounts, func(m backend.Mount) bool { return m.Source == plan.HostWorkspace })
	started = site.Started{Home: plan.Home, Mounts: slices.Clone(plan.Mounts)}
	for _, m := range order.Mounts {
		// A path of the host may be one that this machine needs for itself.
		m.Aliases = slices.DeleteFunc(m.Aliases, func(alias string) bool {
			return slices.ContainsFunc(started.Mounts, func(own backend.Mount) bool {
				return hostpath.Within(own.Target, alias) || own.ReadOnly && hostpath.Within(alias, own.Target)
			})
		})
		plan.Mounts = append(plan.Mounts, m)
	}
	workspace, _ := p.holder(order)
	plan.HostWorkspace = workspace.Path
	maps.Copy(plan.Links, order.Links)
	running, err := p.native.Start(ctx, request, plan)
	if err != nil {
		return started, err
	}
	defer running.Release()
	p.Native, p.Env, started.Protection = running.Handle(), plan.Env, running.Protection()
	return started, nil
}
