package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNoImage says that the engine does not have an image. Creel never pulls one.
var ErrNoImage = errors.New("the engine has no such image")

// Info is what an engine can do.
type Info struct {
	Version string
	// Arch is its machine's, as GOARCH names it.
	Arch   string
	Memory int64
	// Rootless engines run as one user, and Remapped ones shift all the ids of a container.
	Rootless, Remapped         bool
	Seccomp, AppArmor, SELinux bool
	// An engine that cannot hold a limit only warns, and goes on without it.
	LimitsPids, LimitsMemory, LimitsSwap, LimitsCPUs bool
}

// Info asks the engine about itself.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	if e.Kind == Podman {
		return e.podmanInfo(ctx)
	}
	var docker struct {
		ServerVersion, Architecture                    string
		MemTotal                                       int64
		SecurityOptions, ServerErrors                  []string
		PidsLimit, MemoryLimit, SwapLimit, CPUCfsQuota bool
		Host                                           *struct{} // only in Podman's answer
	}
	if err := e.decode(ctx, &docker, "info", "--format", "{{json .}}"); err != nil {
		return Info{}, err
	} else if len(docker.ServerErrors) > 0 {
		return Info{}, e.Failure("info", strings.Join(docker.ServerErrors, "\n"))
	} else if docker.Host != nil {
		return Info{}, e.Failure("info", e.Program+" is Podman under another name").WithFix(`set sandbox.backend to "podman"`)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(docker.SecurityOptions, func(option string) bool {
			return strings.HasPrefix(option+",", "name="+name+",") && !strings.HasSuffix(option, "profile=unconfined")
		})
	}
	return Info{
		Version: docker.ServerVersion, Memory: docker.MemTotal,
		Arch:     cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[docker.Architecture], docker.Architecture),
		Rootless: has("rootless"), Remapped: has("userns"), Seccomp: has("seccomp"), AppArmor: has("apparmor"), SELinux: has("selinux"),
		LimitsPids: docker.PidsLimit, LimitsMemory: docker.MemoryLimit, LimitsSwap: docker.SwapLimit, LimitsCPUs: docker.CPUCfsQuota,
	}, nil
}

func (e *Engine) podmanInfo(ctx context.Context) (Info, error) {
	var podman struct {
		Version struct{ Version string }
		Host    struct {
			Arch, CgroupVersion string
			MemTotal            int64
			CgroupControllers   []string
			Security            struct{ Rootless, SeccompEnabled, ApparmorEnabled, SelinuxEnabled bool }
		}
	}
	err := e.decode(ctx, &podman, "info", "--format", "json")
	host := podman.Host
	controls := func(name string) bool {
		return slices.Contains(host.CgroupControllers, name) && (!host.Security.Rootless || host.CgroupVersion != "v1")
	}
	return Info{
		Version: podman.Version.Version, Arch: host.Arch, Memory: host.MemTotal, Rootless: host.Security.Rootless,
		Seccomp: host.Security.SeccompEnabled, AppArmor: host.Security.ApparmorEnabled, SELinux: host.Security.SelinuxEnabled,
		LimitsPids: controls("pids"), LimitsMemory: controls("memory"), LimitsSwap: controls("memory"), LimitsCPUs: controls("cpu"),
	}, err
}

// Image is an image that the engine has.
type Image struct {
	ID     string
	Config struct{ Env []string }
}

// Image returns ErrNoImage if there is none of that name.
func (e *Engine) Image(ctx context.Context, name string) (Image, error) {
	var images []Image
	err := e.decode(ctx, &images, "image", "inspect", "--", name)
	if errors.Is(err, ErrNotFound) || err == nil && len(images) == 0 {
		err = fmt.Errorf("%w: %s", ErrNoImage, name)
	}
	if err != nil {
		return Image{}, err
	}
	return images[0], nil
}

// Container is a container that the engine has.
type Container struct {
	ID    string
	State struct{ Running, Paused bool }
	// SizeRw is the size of what has been written to its root, if that was asked for.
	SizeRw int64
	Config struct{ Labels map[string]string }
}

// Containers returns those of the named containers that exist.
func (e *Engine) Containers(ctx context.Context, withSize bool, names ...string) ([]Container, error) {
	var containers []Container
	err := e.decode(ctx, &containers, append([]string{"container", "inspect", fmt.Sprint("--size=", withSize), "--"}, names...)...)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return containers, err
}

// NetworkDriver returns the driver of a network, or ErrNotFound.
func (e *Engine) NetworkDriver(ctx context.Context, name string) (string, error) {
	var networks []struct{ Driver string }
	err := e.decode(ctx, &networks, "network", "inspect", "--", name)
	switch {
	case len(networks) > 0:
		return networks[0].Driver, nil
	case errors.Is(err, ErrDown), ctx.Err() != nil:
		return "", err
	}
	return "", ErrNotFound
}

// decode fills value even if the program fails, as it does when only some names are missing.
func (e *Engine) decode(ctx context.Context, value any, args ...string) error {
	output, err := e.Output(ctx, args...)
	if misread := json.Unmarshal(output, value); err == nil && misread != nil {
		return e.Failure(args[0], "its answer is not understood: "+misread.Error())
	}
	return err
}
