package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/creel/creel/internal/backend"
)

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
		if m.otherOwner(record.Dir) == "" && work.Find(effort > Glance) {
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
