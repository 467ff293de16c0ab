package creel

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/remote"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
	"github.com/creel/creel/internal/tool"
)

// Explanation says where a session's tools run, what they can reach, and why.
type Explanation struct {
	Agent      string `json:"agentId"`
	Session    string `json:"sessionKey"`
	MainKey    string `json:"mainSessionKey"`
	Sandboxed  bool   `json:"sandboxed"`
	Name       string `json:"name"`
	ConfigFile string `json:"configFile"`

	Mode            string `json:"mode"`
	Scope           string `json:"scope"`
	Backend         string `json:"backend"`
	Workspace       string `json:"workspace"`
	WorkspaceAccess string `json:"workspaceAccess"`
	// WorkspaceRoot holds the sandboxes' own folders, and EffectiveHostWorkspaceRoot
	// is the folder of the host that Workdir shows.
	WorkspaceRoot              string `json:"workspaceRoot"`
	EffectiveHostWorkspaceRoot string `json:"effectiveHostWorkspaceRoot"`
	Workdir                    string `json:"workdir"`
	// Remote names the other machine, if the sandbox is on one, and RemoteMode is mirror or remote.
	Remote     string `json:"remote,omitempty"`
	RemoteMode string `json:"remoteMode,omitempty"`
	// Sources says, for each of the fields above and more, what set it.
	Sources []Origin `json:"sources"`

	Mounts     []backend.Mount      `json:"mounts"`
	Protect    []string             `json:"protect"`
	Protection []backend.Protection `json:"protection"`
	Skills     []Skill              `json:"skills,omitempty"`
	Tools      []policy.Verdict     `json:"tools"`
	Elevated   []policy.Gate        `json:"elevated"`
	Exec       ExecPolicy           `json:"exec"`
	Notes      []string             `json:"notes,omitempty"`
	// Problem is why the session's calls would fail, if they would.
	Problem *Error `json:"problem,omitempty"`
}

// Skill is one of the agent's skills.
type Skill struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// Path is where the sandbox has it, and WhyNot why it is not eligible.
	Path   string `json:"path,omitempty"`
	WhyNot string `json:"whyNot,omitempty"`
}

// ExecPolicy says where commands go, and what holds for those that reach the host.
type ExecPolicy struct {
	// Host is sandbox, gateway or node, for a command that asks for nothing else.
	Host string `json:"host"`
	policy.Effective
	ApprovalsFile string `json:"approvalsFile,omitempty"`
	// Problem is why every command on the host would be denied.
	Problem *Error `json:"problem,omitempty"`
}

// Origin is one setting, with the file and key that set it and the key that changes it.
type Origin struct {
	Name string `json:"name"`
	config.Setting[string]
}

// Explain reports what a call would get now. The protection is that of a real
// sandbox: the session's own if it is running, and else a trial one.
func (s *Session) Explain(ctx context.Context) (*Explanation, error) {
	r, err := s.resolve()
	if err != nil {
		return nil, err
	}
	settings := r.agent.Sandbox
	e := &Explanation{
		Agent: r.agent.ID, Session: r.key, MainKey: r.mainKey, Sandboxed: r.sandboxed, Name: r.want.Request.Name, ConfigFile: r.config.File(),
		Mode: settings.Mode.Value, Scope: settings.Scope.Value, Backend: r.backend.Value,
		Workspace: r.workspace.Value, WorkspaceAccess: r.access.Value, WorkspaceRoot: r.root.Value,
		EffectiveHostWorkspaceRoot: r.workspace.Value, Workdir: settings.Docker.Workdir.Value,
		Protect: settings.Protect.Value, Elevated: policy.Elevated(r.agent.Tools, policy.LocalSender), Notes: r.config.Warnings(),
	}
	// The private workspace lies under the root, so that is the key which moves it.
	effective := r.workspace
	if r.sandboxed && r.access.Value != backend.AccessReadWrite {
		effective = r.root
		effective.Value = backend.PrivateWorkspace(r.want.Request.Dir)
		e.EffectiveHostWorkspaceRoot = effective.Value
	}
	e.Sources = []Origin{
		{"mode", settings.Mode}, {"scope", settings.Scope}, {"session.scope", r.agent.SessionScope}, {"backend", r.backend},
		{"workspace", r.workspace}, {"workspaceAccess", r.access}, {"workspaceRoot", r.root},
		{"effectiveHostWorkspaceRoot", effective}, {"workdir", settings.Docker.Workdir},
		{"protect", config.Setting[string]{Value: fmt.Sprint(len(e.Protect), " patterns"), Source: settings.Protect.Source, ChangeWith: settings.Protect.ChangeWith}},
		{"exec host", r.agent.Tools.Exec.Host},
	}
	for _, definition := range tool.All() {
		e.Tools = append(e.Tools, r.verdicts[definition.Name])
	}
	e.Exec = s.explainExec(r)
	if !r.sandboxed {
		return e, nil
	}
	if e.Exec.Host != config.HostSandbox {
		e.Notes = append(e.Notes, "exec leaves the sandbox and runs on the "+e.Exec.Host+", although the session is sandboxed; only the file tools stay inside")
	}
	if err := s.explainSandbox(ctx, r, e); err != nil {
		e.Problem = fault.From(err)
	}
	return e, nil
}

