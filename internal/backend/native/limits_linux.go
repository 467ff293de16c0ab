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
	"github.com/creel/creel/internal/fault"
)

const (
	// defaultPids counts threads too, and is a quarter of the smallest usual pid_max.
	defaultPids = 8192
	// guestThreads are not counted against the limit that the user set.
	guestThreads = 8
)

// wantedLimits fills in the defaults, which leave the host a quarter of its memory.
func wantedLimits(s settings) cgroup.Limits {
	limits := cgroup.Limits{
		Memory: max(0, cmp.Or(s.Memory, hostMemory()/4*3)), MemoryAndSwap: s.MemorySwap,
		Pids: max(0, cmp.Or(s.Pids, defaultPids)), CPUs: max(0, s.CPUs),
	}
	if s.Pids > 0 {
		limits.Pids += guestThreads
	}
	return limits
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

	processes := limit("processes", docker.PidsLimit, held.Pids > 0, fmt.Sprintf("%d, by cgroup", held.Pids))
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
		{limit("memory", docker.Memory, held.Memory > 0, units.BytesSize(float64(held.Memory))+", by cgroup"), want.Memory > 0, docker.Memory.Value > 0, group.WhyNot("memory")},
		{limit("memory and swap", docker.MemorySwap, held.MemoryAndSwap > 0, units.BytesSize(float64(held.MemoryAndSwap))+", by cgroup"), docker.MemorySwap.Value > 0, docker.MemorySwap.Value > 0, group.WhyNot("swap", "memory")},
		{limit("cpus", docker.CPUs, held.CPUs > 0, fmt.Sprintf("%g, by cgroup", held.CPUs)), want.CPUs > 0, want.CPUs > 0, group.WhyNot("cpu")},
	} {
		switch {
		case l.Obtained:
		case l.required:
			return nil, fault.Policy.Errorf("the limit on %s (%s) cannot be enforced here, so nothing was run", l.Name, l.SetBy).
				WithFix("%s; or take the limit away with `creel config unset %s`", l.why, l.ChangeWith)
		case l.wanted:
			l.Detail = "no limit: " + l.why
		default:
			l.Detail = backend.NoLimitSet
		}
		obtained = append(obtained, l.Protection)
	}
	return append(obtained, backend.Protection{
		Name: "temporary space", Obtained: true, Detail: units.BytesSize(float64(spec.ScratchBytes)) + ", half of the memory",
		SetBy: docker.Memory.Source, ChangeWith: docker.Memory.ChangeWith,
	}), nil
}

func limit[T any](name string, setting config.Setting[T], obtained bool, detail string) backend.Protection {
	return backend.Protection{Name: name, Obtained: obtained, Detail: detail, SetBy: setting.Source, ChangeWith: setting.ChangeWith}
}
