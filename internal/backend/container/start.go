package container

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/wire"
)

// maxName is that of a host name, which a container's is on a network.
const maxName = 63

// Start implements backend.Backend. Asking the engine first would take as long again as the
// start, so it starts on the last answers and checks them meanwhile. Nothing runs in the
// container before they have held.
func (b *Backend) Start(ctx context.Context, request *backend.Request, plan *backend.Plan) (backend.Place, error) {
	writable, err := request.Writable()
	if err != nil {
		return nil, err
	}
	writable = slices.Concat(writable, plan.Writable())
	e, err := engine.Find(b.kind, request.Env, writable)
	if err != nil {
		return nil, err
	}
	docker := request.Config.Docker
	if err := checkNetwork(ctx, e, docker.Network); err != nil {
		return nil, err
	}
	ask := sync.OnceValues(func() (*facts, error) { return b.ask(ctx, e, docker.Image) })
	go ask() //nolint:errcheck // it is asked again below
	startOn := func(known *facts) (*place, error) {
		p := b.newPlace(e, request, plan, known)
		guest, err := b.guests.Get(ctx, known.Info.Arch, request.Env, writable)
		if err == nil {
			err = p.share().create(guest)
		}
		if err == nil {
			err = p.create(ctx, request, plan, known)
		}
		return p, err
	}
	var p *place
	last := b.recall(e, plan.Image)
	if last != nil {
		p, err = startOn(last)
	}
	switch now, askErr := ask(); {
	case askErr != nil:
		err = askErr
	case now.differ(last):
		if err = p.abandon(ctx); err == nil {
			p, err = startOn(now)
		}
		b.remember(e, plan.Image, now)
	}
	if err != nil {
		b.infos.Delete(e.Key())
		return nil, errors.Join(err, p.abandon(ctx))
	}
	return p, nil
}

// abandon clears away a start, if there was one.
func (p *place) abandon(ctx context.Context) error {
	if p == nil {
		return nil
	}
	return p.discard(context.WithoutCancel(ctx))
}

func (b *Backend) newPlace(e *engine.Engine, request *backend.Request, plan *backend.Plan, known *facts) *place {
	env := map[string]string{"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	for _, entry := range known.Image.Config.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	key := make([]byte, wire.RelayKeyBytes)
	rand.Read(key)
	caller := fmt.Sprint(os.Geteuid(), ":", os.Getegid())
	if known.Info.Rootless {
		caller = "0:0"
	}
	return &place{handle{
		Caller: caller, RelayKey: key,
		Engine: e, Name: b.containerName(request), State: b.stateDir, Runtime: request.Runtime, Kept: !plan.Bounds.ReadOnlyRoot,
		Image: plan.Image, ImageID: known.Image.ID, Environment: env, Common: commonFlags(e, known.Info, b.stateDir),
	}}
}

// containerName differs between state directories, which may share an engine and a workspace.
func (b *Backend) containerName(request *backend.Request) string {
	readable := request.Config.Docker.ContainerPrefix.Value + request.Name
	suffix := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(b.stateDir+"\x00"+request.Name)))
	return readable[:min(len(readable), maxName-len(suffix))] + suffix
}

func (p *place) create(ctx context.Context, request *backend.Request, plan *backend.Plan, known *facts) (err error) {
	// A mount of our own will cover these, so they are read from a container without it.
	if known.Accounts == nil {
		accounts, err := p.runHelper(ctx, nil, wire.DoAccounts)
		if err != nil {
			return cmp.Or(p.explainUnseen(request, layout{p.share().bind()}, err), err)
		}
		known.Accounts = accounts
	}
	passwd, group, _ := bytes.Cut(known.Accounts, []byte{0})
	users, groups := parseTable(passwd), parseTable(group)
	o := &order{kind: p.Engine.Kind, info: known.Info, docker: request.Config.Docker, bounds: plan.Bounds}
	u, err := chooseUser(p.Engine, o.info, plan.Settings.(settings), o.docker.User, users, groups)
	if err != nil {
		return err
	}
	name, err := u.name(p.share(), plan.Home, users, groups)
	p.Environment["USER"], p.Environment["LOGNAME"] = name, name
	o.connect()
	if err := cmp.Or(err, o.confine(u), o.limit(u)); err != nil {
		return err
	}
	binds, err := p.furnish(ctx, request, plan, o, u)
	if err != nil {
		return err
	}
	// The engine can mount the holds for nothing, where a helper would double the time.
	// A container that is kept would mount them again when they are long out of date.
	var holds []backend.Hold
	if request.Holds != nil && !p.Kept {
		if holds, err = request.Holds(); err != nil {
			return err
		}
	}
	if err = p.run(ctx, request, o, binds.holding(holds)); errors.Is(err, errHoldChanged) {
		if err = p.remove(ctx); err == nil {
			err = p.run(ctx, request, o, binds)
		}
		if err == nil {
			err = p.Hold(plan, holds)
		}
	}
	return err
}

