package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// leaf takes in the processes of a cgroup that is about to become a parent.
// It lacks the prefix, so Remove never takes it for a sandbox's.
const leaf = "creel.host"

func (g *Group) limitV2(own place, name string, controllers []string, want Limits) {
	if own.dir == "" {
		g.explain(errors.New("no cgroup hierarchy with that controller is mounted"), controllers...)
		return
	}
	if !canCloneInto() {
		g.explain(errors.New("starting a process in a cgroup takes Linux 5.7, and a clone3 that seccomp does not block"), controllers...)
		return
	}
	host := thisHost()
	parent := host.chooseParent(own, controllers)
	if lacking := without(controllers, parent.offers); len(lacking) > 0 {
		g.explain(host.obstacle(own, parent, lacking), lacking...)
	}
	if len(parent.offers) == 0 {
		return
	}
	dir := filepath.Join(parent.dir, name)
	err := enable(parent.dir, parent.toEnable)
	if err == nil {
		err = g.mkdir(dir)
	}
	if err == nil {
		// The caller's caps go in first: without them the group must not be used.
		if err = parent.skipped.write(dir); err != nil {
			g.Dirs = g.Dirs[:len(g.Dirs)-1]
			err = errors.Join(err, unix.Rmdir(dir))
		}
	}
	if err != nil {
		g.explain(err, parent.offers...)
		return
	}
	g.unified = dir
	want = parent.skipped.clamp(want)
	for _, controller := range parent.offers {
		if err := g.limitControllerV2(dir, controller, want); err != nil {
			g.explain(err, controller)
		}
	}
}

func (g *Group) limitControllerV2(dir, controller string, want Limits) error {
	switch controller {
	case memory:
		if err := write(dir, "memory.max", want.Memory); err != nil {
			return err
		}
		g.Held.Memory = want.Memory
		var err error
		if swap := want.swap(); swap >= 0 {
			err = write(dir, "memory.swap.max", swap)
		}
		g.holdSwap(want, err)
		return nil
	case cpu:
		if err := write(dir, "cpu.max", quota(want.CPUs)); err != nil {
			return err
		}
		g.Held.CPUs = want.CPUs
		return nil
	default:
		return g.limitPids(dir, want.Pids)
	}
}

// enable gives controllers to the children of a cgroup that is ours to manage.
// Its processes move to a leaf first. The kernel would refuse memory while any
// remain, and would accept pids and cpu but then let no process into a child.
func enable(dir string, controllers []string) error {
	if len(controllers) == 0 {
		return nil
	}
	const rounds = 10 // processes may fork while they are being moved
	for range rounds {
		members := words(dir, "cgroup.procs")
		if len(members) == 0 {
			return write(dir, "cgroup.subtree_control", "+"+strings.Join(controllers, " +"))
		}
		if slices.Contains(members, "0") {
			return fmt.Errorf("%s holds processes of another pid namespace", dir)
		}
		if err := os.Mkdir(filepath.Join(dir, leaf), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		for _, pid := range members {
			if err := write(filepath.Join(dir, leaf), "cgroup.procs", pid); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return fmt.Errorf("new processes keep appearing in %s", dir)
}

// canCloneInto makes a clone3 call that cannot succeed. A kernel that knows
// CLONE_INTO_CGROUP objects to the descriptor; others, to the call or its size.
func canCloneInto() bool {
	args := [11]uint64{0: unix.CLONE_INTO_CGROUP, 10: math.MaxUint64} // flags and cgroup of struct clone_args
	_, _, errno := unix.RawSyscall(unix.SYS_CLONE3, uintptr(unsafe.Pointer(&args)), unsafe.Sizeof(args), 0)
	return errno == unix.EINVAL
}
