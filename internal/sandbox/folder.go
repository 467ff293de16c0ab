package sandbox

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// findFolder sees to it that the sandbox's own folder is where want has it, is this state
// directory's, and still has its workspace.
func (m *Manager) findFolder(ctx context.Context, e *entry, want *Want, earlier *Record) error {
	request := &want.Request
	if other := m.otherOwner(request.Dir); other != "" {
		return fault.Policy.Errorf("%s is in use by the state directory %s, so nothing was run", request.Dir, other).
			WithFix("give each state directory its own %s", request.Config.WorkspaceRoot.ChangeWith)
	}
	if earlier != nil && m.otherOwner(earlier.Dir) == "" {
		if err := m.moveFolder(ctx, e, earlier, request.Dir); err != nil {
			return err
		}
		// A call must not go on in an empty folder as if it were the old one.
		private := backend.PrivateWorkspace(request.Dir)
		if _, err := os.Lstat(private); os.IsNotExist(err) && request.Access != backend.AccessReadWrite && !want.host && earlier.Plan.HostWorkspace != earlier.Workspace {
			return fault.Sandbox.Errorf("%s is gone, which was the only copy of the workspace of sandbox %s, so nothing was run", private, earlier.Name).
				WithFix("put it back, or start from an empty one with `creel sandbox recreate %s`", earlier.Name)
		}
	}
	if hostpath.Within(request.Dir, m.stateDir) || owner(request.Dir) == m.stateDir {
		return nil
	}
	if err := request.MakeOwnFolder(request.Dir); err != nil {
		return err
	}
	return os.WriteFile(ownerFile(request.Dir), []byte(m.stateDir), 0o600)
}

// ownerFile names the state directory of a folder that lies outside it.
func ownerFile(dir string) string { return filepath.Join(dir, "state-dir") }

func owner(dir string) string {
	text, _ := os.ReadFile(ownerFile(dir))
	return string(text)
}

// otherOwner returns the state directory, if it is not this one, that still has a sandbox in dir.
func (m *Manager) otherOwner(dir string) string {
	if hostpath.Within(dir, m.stateDir) {
		return ""
	}
	if other := owner(dir); other != "" && other != m.stateDir {
		if record, _ := registryOf(other).load(filepath.Base(dir)); record != nil && record.Dir == dir {
			return other
		}
	}
	return ""
}

// moveFolder follows a change of workspaceRoot.
func (m *Manager) moveFolder(ctx context.Context, e *entry, record *Record, to string) error {
	if record.Dir == to || hostpath.Identity(record.Dir) == "" {
		return nil
	}
	if e.live != nil && e.live.wasBusy {
		return stillAtWork(record, "workspaceRoot")
	}
	if err := m.retire(ctx, e, record, nil); err != nil {
		return err
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(record.Dir, to)); err != nil {
		return fault.Sandbox.Errorf("workspaceRoot has changed, and the sandbox's folder cannot follow it, so nothing was run: %w", err).
			WithFix("move %s to %s yourself, or delete it with `creel sandbox recreate %s`", record.Dir, to, record.Name)
	}
	record.Dir = to
	return m.registry.save(record)
}
