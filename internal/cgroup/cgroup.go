// Package cgroup limits a sandbox's memory, CPU time and process count with
// Linux control groups of either version, as far as the machine allows.
//
// Create makes a group and says what it holds, Entry lets a new process in,
// and Remove clears it away.
package cgroup

// Limits caps a group of processes as a whole. Zero is no limit.
type Limits struct {
	// Memory is in bytes.
	Memory int64
	// MemoryAndSwap caps the two together. With Memory set, zero allows no
	// swap beyond it, and a negative value allows any amount.
	MemoryAndSwap int64
	// Pids counts threads as well as processes.
	Pids int64
	// CPUs is CPU time as a number of cores.
	CPUs float64
}

// Group is one sandbox's cgroup in each hierarchy that limits it.
type Group struct {
	// Dirs is all that Remove and OOMKills need, so it is what to save.
	Dirs []string
	// Held is what is really enforced. It equals the limits asked for when all
	// of them hold, and is lower where a cap on the caller had to be carried
	// over. Where memory is capped but swap cannot be, MemoryAndSwap is -1.
	Held Limits
	// Why tells a person why the rest is not enforced, and how to mend that.
	Why string

	unified string            // the one of Dirs that is in the v2 hierarchy, if any
	reasons map[string]string // the parts of Why, by limit
}

// WhyNot is the part of Why that concerns the given limits: "memory", "swap",
// "pids" or "cpu". It gives the first that has a reason.
func (g *Group) WhyNot(limits ...string) string {
	for _, limit := range limits {
		if reason := g.reasons[limit]; reason != "" {
			return reason
		}
	}
	return g.Why
}

// The controllers, by the kernel's names.
const (
	memory = "memory"
	pids   = "pids"
	cpu    = "cpu"
)

// normal makes a total below the memory limit, or without one, cap memory too.
func (l Limits) normal() Limits {
	if l.MemoryAndSwap > 0 {
		l.Memory = tighter(l.Memory, l.MemoryAndSwap)
	}
	return l
}

// swap returns the bytes of swap allowed, or -1 for any amount.
func (l Limits) swap() int64 {
	if l.Memory <= 0 || l.MemoryAndSwap < 0 {
		return -1
	}
	return max(l.MemoryAndSwap-l.Memory, 0)
}

func (l Limits) controllers() []string {
	var names []string
	if l.Memory > 0 {
		names = append(names, memory)
	}
	if l.Pids > 0 {
		names = append(names, pids)
	}
	if l.CPUs > 0 {
		names = append(names, cpu)
	}
	return names
}

// tighter returns the lower of two limits, of which zero or less is none.
func tighter[T int64 | float64](a, b T) T {
	if a <= 0 || (b > 0 && b < a) {
		return max(b, 0)
	}
	return a
}
