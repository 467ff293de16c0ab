package remote

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/ssh"
)

// NewSSH returns the backend for a host that the user has.
func NewSSH(host Host) *Backend { return newBackend(host, anyHost{}) }

// anyHost is a machine that is there already, and that others use too.
type anyHost struct{}

func routeOf(settings config.SSH) route {
	return route{
		address: address{Target: settings.Target.Value, Root: settings.WorkspaceRoot.Value}, Command: settings.Command.Value,
		StrictHostKeyChecking: settings.StrictHostKeyChecking.Value, UpdateHostKeys: settings.UpdateHostKeys.Value,
		IdentityFile: settings.IdentityFile.Value, CertificateFile: settings.CertificateFile.Value, KnownHostsFile: settings.KnownHostsFile.Value,
		DataFrom: settings.IdentityData.Source.Key + settings.CertificateData.Source.Key + settings.KnownHostsData.Source.Key,
	}
}

func (anyHost) plan(request *backend.Request, name site.Name) (*layout, error) {
	settings, docker := request.Config.SSH, request.Config.Docker
	if settings.Target.Value == "" {
		return nil, fault.Input.Errorf("the ssh backend has no host to run on").WithFix("run `creel config set %s user@host`", settings.Target.ChangeWith)
	}
	l := &layout{Route: routeOf(settings), Mode: settings.Mode.Value, Extra: []any{docker.DNS.Value, docker.ExtraHosts.Value}, site: name}
	notes, err := backend.WithoutEngine(docker, SSH)
	if err != nil {
		return nil, err
	}
	// The variables travel with each command, and may be secrets.
	docker.Env, docker.EngineOnly = nil, nil
	landlock := request.Config.RequireLandlock
	landlock.Value = landlock.Value && landlock.Source.IsSet()
	l.notes, l.order = notes, site.Order{Docker: docker, RequireLandlock: landlock}
	restrictions := []config.Source{docker.Network.Source, docker.PidsLimit.Source, docker.Memory.Source, docker.MemorySwap.Source, docker.CPUs.Source}
	for _, name := range slices.Sorted(maps.Keys(docker.Ulimits)) {
		restrictions = append(restrictions, docker.Ulimits[name].Source)
	}
	if landlock.Value {
		restrictions = append(restrictions, landlock.Source)
	}
	if docker.Network.Value != "none" {
		restrictions = restrictions[1:]
	}
	if i := slices.IndexFunc(restrictions, config.Source.IsSet); i >= 0 {
		l.order.Required = restrictions[i]
	}
	l.Extra = []any{l.Extra, l.order.Required.IsSet()}
	return l, nil
}

func (anyHost) provide(context.Context, *caller, *layout) (bool, error) { return false, nil }

func (anyHost) try(context.Context, *caller, *layout) (backend.Place, error) { return nil, nil }

func (anyHost) suspend(context.Context, *caller, route) (bool, error) { return false, nil }
func (anyHost) destroy(context.Context, *caller, route) (bool, error) { return false, nil }

// login takes the keys that the config has now for that host, as they may have been replaced.
func (anyHost) login(ctx context.Context, c *caller, r route) (login *ssh.Login, err error) {
	loaded, sandbox, err := c.settings()
	if err != nil {
		return nil, err
	}
	settings := sandbox.SSH
	if now := routeOf(settings); now.Target == r.Target {
		r = now
	}
	login = &ssh.Login{
		Target: r.Target, StrictHostKeyChecking: r.StrictHostKeyChecking, UpdateHostKeys: r.UpdateHostKeys,
		IdentityFile: r.IdentityFile, CertificateFile: r.CertificateFile, KnownHostsFile: r.KnownHostsFile,
		Keys: strings.TrimSuffix(settings.Target.ChangeWith, ".target"),
	}
	if login.Program, login.Env, err = c.program(r.Command, settings.Command.ChangeWith); err != nil {
		return nil, err
	}
	for _, secret := range []struct {
		text *string
		from config.Secret
	}{{&login.Identity, settings.IdentityData.Value}, {&login.Certificate, settings.CertificateData.Value}, {&login.KnownHosts, settings.KnownHostsData.Value}} {
		if *secret.text, err = loaded.Reveal(ctx, secret.from, c.env); err != nil {
			return nil, err
		}
	}
	return login, nil
}
