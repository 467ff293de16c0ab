package attendant

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/backend/native"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/wire"
)

const processName = "creel-attendant"

// TakeOver never returns if the program was started as an attendant.
func TakeOver() {
	if len(os.Args) != 3 || filepath.Base(os.Args[0]) != wire.GuestName || os.Args[1] != wire.DoAttend {
		return
	}
	confine.NameProcess(processName)
	done := make(chan error)
	// Not on the thread that initialises the program, whose every wait is a costly one.
	go func() { done <- attend(os.Args[2]) }()
	if err := <-done; err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

type attendant struct {
	root   string
	native *native.Backend
	// mirroring counts the mirrors that have yet to save their record.
	mirroring sync.WaitGroup

	mu    sync.Mutex
	sites map[site.Name]*place
}

// stdio is the login's input and output, on Go's poller.
type stdio struct {
	io.Reader
	io.WriteCloser
}

func attend(root string) error {
	if _, err := os.Stdout.Write([]byte{wire.Connected}); err != nil {
		return err
	}
	if err := errors.Join(unix.SetNonblock(unix.Stdin, true), unix.SetNonblock(unix.Stdout, true)); err != nil {
		return err
	}
	// A copy, since Go ends the program when a write to its own output meets a closed pipe.
	out, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if err != nil {
		return err
	}
	unix.Umask(0) // each file is made with the mode that it is to have
	a := &attendant{root: root, native: native.New(false), sites: map[site.Name]*place{}}
	server := new(wire.Server)
	handle(a, server, site.Start, func(order site.Order) site.Name { return order.Site }, (*place).start)
	handle(a, server, site.Look, itself, (*place).look)
	handle(a, server, site.Stop, itself, func(p *place, ctx context.Context, _ site.Name) (struct{}, error) { return struct{}{}, p.stop(ctx) })
	handle(a, server, site.Remove, itself, (*place).remove)
	handle(a, server, site.Work, itself, (*place).work)
	handle(a, server, site.MarkFilled, func(filled site.Filled) site.Name { return filled.Site }, (*place).markFilled)
	site.Guest.Handle(server, func(name site.Name) (func(io.ReadWriteCloser), error) { return a.place(name).openGuest() })
	site.Mirror.Handle(server, func(m site.Mirroring) (func(io.ReadWriteCloser), error) { return a.place(m.Site).openMirror(m.Options) })
	server.Serve(wire.Distant(stdio{os.NewFile(uintptr(unix.Stdin), "input"), os.NewFile(uintptr(out), "output")}))
	a.mirroring.Wait()
	// What is being started or removed is finished first.
	a.mu.Lock()
	for _, p := range a.sites {
		p.mu.Lock()
	}
	return nil
}

func itself(name site.Name) site.Name { return name }

// handle gives a call its site, locked and as the disk has it now.
func handle[Request, Reply any](a *attendant, server *wire.Server, method wire.Method[Request, Reply], nameOf func(Request) site.Name,
	handler func(*place, context.Context, Request) (Reply, error),
) {
	method.Handle(server, func(ctx context.Context, request Request, _ *wire.Exchange) (reply Reply, err error) {
		p := a.place(nameOf(request))
		p.mu.Lock()
		defer p.mu.Unlock()
		if err := p.load(); err != nil {
			return reply, err
		}
		return handler(p, context.WithoutCancel(ctx), request)
	})
}

func (a *attendant) place(name site.Name) *place {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sites[name] == nil {
		a.sites[name] = &place{attendant: a, dir: filepath.Join(a.root, string(name))}
	}
	return a.sites[name]
}
