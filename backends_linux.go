package creel

import (
	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/native"
)

func backends() map[string]backend.Backend {
	return map[string]backend.Backend{"native": native.Backend{}}
}
