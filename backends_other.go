//go:build !linux

package creel

import "github.com/creel/creel/internal/backend"

func localBackends(Options) map[string]backend.Backend { return map[string]backend.Backend{} }
