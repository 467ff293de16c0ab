package config

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/statedir"
)

// Change is a change to the config, the approvals file or both, not yet saved.
type Change struct {
	// BackUp keeps a copy of each file that is changed.
	BackUp bool

	state     statedir.Dir
	env       Env
	config    *Draft
	approvals *ApprovalsDraft
	replaced  []fileWrite
}

// Draft is the config while it is being changed. It need not be valid, but the
// change may add no problem.
type Draft struct {
	loader *loader
	edits  []edit
}

// Update lets describe fill in a Change with both files locked, and saves all of it or none.
func Update(ctx context.Context, state statedir.Dir, env Env, describe func(*Change) error) ([]Saved, error) {
	if !onlyRead(state.Config) {
		unlock, err := lock(ctx, state.Config, lockFile)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	unlock, err := lock(ctx, state.Own, approvalsLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	writes, err := planChange(state, env, describe)
	if err != nil {
		return nil, err
	}
	return commit(writes)
}

// Preview is Update with nothing saved.
func Preview(state statedir.Dir, env Env, describe func(*Change) error) error {
	_, err := planChange(state, env, describe)
	return err
}

func planChange(state statedir.Dir, env Env, describe func(*Change) error) ([]fileWrite, error) {
	c := &Change{state: state, env: env}
	if err := describe(c); err != nil {
		return nil, err
	}
	var writes []fileWrite
	// This file is first, so that a crash never sends exec to the host under the old rules.
	if c.approvals != nil {
		planned, err := c.approvals.plan()
		if err != nil {
			return nil, err
		}
		writes = planned
	}
	writes = append(writes, c.replaced...)
	if c.config != nil && len(c.config.edits) > 0 {
		planned, err := c.config.loader.plan(c.config.edits)
		if err != nil {
			return nil, err
		}
		for _, file := range slices.Sorted(maps.Keys(planned)) {
			writes = append(writes, fileWrite{path: file, data: planned[file]})
		}
	}
	for i := range writes {
		writes[i].backUp = writes[i].backUp || c.BackUp
	}
	return writes, nil
}

// onlyRead reports whether dir is OpenClaw's own, with no config of Creel's beside its own.
func onlyRead(dir string) bool {
	return exists(filepath.Join(dir, "state", "openclaw.sqlite")) && !exists(filepath.Join(dir, creelFile))
}

// Approvals returns the approvals file to change, unless it is damaged.
func (c *Change) Approvals() (*ApprovalsDraft, error) {
	if c.approvals == nil {
		loaded, err := LoadApprovals(c.state)
		if err != nil {
			return nil, err
		}
		c.approvals = loaded.draft()
	}
	return c.approvals, nil
}

// Config returns the config to change, unless its file cannot be parsed.
func (c *Change) Config() (*Draft, error) {
	if c.config == nil {
		l, err := loadDir(c.state.Config, c.env, nil)
		if err != nil {
			return nil, err
		}
		c.config = &Draft{loader: l}
	}
	return c.config, nil
}

// Written returns the value at key before the change, with includes merged, or nil.
func (d *Draft) Written(key json5.Path) *json5.Node { return d.loader.root.At(key) }

// AgentKeys returns the key of each agent that is listed.
func (d *Draft) AgentKeys() (paths []json5.Path) {
	agents := d.loader.agents()
	for _, id := range agents.ids {
		paths = append(paths, agents.byID[id].key)
	}
	return paths
}

func (l *loader) agents() roster { return listAgents(l.root, new(findings)) }

// Set writes value at key, unless that is what it says.
func (d *Draft) Set(key json5.Path, value *json5.Node) {
	if e := (edit{key, value}); !e.took(d.loader.root) {
		d.edits = append(d.edits, e)
	}
}

// Unset removes a member of an object, if it is there.
func (d *Draft) Unset(key json5.Path) { d.Set(key, nil) }

// Exposed returns the files of policy that other users have any right to, and that
// are Creel's to make private.
func Exposed(state statedir.Dir) (files []string) {
	exposed := func(file string, stat func(string) (os.FileInfo, error)) {
		if info, err := stat(file); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
			files = append(files, file)
		}
	}
	exposed(ApprovalsFile(state), os.Stat)
	// A config that is a link is kept elsewhere, as its owner sees fit.
	exposed(filepath.Join(state.Config, creelFile), os.Lstat)
	if state.Config == state.Own {
		exposed(filepath.Join(state.Config, openClawFile), os.Lstat)
	}
	return files
}
