package remote

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/openshell"
	"github.com/creel/creel/internal/ssh"
)

// openShellRoot is in the one folder that every policy lets a sandbox write and keep.
const openShellRoot = "~/.creel"

// NewOpenShell returns the backend that has OpenShell make a machine for each sandbox.
func NewOpenShell(host Host) *Backend { return newBackend(host, managed{}) }

type managed struct{}

func (managed) plan(request *backend.Request, name site.Name) (*layout, error) {
	settings := request.Config.OpenShell
	if !settings.Enabled.Value {
		return nil, fault.Policy.Errorf("the openshell backend is not enabled (%s), so nothing was run", settings.Enabled.Source).
			WithFix("run `creel config set %s true`", settings.Enabled.ChangeWith)
	}
	l := &layout{
		Mode: settings.Mode.Value, site: "sandbox", order: site.Order{Managed: true},
		spec: openshell.Spec{
			From: settings.From.Value, Policy: settings.Policy.Value, Providers: settings.Providers.Value,
			GPU: settings.GPU.Value, AutoProviders: settings.AutoProviders.Value,
		},
	}
	for _, key := range request.Config.Docker.Set {
		if !strings.HasSuffix(key.Key, ".env") {
			l.notes = append(l.notes, key.String()+" has no effect on the openshell backend, whose policy confines the sandbox")
		}
	}
	writable := request.Access == backend.AccessReadWrite
	if policy := hostpath.Real(l.spec.Policy); l.spec.Policy != "" && writable && hostpath.Within(policy, request.Workspace) {
		request.Hidden = append(slices.Clip(request.Hidden), policy) // or the sandbox could write its own
	}
	workspace := site.Copy{At: settings.RemoteWorkspaceDir.Value, Key: settings.RemoteWorkspaceDir.ChangeWith}
	l.at = map[string]site.Copy{
		copyWorkspace: workspace, copyPrivate: workspace,
		copyAgent: {At: settings.RemoteAgentWorkspaceDir.Value, Key: settings.RemoteAgentWorkspaceDir.ChangeWith},
	}
	// OpenShell takes these only when it creates a sandbox, so other values are another sandbox.
	policy, err := openshell.ReadPolicy(l.spec.Policy)
	if err != nil {
		return nil, err
	}
	sandbox := openshell.Name(shortHash(l.spec.From, l.spec.Policy != "", string(policy), l.spec.Providers, l.spec.GPU, workspace.At, l.at[copyAgent].At, writable) + string(name))
	l.Route = route{
		address: address{Root: openShellRoot, Gateway: settings.Gateway.Value, Endpoint: settings.GatewayEndpoint.Value, Workspace: settings.Workspace.Value, Sandbox: sandbox},
		Command: settings.Command.Value,
	}
	request.Config.Docker = config.Docker{Workdir: config.Setting[string]{Value: "/workspace"}}
	return l, nil
}

// cli takes the program that the config names now, as it may have been moved.
func (managed) cli(c *caller, r route) (*openshell.CLI, error) {
	_, sandbox, err := c.settings()
	if err != nil {
		return nil, err
	}
	settings := sandbox.OpenShell
	if settings.Command.Source.IsSet() {
		r.Command = settings.Command.Value
	}
	cli := &openshell.CLI{Gateway: r.Gateway, Endpoint: r.Endpoint, Workspace: r.Workspace, Timeout: settings.Timeout.Value, Scratch: c.scratch()}
	cli.Program, cli.Env, err = c.program(r.Command, settings.Command.ChangeWith)
	return cli, err
}

func (m managed) provide(ctx context.Context, c *caller, l *layout) (made bool, err error) {
	cli, err := m.cli(c, l.Route)
	if err != nil {
		return false, err
	}
	if _, err = cli.Ensure(ctx, l.Route.Sandbox, l.spec); err == nil || ctx.Err() != nil {
		return true, err
	}
	// OpenShell keeps one whose creation has failed.
	_, missing := cli.Phase(ctx, l.Route.Sandbox)
	return missing == nil, err
}

func (m managed) login(ctx context.Context, c *caller, r route) (*ssh.Login, error) {
	cli, err := m.cli(c, r)
	if err != nil {
		return nil, err
	}
	switch err := cli.Await(ctx, r.Sandbox); {
	case errors.Is(err, openshell.ErrNotFound):
		return nil, backend.ErrGone
	case errors.Is(err, openshell.ErrStopped):
		return nil, errAsleep
	case err != nil:
		return nil, err
	}
	login := &ssh.Login{Keys: "plugins.entries.openshell.config"}
	if login.Config, login.Target, err = cli.SSHConfig(ctx, r.Sandbox); err != nil {
		return nil, err
	}
	login.Program, login.Env, err = c.program("ssh", "PATH")
	return login, err
}

func (m managed) suspend(ctx context.Context, c *caller, r route) (bool, error) {
	cli, err := m.cli(c, r)
	if err == nil {
		err = cli.Stop(ctx, r.Sandbox)
	}
	return true, err
}

func (m managed) destroy(ctx context.Context, c *caller, r route) (bool, error) {
	cli, err := m.cli(c, r)
	if err == nil {
		err = cli.Delete(ctx, r.Sandbox)
	}
	return true, err
}

func managedBy(spec openshell.Spec) backend.Protection {
	policy := "the default policy of " + spec.From
	if spec.Policy != "" {
		policy = "the policy in " + spec.Policy
	}
	return backend.Protection{Name: "openshell", Obtained: true, Detail: "files, processes and network are as " + policy + " says"}
}

// try only sees that the gateway answers: to make a sandbox may take minutes, and cost money.
func (m managed) try(ctx context.Context, c *caller, l *layout) (backend.Place, error) {
	cli, err := m.cli(c, l.Route)
	if err != nil {
		return nil, err
	}
	version, err := cli.Version(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := cli.Phase(ctx, l.Route.Sandbox); err != nil && !errors.Is(err, openshell.ErrNotFound) {
		return nil, err
	}
	moved := map[string]string{"/workspace": l.at[copyWorkspace].At, backend.AgentDir: l.at[copyAgent].At}
	return &unmade{place: &place{handle: handle{Started: site.Started{Moved: moved, Protection: []backend.Protection{managedBy(l.spec)}}}}, version: version, notes: l.notes}, nil
}

// unmade is what can be said of a sandbox without making it.
type unmade struct {
	*place
	version string
	notes   []string
}

func (*unmade) Handle() json.RawMessage { return nil }
func (*unmade) Release()                {}

func (*unmade) Dial(context.Context) (io.ReadWriteCloser, error) { return nil, backend.ErrGone }

func (u *unmade) Examine(context.Context) []backend.Finding {
	findings := []backend.Finding{{Message: "OpenShell " + u.version + " reaches its gateway; no sandbox was made"}}
	for _, note := range u.notes {
		findings = append(findings, backend.Finding{Message: note, Fix: "say it in OpenShell's policy, and take the key away"})
	}
	return findings
}
