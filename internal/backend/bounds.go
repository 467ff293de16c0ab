package backend

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

const (
	// defaultPids counts threads too, and is a quarter of the smallest usual pid_max.
	defaultPids = 8192
	// guestThreads are not counted against the limit that the user set.
	guestThreads = 8
)

// Bounds are the settings of which one value can be said to allow more than another.
// A limit of 0 is unset.
type Bounds struct {
	Access  string   `json:"workspaceAccess"`
	Network string   `json:"network"`
	Protect []string `json:"protect,omitempty"`

	Pids       int64                    `json:"pidsLimit,omitempty"`
	Memory     int64                    `json:"memory,omitempty"`
	MemorySwap int64                    `json:"memorySwap,omitempty"` // negative is no limit
	CPUs       float64                  `json:"cpus,omitempty"`
	Ulimits    map[string]config.Ulimit `json:"ulimits,omitempty"`

	// A backend sets those that it honours.
	RequireLandlock bool     `json:"requireLandlock,omitempty"`
	ReadOnlyRoot    bool     `json:"readOnlyRoot,omitempty"`
	CapDrop         []string `json:"capDrop,omitempty"`
	GPUs            string   `json:"gpus,omitempty"`
}

func boundsOf(request *Request) (Bounds, error) {
	docker := request.Config.Docker
	b := Bounds{
		Access: request.Access, Network: docker.Network.Value, Protect: request.Config.Protect.Value, Ulimits: map[string]config.Ulimit{},
		Pids: docker.PidsLimit.Value, Memory: docker.Memory.Value, MemorySwap: docker.MemorySwap.Value, CPUs: docker.CPUs.Value,
	}
	for name, limit := range docker.Ulimits {
		b.Ulimits[name] = limit.Value
	}
	if 0 < b.Pids && b.Pids < guestThreads {
		return b, fault.Input.Errorf("%d processes (%s) are too few for a sandbox", b.Pids, docker.PidsLimit.Source).WithFix("allow at least %d", guestThreads)
	}
	return b, nil
}

// Tasks is the limit on processes and threads, the guest's among them.
func (b Bounds) Tasks() int64 {
	if b.Pids > 0 {
		return b.Pids + guestThreads
	}
	return defaultPids
}

// MemoryOf is the limit on memory, which by default leaves the machine a quarter of its own.
func (b Bounds) MemoryOf(machine int64) int64 {
	if b.Memory == 0 && b.MemorySwap > 0 {
		return min(b.MemorySwap, machine/4*3)
	}
	return cmp.Or(b.Memory, machine/4*3)
}

func (b Bounds) within(wider Bounds) bool {
	rank := func(access string) int {
		return slices.Index([]string{AccessNone, AccessReadOnly, AccessReadWrite}, access)
	}
	// As unsigned numbers, -1 is the largest. One that is unset may be anything.
	lower := func(limit, allowed config.Ulimit) bool {
		return uint64(limit.Soft) <= uint64(allowed.Soft) && uint64(limit.Hard) <= uint64(allowed.Hard)
	}
	return maps.EqualFunc(b.Ulimits, wider.Ulimits, lower) && rank(b.Access) <= rank(wider.Access) && (b.Network == "none" || b.Network == wider.Network) && includes(b.Protect, wider.Protect) &&
		b.Tasks() <= wider.Tasks() && atMost(b.Memory, wider.Memory) && atMost(b.CPUs, wider.CPUs) &&
		(b.MemorySwap == wider.MemorySwap || b.MemorySwap > 0 && b.MemorySwap < wider.MemorySwap || wider.MemorySwap < 0) &&
		(b.RequireLandlock || !wider.RequireLandlock) && (b.ReadOnlyRoot || !wider.ReadOnlyRoot) &&
		(slices.Contains(b.CapDrop, "ALL") || includes(b.CapDrop, wider.CapDrop)) && (b.GPUs == "" || b.GPUs == wider.GPUs || wider.GPUs == "all")
}

func atMost[Number int64 | float64](limit, wider Number) bool {
	return wider == 0 || 0 < limit && limit <= wider
}

func includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
}

// Within reports whether a place made from this plan is allowed nothing, by its bounds and
// its configured mounts, that one made from wider would not be.
func (p *Plan) Within(wider *Plan) bool {
	if !p.Bounds.within(wider.Bounds) {
		return false
	}
	// More access moves the workspace, and takes the private one away.
	moves := func(m Mount) bool {
		return p.Bounds.Access != wider.Bounds.Access && (m.Role == RoleWorkspace || m.Role == RolePrivate && m.Source == p.HostWorkspace)
	}
	has := func(plan *Plan, test func(Mount) bool) bool { return slices.ContainsFunc(plan.Mounts, test) }
	for _, m := range p.Mounts {
		kept := has(wider, func(w Mount) bool {
			return w.Role == m.Role && w.Source == m.Source && w.Target == m.Target && (w.Identity == m.Identity || m.MayLag()) && w.Options == m.Options && (m.ReadOnly || !w.ReadOnly)
		})
		if !kept && !m.Found() && m.Role != RoleHidden && !moves(m) {
			return false
		}
	}
	for _, w := range wider.Mounts {
		var takesAway bool
		switch {
		case w.Found() || moves(w):
		case w.Role == RoleHidden:
			takesAway = has(p, func(m Mount) bool {
				return m.Role != RoleHidden && m.Source != w.Source && hostpath.Within(w.Source, m.Source)
			}) &&
				!has(p, func(m Mount) bool { return m.Role == RoleHidden && m.Source == w.Source })
		case !has(p, func(m Mount) bool { return m.Target == w.Target && m.Source == w.Source }):
			// A new mount covers what lay there.
			takesAway = has(p, func(m Mount) bool {
				return (m.Role == RoleWorkspace || m.Role == RoleBind) && hostpath.WithinAny(w.Target, m.Targets())
			})
		}
		if takesAway {
			return false
		}
	}
	return true
}

// engineRestrictions would leave a sandbox less confined than asked if they were
// passed over. The engine's other keys only add something.
var engineRestrictions = [...]string{"seccompProfile", "apparmorProfile"}

// WithoutEngine returns a note on each key that the named backend passes over for want of a container engine.
func WithoutEngine(docker config.Docker, name string) (notes []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(docker.EngineOnly)) {
		if slices.Contains(engineRestrictions[:], key) {
			return nil, fault.Policy.Errorf("the %s backend cannot enforce %s", name, docker.EngineOnly[key]).
				WithFix("take the key away, or use a container backend")
		}
		notes = append(notes, fmt.Sprintf("%s has no effect on the %s backend", docker.EngineOnly[key], name))
	}
	return notes, nil
}
