package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
	"github.com/creel/creel/internal/statedir"
)

func (a *app) gatewayCommand() *cobra.Command {
	withState := func(use, summary string, run func(context.Context, statedir.Dir) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: summary, Example: "  creel gateway " + use, Args: exactArgs(0),
			RunE: func(self *cobra.Command, _ []string) error {
				state, err := statedir.Open(a.stateDir)
				if err != nil {
					return err
				}
				return run(self.Context(), state)
			},
		}
	}
	var onDemand bool
	run := withState("run", "Run the gateway in the foreground", func(ctx context.Context, state statedir.Dir) error {
		return serveGateway(ctx, state, onDemand)
	})
	run.Flags().BoolVar(&onDemand, "on-demand", false, "exit when idle, as a gateway that a call started does")
	return group("gateway", "Control the resident process, which the first call starts", run,
		a.withJSON(withState("status", "Say whether the gateway is running", a.gatewayStatus)),
		a.withJSON(withState("stop", "Stop the gateway; sandboxes and their background commands go on", a.stopGateway)),
		a.withJSON(withState("restart", "Replace the gateway with a new one", a.restartGateway)))
}

func serveGateway(ctx context.Context, state statedir.Dir, onDemand bool) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // whoever started it may not wait for its word
	options := gateway.Options{
		State: state, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Ready: func() { fmt.Printf("The gateway of %s is ready.\n", plain(state.Config)) },
	}
	if onDemand {
		options.IdleExit = gateway.IdleExit
	} else if _, err := gateway.Stop(ctx, state, gateway.StopParams{IfIdle: true}); err != nil && !errors.Is(err, gateway.ErrNotRunning) {
		return fault.Sandbox.Errorf("a gateway is running already, and %s", fault.From(err).Message).WithFix("run `creel gateway stop` first")
	}
	return gateway.Serve(ctx, options)
}

func (a *app) gatewayStatus(ctx context.Context, state statedir.Dir) error {
	status, err := gateway.StatusOf(ctx, state)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(status)
	case !status.Running:
		fmt.Printf("The gateway of %s is not running; the next call starts it.\n", plain(state.Config))
		return nil
	}
	printTable("", [][]string{
		{"status", "running" + either(status.OnDemand, ", until it is idle", "")},
		{"pid", fmt.Sprint(status.PID)}, {"version", status.Version}, {"up for", since(status.StartedAt)},
		{"state", status.StateDir}, {"socket", status.Socket},
		{"calls in flight", fmt.Sprint(status.Calls)}, {"busy sandboxes", fmt.Sprint(status.BusySandboxes)},
	})
	return nil
}

func (a *app) stopGateway(ctx context.Context, state statedir.Dir) error {
	status, err := gateway.Stop(ctx, state, gateway.StopParams{})
	switch {
	case err != nil && !errors.Is(err, gateway.ErrNotRunning):
		return err
	case a.json:
		return printJSON(map[string]any{"stopped": status.Running, "busySandboxes": status.BusySandboxes})
	}
	fmt.Println(either(status.Running, "The gateway has stopped.", "The gateway was not running."))
	if status.BusySandboxes > 0 {
		fmt.Printf("Sandboxes with work still running: %d. What it does to git's files is checked at the next call; `creel sandbox recreate` ends it.\n", status.BusySandboxes)
	}
	return nil
}

func (a *app) restartGateway(ctx context.Context, state statedir.Dir) error {
	if _, err := gateway.Stop(ctx, state, gateway.StopParams{}); err != nil && !errors.Is(err, gateway.ErrNotRunning) {
		return err
	}
	conn, err := gateway.Connect(ctx, state)
	if err != nil {
		return err
	}
	conn.Close()
	return a.gatewayStatus(ctx, state)
}
