package creel

import (
	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/native"
)

func localBackends(options Options) map[string]backend.Backend {
	return map[string]backend.Backend{"native": native.New(options.KeepSpare), backend.Host: native.Host{}}
}