// furnish makes all that the container is to mount.
func (p *place) furnish(ctx context.Context, request *backend.Request, plan *backend.Plan, o *order, u user) (layout, error) {
	s := p.share()
	entrance := wire.Entrance{
		Handover: sharedAt + "/" + handoverName, Relay: wire.RelayAddress(p.RelayKey),
		Umask: request.Umask, ProcessLimit: plan.Bounds.Tasks(), Confine: o.isTight(),
	}
	for _, m := range plan.Mounts {
		if hostpath.Within(m.Source, request.Dir) && !m.ReadOnly {
			if err := cmp.Or(request.MakeOwnFolder(m.Source), u.giveFolder(m.Source)); err != nil {
				return nil, err
			}
			if !u.isCaller && os.Geteuid() != 0 {
				p.Lent = append(p.Lent, m.Source)
			}
		} else if info, err := os.Stat(m.Source); err == nil && m.Role == backend.RoleBind && info.Mode()&fs.ModeSocket != 0 {
			entrance.Sockets = append(entrance.Sockets, m.Target)
		}
	}
	binds := layOut(plan, s)
	// Root can add users to a root that it may write, which a mount here would prevent.
	for _, name := range []string{"passwd", "group"} {
		if target := "/etc/" + name; (u.uid != 0 || !p.Kept) && binds.holder(target).target == "" {
			binds = binds.with(bind{source: s.path(name), target: target, readOnly: true})
		}
	}
	gitConfig, gitIgnore := request.GitFiles(ctx, sharedAt+"/gitignore")
	return binds, cmp.Or(binds.makePoints(request.Dir, plan.Links, u), p.chown(ctx, fmt.Sprint(u.uid, ":", u.gid)), s.writeJSON(entranceName, entrance),
		s.write("gitconfig", append([]byte("[include]\n\tpath = /etc/gitconfig\n"), gitConfig...)), s.write("gitignore", gitIgnore))
}

func (p *place) run(ctx context.Context, request *backend.Request, o *order, binds layout) error {
	command := func(errand string, first ...string) []string {
		return slices.Concat(first, p.Common, o.flags, o.mountFlags(binds), []string{"--", p.Image, errand, sharedAt + "/" + entranceName})
	}
	args := command(wire.DoEnter, "run", "--detach", "--name", p.Name, "--label", labelSandbox+"="+request.Name, fmt.Sprint("--rm=", !p.Kept))
	seen, err := p.launch(ctx, request, binds, func() error {
		// Cut short, the engine might make the container after we have looked for it.
		output, err := p.Engine.Output(context.WithoutCancel(ctx), args...)
		if err != nil && strings.Contains(err.Error(), "already in use") {
			if err = p.removeLeftover(ctx); err != nil {
				return err
			}
			output, err = p.Engine.Output(context.WithoutCancel(ctx), args...)
		}
		if p.ID = strings.TrimSpace(string(output)); err != nil && !errors.Is(err, engine.ErrDown) {
			p.ID = ""
			return errors.Join(adviseOnRun(o, err), p.removeLeftover(context.WithoutCancel(ctx)))
		}
		return err
	})
	// Its last words went with the container, so they are drawn out again.
	if errors.Is(err, backend.ErrGone) || errors.Is(err, wire.ErrLost) {
		if _, said := p.Engine.Output(ctx, command(wire.DoRehearse, "run", "--rm")...); said != nil {
			return fault.Sandbox.Errorf("Creel's guest cannot start in the container, so nothing was run: %.600s", fault.From(said).Message).WithFix(backend.FixEarlyEnd)
		}
	}
	landlock := backend.Protection{Name: "landlock", Obtained: o.isTight() && seen.Landlock >= confine.MinLandlock, Detail: confine.DescribeLandlock(seen.Landlock)}
	if !o.isTight() {
		landlock.Detail = "it is left out, since capDrop or seccompProfile is set"
	}
	p.handle.Protection = append(slices.Clone(o.protection), landlock)
	return err
}

// removeLeftover removes the container that has this one's name, as after a crash, if it is ours.
func (p *place) removeLeftover(ctx context.Context) error {
	found, err := p.Engine.Containers(ctx, false, p.Name)
	switch {
	case len(found) == 0:
		return err
	case found[0].Config.Labels[labelState] != p.State:
		return fault.Sandbox.Errorf("a container that is not this state directory's is named %s, so nothing was run", p.Name).
			WithFix("rename it, or set another sandbox.docker.containerPrefix")
	}
	return removeContainer(ctx, p.Engine, found[0].ID)
}

func adviseOnRun(o *order, err error) error {
	said := strings.ToLower(err.Error())
	switch failure := fault.From(err); {
	case o.docker.GPUs.Value != "" && (strings.Contains(said, "gpu") || strings.Contains(said, "nvidia")):
		return failure.WithFix("install the NVIDIA Container Toolkit for %s, or take away %s", o.kind, o.docker.GPUs.Source)
	case strings.Contains(said, "rlimit"):
		return failure.WithFix("lower sandbox.docker.ulimits to what the engine itself is allowed")
	}
	return err
}

// Restart implements backend.Backend.
func (b *Backend) Restart(ctx context.Context, request *backend.Request, plan *backend.Plan, raw json.RawMessage) (backend.Place, error) {
	p, err := b.open(raw)
	if err != nil || !p.Kept || hostpath.Identity(p.share().dir) == "" {
		return nil, cmp.Or(err, backend.ErrGone)
	}
	if _, err := p.inspect(ctx, false); err != nil {
		return nil, err
	}
	if err := b.Stop(ctx, raw); err != nil {
		return nil, err
	}
	_, err = p.launch(ctx, request, layOut(plan, p.share()), func() error {
		_, err := p.Engine.Output(context.WithoutCancel(ctx), "start", p.ID)
		return err
	})
	if err != nil {
		cause := fault.From(errors.Join(err, b.Stop(context.WithoutCancel(ctx), raw)))
		return nil, cause.WithFix("%s. `creel sandbox recreate` gives a new container, without what was written to this one's root", cause.Fix)
	}
	return p, nil
}
