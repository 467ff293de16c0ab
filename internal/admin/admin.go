// Package admin shows, changes, checks and imports the policy of one state directory.
// It needs no gateway, and writes each change to the audit log.
package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/statedir"
)

// Admin acts on a state directory for one caller.
type Admin struct {
	State statedir.Dir
	Env   config.Env
	// By is what the audit log says made a change, such as "creel approvals set".
	By string
}

// record logs a change that has been saved.
func (a Admin) record(file, format string, args ...any) error {
	log := audit.Open(a.State.Own)
	entry := audit.Entry{Kind: audit.KindPolicy, By: a.By, File: file, Change: fmt.Sprintf(format, args...)}
	if err := cmp.Or(log.Append(entry), log.Close()); err != nil {
		cause := fault.From(err)
		return fault.Input.Errorf("%s was changed, but the audit log could not be written: %s", file, cause.Message).WithFix("%s", cause.Fix)
	}
	return nil
}

// recordSaved logs each file of an update with what was done to it.
func (a Admin) recordSaved(saved []config.Saved, toConfig, toApprovals []string) error {
	for _, s := range saved {
		changes := toConfig
		if s.File == config.ApprovalsFile(a.State) {
			changes = toApprovals
		}
		change := strings.Join(abridged(changes), "; ")
		if s.Backup != "" {
			change += "; the old file is " + s.Backup
		}
		if err := a.record(s.File, "%s", change); err != nil {
			return err
		}
	}
	return nil
}

// abridged keeps a message about thousands of things readable.
func abridged(items []string) []string {
	const most = 40
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// SetConfig is config.Set, logged.
func (a Admin) SetConfig(ctx context.Context, key, value string) (file string, err error) {
	if file, err = config.Set(ctx, a.State.Config, a.Env, key, value); err != nil {
		return "", err
	}
	if !config.MayLog(key) {
		return file, a.record(file, "set %s", key)
	}
	return file, a.record(file, "set %s to %s", key, value)
}

// UnsetConfig is config.Unset, logged.
func (a Admin) UnsetConfig(ctx context.Context, key string) (file string, err error) {
	if file, err = config.Unset(ctx, a.State.Config, a.Env, key); err != nil {
		return "", err
	}
	return file, a.record(file, "unset %s", key)
}
