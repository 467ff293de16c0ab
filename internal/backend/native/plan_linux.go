package native

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/toolchain"
)

const (
	// spareHome is the home where the caller's own path cannot be used.
	spareHome = "/home/sandbox"
	// anchoredWorkspace is a path of the workspace that the sandbox cannot rename.
	anchoredWorkspace = "/.creel/workspace"
)

// A list, never "/": a socket can be reached even through a read-only mount.
var systemPaths = [...]string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys/devices/system/cpu"}

// Plan implements backend.Backend.
func (*Backend) Plan(request *backend.Request) (*backend.Plan, error) {
	settings, notes, err := settingsOf(request.Config)
	if err != nil {
		return nil, err
	}
	plan := &backend.Plan{
		Workdir: request.Config.Docker.Workdir.Value, Home: homeOf(request),
		Links: map[string]string{}, Settings: settings, Notes: notes,
	}
	for _, path := range systemPaths {
		if target, err := os.Readlink(path); err == nil {
			plan.Links[path] = target
		} else if !os.IsNotExist(err) {
			plan.Mounts = append(plan.Mounts, backend.Mount{Role: backend.RoleSystem, Source: path, Target: path, ReadOnly: true})
		}
	}
	addTemporary(plan, request)
	plan.Mounts = append(plan.Mounts, backend.Mount{Role: backend.RolePrivate, Source: filepath.Join(request.Dir, "home"), Target: plan.Home, Reason: "home"})
	if err := addWorkspace(plan, request); err != nil {
		return nil, err
	}
	if err := checkWorkdir(plan, request); err != nil {
		return nil, err
	}
	binds, err := backend.Binds(request)
	if err != nil {
		return nil, err
	}
	plan.Mounts = append(plan.Mounts, binds...)
	addToolchains(plan, request)
	addMasks(plan, request)
	for i, m := range plan.Mounts {
		if m.Source != "" && !hostpath.Within(m.Source, request.Dir) {
			plan.Mounts[i].Identity = hostpath.Identity(m.Source)
		}
	}
	return plan, nil
}

// homeOf keeps the caller's path, so that toolchains are where they expect to be.
func homeOf(request *backend.Request) string {
	home := filepath.Clean(request.Env["HOME"])
	if !filepath.IsAbs(home) || home == "/" || home == "/tmp" || isSystem(home) || isTaken(home, request) ||
		request.Access != backend.AccessNone && hostpath.Within(hostpath.Real(home), request.Workspace) {
		return spareHome
	}
	return home
}

func isSystem(path string) bool {
	return slices.ContainsFunc(systemPaths[:], func(system string) bool { return hostpath.Within(system, path) }) ||
		hostpath.Within(path, "/proc") || path == "/dev"
}

// isTaken reports whether a mount at path would land inside the workspace.
func isTaken(path string, request *backend.Request) bool {
	return hostpath.Within(path, request.Config.Docker.Workdir.Value) ||
		request.Access == backend.AccessReadOnly && hostpath.Within(path, backend.AgentDir)
}

func addTemporary(plan *backend.Plan, request *backend.Request) {
	tmpfs := request.Config.Docker.Tmpfs
	for _, entry := range append([]string{"/dev/shm"}, tmpfs.Value...) {
		target, options, _ := strings.Cut(entry, ":")
		plan.Mounts = append(plan.Mounts, backend.Mount{Role: backend.RoleTemporary, Target: filepath.Join("/", target), Options: options, SetBy: tmpfs.Source})
	}
}

// checkWorkdir refuses a place where the workspace would cover what the sandbox
// needs, or be covered itself, so that what is written there would be lost.
func checkWorkdir(plan *backend.Plan, request *backend.Request) error {
	workdir := request.Config.Docker.Workdir
	refuse := func(why string) error {
		return fault.Input.Errorf("the workspace cannot appear at %s (%s): %s", workdir.Value, workdir.Source, why).
			WithFix("set %s to a folder such as /src", workdir.ChangeWith)
	}
	writable := request.Access == backend.AccessReadWrite
	switch {
	case writable && workdir.Value == request.Workspace:
	case isSystem(workdir.Value), hostpath.Within(workdir.Value, "/dev"), hostpath.Within(workdir.Value, filepath.Dir(anchoredWorkspace)):
		return refuse("the sandbox needs that path for itself")
	case writable && hostpath.Within(workdir.Value, request.Workspace):
		return refuse("that lies inside its own host path")
	case slices.ContainsFunc(plan.Mounts, func(m backend.Mount) bool { return m.Role == backend.RoleTemporary && m.Target == workdir.Value }):
		return refuse(request.Config.Docker.Tmpfs.ChangeWith + " puts a temporary folder there")
	}
	return nil
}

