//go:build !linux

package creel

import "github.com/creel/creel/internal/backend"

func backends(Options) map[string]backend.Backend { return nil }
