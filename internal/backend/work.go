package backend

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// notWork is what programs leave in a home by themselves, and can fetch or make again.
var notWork = strings.Fields(`.cache .npm .node-gyp .yarn/berry .bun/install/cache .local/share/pnpm/store
	go/pkg .config/go/telemetry .cargo/registry .cargo/git .cargo/.global-cache .rustup .gradle/caches .gradle/daemon .gradle/native
	.gradle/wrapper .m2/repository .m2/wrapper .nuget/packages
	.bash_history .ash_history .python_history .node_repl_history .lesshst .wget-hsts`)

// Find looks in the folder at Where, for sizes too if it is to measure. It takes whatever it cannot look into for work.
func (work *Work) Find(measure bool) (found bool) {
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
