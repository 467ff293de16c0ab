package creel

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/sandbox"
)

// Sandbox describes one sandbox of the state directory.
type Sandbox struct {
	Name string `json:"name"`
	// Status is idle, busy, stopped, paused or unreachable. A stopped sandbox starts again when it is called.
	Status  string `json:"status"`
	Running bool   `json:"running"`
	// Problem says why it is unreachable.
	Problem   string `json:"problem,omitempty"`
	Backend   string `json:"backend"`
	Scope     string `json:"scope"`
	Agent     string `json:"agentId"`
	Session   string `json:"sessionKey"`
	Workspace string `json:"workspace"`
	// PrivateWorkspace is set if the sandbox has a workspace of its own with files
	// in it, which [Runtime.Recreate] deletes.
	PrivateWorkspace string `json:"privateWorkspace,omitempty"`
	// Work is where it has files that exist nowhere else, and Size is their sum. They are
	// measured if it is stopped, or if the filter asks.
	Work []Work `json:"work,omitempty"`
	Size int64  `json:"sizeBytes"`
	// Image is a container's. ImageMatch is false if the config, or that name, now means another.
	Image      string `json:"image,omitempty"`
	ImageMatch bool   `json:"imageMatch"`
	// Remote names the other machine, if it is on one, and RemoteMode is mirror or remote.
	Remote     string `json:"remote,omitempty"`
	RemoteMode string `json:"remoteMode,omitempty"`
	// ConfigMatch is false if the next call will replace the sandbox.
	ConfigMatch bool      `json:"configMatch"`
	CreatedAt   time.Time `json:"createdAt"`
	LastUsedAt  time.Time `json:"lastUsedAt"`
}

// Work is a sandbox's private workspace, its home, its container's root or its copy on another machine, with files in it
// that exist nowhere else.
type Work = backend.Work

// Filter picks sandboxes. The zero value picks all.
type Filter struct {
	// Agent picks the sandboxes that are this agent's alone.
	Agent string `json:"agentId,omitempty"`
	// Session picks those that this session's calls would use.
	Session string `json:"sessionKey,omitempty"`
	// Browser picks those that run a browser, in place of those that run the other tools.
	Browser bool `json:"browser,omitempty"`
	// Measure finds the Work of running sandboxes too, which can take seconds.
	Measure bool `json:"measure,omitempty"`
}

// Sandboxes lists sandboxes, judging their config as caller would see it. If some
// records cannot be read, it returns the others along with the error.
func (r *Runtime) Sandboxes(caller Caller, filter Filter) ([]Sandbox, error) {
	picks, err := r.picker(caller, filter)
	if err != nil {
		return nil, err
	}
	records, err := r.sandboxes.Records()
	records = slices.DeleteFunc(records, func(record *sandbox.Record) bool { return record.Browser != filter.Browser || !picks(record) })
	sandboxes, ctx := make([]Sandbox, len(records)), backend.WithCaller(r.life, caller.Env)
	for i, condition := range r.sandboxes.Look(ctx, records) {
		sandboxes[i] = r.describe(ctx, caller, records[i], condition, filter.Measure)
	}
	return sandboxes, err
}

func (r *Runtime) picker(caller Caller, filter Filter) (func(*sandbox.Record) bool, error) {
	if filter.Session == "" {
		return func(record *sandbox.Record) bool {
			return filter.Agent == "" || strings.EqualFold(record.Agent, filter.Agent) && record.Scope != "shared"
		}, nil
	}
	loaded, err := r.loadConfig(caller.Env)
	if err != nil {
		return nil, err
	}
	session := &resolution{config: loaded}
	return func(record *sandbox.Record) bool {
		switch record.Scope {
		case "session":
			return record.Agent == session.agent.ID && record.Session == session.key
		case session.agent.Sandbox.Scope.Value:
			return record.Scope == "shared" || record.Agent == session.agent.ID
		}
		return false
	}, session.identify(Selection{Agent: filter.Agent, Session: filter.Session})
}

func (r *Runtime) describe(ctx context.Context, caller Caller, record *sandbox.Record, condition backend.Condition, measure bool) Sandbox {
	described := Sandbox{
		Name: record.Name, Status: condition.State, Running: condition.State == sandbox.Idle || condition.State == sandbox.Busy, Problem: condition.Problem,
		Backend: record.Backend, Scope: record.Scope, Agent: record.Agent, Session: record.Session, Workspace: record.Workspace,
		Remote: record.Plan.Where, RemoteMode: record.Plan.Copying,
		Image: record.Plan.Image, ImageMatch: !condition.OldImage, CreatedAt: record.CreatedAt, LastUsedAt: record.LastUsed,
	}
	effort := sandbox.Glance
	if measure && condition.State != backend.Unreachable {
		effort = sandbox.Thorough
	} else if condition.State == backend.Stopped {
		effort = sandbox.Measure
	}
	described.Work, _ = r.sandboxes.Work(ctx, record, effort) // an engine that fails here is shown as unreachable the next time
	if condition.State == backend.Unreachable && described.Remote != "" {
		described.Work = append(described.Work, Work{Kind: "remote", Where: described.Remote, Unseen: true})
	}
	for _, work := range described.Work {
		if described.Size += work.Bytes; work.Kind == "workspace" {
			described.PrivateWorkspace = work.Where
		}
	}
	selection := Selection{Agent: record.Agent, Session: record.Session}
	if !record.Configured {
		selection.Workspace = record.Workspace
	}
	if record.Explicit {
		selection.Backend = record.Backend
	}
	if again, err := r.SessionFor(caller, selection).resolve(); err == nil {
		described.ConfigMatch = r.sandboxes.Matches(record, again.want)
		described.ImageMatch = described.ImageMatch && (described.Image == "" || described.Image == again.agent.Sandbox.Docker.Image.Value)
	}
	return described
}

// Recreate removes the named sandboxes, so that the next call makes each anew. It
// ends their processes and deletes their homes and private workspaces, but never
// a workspace of the user's. If one cannot be removed, it goes on with the others.
func (r *Runtime) Recreate(ctx context.Context, names ...string) error {
	records, _ := r.sandboxes.Records() // one that cannot be read cannot be named
	for _, name := range names {
		if !slices.ContainsFunc(records, func(record *sandbox.Record) bool { return record.Name == name }) {
			return fault.Input.Errorf("there is no sandbox %q", name).WithFix("`creel sandbox list` shows their names")
		}
	}
	var failure error
	for _, name := range names {
		failure = cmp.Or(failure, r.sandboxes.Remove(ctx, name))
	}
	return failure
}
