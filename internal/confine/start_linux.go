package confine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"
)

// Start makes the sandbox, and returns once its program is running. The sandbox
// outlives this process.
func Start(ctx context.Context, spec *Spec) (*Process, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, fmt.Errorf("opening this program: %w", err)
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(ends[0], true) // so that ctx can interrupt a read
	control := os.NewFile(uintptr(ends[0]), "control")
	defer control.Close()
	process, err := clone(spec, program, ends[1])
	unix.Close(ends[1])
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { control.Close() })()

	err = json.NewEncoder(control).Encode(order{Spec: spec, Tasks: len(spec.CgroupTasks)})
	err = errors.Join(err, unix.Shutdown(ends[0], unix.SHUT_WR))
	answer, readErr := io.ReadAll(control)
	if err = errors.Join(err, readErr); len(answer) > 0 {
		var r refusal
		if err = json.Unmarshal(answer, &r); err == nil {
			err = diagnose(r.Message, r.Errno)
		}
	}
	if err != nil {
		return nil, errors.Join(ctx.Err(), err, process.Kill())
	}
	return process, nil
}

func clone(spec *Spec, program *os.File, control int) (*Process, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	files := []uintptr{null.Fd(), null.Fd(), spec.Stderr.Fd(), spec.Keep[0].Fd(), spec.Keep[1].Fd(), uintptr(control), program.Fd()}
	for _, tasks := range spec.CgroupTasks {
		files = append(files, tasks.Fd())
	}
	id := spec.Identity
	for _, m := range spec.Mounts {
		if m.Kind == Bind && id.leavesRoot() {
			tree, err := openTree(m, id)
			if err != nil {
				return nil, err
			}
			defer unix.Close(tree)
			files = append(files, uintptr(tree))
		}
	}
	attributes := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id.UID, HostID: id.HostUID, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id.GID, HostID: id.HostGID, Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		Setsid:      true,
	}
	if id.leavesRoot() {
		attributes.GidMappingsEnableSetgroups = true // to shed root's groups
		attributes.Credential = &syscall.Credential{Uid: uint32(id.UID), Gid: uint32(id.GID)}
	}
	if spec.Cgroup != nil {
		attributes.UseCgroupFD, attributes.CgroupFD = true, int(spec.Cgroup.Fd())
	}
	pid, err := syscall.ForkExec(descriptorPath(programFD), []string{setupName}, &syscall.ProcAttr{Env: spec.Env, Files: files, Sys: attributes})
	runtime.KeepAlive(spec)
	if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		return nil, diagnose("making the namespaces: "+err.Error(), errno)
	}
	return openProcess(pid)
}

// ownProgram is this program's file, wherever it has been moved since. Root's
// sandbox runs as another user, so a file that only root may run is copied.
var ownProgram = sync.OnceValues(func() (*os.File, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	if os.Geteuid() != 0 || permissions(int(program.Fd()))&0o005 == 0o005 {
		return program, nil
	}
	defer program.Close()
	fd, err := unix.MemfdCreate("creel", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	writable := os.NewFile(uintptr(fd), "creel")
	defer writable.Close()
	if _, err := io.Copy(writable, program); err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL); err != nil {
		return nil, err
	}
	return os.Open(descriptorPath(fd))
})
