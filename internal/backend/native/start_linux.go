package native

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/wire"
)

// Start implements backend.Backend.
func (b *Backend) Start(ctx context.Context, request *backend.Request, plan *backend.Plan) (backend.Place, error) {
	landlock := confine.LandlockVersion()
	if landlock < confine.MinLandlock && plan.Bounds.RequireLandlock {
		return nil, fault.Sandbox.Errorf("this kernel has no usable Landlock, so nothing was run").
			WithFix("use Linux 5.19 or later with landlock in its lsm= boot option; or, to rely on namespaces and seccomp alone, set %s to false",
				request.Config.RequireLandlock.ChangeWith)
	}
	spec, id, err := specOf(ctx, request, plan)
	if err != nil {
		return nil, err
	}
	blank, err := b.takeBlank(id, wantedLimits(plan.Bounds))
	if err != nil {
		return nil, err
	}
	p := &place{handle: handle{Runtime: request.Runtime, Cgroups: blank.group.Dirs}}
	limits, err := applyLimits(spec, request.Config.Docker, blank)
	if err == nil {
		p.handle.Protection = append(confinement(request, id, landlock), limits...)
		err = p.start(ctx, request, spec, blank)
	}
	if err != nil {
		return nil, errors.Join(err, blank.Discard(), p.handle.cleanUp())
	}
	return p, nil
}

func (p *place) start(ctx context.Context, request *backend.Request, spec *confine.Spec, blank *blank) error {
	listening, log, err := p.handle.Runtime.Open()
	if err != nil {
		return err
	}
	defer listening.Close()
	defer log.Close()
	lifeline, lifelineEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	defer lifelineEnd.Close()
	spec.Keep = [...]*os.File{log, listening, lifelineEnd}
	if p.process, err = blank.Start(ctx, spec); err != nil {
		return err
	}
	p.handle.Process = p.process.Mark
	if network := request.Config.Docker.Network; network.Value == "bridge" {
		return bridge(p.process.Mark.PID, lifeline, network, log)
	}
	return nil
}

func specOf(ctx context.Context, request *backend.Request, plan *backend.Plan) (*confine.Spec, confine.Identity, error) {
	s := plan.Settings.(settings)
	spec := &confine.Spec{
		Argv: []string{wire.GuestName, wire.DoServe, fmt.Sprint(wantedLimits(plan.Bounds).Pids)}, Env: confine.LeanRuntime(),
		Hostname: backend.Hostname, Umask: request.Umask, Rlimits: s.Rlimits,
	}
	user := make(chan gitFiles, 1) // read while the folders are being made
	go func() {
		config, ignore := request.GitFiles(ctx, gitIgnorePath)
		user <- gitFiles{config, ignore}
	}()
	owned := []string{plan.HostWorkspace}
	for _, m := range plan.Mounts {
		mount := confine.Mount{
			Kind: confine.Bind, Source: m.Source, Target: m.Target, Aliases: m.Aliases, ReadOnly: m.ReadOnly,
			// A private mount turns read-only too late for the copy of it that an alias gets.
			Private: hostpath.Within(m.Source, request.Dir) && m.Role != backend.RoleSkills,
			// Outside home, what only its owner may read is not the caller's to share.
			Owned: m.Role != backend.RoleSystem && (m.Role != backend.RoleToolchain || hostpath.Within(m.Target, plan.Home)),
		}
		switch {
		case m.Role == backend.RoleHidden:
			mount = confine.Mount{Kind: confine.Mask, Target: m.Target}
		case m.Role == backend.RoleTemporary && m.Options == "":
			mount = confine.Mount{Kind: confine.Scratch, Target: m.Target}
		case m.Role == backend.RoleTemporary:
			mount = confine.Mount{Kind: confine.Tmpfs, Target: m.Target, Options: strings.Split(m.Options, ",")}
		case mount.Private:
			if err := request.MakeOwnFolder(m.Source); err != nil {
				return nil, confine.Identity{}, err
			}
		}
		if mount.Owned && !mount.ReadOnly {
			owned = append(owned, m.Source)
		}
		spec.Mounts = append(spec.Mounts, mount)
	}
	for _, path := range slices.Sorted(maps.Keys(plan.Links)) {
		spec.Links = append(spec.Links, confine.Link{Path: path, Target: plan.Links[path]})
	}
	devices(spec)
	id := confine.ChooseIdentity(owned)
	if id.HostUID == 0 {
		for _, path := range rootOnly() {
			spec.Mounts = append(spec.Mounts, confine.Mount{Kind: confine.Mask, Target: path})
		}
	}
	spec.Files = generatedFiles(plan, id, <-user)
	return spec, id, nil
}

// confinement describes what a successful start has put in place.
func confinement(request *backend.Request, id confine.Identity, landlock int) []backend.Protection {
	user := backend.Protection{Name: "unprivileged user", Obtained: id.HostUID != 0, Detail: fmt.Sprintf("%d inside, %d outside", id.UID, id.HostUID)}
	if !user.Obtained {
		user.Detail += ", since the workspace or state is on a file system without idmapped mounts; what only root may read in /etc and /proc is covered, and /proc is read-only"
	}
	paths := backend.Limit("landlock", request.Config.RequireLandlock, landlock >= confine.MinLandlock, confine.DescribeLandlock(landlock))
	network := backend.Limit("no network", request.Config.Docker.Network, request.Config.Docker.Network.Value == "none", "only the sandbox's own loopback")
	if !network.Obtained {
		network.Detail = "it can reach what the host can, but for the host's loopback"
	}
	return []backend.Protection{
		{Name: "namespaces", Obtained: true, Detail: "user, mount, pid, ipc, uts, network, cgroup"},
		user, paths,
		{Name: "seccomp", Obtained: true, Detail: "no mounts, namespaces, keyrings, BPF, io_uring, vsock or terminal injection"},
		{Name: "no capabilities", Obtained: true, Detail: "and no new privileges"},
		network,
	}
}
