package confine

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// forbidden calls reach parts of the kernel that namespaces do not divide, or that
// would let the sandbox rearrange its own confinement.
var forbidden = [...]uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
	unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
	unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE,
	unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD, unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF,
}

// absent calls keep their arguments where a filter cannot see them. Programs fall
// back to older ones when the kernel seems not to have them.
var absent = [...]uint32{unix.SYS_CLONE3, unix.SYS_OPENAT2, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}

const (
	// lastReviewed is the newest call that the lists above were checked against.
	lastReviewed = unix.SYS_OPEN_TREE_ATTR

	namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
)

// modeCall is a call that sets a file's mode. flags, if not negative, is the
// argument that says whether it does.
type modeCall struct {
	number      uint32
	mode, flags int
}

type program = []unix.SockFilter

// syscallFilter builds the seccomp program. With noSetID no file can be made
// setuid or setgid, which matters where the sandbox's files are root's on the host.
func syscallFilter(noSetID bool) program {
	allow, deny, missing := ret(unix.SECCOMP_RET_ALLOW), fail(unix.EPERM), fail(unix.ENOSYS)
	const numberOffset, archOffset = 0, 4
	// Another architecture's calls have other numbers, and would pass every check.
	p := slices.Concat(
		load(archOffset), unless(unix.BPF_JEQ, auditArch, ret(unix.SECCOMP_RET_KILL_PROCESS)),
		load(numberOffset), when(unix.BPF_JGT, lastReviewed, missing))
	on := func(number uint32, body ...program) {
		p = append(p, when(unix.BPF_JEQ, number, slices.Concat(body...))...)
	}
	if noSetID {
		for _, call := range append(legacyModeCalls[:],
			modeCall{unix.SYS_OPENAT, 3, 2}, modeCall{unix.SYS_MKNODAT, 2, -1},
			modeCall{unix.SYS_FCHMOD, 1, -1}, modeCall{unix.SYS_FCHMODAT, 2, -1}, modeCall{unix.SYS_FCHMODAT2, 2, -1}) {
			var creates program
			if call.flags >= 0 {
				creates = slices.Concat(argument(call.flags), unless(unix.BPF_JSET, unix.O_CREAT|unix.O_TMPFILE&^unix.O_DIRECTORY, allow))
			}
			on(call.number, creates, argument(call.mode), when(unix.BPF_JSET, unix.S_ISUID|unix.S_ISGID, deny), allow)
		}
	}
	on(unix.SYS_IOCTL, argument(1), when(unix.BPF_JEQ, unix.TIOCSTI, deny), when(unix.BPF_JEQ, unix.TIOCLINUX, deny), allow)
	on(unix.SYS_CLONE, argument(0), when(unix.BPF_JSET, namespaceFlags, deny), allow)
	on(unix.SYS_UNSHARE, argument(0), when(unix.BPF_JSET, namespaceFlags|unix.CLONE_NEWTIME, deny), allow)
	// Other families, vsock above all, do not stop at the network namespace.
	on(unix.SYS_SOCKET, argument(0),
		when(unix.BPF_JEQ, unix.AF_UNIX, allow), when(unix.BPF_JEQ, unix.AF_INET, allow),
		when(unix.BPF_JEQ, unix.AF_INET6, allow), when(unix.BPF_JEQ, unix.AF_NETLINK, allow), fail(unix.EAFNOSUPPORT))
	for _, number := range forbidden {
		on(number, deny)
	}
	for _, number := range absent {
		on(number, missing)
	}
	return append(p, allow...)
}

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the low half of one, which is all that these calls look at.
func argument(index int) program { return load(uint32(16 + 8*index)) }

func ret(action uint32) program     { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
func fail(errno unix.Errno) program { return ret(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func when(test uint16, value uint32, body program) program {
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

func unless(test uint16, value uint32, body program) program {
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(len(body))}}, body...)
}

func restrictSyscalls(noSetID bool) error {
	filter := syscallFilter(noSetID)
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Before Linux 5.16 a filter also turned on a costly mitigation, unless told not to.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&header)))
	if errno == unix.EINVAL { // before Linux 4.17, and in gVisor, there is no such flag
		_, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header)))
	}
	if errno != 0 {
		return os.NewSyscallError("applying seccomp", errno)
	}
	return nil
}
