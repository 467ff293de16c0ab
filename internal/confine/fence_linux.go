package confine

import (
	"fmt"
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

// KillFamily ends a process that adopts its children's orphans, and all that descend from it.
func (m Mark) KillFamily() error {
	for began := time.Now(); m.Alive(); time.Sleep(time.Millisecond) {
		if time.Since(began) > killPatience {
			return errStuck(m.PID)
		}
		_ = unix.Kill(m.PID, unix.SIGSTOP) // so that it starts no more; it may have ended
		family := m.descendants()
		if len(family) == 0 {
			family = []int{m.PID}
		}
		for _, pid := range family {
			_ = unix.Kill(pid, unix.SIGKILL) // likewise
		}
	}
	return nil
}

func (m Mark) descendants() []int {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && MarkOf(pid).Alive() {
			children[Parent(pid)] = append(children[Parent(pid)], pid)
		}
	}
	family := children[m.PID]
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}
