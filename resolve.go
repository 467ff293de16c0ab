package creel

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/policy"
	"github.com/creel/creel/internal/sandbox"
	"github.com/creel/creel/internal/skill"
	"github.com/creel/creel/internal/tool"
)

// resolution is what one version of the config means for one session. Calls and
// explain both read it, so they cannot disagree.
type resolution struct {
	config       *config.Config
	agent        *config.Agent
	key, mainKey string
	sandboxed    bool

	workspace, access, backend, root config.Setting[string]

	verdicts map[string]policy.Verdict
	want     *sandbox.Want
	hostWant *sandbox.Want
	// hidden are the real paths of Creel's own, which no tool may reach.
	hidden []string
}

// resolve returns what it has found so far, along with an error about the workspace.
func (s *Session) resolve() (*resolution, error) {
	if r := s.latest.Load(); r != nil && r.config.Current(s.caller.Env) {
		return r, nil
	}
	loaded, err := s.runtime.loadConfig(s.caller.Env)
	if err != nil {
		return nil, err
	}
	r := &resolution{config: loaded, hidden: []string{s.runtime.state.Config}, hostWant: s.runtime.sandboxes.HostWant(s.caller.Umask)}
	if err := r.identify(s.selection); err != nil {
		return nil, err
	}
	if err := s.locate(r); err != nil {
		return r, err
	}
	r.judgeTools()
	s.latest.Store(r)
	return r, nil
}

const maxSessionKey = 512

// identify finds the agent and the session's key, and whether it is sandboxed.
func (r *resolution) identify(selection Selection) (err error) {
	key := strings.TrimSpace(selection.Session)
	if len(key) > maxSessionKey || strings.ContainsFunc(key, unicode.IsControl) {
		return fault.Input.Errorf("the session key %.60q is too long or holds a control character", key).
			WithFix("use at most %d bytes of plain text", maxSessionKey)
	}
	var keyAgent string
	if rest, found := strings.CutPrefix(key, "agent:"); found {
		if keyAgent, key, _ = strings.Cut(rest, ":"); keyAgent == "" || key == "" {
			return fault.Input.Errorf("the session key %q is not complete", selection.Session).WithFix("write it as agent:<id>:<name>")
		}
	}
	if r.agent, err = r.config.Agent(cmp.Or(selection.Agent, keyAgent, r.config.DefaultAgent())); err != nil {
		return err
	}
	if keyAgent != "" && !strings.EqualFold(keyAgent, r.agent.ID) {
		return fault.Input.Errorf("session %s is not one of agent %s", selection.Session, r.agent.ID).WithFix("leave out the agent, or name the session's own")
	}
	r.mainKey = "agent:" + r.agent.ID + ":main"
	if r.agent.SessionScope.Value == "global" {
		r.mainKey = "global"
	}
	if r.key = "agent:" + r.agent.ID + ":" + key; key == "" || key == "main" || key == r.mainKey {
		r.key = r.mainKey
	}
	mode := r.agent.Sandbox.Mode.Value
	r.sandboxed = mode != "off" && (mode != "non-main" || r.key != r.mainKey)
	return nil
}

