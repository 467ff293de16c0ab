package creel

import (
	"embed"
	"path/filepath"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/container"
	"github.com/creel/creel/internal/backend/remote"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/guestprogram"
)

// guestSource is all that cmd/creel-guest is compiled from, for a program that has none beside it.
//
//go:embed go.mod go.sum cmd/creel-guest internal/guest internal/wire internal/confine internal/cgroup internal/patch
//go:embed internal/fault internal/hostpath internal/boundedjson internal/socket internal/tree internal/watcher
//go:embed internal/backend/*.go internal/backend/native internal/backend/site internal/backend/attendant internal/config internal/json5
//go:embed internal/toolchain internal/gitrepo internal/skill internal/engine internal/spelling internal/plaintext internal/progress
//go:embed internal/statefile internal/statedir internal/regularfile
var guestSource embed.FS

func (r *Runtime) backends(options Options) map[string]backend.Backend {
	stateDir := r.state.Own
	all, guests := localBackends(options), guestprogram.NewCache(filepath.Join(stateDir, "guest"), guestSource)
	for _, kind := range []string{engine.Docker, engine.Podman} {
		all[kind] = container.New(kind, stateDir, guests)
	}
	host := remote.Host{
		StateDir: stateDir, Guests: guests, Config: r.loadConfig, Env: ThisProcess().Env,
		Writable: func() ([]string, error) { return r.sandboxes.Writable() },
	}
	all[remote.SSH], all[remote.OpenShell] = remote.NewSSH(host), remote.NewOpenShell(host)
	return all
}
