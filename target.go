package creel

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/sandbox"
	"github.com/creel/creel/internal/tool"
	"github.com/creel/creel/internal/wire"
)

// target joins a leased sandbox with the session's settings, for a tool to run on.
func (s *Session) target(r *resolution, lease *sandbox.Lease) *tool.Target {
	plan := lease.Plan
	workspace := []string{plan.Workdir}
	for _, m := range plan.Mounts {
		if m.Role == backend.RoleWorkspace {
			workspace = append(workspace, m.Targets()...)
		}
	}
	target := r.baseTarget()
	target.Guest, target.Saw = lease.Guest, lease.Saw
	target.Paths, target.Workspace = wire.Paths{Workdir: plan.Workdir, Home: plan.Home}, slices.Compact(workspace)
	target.Env = func(ctx context.Context, overrides map[string]string) (map[string]string, error) {
		return s.commandEnv(ctx, r, lease.Env(), overrides)
	}
	return target
}

// hostTarget is the session's settings for this machine, short of a guest.
func (s *Session) hostTarget(r *resolution) *tool.Target {
	target := r.baseTarget()
	target.OnHost, target.Workspace, target.Saw = true, []string{r.workspace.Value}, func(wire.Job, error) {}
	target.Paths = wire.Paths{Workdir: r.workspace.Value, Home: s.caller.Env["HOME"]}
	return target
}

func (r *resolution) baseTarget() *tool.Target {
	return &tool.Target{Owner: r.agent.ID, Tools: &r.agent.Tools, CanPoll: r.verdicts["process"].Allowed}
}

// commandEnv travels with each command, so a secret is in no record or process of
// Creel's own, and a changed value needs no new sandbox.
func (s *Session) commandEnv(ctx context.Context, r *resolution, env, overrides map[string]string) (map[string]string, error) {
	for name, secret := range r.agent.Sandbox.Docker.Env {
		value, err := r.config.Reveal(ctx, secret.Value, s.caller.Env)
		if err != nil {
			return nil, err
		}
		env[name] = value
	}
	if first := r.agent.Tools.Exec.PathPrepend.Value; len(first) > 0 {
		env["PATH"] = strings.Join(first, ":") + ":" + env["PATH"]
	}
	maps.Copy(env, overrides)
	return env, nil
}
