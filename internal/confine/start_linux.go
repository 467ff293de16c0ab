package confine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"
)

// Blank is a process in namespaces of its own that waits to become a sandbox. It
// has run nothing but this package, and ends if its parent does.
type Blank struct {
	Identity Identity
	process  *Process
	control  *net.UnixConn
}

// Prepare starts a blank in the version 2 cgroup, if that is not nil, and in the
// version 1 cgroups whose tasks files are given.
func Prepare(id Identity, cgroup *os.File, tasks []*os.File) (*Blank, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, fmt.Errorf("opening this program: %w", err)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer unix.Close(theirs)
	files := append(slices.Repeat([]uintptr{null.Fd()}, controlFD), uintptr(theirs), program.Fd())
	for _, file := range tasks {
		files = append(files, file.Fd())
	}
	// Closed descriptors make the child's table large while it has one thread. With
	// several, each growth waits for RCU, which takes longer than all of set-up.
	files = append(files, slices.Repeat([]uintptr{^uintptr(0)}, 256)...)
	attributes := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id.UID, HostID: id.HostUID, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id.GID, HostID: id.HostGID, Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		Setsid:      true,
	}
	if id.leavesRoot() {
		attributes.GidMappingsEnableSetgroups = true // to shed root's groups
		attributes.Credential = &syscall.Credential{Uid: uint32(id.UID), Gid: uint32(id.GID)}
	}
	if cgroup != nil {
		attributes.UseCgroupFD, attributes.CgroupFD = true, int(cgroup.Fd())
	}
	blank := &Blank{Identity: id, control: control}
	pid, err := syscall.ForkExec(descriptorPath(programFD), []string{setupName, strconv.Itoa(len(tasks))},
		&syscall.ProcAttr{Dir: "/", Env: LeanRuntime(), Files: files, Sys: attributes})
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = diagnose("making the namespaces: "+err.Error(), errno)
	} else if err == nil {
		blank.process, err = OpenProcess(pid)
	}
	if err != nil {
		control.Close()
		return nil, err
	}
	return blank, nil
}

// Alive reports whether the blank is still waiting.
func (b *Blank) Alive() bool {
	select {
	case <-b.process.ended:
		return false
	default:
		return true
	}
}

// Discard ends a blank that will not be used.
func (b *Blank) Discard() error {
	b.control.Close()
	return b.process.Kill()
}

// Start makes the blank a sandbox, and returns once its program is running. The
// sandbox outlives this process. If Start fails, the blank is discarded.
func (b *Blank) Start(ctx context.Context, spec *Spec) (*Process, error) {
	defer b.control.Close()
	defer context.AfterFunc(ctx, func() { b.control.Close() })()
	err := b.send(spec)
	// A blank that has failed no longer listens, but has left word of why.
	if err == nil || errors.Is(err, unix.EPIPE) {
		answer, readErr := io.ReadAll(b.control)
		var r refusal
		if err = cmp.Or(err, readErr); json.Unmarshal(answer, &r) == nil {
			err = diagnose(r.Message, r.Errno)
		}
	}
	if err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), b.process.Kill())
	}
	return b.process, nil
}

func (b *Blank) send(spec *Spec) error {
	var files []int
	for _, file := range spec.Keep {
		files = append(files, int(file.Fd()))
	}
	for _, m := range spec.Mounts {
		if m.Kind == Bind && b.Identity.leavesRoot() {
			tree, err := openTree(m, b.Identity)
			if err != nil {
				return diagnose(err.Error(), 0)
			}
			defer unix.Close(tree)
			files = append(files, tree)
		}
	}
	return sendOrder(b.control, order{Spec: spec, Identity: b.Identity}, files)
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
