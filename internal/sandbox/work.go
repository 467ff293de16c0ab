package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
)

// notWork is what programs leave in a home by themselves, and can fetch or make again.
var notWork = strings.Fields(`.cache .npm .node-gyp .yarn/berry .bun/install/cache .local/share/pnpm/store
	go/pkg .config/go/telemetry .cargo/registry .cargo/git .cargo/.global-cache .rustup .gradle/caches .gradle/daemon .gradle/native
	.gradle/wrapper .m2/repository .m2/wrapper .nuget/packages
	.bash_history .ash_history .python_history .node_repl_history .lesshst .wget-hsts`)

// Effort is how hard Work looks.
type Effort int

// The values of Effort.
const (
	Glance   Effort = iota // stop at the first file in each folder, and ask nothing of the backend
	Measure                // find the sizes
	Thorough               // as before a deletion
)

// Work lists where a sandbox has files that exist nowhere else.
func (m *Manager) Work(ctx context.Context, record *Record, effort Effort) (works []backend.Work, failures error) {
	for _, work := range []backend.Work{{Kind: "workspace", Where: backend.PrivateWorkspace(record.Dir)}, {Kind: "home", Where: backend.PrivateHome(record.Dir)}} {
		if m.otherOwner(record.Dir) == "" && findWork(&work, effort > Glance) {
			works = append(works, work)
		}
	}
	for _, place := range append(slices.Clone(record.Retired), Retired{record.Backend, record.Handle}) {
		if b := m.backends[place.Backend]; b != nil && effort > Glance {
			work, err := b.Work(ctx, place.Handle, effort == Thorough)
			if failures = errors.Join(failures, err); work.Where != "" {
				works = append(works, work)
			}
		}
	}
	return works, failures
}

// findWork takes whatever it cannot look into for work.
func findWork(work *backend.Work, measure bool) (found bool) {
	inHome := work.Kind == "home"
	_ = filepath.WalkDir(work.Where, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			info, err = entry.Info()
		}
		switch name := strings.TrimPrefix(path, work.Where+"/"); {
		case inHome && slices.Contains(notWork, name):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case err != nil:
			found = found || !os.IsNotExist(err)
		case info == nil:
		case inHome && (info.Size() == 0 || !info.Mode().IsRegular()): // as Creel makes to show toolchains there
		default:
			found, work.Bytes = true, work.Bytes+info.Size()
		}
		if found && !measure {
			work.Bytes = 0
			return fs.SkipAll
		}
		return nil
	})
	return found
}
