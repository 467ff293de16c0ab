package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// limitV1 nests the group in the process's own, whose caps so keep applying.
func (g *Group) limitV1(own place, name, controller string, want Limits) error {
	dir := filepath.Join(own.dir, name)
	if err := g.mkdir(dir); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("this machine uses cgroup v1, where only root may write %s; boot it with systemd.unified_cgroup_hierarchy=1", own.dir)
	} else if errors.Is(err, unix.EROFS) {
		return fmt.Errorf("%s is read-only; in a container, set the limit on the container itself", own.dir)
	} else if err != nil {
		return err
	}
	switch controller {
	case memory:
		return g.limitMemoryV1(dir, want)
	case cpu:
		return g.limitCPUV1(own, dir, want.CPUs)
	default:
		return g.limitPids(dir, want.Pids)
	}
}

func (g *Group) limitMemoryV1(dir string, want Limits) error {
	// This is inherited, and would leave a command at its limit hung for good.
	if counter(dir, "memory.oom_control", "oom_kill_disable") != 0 {
		if err := write(dir, "memory.oom_control", 0); err != nil {
			return err
		}
	}
	// Memory comes first, because the total may never be below it.
	if err := write(dir, "memory.limit_in_bytes", want.Memory); err != nil {
		return err
	}
	g.Held.Memory = want.Memory
	var err error
	if swap := want.swap(); swap >= 0 {
		err = write(dir, "memory.memsw.limit_in_bytes", want.Memory+swap)
	}
	g.holdSwap(want, err)
	return nil
}

func (g *Group) limitCPUV1(own place, dir string, cpus float64) error {
	err := write(dir, "cpu.cfs_quota_us", quota(cpus))
	if errors.Is(err, unix.EINVAL) {
		// Version 1 refuses a quota above an ancestor's, which then does the job.
		for above := range own.upward() {
			limit := cores(number(words(above, "cpu.cfs_quota_us"), 0), number(words(above, "cpu.cfs_period_us"), 0))
			if limit > 0 && limit <= cpus {
				cpus, err = limit, nil
				break
			}
		}
	}
	if err == nil {
		g.Held.CPUs = cpus
	}
	return err
}
