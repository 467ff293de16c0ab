package creel

import (
	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/attendant"
	"github.com/creel/creel/internal/backend/native"
)

// A static build of this program serves as the guest on other machines too.
func init() { attendant.TakeOver() }

func localBackends(options Options) map[string]backend.Backend {
	return map[string]backend.Backend{"native": native.New(options.KeepSpare), backend.Host: native.Host{}}
}
