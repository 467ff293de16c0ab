package creel

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/policy"
	"github.com/creel/creel/internal/skill"
	"github.com/creel/creel/internal/wire"
)

// Decision is host policy's verdict on a command: allow, ask or deny, and why.
type Decision = policy.Decision

// hostCall is all that it takes to judge and start a command on the host, in another
// process if need be.
type hostCall struct {
	Selection Selection         `json:"selection"`
	Caller    Caller            `json:"caller"`
	Way       way               `json:"way"`
	Start     wire.Start        `json:"start"` // with the command as it was given
	Env       map[string]string `json:"env,omitempty"`
	Ask       string            `json:"ask,omitempty"`
}

// judgement is a decision, with what it was made from.
type judgement struct {
	*Decision
	host    *policy.Host
	command *policy.Command
}

// hostPolicy is one agent's policy under one version of each file.
type hostPolicy struct {
	agent     *config.Agent
	approvals *config.Approvals
	host      *policy.Host
}

func (r *Runtime) loadApprovals() (*config.Approvals, error) {
	if current := r.approvalsFile.Load(); current != nil && current.Current() {
		return current, nil
	}
	loaded, err := config.LoadApprovals(r.state)
	if err == nil {
		r.approvalsFile.Store(loaded)
	}
	return loaded, err
}

func (r *Runtime) hostPolicy(agent *config.Agent) (*policy.Host, error) {
	approvals, err := r.loadApprovals()
	if err != nil {
		return nil, err
	}
	stored, _ := r.hostPolicies.Load(agent.ID)
	known, _ := stored.(*hostPolicy)
	if known == nil || known.agent != agent || known.approvals != approvals {
		known = &hostPolicy{agent, approvals, policy.NewHost(agent.Tools.Exec, approvals.Agent(agent.ID))}
		r.hostPolicies.Store(agent.ID, known)
	}
	return known.host, nil
}

// Check judges a shell line as a command on the host would be judged, and runs nothing.
// The verdict is the one before any approver. An empty dir is the caller's own.
func (s *Session) Check(line, dir string) (*Decision, error) {
	r, err := s.resolve()
	if r == nil { // it needs no workspace
		return nil, err
	}
	if !filepath.IsAbs(dir) {
		dir = s.caller.Dir + "/" + dir
	}
	if strings.TrimSpace(line) == "" {
		return nil, fault.Input.Errorf("the command is empty").WithFix(`give a shell command, such as "ls -la"`)
	}
	j, err := s.judge(r, &hostCall{Start: wire.Start{Command: line, Dir: dir}})
	return j.Decision, err
}

func (s *Session) judge(r *resolution, call *hostCall) (judgement, error) {
	dir, err := s.hostDir(r, call.Start.Dir)
	if err != nil {
		return judgement{}, err
	}
	writable, err := s.runtime.sandboxes.Writable()
	if err != nil {
		return judgement{}, err
	}
	if r.want != nil && (!r.sandboxed || r.access.Value == backend.AccessReadWrite) {
		writable = append(slices.Clip(writable), r.workspace.Value)
	}
	listed := policy.Listed(r.agent.Tools)
	j := judgement{command: &policy.Command{
		Line: call.Start.Command, Argv: call.Start.Argv, Dir: dir, Env: s.caller.Env, Overrides: call.Env, Ask: call.Ask,
		Capped:       call.Way.Elevated && !listed,
		ElevatedFull: call.Way.Elevated && listed && r.agent.Tools.ElevatedDefault.Value == "full",
		Writable:     writable, State: r.hidden,
		SkillBins: func() []string {
			return skill.TrustedBins(r.agent, r.workspace.Value, s.runtime.state.Config, s.caller.Env, writable)
		},
	}}
	if j.host, err = s.runtime.hostPolicy(r.agent); err != nil {
		j.Decision = &Decision{Verdict: policy.Deny, Reason: fault.From(err).Message, Fix: fault.From(err).Fix, Parts: []policy.Part{}}
		return j, nil
	}
	j.Decision = j.host.Judge(j.command)
	return j, nil
}

// hostDir is the real folder that a call means, which may be named as its sandbox sees it.
func (s *Session) hostDir(r *resolution, dir string) (string, error) {
	workdir := r.agent.Sandbox.Docker.Workdir.Value
	switch {
	case dir == "~" || strings.HasPrefix(dir, "~/"):
		dir = s.caller.Env["HOME"] + dir[1:]
	case !filepath.IsAbs(dir):
		dir = r.workspace.Value + "/" + dir
	case r.sandboxed && r.access.Value == backend.AccessReadWrite && hostpath.Within(dir, workdir) && !hostpath.Within(dir, r.workspace.Value):
		dir = hostpath.Rebase(dir, workdir, r.workspace.Value)
	}
	resolved, err := hostpath.RealDir(dir)
	if err != nil {
		return "", fault.Input.Errorf("cannot use %s as the working directory on the host: %w", dir, err).WithFix("name a folder that exists there")
	}
	return resolved, nil
}

func (j judgement) refusal() *fault.Error {
	return fault.Policy.Errorf("the command was denied, and nothing was run: %s", j.Reason).WithFix("%s", j.Fix)
}

// secrets are the values that the audit log must not hold. A call's own variables are not
// among them, or an agent could have any word of its command masked.
func (c *Caller) secrets() []string { return audit.SecretValues(c.Env) }

// noteDenial logs err if it is policy's, and returns it.
func (s *Session) noteDenial(r *resolution, command string, err error) error {
	if errors.Is(err, fault.Policy) {
		s.runtime.note(audit.Entry{
			Kind: audit.KindDecision, Agent: r.agent.ID, Session: r.key, Command: command, Decision: policy.Deny, Reason: fault.From(err).Message,
		}, s.caller.secrets()...)
	}
	return err
}

// note logs what has happened, and cannot be refused any more.
func (r *Runtime) note(entry audit.Entry, secrets ...string) {
	if err := r.audit.Append(entry, secrets...); err != nil {
		r.log.Warn("writing the audit log", "error", err)
	}
}