// locate finds the workspace and describes the sandbox for it.
func (s *Session) locate(r *resolution) (err error) {
	state, settings := s.runtime.state, r.agent.Sandbox
	if r.workspace, err = s.findWorkspace(r.agent.Workspace); err != nil {
		return err
	}
	configured := r.workspace.Source.IsSet()
	if r.access = settings.WorkspaceAccess; r.access.Value == "" {
		if r.access.Value = backend.AccessReadWrite; configured {
			r.access.Value = backend.AccessNone
		}
	}
	if r.backend = settings.Backend; s.selection.Backend != "" && s.selection.Backend != "creel" {
		r.backend = config.Setting[string]{Value: s.selection.Backend, ChangeWith: "--backend"}
	}
	r.root = settings.WorkspaceRoot
	r.root.Value = cmp.Or(r.root.Value, filepath.Join(state.Own, "sandboxes"))
	root := hostpath.Real(r.root.Value)

	// Only one in the workspace could be reached.
	sockets := slices.DeleteFunc(engine.Sockets(s.caller.Env), func(path string) bool { return !hostpath.Within(path, r.workspace.Value) })
	for _, path := range slices.Concat([]string{root}, sockets, r.config.Files(), r.config.SecretFiles()) {
		if path = hostpath.Real(path); !hostpath.Within(path, state.Config) || hostpath.Within(path, r.workspace.Value) {
			r.hidden = append(r.hidden, path)
		}
	}
	if r.access.Value != backend.AccessNone || !r.sandboxed {
		if err := checkApart(r.workspace.Value, state.Config, state.Own, root); err != nil {
			return err
		}
	}
	origin := sandbox.Origin{
		Backend: r.backend.Value, Explicit: s.selection.Backend != "", Scope: settings.Scope.Value,
		Agent: r.agent.ID, Session: r.key, Workspace: r.workspace.Value, Configured: configured,
	}
	r.want = s.runtime.sandboxes.NewWant(origin, root, backend.Request{
		Access: r.access.Value, Config: settings, Hidden: r.hidden, Env: s.caller.Env, Umask: s.caller.Umask,
	})
	r.want.Env = func(ctx context.Context, base map[string]string) (map[string]string, error) {
		return s.commandEnv(ctx, r, base, nil)
	}
	r.want.Skills = func() []skill.Skill {
		agent := *r.agent
		agent.Skills = settings.Skills
		return skill.List(&agent, r.workspace.Value, state.Config, s.caller.Env)
	}
	return nil
}

func (s *Session) findWorkspace(configured config.Setting[string]) (config.Setting[string], error) {
	workspace := config.Setting[string]{Value: s.selection.Workspace, ChangeWith: "--workspace"}
	switch home := s.caller.Env["HOME"]; {
	case filepath.IsAbs(workspace.Value):
	case workspace.Value == "" && configured.Value != "":
		workspace = configured
		// Like OpenClaw, make it: a new agent's workspace is named before it exists.
		_ = os.MkdirAll(workspace.Value, 0o700)
	case s.caller.Dir == "":
		return workspace, fault.Input.Errorf("the current directory no longer exists").WithFix("change to a project's folder, or name one with --workspace")
	case workspace.Value == "" && (s.caller.Dir == "/" || home != "" && hostpath.Within(hostpath.Real(home), hostpath.Real(s.caller.Dir))):
		return workspace, fault.Input.Errorf("the current directory, %s, holds your whole home, which would all be open to the sandbox", s.caller.Dir).
			WithFix("change to a project's folder, or name one with --workspace")
	case strings.HasPrefix(workspace.Value, "~/"): // as an MCP client's settings pass it, with no shell
		workspace.Value = filepath.Join(home, workspace.Value[2:])
	default:
		workspace.Value = s.caller.Dir + "/" + workspace.Value
	}
	resolved, err := hostpath.RealDir(workspace.Value)
	if err != nil {
		return workspace, fault.Input.Errorf("cannot use %s as the workspace: %w", workspace.Value, err).
			WithFix("name a folder that exists with %s", workspace.ChangeWith)
	}
	workspace.Value = resolved
	return workspace, nil
}

// checkApart refuses a workspace that is the state directory or one of Creel's own
// folders. One that merely holds them is fine, since they are hidden.
func checkApart(workspace, configDir, ownDir, root string) error {
	folders := []string{root}
	for _, name := range []string{"registry", "guard", "approvals", "skills", "guest", "images", "remote"} {
		folders = append(folders, filepath.Join(ownDir, name))
	}
	if workspace == configDir || workspace == ownDir || hostpath.WithinAny(workspace, folders) {
		return fault.Policy.Errorf("%s holds Creel's own state, and cannot be a workspace", workspace).
			WithFix("name another folder with --workspace, or move the state with --state-dir or sandbox.workspaceRoot")
	}
	return nil
}

func (r *resolution) judgeTools() {
	r.verdicts = map[string]policy.Verdict{}
	for _, definition := range tool.All() {
		verdict := policy.Tool(r.agent.Tools, definition.Name, r.sandboxed)
		if verdict.Allowed && definition.Writes && r.sandboxed && r.access.Value == backend.AccessReadOnly {
			verdict = policy.Verdict{
				Tool: definition.Name, Reason: fmt.Sprintf("the workspace is read-only (workspaceAccess is %q)", r.access.Value),
				Source: r.access.Source, ChangeWith: r.access.ChangeWith,
			}
		}
		r.verdicts[definition.Name] = verdict
	}
}
