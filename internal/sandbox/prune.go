package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

// What pruning does to a sandbox that has passed a limit.
const (
	Removed = "removed"
	Stopped = "stopped" // it holds work, and starts again when it is called
	Kept    = "kept"    // likewise, and it had stopped already
	Spared  = "spared"  // it is busy or paused, or could not be reached
)

// Pruned says what became of a sandbox that has passed a limit, or would.
type Pruned struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	Reason string `json:"reason"`
	// Work is what stays, or if it is removed, what goes with it.
	Work []backend.Work `json:"work,omitempty"`
}

// PruneOptions say how to prune.
type PruneOptions struct {
	// Limits are the sandbox's under the config as it is now.
	Limits wire.Hello
	DryRun bool
	// Workspaces removes one that holds work too.
	Workspaces bool
	// Unattended leaves an old sandbox that is still in use, and does not go over one twice.
	Unattended bool
}

// passed returns the limit that a sandbox has passed, or "".
func (o PruneOptions) passed(createdAt, usedAt time.Time) string {
	switch idle := time.Since(usedAt); {
	case o.Limits.IdleLimit > 0 && idle > o.Limits.IdleLimit:
		return fmt.Sprintf("idle for over %v (prune.idleHours)", o.Limits.IdleLimit)
	case o.Limits.AgeLimit > 0 && time.Since(createdAt) > o.Limits.AgeLimit && (!o.Unattended || idle > wire.AgedPause):
		return fmt.Sprintf("older than %v (prune.maxAgeDays)", o.Limits.AgeLimit)
	}
	return ""
}

// Prune returns nil if the sandbox has passed no limit.
func (m *Manager) Prune(ctx context.Context, record *Record, options PruneOptions) (pruned *Pruned) {
	if options.passed(record.CreatedAt, record.LastUsed) == "" {
		return nil
	}
	err := m.withRecord(ctx, record.Name, func(e *entry, record *Record) error {
		reason := options.passed(record.CreatedAt, e.lastUsed(record))
		if reason == "" || options.Unattended && e.keptAt.Equal(record.LastUsed) {
			return nil
		}
		pruned = &Pruned{Name: record.Name, Action: Spared, Reason: reason}
		return m.prune(ctx, e, record, options, pruned)
	})
	if err != nil {
		return &Pruned{Name: record.Name, Action: Spared, Reason: fault.From(err).Message}
	}
	return pruned
}

func (e *entry) lastUsed(record *Record) time.Time {
	if e.live == nil {
		return record.LastUsed
	}
	e.live.mu.Lock()
	defer e.live.mu.Unlock()
	if e.live.usedAt.After(record.LastUsed) {
		return e.live.usedAt
	}
	return record.LastUsed
}

func (m *Manager) prune(ctx context.Context, e *entry, record *Record, options PruneOptions, pruned *Pruned) (err error) {
	b, err := m.backend(record.Backend)
	if err != nil {
		return err
	}
	if condition := b.Look(ctx, []json.RawMessage{record.Handle})[0]; condition.State == backend.Paused || condition.State == backend.Unreachable {
		pruned.Reason = strings.TrimSuffix("it is "+condition.State+": "+condition.Problem, ": ")
		return nil
	}
	// Only the guest knows of work that another process has started, and what is not work.
	if _, err := m.refresh(ctx, e, record.Name, options.Limits); err != nil {
		return err
	} else if e.live != nil && e.live.wasBusy {
		pruned.Reason = "it is " + Busy
		return nil
	}
	if pruned.Work, err = m.Work(ctx, record, Thorough); err != nil {
		return err
	}
	switch {
	case len(pruned.Work) == 0 || options.Workspaces:
		if pruned.Action = Removed; !options.DryRun {
			return m.erase(ctx, e, record)
		}
		return nil
	case e.live != nil:
		pruned.Action = Stopped
	default:
		pruned.Action = Kept
	}
	if options.DryRun {
		return nil
	}
	if err = m.stop(ctx, e, record); err == nil {
		e.keptAt, e.notices = record.LastUsed, nil
	}
	return err
}