func addWorkspace(plan *backend.Plan, request *backend.Request) error {
	workspace := backend.Mount{Role: backend.RoleWorkspace, Source: request.Workspace, Target: plan.Workdir, SetBy: request.Config.WorkspaceAccess.Source}
	plan.HostWorkspace = request.Workspace
	if request.Access != backend.AccessReadWrite {
		plan.HostWorkspace = backend.PrivateWorkspace(request.Dir)
		plan.Mounts = append(plan.Mounts, backend.Mount{Role: backend.RolePrivate, Source: plan.HostWorkspace, Target: plan.Workdir, Reason: "workspace", SetBy: workspace.SetBy})
		workspace.Target, workspace.ReadOnly = backend.AgentDir, true
	}
	if request.Access == backend.AccessNone {
		return nil
	}
	if isSystem(request.Workspace) {
		return fault.Input.Errorf("%s holds the system, and cannot be a workspace", request.Workspace).WithFix("name a project's folder with --workspace")
	}
	git := request.Git
	switch {
	case request.Workspace == workspace.Target:
	case isTaken(request.Workspace, request):
		plan.Notes = append(plan.Notes, fmt.Sprintf("the workspace is not also at its host path, which lies inside %s; set %s to %s to have it there",
			plan.Workdir, request.Config.Docker.Workdir.ChangeWith, request.Workspace))
	case git.InPlace:
		// Git finds its way by "..", so the workspace has to be entered where it really is.
		plan.Links[workspace.Target] = request.Workspace
		workspace.Target, workspace.Aliases = anchoredWorkspace, []string{request.Workspace}
	case !workspace.ReadOnly:
		workspace.Aliases = []string{request.Workspace}
	}
	plan.Mounts = append(plan.Mounts, workspace)
	if !slices.ContainsFunc(append([]string{git.Top}, git.Outside...), func(dir string) bool { return dir != request.Workspace && isTaken(dir, request) }) {
		plan.AddGit(request)
	}
	return nil
}

func addToolchains(plan *backend.Plan, request *backend.Request) {
	hidden := request.Hidden
	if request.Access == backend.AccessNone {
		hidden = append(slices.Clone(hidden), request.Workspace)
	}
	set := toolchain.Discover(toolchain.Request{Env: request.Env, Workspace: request.Workspace, Hidden: hidden, Online: plan.Settings.(settings).Bridge})
	for _, m := range set.Mounts {
		if !isTaken(m.Target, request) {
			plan.Mounts = append(plan.Mounts, backend.Mount{Role: backend.RoleToolchain, Source: m.Source, Target: m.Target, ReadOnly: true, Reason: m.Reason})
		}
	}
	for _, link := range set.Links {
		plan.Links[link.Path] = link.Target
	}
	name := userName()
	plan.Env = map[string]string{
		"HOME": plan.Home, "USER": name, "LOGNAME": name, "LANG": "C.UTF-8",
		"GIT_CONFIG_SYSTEM": gitConfigPath,
	}
	maps.Copy(plan.Env, set.Env)
	plan.Env["PATH"] = cmp.Or(plan.Env["PATH"], "/usr/local/bin:/usr/bin:/bin")
}

// addMasks covers what must stay out of sight wherever a mount would show it.
func addMasks(plan *backend.Plan, request *backend.Request) {
	hidden := slices.Clone(request.Hidden)
	if request.Access == backend.AccessNone {
		hidden = append(hidden, request.Workspace)
	}
	for _, m := range plan.Mounts {
		for _, path := range hidden {
			inAnother := slices.ContainsFunc(hidden, func(other string) bool {
				return other != path && hostpath.Within(path, other) && hostpath.Within(other, m.Source)
			})
			if path != m.Source && hostpath.Within(path, m.Source) && !inAnother {
				plan.Mounts = append(plan.Mounts, backend.Mount{Role: backend.RoleHidden, Source: path, Target: hostpath.Rebase(path, m.Source, m.Target), ReadOnly: true})
			}
		}
	}
}
