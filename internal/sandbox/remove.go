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
	if err := m.discard(ctx, e, record); err != nil {
		return err
	}
	e.notices, e.skillProblems = nil, nil
	for _, retired := range record.Retired {
		if err := m.discard(ctx, e, &Record{Origin: Origin{Backend: retired.Backend}, Handle: retired.Handle}); err != nil {
			return err
		}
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
