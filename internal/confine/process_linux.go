package confine

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ErrGone says that a sandbox's first process, and so all of it, has ended.
var ErrGone = errors.New("the sandbox has ended")

// Process is the first process of a sandbox.
type Process struct {
	Mark  Mark
	pidfd *os.File
	ended chan struct{}
}

// Find returns the marked process, which another program may have started.
func Find(mark Mark) (*Process, error) {
	if !mark.Alive() {
		return nil, ErrGone
	}
	process, err := OpenProcess(mark.PID)
	if err == nil && process.Mark != mark {
		process.Release()
		err = ErrGone
	}
	return process, err
}

// MarkOf marks the process that has this number now.
func MarkOf(pid int) Mark {
	start, _ := readStat(pid)
	return Mark{PID: pid, Start: start}
}

// Alive reports whether the marked process is running.
func (m Mark) Alive() bool {
	start, state := readStat(m.PID)
	return start == m.Start && state != "" && state != "Z"
}

// BootID names this run of the kernel.
var BootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// statFields are those after the name, which may hold anything.
func statFields(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}

// Parent returns 0 for a process that was started from outside this PID namespace, and -1
// for one that is gone.
func Parent(pid int) int {
	fields := statFields(pid)
	if len(fields) < 2 {
		return -1
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

func readStat(pid int) (start, state string) {
	const startField = 19
	fields := statFields(pid)
	if len(fields) <= startField {
		return "", ""
	}
	return BootID() + "/" + fields[startField], fields[0]
}

// OpenProcess returns the process that has this number now, and reaps it if it is a child.
func OpenProcess(pid int) (*Process, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if errors.Is(err, unix.ESRCH) {
		return nil, ErrGone
	} else if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	p := &Process{Mark: MarkOf(pid), pidfd: os.NewFile(uintptr(fd), "pidfd"), ended: make(chan struct{})}
	raw, err := p.pidfd.SyscallConn()
	if err != nil {
		return nil, err
	}
	go func() {
		err := raw.Read(func(fd uintptr) bool {
			if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); n <= 0 {
				return false
			}
			_ = unix.Waitid(unix.P_PIDFD, int(fd), nil, unix.WEXITED|unix.WNOHANG, nil) // only its parent can
			return true
		})
		if err == nil {
			close(p.ended)
			p.pidfd.Close()
		}
	}()
	return p, nil
}

// Ended is closed when every process of the sandbox is gone.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Release lets go of the sandbox without ending it.
func (p *Process) Release() { p.pidfd.Close() }

// Kill ends the sandbox, and returns once all its processes are gone.
func (p *Process) Kill() error {
	_ = p.withPidfd(func(fd int) error { return unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0) }) // it may have ended
	select {
	case <-p.ended:
		return nil
	case <-time.After(killPatience):
		return errStuck(p.Mark.PID)
	}
}

const killPatience = 10 * time.Second

func errStuck(pid int) error {
	return fmt.Errorf("process %d of the sandbox does not end; it may be stuck on a file system that does not answer", pid)
}

func (p *Process) withPidfd(use func(fd int) error) error {
	raw, err := p.pidfd.SyscallConn()
	if err == nil && raw.Control(func(fd uintptr) { err = use(int(fd)) }) != nil {
		return ErrGone
	}
	return err
}
