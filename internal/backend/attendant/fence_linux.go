package attendant

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/toolchain"
	"github.com/creel/creel/internal/wire"
)

// startFenced starts a guest that has no namespaces, and so sees each copy where it really lies.
// refusal says why, unless the machine is a managed one.
func (p *place) startFenced(ctx context.Context, request *backend.Request, order site.Order, refusal error) (site.Started, error) {
	shared := p.file("shared")
	started := site.Started{Home: backend.PrivateHome(p.dir), Unconfined: "it is managed", Moved: map[string]string{}}
	if why, refused := errors.AsType[confine.Refusal](refusal); refused {
		started.Unconfined = why.Error()
	}
	program, err := os.Executable()
	if err != nil {
		return started, err
	}
	p.Brand = confine.NewBrand()
	fence := confine.Fence{Brand: p.Brand, Readable: []string{program, shared}, Writable: []string{started.Home}, Seccomp: !order.Managed, Umask: order.Umask}
	for _, m := range order.Mounts {
		if started.Moved[m.Target] = m.Source; m.ReadOnly {
			fence.Readable = append(fence.Readable, m.Source)
		} else {
			fence.Writable = append(fence.Writable, m.Source)
		}
	}
	workspace, _ := p.holder(order)
	started.Moved[order.Workdir] = workspace.Path
	if err := errors.Join(request.MakeOwnFolder(started.Home), os.MkdirAll(shared, 0o700), p.standInForMounts(order, started.Moved)); err != nil {
		return started, err
	}
	p.Env = map[string]string{"HOME": started.Home, "GIT_CONFIG_SYSTEM": filepath.Join(shared, "gitconfig")}
	if order.Managed {
		p.fenceManaged(&fence)
	} else {
		p.fenceShared(&fence, request.Env)
	}
	gitConfig, gitIgnore := request.GitFiles(ctx, filepath.Join(shared, "gitignore"))
	if order.Managed {
		// It may say where the machine's certificates and proxy are.
		gitConfig = append(gitrepo.FormatConfig([]gitrepo.Entry{{Key: "include.path", Value: cmp.Or(request.Env["GIT_CONFIG_SYSTEM"], "/etc/gitconfig")}}), gitConfig...)
	}
	text, _ := json.Marshal(fence) // plain data cannot fail
	if err := errors.Join(
		os.WriteFile(p.Env["GIT_CONFIG_SYSTEM"], gitConfig, 0o600),
		os.WriteFile(filepath.Join(shared, "gitignore"), append(gitIgnore, ignoreLines(workspace.Skip)...), 0o600),
		os.WriteFile(p.file("fence.json"), text, 0o600),
	); err != nil {
		return started, err
	}
	started.Protection = p.describe(fence, order, refusal)
	return started, p.launch(program)
}

// ignoreLines keep git from adding what is in the workspace's folder and is not the workspace's.
func ignoreLines(paths []string) (text string) {
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	for _, path := range paths {
		text += "\n/" + literal.Replace(path)
	}
	return text + "\n"
}

