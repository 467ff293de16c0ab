// Package guest is the resident program inside a sandbox. It runs the commands
// and file operations that arrive over the wire, and outlives any connection.
package guest

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/guest/jobs"
	"github.com/creel/creel/internal/wire"
)

// spareThreads are made early, because the Go runtime dies if it cannot make a
// thread, and a fork bomb in the sandbox leaves no room for one.
const spareThreads = 6

// fastestFork is far less than any machine needs for each new process.
const fastestFork = 2 * time.Microsecond

// place says where a guest runs.
type place struct {
	// processLimit is the sandbox's, or 0 if it has none.
	processLimit int
	// host says that nothing confines the guest, and that it has nothing to keep warm.
	host bool
}

// serve answers every connection to the listening socket. It returns nil when the
// guest has been left alone for as long as its last caller allowed.
func serve(socket *os.File, place place) error {
	// Commands run as the same user, and could otherwise read and write our memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming non-dumpable: %w", err)
	}
	if err := dropFatalSignals(); err != nil {
		return err
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	socket.Close()
	table, err := jobs.NewTable(place.host)
	if err != nil {
		return err
	}
	life := newLifetime(table)
	server := newServer(table, life, place.host)
	// Under a high limit this can wait until the first command is on its way.
	if delay := time.Duration(place.processLimit) * fastestFork; delay > 5*time.Millisecond {
		time.AfterFunc(delay, reserveThreads)
	} else if place.processLimit > 0 {
		reserveThreads()
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				time.Sleep(100 * time.Millisecond) // out of descriptors, until a job ends
				continue
			}
			life.connections.Add(1)
			go func() {
				if isWelcome(conn) {
					server.Serve(conn)
				}
				if conn.Close(); life.connections.Add(-1) == 0 && place.host {
					life.endWhenEmpty()
				}
			}()
		}
	}()
	life.await()
	return nil
}

// dropFatalSignals takes away Go's handlers, which end the program. The kernel then
// drops these signals, as it does for the first process of any namespace, and
// commands inherit none as ignored.
func dropFatalSignals() error {
	var byDefault [4]uintptr // a struct sigaction
	for _, signal := range []unix.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE,
		unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU,
	} {
		const maskBytes = 8
		if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&byDefault)), 0, maskBytes, 0, 0); errno != 0 {
			return os.NewSyscallError("rt_sigaction", errno)
		}
	}
	return nil
}

func reserveThreads() {
	var locked sync.WaitGroup
	locked.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
}

func newServer(table *jobs.Table, life *lifetime, onHost bool) *wire.Server {
	server := &wire.Server{OnCall: life.touch}
	status := func() wire.Status {
		return wire.Status{Version: wire.Version, Busy: table.Busy(), Resident: table.OnlyResidents()}
	}
	wire.Greet.Handle(server, func(_ context.Context, hello wire.Hello, _ *wire.Exchange) (wire.Status, error) {
		life.setLimits(hello)
		return status(), nil
	})
	wire.AwaitIdle.Handle(server, func(ctx context.Context, _ struct{}, _ *wire.Exchange) (wire.Status, error) {
		table.AwaitIdle(ctx)
		life.touch()
		return status(), nil
	})

	wire.Survey.Handle(server, survey)

	handleFiles(server, onHost)
	wire.StartJob.Handle(server, table.Start)
	wire.PollJob.Handle(server, table.Poll)
	wire.AwaitJob.Handle(server, table.Await)
	wire.PageLog.Handle(server, table.Page)
	wire.FeedJob.Handle(server, table.Feed)
	wire.SignalJob.Handle(server, table.Signal)
	wire.KillJob.Handle(server, table.Kill)
	wire.ForgetJob.Handle(server, table.Forget)
	wire.ListJobs.Handle(server, func(_ context.Context, ref wire.JobRef, _ *wire.Exchange) ([]wire.Job, error) {
		return table.List(ref.Owner), nil
	})
	return server
}
