package creel

import (
	"context"
	"slices"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/sandbox"
)

// pruneEvery is how often an open runtime prunes by itself.
var pruneEvery = time.Minute

// PruneOptions configure [Runtime.Prune].
type PruneOptions struct {
	// DryRun only says what would be done.
	DryRun bool `json:"dryRun,omitempty"`
	// Workspaces also removes the sandboxes that hold work, and that work with them.
	Workspaces bool `json:"workspaces,omitempty"`
	// Names, if not empty, are the only sandboxes to look at.
	Names []string `json:"names,omitempty"`
}

// Pruned says what became of a sandbox: its Action is removed, stopped, kept or spared.
type Pruned = sandbox.Pruned

// Prune removes the sandboxes that have passed prune.idleHours or prune.maxAgeDays, under the
// config as caller sees it. One that holds work is only stopped, and a busy one is spared.
// If some records cannot be read, it goes on with the others and returns the error too.
func (r *Runtime) Prune(ctx context.Context, caller Caller, options PruneOptions) ([]Pruned, error) {
	return r.prune(backend.WithCaller(ctx, caller.Env), caller.Env, options.Names, sandbox.PruneOptions{DryRun: options.DryRun, Workspaces: options.Workspaces})
}

func (r *Runtime) prune(ctx context.Context, env map[string]string, names []string, options sandbox.PruneOptions) ([]Pruned, error) {
	loaded, err := r.loadConfig(env)
	if err != nil {
		return nil, err
	}
	records, err := r.sandboxes.Records()
	all := []Pruned{}
	for _, record := range records {
		if len(names) > 0 && !slices.Contains(names, record.Name) {
			continue
		}
		options.Limits = record.Limits // for an agent that the config no longer has
		if agent, err := loaded.Agent(record.Agent); err == nil {
			options.Limits = sandbox.Limits(agent.Sandbox)
		}
		if pruned := r.sandboxes.Prune(ctx, record, options); pruned != nil {
			all = append(all, *pruned)
		}
	}
	return all, err
}

func (r *Runtime) pruneUnattended() {
	for {
		select {
		case <-r.life.Done():
			return
		case <-time.After(pruneEvery):
		}
		all, err := r.prune(r.life, ThisProcess().Env, nil, sandbox.PruneOptions{Unattended: true})
		if err != nil {
			r.log.Warn("pruning", "error", err)
		}
		for _, pruned := range all {
			if pruned.Action != sandbox.Spared {
				r.log.Info("pruned", "sandbox", pruned.Name, "action", pruned.Action, "reason", pruned.Reason)
			}
		}
	}
}