func (s *Session) explainExec(r *resolution) ExecPolicy {
	exec := ExecPolicy{Host: r.destination(r.elevatedByDefault())}
	if approvals, err := s.runtime.loadApprovals(); err != nil {
		exec.Problem = fault.From(err)
	} else {
		exec.Effective, exec.ApprovalsFile = policy.Merge(r.agent.Tools.Exec, approvals.Agent(r.agent.ID)), approvals.File()
	}
	return exec
}

func (s *Session) explainSandbox(ctx context.Context, r *resolution, e *Explanation) error {
	request, plan, err := s.runtime.sandboxes.Plan(r.want)
	if err != nil {
		return err
	}
	err = s.runtime.sandboxes.Show(ctx, r.want, func(place backend.Place) {
		e.Protection = place.Protection()
		if distant, ok := place.(backend.Distant); ok {
			plan = distant.Adapt(plan)
		}
	})
	e.Workdir, e.Mounts, e.Notes = plan.Workdir, plan.Mounts, append(plan.Notes, e.Notes...)
	if plan.Copying != "" {
		e.explainRemote(r, plan)
	}
	if docker := r.agent.Sandbox.Docker; plan.Image != "" {
		e.Sources = append(e.Sources, Origin{"image", docker.Image})
	}
	paths := plan.SkillPaths(request)
	for _, found := range request.Skills {
		e.Skills = append(e.Skills, Skill{Name: found.Name, Source: found.Dir, Path: paths[found.Name], WhyNot: found.WhyNot})
	}
	return err
}

func (e *Explanation) explainRemote(r *resolution, plan *backend.Plan) {
	settings := r.agent.Sandbox
	where, mode := settings.SSH.Target, settings.SSH.Mode
	if e.Backend == remote.OpenShell {
		where, mode = settings.OpenShell.From, settings.OpenShell.Mode
	}
	list := func(patterns config.Setting[[]string]) config.Setting[string] {
		return config.Setting[string]{Value: cmp.Or(strings.Join(patterns.Value, " "), "(none)"), Source: patterns.Source, ChangeWith: patterns.ChangeWith}
	}
	e.Remote, e.RemoteMode = plan.Where, plan.Copying
	e.Sources = append(e.Sources, Origin{"remote", where}, Origin{"remote mode", mode}, Origin{"sync.include", list(settings.Sync.Include)}, Origin{"sync.exclude", list(settings.Sync.Exclude)})
}

// Examination is what a trial sandbox showed.
type Examination struct {
	Backend    string
	Protection []backend.Protection
	Findings   []backend.Finding
}

// Examine starts a trial sandbox like the session's, looks it over and removes it. It
// returns nil for a session that is not sandboxed.
func (s *Session) Examine(ctx context.Context) (*Examination, error) {
	r, err := s.resolve()
	if err != nil || !r.sandboxed {
		return nil, err
	}
	e := &Examination{Backend: r.backend.Value}
	return e, s.runtime.sandboxes.Try(ctx, r.want, func(place backend.Place) { e.Protection, e.Findings = place.Protection(), place.Examine(ctx) })
}
