package backend

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

const (
	// Hostname is that of every sandbox.
	Hostname = "creel"
	// OwnDir holds what Creel itself puts in a sandbox.
	OwnDir = "/.creel"
	// anchoredWorkspace is a path of the workspace that the sandbox cannot rename.
	anchoredWorkspace = OwnDir + "/workspace"
)

// SystemPaths is a list, never "/": a socket can be reached even through a read-only mount.
var SystemPaths = [...]string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys/devices/system/cpu"}

// NewPlan lays out what every sandbox has: temporary folders, a home, the workspace, binds
// and skills. canLink says that the backend can make a link anywhere. The backend then adds
// its own mounts, and calls Finish.
func NewPlan(request *Request, home string, canLink bool) (*Plan, error) {
	bounds, err := boundsOf(request)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		Workdir: request.Config.Docker.Workdir.Value, Home: home, Bounds: bounds,
		Links: map[string]string{}, Env: map[string]string{"HOME": home, "LANG": "C.UTF-8"},
	}
	tmpfs := request.Config.Docker.Tmpfs
	for _, entry := range append([]string{"/dev/shm"}, tmpfs.Value...) {
		target, options, _ := strings.Cut(entry, ":")
		p.Mounts = append(p.Mounts, Mount{Role: RoleTemporary, Target: filepath.Join("/", target), Options: options, SetBy: tmpfs.Source})
	}
	p.Mounts = append(p.Mounts, Mount{Role: RolePrivate, Source: PrivateHome(request.Dir), Target: home, Reason: "home"})
	if err := p.checkWorkdir(request); err != nil {
		return nil, err
	}
	p.addWorkspace(request, canLink)
	binds, err := Binds(request)
	p.Mounts = append(p.Mounts, binds...)
	p.addSkills(request)
	return p, err
}

// IsSystem reports whether a mount at path would cover what a sandbox needs to run.
func IsSystem(path string) bool {
	return slices.ContainsFunc(SystemPaths[:], func(system string) bool { return hostpath.Within(system, path) }) ||
		hostpath.Within(path, "/proc") || path == "/dev"
}

// Covers reports whether a mount at path would land inside the workspace.
func (r *Request) Covers(path string) bool {
	return hostpath.Within(path, r.Config.Docker.Workdir.Value) || r.Access == AccessReadOnly && hostpath.Within(path, AgentDir)
}

// OutOfSight is Hidden, with the workspace if the sandbox has no access to that.
func (r *Request) OutOfSight() []string {
	if r.Access == AccessNone {
		return append(slices.Clone(r.Hidden), r.Workspace)
	}
	return r.Hidden
}

// MakeOwnFolder also opens one that an earlier sandbox has locked itself out of.
func (r *Request) MakeOwnFolder(path string) error {
	err := os.MkdirAll(path, 0o700)
	if info, statErr := os.Stat(path); statErr == nil && info.Mode()&0o700 != 0o700 {
		err = os.Chmod(path, info.Mode()|0o700)
	}
	if err != nil {
		return fault.Sandbox.Errorf("cannot make the sandbox's own folder: %w", err).
			WithFix("free some space, or set %s to a folder that you can write", r.Config.WorkspaceRoot.ChangeWith)
	}
	return nil
}

// checkWorkdir refuses a place where the workspace would cover what the sandbox
// needs, or be covered itself, so that what is written there would be lost.
func (p *Plan) checkWorkdir(request *Request) error {
	workdir := request.Config.Docker.Workdir
	refuse := func(why string) error {
		return fault.Input.Errorf("the workspace cannot appear at %s (%s): %s", workdir.Value, workdir.Source, why).
			WithFix("set %s to a folder such as /src", workdir.ChangeWith)
	}
	writable := request.Access == AccessReadWrite
	switch {
	case request.Access != AccessNone && IsSystem(request.Workspace):
		return fault.Input.Errorf("%s holds the system, and cannot be a workspace", request.Workspace).WithFix("name a project's folder with --workspace")
	case writable && workdir.Value == request.Workspace:
	case IsSystem(workdir.Value), hostpath.WithinAny(workdir.Value, []string{"/dev", OwnDir}):
		return refuse("the sandbox needs that path for itself")
	case writable && hostpath.Within(workdir.Value, request.Workspace):
		return refuse("that lies inside its own host path")
	case slices.ContainsFunc(p.Mounts, func(m Mount) bool { return m.Role == RoleTemporary && m.Target == workdir.Value }):
		return refuse(request.Config.Docker.Tmpfs.ChangeWith + " puts a temporary folder there")
	}
	return nil
}

func (p *Plan) addWorkspace(request *Request, canLink bool) {
	workspace := Mount{Role: RoleWorkspace, Source: request.Workspace, Target: p.Workdir, SetBy: request.Config.WorkspaceAccess.Source}
	p.HostWorkspace = request.Workspace
	if request.Access != AccessReadWrite {
		p.HostWorkspace = PrivateWorkspace(request.Dir)
		p.Mounts = append(p.Mounts, Mount{Role: RolePrivate, Source: p.HostWorkspace, Target: p.Workdir, Reason: "workspace", SetBy: workspace.SetBy})
		workspace.Target, workspace.ReadOnly = AgentDir, true
	}
	if request.Access == AccessNone {
		return
	}
	git := request.Git
	switch {
	case request.Workspace == workspace.Target:
	case request.Covers(request.Workspace):
		p.Notes = append(p.Notes, fmt.Sprintf("the workspace is not also at its host path, which lies inside %s; set %s to %s to have it there",
			p.Workdir, request.Config.Docker.Workdir.ChangeWith, request.Workspace))
	case git.InPlace && canLink:
		// Git finds its way by "..", so the workspace has to be entered where it really is.
		p.Links[workspace.Target] = request.Workspace
		workspace.Target, workspace.Aliases = anchoredWorkspace, []string{request.Workspace}
	case git.InPlace:
		p.Notes = append(p.Notes, fmt.Sprintf(`git finds its way by "..", so it works at %s and not at %s`, request.Workspace, workspace.Target))
		if workspace.Aliases = []string{request.Workspace}; !workspace.ReadOnly {
			p.Workdir = request.Workspace
		}
	case !workspace.ReadOnly:
		workspace.Aliases = []string{request.Workspace}
	}
	p.Mounts = append(p.Mounts, workspace)
	if !slices.ContainsFunc(append([]string{git.Top}, git.Outside...), func(dir string) bool { return dir != request.Workspace && request.Covers(dir) }) {
		p.addGit(request)
	}
}

// Finish covers what must stay out of sight wherever a mount would show it, and notes
// which file each mount's source is.
func (p *Plan) Finish(request *Request) {
	hidden := request.OutOfSight()
	for _, m := range p.Mounts {
		for _, path := range hidden {
			inAnother := slices.ContainsFunc(hidden, func(other string) bool {
				return other != path && hostpath.Within(path, other) && hostpath.Within(other, m.Source)
			})
			if path != m.Source && hostpath.Within(path, m.Source) && !inAnother {
				p.Mounts = append(p.Mounts, Mount{Role: RoleHidden, Source: path, Target: hostpath.Rebase(path, m.Source, m.Target), ReadOnly: true})
			}
		}
	}
	for i, m := range p.Mounts {
		if m.Source != "" && !hostpath.Within(m.Source, request.Dir) {
			p.Mounts[i].Identity = hostpath.Identity(m.Source)
		}
	}
}
