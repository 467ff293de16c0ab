package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"golang.org/x/sys/unix"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

// attachment joins this process's streams and signals to a command.
type attachment struct {
	client  *gateway.Client
	params  gateway.RunParams
	signals chan os.Signal

	conn    *gateway.Conn
	id      string
	started atomic.Bool
	// interrupted says that the user asked for an interrupt, by signal or by key.
	interrupted atomic.Bool
	exit        creel.Exit
}

func (a *attachment) waitsForApproval() bool { return a.params.ApprovalID != "" && !a.started.Load() }

func (a *attachment) run(ctx context.Context, conn *gateway.Conn) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	started := make(chan struct{})
	stopAsking, restore := func() {}, func() {}
	defer func() {
		stopAsking()
		restore()
	}()
	onApproval := gateway.OnApproval(func(request creel.Approval) {
		a.params.ApprovalID, stopAsking = request.ID, a.ask(ctx, &request)
	})
	outputs := map[string]*os.File{gateway.EventStdout: os.Stdout, gateway.EventStderr: os.Stderr}
	pending, err := conn.Send(gateway.MethodRun, a.params, nil, func(event string, data []byte) {
		if event == gateway.EventProgress {
			if term.IsTerminal(int(os.Stderr.Fd())) {
				warn(string(data) + "…")
			}
			return
		}
		// Output can overtake the word that the command has started.
		if event != gateway.EventRequested && !a.started.Swap(true) {
			if stopAsking(); a.params.Terminal != nil {
				signal.Notify(a.signals, syscall.SIGWINCH)
				restore = makeRaw()
			}
		}
		if event == gateway.EventStarted {
			close(started)
		} else if outputs[event] == nil {
			onApproval(event, data)
		} else if _, err := outputs[event].Write(data); err != nil {
			cancel(fault.Sandbox.Errorf("cannot pass on the command's output, so it was ended: %w", err).WithFix("send the output somewhere that has room"))
		}
	})
	if err != nil {
		return err
	}
	a.conn, a.id = conn, pending.ID
	go func() {
		select {
		case <-started:
		case received := <-a.signals:
			select {
			case <-started:
				a.signals <- received
			case <-time.After(startGrace):
				cancel(exitCode(128 + received.(syscall.Signal)))
				return
			}
		case <-ctx.Done():
			return
		}
		if a.params.Stdin || a.params.Terminal != nil {
			go a.copyInput()
		}
		a.forward(func() { cancel(nil) })
	}()
	err = pending.Wait(ctx, &a.exit)
	if cause := context.Cause(ctx); cause != ctx.Err() { //nolint:errorlint // is there a cause of its own
		return cause
	}
	return err
}

// startGrace is how long a signal waits for the command to start, before it ends the wait.
const startGrace = 200 * time.Millisecond

// ask puts a request to the person at the terminal, or says who else must answer it.
func (a *attachment) ask(ctx context.Context, request *creel.Approval) (stop func()) {
	if !a.params.Approver {
		warn(fmt.Sprintf("waiting for approval, because %s\nAnswer with `creel approvals resolve %s allow-once`.", request.Request.Reason, request.ID))
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	asked := make(chan struct{})
	go func() {
		params := gateway.ResolveParams{ID: request.ID, Answer: askAtTerminal(ctx, request)}
		close(asked)
		if ctx.Err() == nil {
			sendAnswer(context.WithoutCancel(ctx), a.client, params)
		}
	}()
	return func() {
		cancel()
		<-asked
	}
}

func (a *attachment) control(params gateway.ControlParams, input []byte) error {
	params.Run = a.id
	pending, err := a.conn.Send(gateway.MethodControl, params, input, nil)
	if err != nil {
		return err
	}
	return pending.Wait(context.Background(), nil)
}

// copyInput sends a piece only when the command has taken the last, so that input
// which it never reads holds up nothing else.
func (a *attachment) copyInput() {
	signal.Ignore(syscall.SIGTTIN) // in the background, the terminal is simply not ours
	const ctrlC = 3
	buffer := make([]byte, gateway.MaxAttachedBytes)
	for {
		n, err := os.Stdin.Read(buffer)
		if a.params.Terminal != nil && bytes.IndexByte(buffer[:n], ctrlC) >= 0 {
			a.interrupted.Store(true)
		}
		if a.control(gateway.ControlParams{EOF: err != nil}, buffer[:n]) != nil || err != nil {
			return
		}
	}
}

// forward's requests fail only once the command has ended.
func (a *attachment) forward(giveUp func()) {
	for received := range a.signals {
		params := gateway.ControlParams{Signal: unix.SignalName(received.(syscall.Signal))}
		switch received {
		case syscall.SIGINT:
			a.interrupted.Store(true)
		case syscall.SIGWINCH:
			params = gateway.ControlParams{Resize: new(windowSize())}
		case syscall.SIGTERM, syscall.SIGHUP:
			time.AfterFunc(terminateGrace, giveUp)
		}
		_ = a.control(params, nil)
	}
}
