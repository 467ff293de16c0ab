package confine

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileAccess is what a rule may grant on something that is not a folder.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

// LandlockVersion returns the kernel's Landlock ABI, or 0 if it has none.
func LandlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// landlockRights returns all that a version of Landlock can restrict, but for the
// network, which the namespace takes care of.
func landlockRights(version int) unix.LandlockRulesetAttr {
	rights := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if version >= 3 {
		rights.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version >= 5 {
		rights.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if version >= 6 {
		rights.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if version >= SocketLandlock {
		rights.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	return rights
}

// Beneath calls do on a thread that can open nothing outside the folders, whatever
// links are swapped in meanwhile. Without Landlock it only calls do.
func Beneath(folders []string, do func()) error {
	var fds []int
	for _, folder := range folders {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: folder, Err: err}
		}
		defer unix.Close(fd)
		fds = append(fds, fd)
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err == nil {
			err = restrictPaths(nil, fds)
		}
		if err == nil {
			do()
		}
		done <- err
	}()
	return <-done
}

// restrictPaths lets this thread read what is beneath readable and change what is
// beneath writable, and nothing else, even through a descriptor that leaked in.
func restrictPaths(readable, writable []int) error {
	version := LandlockVersion()
	if version < MinLandlock {
		return nil // the caller of Start has decided to do without
	}
	rights := landlockRights(version)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rights)), unsafe.Sizeof(rights), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(ruleset))
	allow := func(fds []int, access uint64) {
		for _, fd := range fds {
			rule := unix.LandlockPathBeneathAttr{Parent_fd: int32(fd), Allowed_access: access}
			if fileType(fd) != unix.S_IFDIR {
				rule.Allowed_access &= fileAccess
			}
			// Sockets that the sandbox makes need no rule. The host's need a mount each.
			if fileType(fd) != unix.S_IFSOCK {
				rule.Allowed_access &^= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
			}
			if errno == 0 {
				_, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
			}
			if errno == unix.EBADFD {
				errno = 0 // a memfd, which takes no rule and needs none
			}
		}
	}
	allow(readable, readAccess)
	allow(writable, rights.Handled_access_fs)
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	}
	if errno != 0 {
		return os.NewSyscallError("applying Landlock", errno)
	}
	return nil
}
