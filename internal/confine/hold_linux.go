package confine

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/hostpath"
)

// Hold mounts each path of the running sandbox onto itself, unless that has been
// done. The kernel drops such a mount when the host replaces the file, so it must
// be possible at any time. Paths that do not exist are passed over.
func (p *Process) Hold(holds []Hold) error {
	root, err := unix.Open(fmt.Sprintf("/proc/%d/root", p.Mark.PID), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("reaching the sandbox's root: %w", err)
	}
	defer unix.Close(root)
	var missing []rebind
	for _, hold := range holds {
		switch exists, mounted, readOnly := lookAt(root, hold.Path); {
		case hold.Anchor && !mounted:
			return fmt.Errorf("the mount at %s has been moved or removed", hold.Path)
		case hold.Anchor, !exists, readOnly, mounted && !hold.ReadOnly:
			continue
		}
		path, err := unix.BytePtrFromString(hold.Path)
		if err != nil {
			return err
		}
		r := rebind{path: path, attributes: unix.MountAttr{Propagation: unix.MS_PRIVATE}}
		if hold.ReadOnly {
			r.attributes.Attr_set = unix.MOUNT_ATTR_RDONLY
		}
		missing = append(missing, r)
	}
	if len(missing) == 0 {
		return nil
	}
	namespaces := uintptr(unix.CLONE_NEWNS)
	if hostpath.Identity(fmt.Sprintf("/proc/%d/ns/user", p.Mark.PID)) != hostpath.Identity("/proc/self/ns/user") {
		namespaces |= unix.CLONE_NEWUSER
	}
	return p.withPidfd(func(pidfd int) error { return rebindInside(pidfd, namespaces, missing) })
}

func lookAt(root int, path string) (exists, mounted, readOnly bool) {
	fd, err := openPath(root, path)
	if err != nil {
		return !errors.Is(err, unix.ENOENT), false, false
	}
	defer unix.Close(fd)
	var stat unix.Statx_t
	var fs unix.Statfs_t
	mounted = unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	return true, mounted, unix.Fstatfs(fd, &fs) == nil && fs.Flags&unix.ST_RDONLY != 0
}

type rebind struct {
	path       *byte
	attributes unix.MountAttr
}

// rebindInside does the mounts from a forked child. The guest has no privilege to
// do them, and only a process with one thread may enter its user namespace, where
// its owner has them all.
func rebindInside(pidfd int, namespaces uintptr, rebinds []rebind) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The child has no Go runtime to handle a signal with.
	var all, before unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return err
	}
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_SYMLINKS}
	pid, errno := forkAndRebind(uintptr(pidfd), namespaces, rebinds, how, new(byte))
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil); err != nil || errno != 0 {
		return errors.Join(err, errno)
	}
	var status unix.WaitStatus
	_, err := unix.Wait4(int(pid), &status, unix.WALL, nil)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(int(pid), &status, unix.WALL, nil)
	}
	if err == nil && status != 0 {
		err = unix.Errno(status.ExitStatus())
	}
	return err
}

// forkAndRebind makes only raw system calls in the child, whose exit code is the
// first errno. It must not allocate or grow its stack.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkAndRebind(pidfd, namespaces uintptr, rebinds []rebind, how *unix.OpenHow, empty *byte) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, 0, 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	_, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, pidfd, namespaces, 0, 0, 0, 0)
	for i := 0; i < len(rebinds) && errno == 0; i++ {
		// Opened one by one, since a path may lead through the mount before it.
		var point, tree uintptr
		point, _, errno = syscall.RawSyscall6(unix.SYS_OPENAT2, 0, uintptr(unsafe.Pointer(rebinds[i].path)), uintptr(unsafe.Pointer(how)), unix.SizeofOpenHow, 0, 0)
		if errno == 0 {
			tree, _, errno = syscall.RawSyscall6(unix.SYS_OPEN_TREE, point, uintptr(unsafe.Pointer(empty)), cloneFlags, 0, 0, 0)
		}
		if errno == 0 {
			_, _, errno = syscall.RawSyscall6(unix.SYS_MOUNT_SETATTR, tree, uintptr(unsafe.Pointer(empty)), unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
				uintptr(unsafe.Pointer(&rebinds[i].attributes)), unsafe.Sizeof(rebinds[i].attributes), 0)
		}
		if errno == 0 {
			_, _, errno = syscall.RawSyscall6(unix.SYS_MOVE_MOUNT, tree, uintptr(unsafe.Pointer(empty)), point, uintptr(unsafe.Pointer(empty)), moveFlags, 0)
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, tree, 0, 0, 0, 0, 0)
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, point, 0, 0, 0, 0, 0)
		}
		if errno == unix.ENOENT {
			errno = 0 // replaced again meanwhile, which the caller will hear of
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
