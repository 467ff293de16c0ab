package native

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/toolchain"
)

// spareHome is the home where the caller's own path cannot be used.
const spareHome = "/home/sandbox"

// Plan implements backend.Backend.
func (*Backend) Plan(request *backend.Request) (*backend.Plan, error) {
	settings, notes, err := settingsOf(request.Config)
	if err != nil {
		return nil, err
	}
	plan, err := backend.NewPlan(request, homeOf(request), true)
	if err != nil {
		return nil, err
	}
	plan.Settings, plan.Notes = settings, append(notes, plan.Notes...)
	plan.Bounds.RequireLandlock = request.Config.RequireLandlock.Value
	var system []backend.Mount
	for _, path := range backend.SystemPaths {
		if target, err := os.Readlink(path); err == nil {
			plan.Links[path] = target
		} else if !os.IsNotExist(err) {
			system = append(system, backend.Mount{Role: backend.RoleSystem, Source: path, Target: path, ReadOnly: true})
		}
	}
	plan.Mounts = append(system, plan.Mounts...)
	addToolchains(plan, request)
	plan.Finish(request)
	return plan, nil
}

// homeOf keeps the caller's path, so that toolchains are where they expect to be.
func homeOf(request *backend.Request) string {
	home := filepath.Clean(request.Env["HOME"])
	if !filepath.IsAbs(home) || home == "/" || home == "/tmp" || backend.IsSystem(home) || request.Covers(home) ||
		request.Access != backend.AccessNone && hostpath.Within(hostpath.Real(home), request.Workspace) {
		return spareHome
	}
	return home
}

func addToolchains(plan *backend.Plan, request *backend.Request) {
	set := toolchain.Discover(toolchain.Request{Env: request.Env, Workspace: request.Workspace, Hidden: request.OutOfSight(), Online: plan.Settings.(settings).Bridge})
	for _, m := range set.Mounts {
		if !request.Covers(m.Target) {
			plan.Mounts = append(plan.Mounts, backend.Mount{Role: backend.RoleToolchain, Source: m.Source, Target: m.Target, ReadOnly: true, Reason: m.Reason})
		}
	}
	for _, link := range set.Links {
		plan.Links[link.Path] = link.Target
	}
	plan.Env["USER"], plan.Env["LOGNAME"], plan.Env["GIT_CONFIG_SYSTEM"] = userName(), userName(), gitConfigPath
	maps.Copy(plan.Env, set.Env)
	plan.Env["PATH"] = cmp.Or(plan.Env["PATH"], "/usr/local/bin:/usr/bin:/bin")
}
