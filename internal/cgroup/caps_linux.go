package cgroup

import "slices"

// caps are the limits on the v2 cgroups between the caller and the parent of a
// new group. The group lies outside those cgroups, so it takes their limits on.
type caps struct {
	bytesAndPids map[string]int64 // by file name
	cpus         float64
}

// carried lists the files whose cap is one number.
var carried = []string{"memory.max", "memory.high", "memory.swap.max", "pids.max"}

// uncarried lists the files that, unless empty, hold a cap that is not copied.
var uncarried = []string{"cpuset.cpus", "cpuset.mems", "io.max"}

// with returns the tighter of c and dir's own caps.
func (c caps) with(dir string) caps {
	merged := caps{bytesAndPids: map[string]int64{}}
	for _, name := range carried {
		limit := number(words(dir, name), 0)
		if old, ok := c.bytesAndPids[name]; ok && (limit < 0 || old < limit) {
			limit = old
		}
		if limit >= 0 {
			merged.bytesAndPids[name] = limit
		}
	}
	cpuMax := words(dir, "cpu.max")
	merged.cpus = tighter(c.cpus, cores(number(cpuMax, 0), number(cpuMax, 1)))
	return merged
}

// binds reports whether dir has a cap that a group outside it would escape.
func binds(dir string) bool {
	return slices.ContainsFunc(uncarried, func(name string) bool { return len(words(dir, name)) > 0 })
}

// write cannot lack a file: a controller that caps a cgroup is enabled in all
// that lie above it.
func (c caps) write(dir string) error {
	for name, limit := range c.bytesAndPids {
		if err := write(dir, name, limit); err != nil {
			return err
		}
	}
	if c.cpus > 0 {
		return write(dir, "cpu.max", quota(c.cpus))
	}
	return nil
}

func (c caps) clamp(want Limits) Limits {
	got := Limits{
		Memory:        tighter(want.Memory, c.bytesAndPids["memory.max"]),
		MemoryAndSwap: want.MemoryAndSwap,
		Pids:          tighter(want.Pids, c.bytesAndPids["pids.max"]),
		CPUs:          tighter(want.CPUs, c.cpus),
	}
	swap := want.swap()
	if limit, ok := c.bytesAndPids["memory.swap.max"]; ok && (swap < 0 || limit < swap) {
		swap = limit
	}
	if want.MemoryAndSwap != 0 && swap >= 0 {
		got.MemoryAndSwap = got.Memory + swap
	}
	return got
}
