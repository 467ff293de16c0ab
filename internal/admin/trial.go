package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

// maxTrials bounds the time that a config with very many kinds of sandbox takes.
const maxTrials = 16

// checkSandboxes starts a trial sandbox for the default agent, and for each whose own differs.
func (d *doctor) checkSandboxes(ctx context.Context, loaded *config.Config) {
	runtime, err := creel.Open(creel.Options{StateDir: d.State.Config})
	if err != nil {
		d.problem(areaSandbox, err)
		return
	}
	defer runtime.Close()
	var tried []config.Sandbox
	for _, id := range append([]string{loaded.DefaultAgent()}, loaded.AgentIDs()...) {
		agent, err := loaded.Agent(id)
		if err != nil {
			continue // the config's check has said so
		}
		kind := agent.Sandbox
		kind.Skills = config.Skills{}
		switch {
		case slices.ContainsFunc(tried, func(other config.Sandbox) bool { return reflect.DeepEqual(kind, other) }):
		case len(tried) == maxTrials:
			d.add(LevelNote, areaSandbox, fmt.Sprintf("only %d kinds of sandbox were tried", maxTrials), "try another with `creel sandbox explain --agent ID`")
			return
		default:
			whose := ""
			if tried = append(tried, kind); len(tried) > 1 {
				whose = "agent " + id + ": "
			}
			examination, err := d.examine(ctx, runtime, agent)
			d.report(whose, agent, examination, err)
		}
	}
}

func (d *doctor) report(whose string, agent *config.Agent, e *creel.Examination, err error) {
	if err != nil {
		d.add(LevelProblem, areaSandbox, whose+fault.From(err).Message, fault.From(err).Fix)
		return
	} else if e == nil {
		d.add(LevelNote, areaSandbox, fmt.Sprintf("agent %s is not sandboxed, as sandbox.mode is %s", agent.ID, agent.Sandbox.Mode.Value),
			fmt.Sprintf("if that is not meant, set %s to all", agent.Sandbox.Mode.ChangeWith))
		return
	}
	d.add(LevelOK, areaSandbox, whose+"the "+e.Backend+" backend works here", "")
	for _, p := range e.Protection {
		switch {
		case p.Obtained && slices.Contains([]string{"namespaces", "landlock", "apparmor"}, p.Name):
			d.add(LevelOK, areaSandbox, fmt.Sprintf("%sit has %s: %s", whose, p.Name, p.Detail), "")
		case !p.Obtained && p.Detail != backend.NoLimitSet:
			d.add(LevelNote, areaSandbox, fmt.Sprintf("%s%s is not in force: %s", whose, p.Name, p.Detail), fixFor(p))
		}
	}
	for _, finding := range e.Findings {
		level := LevelNote
		if finding.Fix == "" {
			level = LevelOK
		}
		d.add(level, areaSandbox, whose+finding.Message, finding.Fix)
	}
}

func fixFor(p backend.Protection) string {
	if p.SetBy.IsSet() {
		return "if that is not meant, take away " + p.SetBy.String()
	}
	switch p.Name {
	case "unprivileged user":
		return "give the workspace to an ordinary user"
	case "landlock":
		return "use Linux 5.19 or later with landlock in its lsm= boot option, and leave capDrop and seccompProfile unset"
	case "apparmor", "seccomp":
		return "none is needed; to have it as a further layer, use a kernel and an engine with " + p.Name
	case "selinux":
		return "none is needed; the native backend leaves SELinux as it is"
	}
	return "give Creel, or its engine, that cgroup controller"
}

// examine tries the agent's real workspace, since binds and the engine's view depend on it.
// Where there is none, an empty one serves, so that it does not matter where the doctor is run.
func (d *doctor) examine(ctx context.Context, runtime *creel.Runtime, agent *config.Agent) (*creel.Examination, error) {
	caller := creel.ThisProcess()
	caller.Env = d.Env
	// With a session that is not the main one, mode non-main is tried too.
	selection := creel.Selection{Agent: agent.ID, Session: "doctor"}
	session := runtime.SessionFor(caller, selection)
	if _, err := session.Tools(); err == nil {
		examination, err := session.Examine(ctx)
		if !errors.Is(err, fault.Input) || agent.Workspace.Source.IsSet() || len(agent.Sandbox.Docker.Binds) > 0 {
			return examination, err
		}
	}
	workspace, err := os.MkdirTemp(d.State.Own, "doctor-")
	if err != nil {
		return nil, fault.Input.Errorf("cannot make a workspace to try a sandbox on: %w", err).WithFix("free some space in the state directory")
	}
	defer os.RemoveAll(workspace)
	selection.Workspace = workspace
	return runtime.SessionFor(caller, selection).Examine(ctx)
}
