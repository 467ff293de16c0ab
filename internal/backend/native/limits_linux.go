package native

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/cgroup"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/confine"
)

func wantedLimits(bounds backend.Bounds) cgroup.Limits {
	return cgroup.Limits{Memory: bounds.MemoryOf(hostMemory()), MemoryAndSwap: bounds.MemorySwap, Pids: bounds.Tasks(), CPUs: bounds.CPUs}
}

func hostMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only on a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}

// applyLimits completes spec with what the cgroup could not hold, and returns
// what was obtained. It refuses if a limit that the user set was not.
func applyLimits(spec *confine.Spec, docker config.Docker, blank *blank) ([]backend.Protection, error) {
	want, group := blank.limits, blank.group
	// Temporary files are memory that no kill frees, so they must leave room.
	spec.ScratchBytes = min(cmp.Or(want.Memory, hostMemory()), hostMemory()) / 2
	held := group.Held

	processes := backend.Limit("processes", docker.PidsLimit, held.Pids > 0, fmt.Sprintf("%d, by cgroup", held.Pids))
	// Counted for each user namespace, but never for the host's root.
	if held.Pids == 0 && want.Pids > 0 && blank.Identity.HostUID != 0 {
		var current unix.Rlimit
		_ = unix.Getrlimit(unix.RLIMIT_NPROC, &current)
		count := min(uint64(want.Pids), current.Max)
		if i := slices.IndexFunc(spec.Rlimits, func(r confine.Rlimit) bool { return r.Resource == unix.RLIMIT_NPROC }); i >= 0 {
			count = min(count, spec.Rlimits[i].Soft)
		}
		spec.Rlimits = append(slices.Clone(spec.Rlimits), confine.Rlimit{Resource: unix.RLIMIT_NPROC, Soft: count, Hard: count})
		processes.Obtained, processes.Detail = true, fmt.Sprintf("%d, by rlimit", count)
	}
	var obtained []backend.Protection
	for _, l := range []struct {
		backend.Protection
		wanted, required bool
		why              string
	}{
		{processes, want.Pids > 0, docker.PidsLimit.Value > 0, group.WhyNot("pids")},
		{backend.Limit("memory", docker.Memory, held.Memory > 0, units.BytesSize(float64(held.Memory))+", by cgroup"), want.Memory > 0, docker.Memory.Value > 0, group.WhyNot("memory")},
		{backend.Limit("memory and swap", docker.MemorySwap, held.MemoryAndSwap > 0, units.BytesSize(float64(held.MemoryAndSwap))+", by cgroup"), docker.MemorySwap.Value > 0, docker.MemorySwap.Value > 0, group.WhyNot("swap", "memory")},
		{backend.Limit("cpus", docker.CPUs, held.CPUs > 0, fmt.Sprintf("%g, by cgroup", held.CPUs)), want.CPUs > 0, want.CPUs > 0, group.WhyNot("cpu")},
	} {
		if err := l.Unmet(l.wanted, l.required, l.why); err != nil {
			return nil, err
		}
		obtained = append(obtained, l.Protection)
	}
	return append(obtained, backend.Protection{
		Name: "temporary space", Obtained: true, Detail: units.BytesSize(float64(spec.ScratchBytes)) + ", half of the memory",
		SetBy: docker.Memory.Source, ChangeWith: docker.Memory.ChangeWith,
	}), nil
}
