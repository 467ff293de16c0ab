//go:build !linux

package creel

import "github.com/creel/creel/internal/backend"

func backends() map[string]backend.Backend { return nil }
