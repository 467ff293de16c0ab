package native

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/guest"
)

// Host is backend.Host: the same guest, with the user's own rights.
type Host struct{ processes }

// Plan implements backend.Backend.
func (Host) Plan(*backend.Request) (*backend.Plan, error) { return &backend.Plan{Workdir: "/"}, nil }

// Start implements backend.Backend.
func (Host) Start(_ context.Context, request *backend.Request, _ *backend.Plan) (backend.Place, error) {
	p := &place{handle: handle{Runtime: request.Runtime}}
	listening, log, err := p.handle.Runtime.Open()
	if err != nil {
		return nil, err
	}
	defer listening.Close()
	defer log.Close()
	pid, err := syscall.ForkExec("/proc/self/exe", []string{guest.HostName, strconv.Itoa(request.Umask)}, &syscall.ProcAttr{
		Dir: "/", Env: confine.LeanRuntime(), Sys: &syscall.SysProcAttr{Setsid: true},
		Files: []uintptr{log.Fd(), log.Fd(), log.Fd(), listening.Fd()},
	})
	if err == nil {
		p.process, err = confine.OpenProcess(pid)
	}
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("starting the host's guest", err), p.handle.cleanUp())
	}
	p.handle.Process = p.process.Mark
	return p, nil
}

// Close implements backend.Backend.
func (Host) Close() {}
