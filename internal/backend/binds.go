package backend

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// AgentDir is where a read-only workspace appears.
const AgentDir = "/agent"

// Binds checks sandbox.docker.binds and returns them as mounts.
func Binds(request *Request) ([]Mount, error) {
	var mounts []Mount
	for _, bind := range request.Config.Docker.Binds {
		mount, err := parseBind(bind, request.Env["HOME"])
		if err == nil {
			err = checkBind(request, &mount)
		}
		if err != nil {
			return nil, err
		}
		// An agent's bind comes later, and takes the place of a global one.
		mounts = slices.DeleteFunc(mounts, func(m Mount) bool { return m.Target == mount.Target })
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

func parseBind(bind config.Setting[string], home string) (Mount, error) {
	parts := strings.Split(bind.Value, ":")
	if rest, found := strings.CutPrefix(parts[0], "~/"); found {
		parts[0] = filepath.Join(home, rest)
	}
	valid := (len(parts) == 2 || len(parts) == 3) && filepath.IsAbs(parts[0]) && filepath.IsAbs(parts[1])
	var modes []string
	if len(parts) == 3 {
		modes = strings.Split(parts[2], ",")
	}
	for _, mode := range modes {
		valid = valid && slices.Contains(strings.Fields("ro rw z Z cached delegated consistent private rprivate"), mode)
	}
	if !valid {
		return Mount{}, fault.Input.Errorf("the bind %q (%s) is not understood", bind.Value, bind.Source).
			WithFix(`write it as "/path/on/host:/path/in/sandbox:ro", with absolute paths and ro or rw; mounts do not propagate`)
	}
	return Mount{
		Role: RoleBind, Source: filepath.Clean(parts[0]), Target: filepath.Clean(parts[1]),
		ReadOnly: slices.Contains(modes, "ro"), SetBy: bind.Source,
	}, nil
}

// checkBind judges the source as written and as resolved, and leaves it resolved.
func checkBind(request *Request, m *Mount) error {
	docker := request.Config.Docker
	written := m.Source
	m.Source = hostpath.Real(written)
	refuse := func(why string, args ...any) *fault.Error {
		return fault.Policy.Errorf("cannot mount %s at %s (%s): "+why, append([]any{written, m.Target, m.SetBy}, args...)...)
	}
	inWorkspace := hostpath.Within(m.Source, request.Workspace)
	for _, blocked := range blockedSources(request) {
		// Whoever keeps a workspace in such a folder, as root does, has chosen to share it.
		if inWorkspace && hostpath.Within(request.Workspace, blocked) {
			continue
		}
		for _, source := range []string{written, m.Source} {
			if hostpath.Within(source, blocked) || hostpath.Within(blocked, source) {
				return refuse("that would expose %s", blocked).WithFix("bind a folder that holds no credentials, sockets or system files")
			}
		}
	}
	if !inWorkspace && !docker.AllowExternalSources.Value {
		return refuse("%s is outside the workspace %s", m.Source, request.Workspace).
			WithFix("if that is meant, set %s to true", docker.AllowExternalSources.ChangeWith)
	}
	for _, own := range []string{"/proc", "/dev", OwnDir} {
		if hostpath.Within(m.Target, own) || m.Target == "/" {
			return refuse("the sandbox needs that path for itself").WithFix("choose another target, such as /data")
		}
	}
	paths := []string{docker.Workdir.Value, AgentDir}
	if request.Access == AccessReadWrite {
		paths = append(paths, request.Workspace)
	}
	for _, reserved := range paths {
		if hostpath.Within(m.Target, reserved) && !docker.AllowReservedTargets.Value {
			return refuse("it would cover part of %s", reserved).
				WithFix("choose another target, or set %s to true", docker.AllowReservedTargets.ChangeWith)
		}
	}
	if _, err := os.Stat(m.Source); err != nil {
		return fault.Input.Errorf("cannot mount %s (%s): %w", written, m.SetBy, err).WithFix("make it, or take the bind away")
	}
	return nil
}

func blockedSources(request *Request) []string {
	blocked := []string{"/etc", "/proc", "/sys", "/dev", "/root", "/boot", "/run", "/var/run"}
	homes := []string{request.Env["HOME"]}
	if account, err := user.Current(); err == nil {
		homes = append(homes, account.HomeDir)
	}
	for _, home := range slices.DeleteFunc(homes, func(home string) bool { return !filepath.IsAbs(home) }) {
		for _, name := range []string{".aws", ".cargo", ".config", ".docker", ".gnupg", ".netrc", ".npm", ".ssh"} {
			blocked = append(blocked, filepath.Join(home, name))
		}
	}
	blocked = append(blocked, engine.Sockets(request.Env)...)
	for _, path := range blocked {
		blocked = append(blocked, hostpath.Real(path))
	}
	return append(blocked, request.Hidden...)
}
