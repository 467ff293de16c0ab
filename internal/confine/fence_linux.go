package confine

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Fence is what can still be had on a machine that allows no namespaces.
type Fence struct {
	// Readable and Writable are all that Landlock leaves in reach, where there is Landlock.
	Readable, Writable []string
	Seccomp            bool
	Umask              int
	// Brand becomes the hard limit on file locks, which Linux ignores and no process can raise.
	// It tells the sandbox's processes from the machine's others once their guest has been killed.
	Brand uint64
}

// NewBrand returns one that no other sandbox has, or 0 if this process has a limit already.
func NewBrand() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) != nil || limit.Max != unix.RLIM_INFINITY {
		return 0
	}
	return 1<<62 + rand.Uint64N(1<<61)
}

// Raise confines a thread that must execute a program next.
func (f *Fence) Raise() error {
	open := func(paths []string) (fds []int) {
		for _, path := range paths {
			// What cannot be opened stays out of reach, and a link leads to what has a rule of its own or none.
			if fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil && fileType(fd) != unix.S_IFLNK {
				fds = append(fds, fd)
			}
		}
		return fds
	}
	if f.Brand != 0 {
		if err := unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: f.Brand, Max: f.Brand}); err != nil {
			return os.NewSyscallError("setrlimit", err)
		}
	}
	unix.Umask(f.Umask)
	isRoot := unix.Geteuid() == 0
	if isRoot {
		_ = emptyBoundingSet() // a root that may not has few capabilities to get back
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}
	if err := restrictPaths(open(f.Readable), open(f.Writable)); err != nil || !f.Seccomp {
		return err
	}
	return restrictSyscalls(isRoot)
}

// KillFamily ends a process that adopts its children's orphans, all that descend from it, and all that have its brand.
func (m Mark) KillFamily(brand uint64) error {
	for began := time.Now(); brand != 0 || m.Alive(); time.Sleep(time.Millisecond) {
		family := m.family(brand)
		if len(family) == 0 && !m.Alive() {
			break
		} else if len(family) == 0 {
			family = []int{m.PID}
		}
		if time.Since(began) > killPatience {
			return errStuck(family[0])
		}
		for _, pid := range family {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have ended
		}
	}
	return nil
}

// family leaves out the marked process itself, which it stops from starting more.
func (m Mark) family(brand uint64) (family []int) {
	first := 0
	if m.Alive() {
		first = m.PID
		_ = unix.Kill(first, unix.SIGSTOP) // it may have ended
	}
	entries, _ := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		var limit unix.Rlimit
		switch pid, err := strconv.Atoi(entry.Name()); {
		case err != nil || pid == first || !MarkOf(pid).Alive():
		case brand != 0 && unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Max == brand:
			family = append(family, pid)
		case first != 0:
			children[Parent(pid)] = append(children[Parent(pid)], pid)
		}
	}
	family = append(family, children[first]...)
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}