// standInForMounts uses links, and a .git file of the machine's own.
func (p *place) standInForMounts(order site.Order, moved map[string]string) error {
	workspace, target := p.holder(order)
	root, err := os.OpenRoot(workspace.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, m := range order.Mounts {
		if point, _ := filepath.Rel(target, m.Target); m.Role == backend.RoleSkills {
			_ = root.Remove(point) // an earlier mount point, which is empty
			// What the agent has put in the way costs it only the link.
			if root.MkdirAll(filepath.Dir(point), 0o755) == nil && root.Symlink(m.Source, point) == nil {
				moved[m.Target] = filepath.Join(workspace.Path, point)
			}
		}
	}
	if order.GitDir == "" {
		return nil
	}
	workspace.skip(filepath.Join(workspace.Path, ".git"))
	_ = root.Remove(".git") // it may be a link
	return root.WriteFile(".git", []byte(gitrepo.GitFilePrefix+p.path(order.GitDir)+"\n"), 0o644)
}

// fenceManaged leaves the machine as its own policy has it, but for Creel's files and the read-only copies.
func (p *place) fenceManaged(fence *confine.Fence) {
	fence.Writable = append(fence.Writable, allBut("/", append(fence.Readable, p.root))...)
	fence.Readable = []string{"/"}
}

// fenceShared keeps the guest out of the user's home and the other sandboxes, and lets it write little else.
func (p *place) fenceShared(fence *confine.Fence, login map[string]string) {
	private := []string{p.root, hostpath.Real(login["HOME"]), "/home", "/root", "/run/user"}
	fence.Readable = append(fence.Readable, allBut("/", private)...)
	fence.Writable = append(fence.Writable, "/dev")
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		if !slices.ContainsFunc(private, func(path string) bool { return hostpath.Within(path, dir) }) {
			fence.Writable = append(fence.Writable, dir)
		}
	}
	tools := toolchain.Discover(toolchain.Request{Env: login, Workspace: p.dir, Hidden: []string{p.root}, Online: true})
	for _, m := range tools.Mounts {
		fence.Readable = append(fence.Readable, m.Source)
	}
	temporary := p.file("tmp")
	if hostpath.RemoveTree(temporary) == nil && os.Mkdir(temporary, 0o700) == nil {
		fence.Writable, p.Env["TMPDIR"] = append(fence.Writable, temporary), temporary
	}
	p.Env["PATH"], p.Env["LANG"], p.Env["USER"], p.Env["LOGNAME"] = tools.Env["PATH"], "C.UTF-8", login["USER"], login["USER"]
}

// allBut lists what is in dir, less those paths. Landlock can only allow.
func allBut(dir string, paths []string) (others []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed is not allowed
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !slices.ContainsFunc(paths, func(left string) bool { return hostpath.Within(left, path) }) {
			others = append(others, path)
		} else if !slices.Contains(paths, path) {
			others = append(others, allBut(path, paths)...)
		}
	}
	return others
}

func (p *place) describe(fence confine.Fence, order site.Order, refusal error) []backend.Protection {
	version := confine.LandlockVersion()
	paths := backend.Protection{Name: "landlock", Obtained: version >= confine.MinLandlock, Detail: "the kernel has none, so commands can do all that the remote user can"}
	if order.Managed {
		paths.Detail = "the kernel has none to add, so a change to a read-only copy is only undone"
	}
	if paths.Obtained {
		paths.Detail = confine.DescribeLandlock(version)
	}
	if order.Managed {
		return []backend.Protection{paths}
	}
	why, _ := errors.AsType[confine.Refusal](refusal)
	return []backend.Protection{
		{Name: "namespaces", Detail: why.Error() + ". There, " + fault.From(refusal).Fix},
		paths,
		{Name: "seccomp", Obtained: fence.Seccomp, Detail: "as in a native sandbox"},
		{Name: "no capabilities", Obtained: true, Detail: "and no new privileges"},
		backend.Limit("no network", order.Docker.Network, false, "it can reach all that the remote host can, its loopback too"),
		backend.Limit("processes", order.Docker.PidsLimit, false, "no limit without namespaces"),
		backend.Limit("memory", order.Docker.Memory, false, "no limit without namespaces"),
	}
}

func (p *place) launch(program string) error {
	listening, log, err := p.door().Open()
	if err != nil {
		return err
	}
	defer listening.Close()
	defer log.Close()
	process, err := os.StartProcess(program, []string{program, wire.DoFence, p.file("fence.json")}, &os.ProcAttr{
		Dir: "/", Env: confine.LeanRuntime(), Files: []*os.File{log, log, log, listening}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return err
	}
	p.Fenced = confine.MarkOf(process.Pid)
	go process.Wait() //nolint:errcheck // its log has whatever it had to say
	return nil
}
