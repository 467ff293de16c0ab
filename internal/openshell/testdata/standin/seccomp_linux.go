package main

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// rule fails a call: always, or if its first argument passes the test against value.
type rule struct {
	call  uint32
	test  uint16
	value uint32
}

var rules = []rule{
	{call: unix.SYS_MEMFD_CREATE}, {call: unix.SYS_PTRACE}, {call: unix.SYS_SETNS},
	{call: unix.SYS_PIDFD_OPEN}, {call: unix.SYS_PIDFD_GETFD}, {call: unix.SYS_PIDFD_SEND_SIGNAL},
	{call: unix.SYS_MOUNT}, {call: unix.SYS_UMOUNT2}, {call: unix.SYS_PIVOT_ROOT}, {call: unix.SYS_OPEN_TREE}, {call: unix.SYS_MOVE_MOUNT},
	{call: unix.SYS_FSOPEN}, {call: unix.SYS_FSCONFIG}, {call: unix.SYS_FSMOUNT}, {call: unix.SYS_FSPICK}, {call: unix.SYS_MOUNT_SETATTR},
	{unix.SYS_CLONE, unix.BPF_JSET, unix.CLONE_NEWUSER}, {unix.SYS_UNSHARE, unix.BPF_JSET, unix.CLONE_NEWUSER},
	{unix.SYS_SECCOMP, unix.BPF_JEQ, unix.SECCOMP_SET_MODE_FILTER}, {unix.SYS_PRCTL, unix.BPF_JEQ, unix.PR_SET_SECCOMP},
}

// restrictSyscalls makes calls fail as they do in OpenShell. It is a likeness, not a
// defence, and so does not mind the calls of other architectures.
func restrictSyscalls() {
	const numberOffset, argumentOffset = 0, 16
	var filter []unix.SockFilter
	add := func(code uint16, value uint32, skipUnless uint8) {
		filter = append(filter, unix.SockFilter{Code: code, K: value, Jf: skipUnless})
	}
	// The flags of clone3 are out of a filter's sight. Without it, programs use clone.
	add(unix.BPF_LD|unix.BPF_ABS, numberOffset, 0)
	add(unix.BPF_JMP|unix.BPF_JEQ, unix.SYS_CLONE3, 1)
	add(unix.BPF_RET, unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS), 0)
	for _, r := range rules {
		add(unix.BPF_LD|unix.BPF_ABS, numberOffset, 0)
		if r.test == 0 {
			add(unix.BPF_JMP|unix.BPF_JEQ, r.call, 1)
		} else {
			add(unix.BPF_JMP|unix.BPF_JEQ, r.call, 3)
			add(unix.BPF_LD|unix.BPF_ABS, argumentOffset, 0)
			add(unix.BPF_JMP|r.test, r.value, 1)
		}
		add(unix.BPF_RET, unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM), 0)
	}
	add(unix.BPF_RET, unix.SECCOMP_RET_ALLOW, 0)

	// bwrap has set no_new_privs.
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		check(errno)
	}
}
