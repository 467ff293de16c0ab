package sandbox

import (
	"context"
	"os"
	"slices"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// Remove ends a sandbox, busy or not, and deletes its own folder and its record.
func (m *Manager) Remove(ctx context.Context, name string) error {
	return m.withRecord(ctx, name, func(e *entry, record *Record) error { return m.erase(ctx, e, record) })
}

// withRecord calls do with the sandbox locked against all processes, unless it is no longer there.
func (m *Manager) withRecord(ctx context.Context, name string, do func(*entry, *Record) error) error {
	e, err := m.lockEntry(name)
	if err != nil {
		return err
	}
	defer e.mu.Unlock()
	unlock, err := m.registry.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := m.registry.load(name)
	if err != nil || record == nil {
		return err
	}
	return do(e, record)
}

func (m *Manager) erase(ctx context.Context, e *entry, record *Record) error {
	for _, place := range append([]Retired{{record.Backend, record.Handle}}, record.Retired...) {
		err := m.discard(ctx, e, &Record{Origin: Origin{Backend: place.Backend}, Handle: place.Handle})
		if _, distant := m.backends[place.Backend].(backend.DistantBackend); distant && err != nil && ctx.Err() == nil {
			failure := fault.From(err)
			return failure.Kind.Errorf("cannot remove sandbox %s: %s", record.Name, failure.Message).
				WithFix("%s. If that machine is gone for good, delete %s and %s, and Creel forgets the sandbox", failure.Fix, m.registry.path(record.Name), record.Dir)
		} else if err != nil {
			return err
		}
		e.notices, e.skillProblems = nil, nil
	}
	if m.otherOwner(record.Dir) == "" {
		if err := hostpath.RemoveTree(record.Dir); err != nil {
			return fault.Sandbox.Errorf("cannot delete the folder of sandbox %s: %w", record.Name, err).WithFix("delete %s as its files' owner, and try again", record.Dir)
		}
	}
	if err := os.Remove(m.registry.path(record.Name)); err != nil {
		return err
	}
	if backend.HasSkillsPoint(record.Workspace) {
		others, err := m.Records()
		if err == nil && !slices.ContainsFunc(others, func(other *Record) bool { return other.Workspace == record.Workspace && other.showsSkills() }) {
			backend.RemoveSkillsPoint(record.Workspace)
		}
	}
	return nil
}

// showsSkills reports whether the sandbox has skills mounted in the user's own workspace.
func (r *Record) showsSkills() bool {
	return r.Plan.HostWorkspace == r.Workspace && slices.ContainsFunc(r.Plan.Mounts, func(m backend.Mount) bool { return m.Role == backend.RoleSkills })
}
