package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"
)

const setupName = "creel-setup"

// The descriptors that Prepare gives to Setup. Those below them are held for
// Spec.Keep, and the cgroups' tasks files follow.
const (
	controlFD = 5 + iota
	programFD
	firstTasksFD
)

// refusal is what Setup sends back if it fails.
type refusal struct {
	Message string
	Errno   unix.Errno
}

// Setup takes over the process if Prepare made it, and otherwise returns. Call it
// from an init function: that runs on the main thread, and before the rest of the
// program has cost anything.
func Setup() {
	switch os.Args[0] {
	case idleName:
		time.Sleep(time.Minute)
		os.Exit(1)
	case setupName:
		NameProcess(setupName)
		err := setUp()
		errno, _ := errors.AsType[unix.Errno](err)
		_ = json.NewEncoder(os.NewFile(controlFD, "control")).Encode(refusal{Message: err.Error(), Errno: errno})
		os.Exit(1)
	}
}

// NameProcess sets the name under which ps and top list this process. One that was
// started by its descriptor has a number for a name.
func NameProcess(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// setUp returns only if it fails.
func setUp() error {
	runtime.LockOSThread() // restrictions fall on this thread, which alone survives execve

	// A thread that moves itself skips the RCU wait that moving a process costs.
	tasks, _ := strconv.Atoi(os.Args[1])
	for i := range tasks {
		if _, err := unix.Write(firstTasksFD+i, []byte("0")); err != nil {
			return fmt.Errorf("joining the cgroup: %w", err)
		}
	}
	// Short of memory, the host should lose a sandbox's process before its own.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0) // it may be higher already
	if err := unix.Unshare(unix.CLONE_NEWCGROUP | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS); err != nil {
		return fmt.Errorf("making the namespaces: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raising the loopback interface: %w", err)
	}
	if err := emptyBoundingSet(); err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}

	// All above can be done ahead of need.
	o, files, err := receiveOrder(controlFD)
	if err != nil {
		return err
	}
	spec, id := o.Spec, o.Identity
	for i := range spec.Keep {
		if err := unix.Dup3(files[i], 2+i, 0); err != nil {
			return err
		}
	}
	files = files[len(spec.Keep):]
	if err := unix.Sethostname([]byte(spec.Hostname)); err != nil {
		return fmt.Errorf("setting the host name: %w", err)
	}
	// Only now, so that it sees the host's mounts as they are, and never held one.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("making the namespaces: %w", err)
	}
	trees := make([]int, len(spec.Mounts))
	for i, m := range spec.Mounts {
		switch {
		case m.Kind != Bind:
		case id.leavesRoot():
			trees[i], files = files[0], files[1:]
		default:
			if trees[i], err = openTree(m, id); err != nil {
				return err
			}
		}
	}
	unix.Umask(0)
	writable, err := buildRoot(spec, id, trees)
	if err != nil {
		return err
	}
	unix.Umask(spec.Umask)
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	for _, limit := range spec.Rlimits {
		// Through syscall, or Exec would put back the limit on open files.
		if err := syscall.Setrlimit(limit.Resource, &syscall.Rlimit{Cur: limit.Soft, Max: limit.Hard}); err != nil {
			return fmt.Errorf("setting resource limit %d to %d:%d: %v", limit.Resource, limit.Soft, limit.Hard, err) //nolint:errorlint // its EPERM is not the namespace's
		}
	}

	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}
	if err := restrictPaths([]int{root, programFD}, writable); err != nil {
		return err
	}
	if err := restrictSyscalls(id.ForRoot); err != nil {
		return err
	}
	// One descriptor of a host's folder would undo the new root (CVE-2024-21626).
	// This includes control, whose closing tells the parent that all went well.
	if err := unix.CloseRange(controlFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	err = syscall.Exec(descriptorPath(programFD), spec.Argv, spec.Env)
	return fmt.Errorf("starting the guest: %w", err)
}

func descriptorPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return err
	}
	// As in a container, any port may be used. Where /proc/sys is read-only, those
	// from 1024 still can.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return nil
}

// emptyBoundingSet bounds what execve can give, and leaves what this process has.
func emptyBoundingSet() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			return nil // past the kernel's last
		} else if err != nil {
			return err
		}
	}
}

func dropPrivileges() error {
	var none [2]unix.CapUserData // this empties the ambient set too
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}
