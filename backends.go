package creel

import (
	"embed"
	"path/filepath"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/container"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/guestprogram"
)

// guestSource is all that cmd/creel-guest is compiled from, for a program that has none beside it.
//
//go:embed go.mod go.sum cmd/creel-guest internal/guest internal/wire internal/confine internal/cgroup internal/patch
//go:embed internal/fault internal/hostpath internal/boundedjson internal/socket
var guestSource embed.FS

func backends(stateDir string, options Options) map[string]backend.Backend {
	all, guests := localBackends(options), guestprogram.NewCache(filepath.Join(stateDir, "guest"), guestSource)
	for _, kind := range []string{engine.Docker, engine.Podman} {
		all[kind] = container.New(kind, stateDir, guests)
	}
	return all
}
