package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

// The exit codes of creel run that are not the command's own.
const (
	exitTimedOut = 124
	exitFailed   = 125
	exitDenied   = 126
)

// terminateGrace is how long a command has to end after creel run is told to.
const terminateGrace = 3 * time.Second

func (a *app) runCommand() *cobra.Command {
	var command creel.Command
	var timeout string
	var env []string
	var terminal, noTerminal bool
	run := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command in the sandbox, or with approval on the host",
		Long: "Run a command in the sandbox, with its streams attached.\n\n" +
			"It exits with the command's code, or 124 if that timed out, 125 if Creel failed, 126 if policy denied it.",
		Example: "  creel run -- go test ./...\n  creel run --timeout 30s -e CI=1 -- sh -c 'make && make check'\n  creel run --elevated -- git push",
		RunE: func(self *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return fault.Input.Errorf("there is no command to run").WithFix("give one after --, as in `creel run -- make`")
			}
			if command.Timeout, err = parseTimeout(timeout); err != nil {
				return err
			}
			command.Args, command.Env = args, parseEnv(env)
			if terminal || !noTerminal && isInteractive() {
				command.Terminal = new(windowSize())
			}
			command.Stdin = !isNullDevice(os.Stdin)
			return a.run(self.Context(), command)
		},
	}
	flags := run.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&timeout, "timeout", "0", "end the command after this long, as in 30s or 5m")
	flags.StringArrayVarP(&env, "env", "e", nil, "set NAME=VALUE, or pass NAME on from this environment")
	flags.StringVar(&command.Dir, "workdir", "", "the folder to run in, as the sandbox sees it")
	flags.BoolVarP(&terminal, "tty", "t", false, "run it in a terminal (the default if input and output are one)")
	flags.BoolVarP(&noTerminal, "no-tty", "T", false, "never run it in a terminal")
	flags.StringVar(&command.Host, "host", "", "where to run: auto, sandbox, gateway or node")
	flags.BoolVar(&command.Elevated, "elevated", false, "ask to run on the host, as policy and approvals allow")
	run.MarkFlagsMutuallyExclusive("tty", "no-tty")
	return a.withSelection(run)
}

func parseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil {
		return 0, fault.Input.Errorf("--timeout: %w", err).WithFix("give one such as 30s or 5m")
	}
	return timeout, nil
}

func parseEnv(entries []string) map[string]string {
	env := map[string]string{}
	for _, entry := range entries {
		if name, value, found := strings.Cut(entry, "="); found {
			env[name] = value
		} else if value, found := os.LookupEnv(name); found {
			env[name] = value
		}
	}
	return env
}

func (a *app) run(ctx context.Context, command creel.Command) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	joined := &attachment{params: gateway.RunParams{Selection: a.selection, Command: command, Approver: personAtHand()}, client: client}
	// Caught from now, a signal waits for the command instead of getting lost.
	joined.signals = make(chan os.Signal, 8)
	signal.Notify(joined.signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	for again := true; again; again = joined.waitsForApproval() && errors.Is(err, gateway.ErrWentAway) {
		err = client.Use(ctx, func(conn *gateway.Conn) error { return joined.run(ctx, conn) })
	}
	for _, notice := range joined.exit.Notices {
		warn(notice)
	}
	switch {
	case joined.interrupted.Load() && joined.exit.Signal == "SIGINT" && personAtHand() && syscall.Getpgrp() != os.Getpid():
		dieOfInterrupt(command.Terminal != nil)
	case err != nil:
		return err
	case joined.exit.TimedOut:
		warn("the command timed out, and all its processes were ended")
		return exitCode(exitTimedOut)
	}
	return exitCode(joined.exit.Code)
}

// dieOfInterrupt lets the script that leads our process group stop too, which it does not
// for a mere exit code.
// A terminal in raw mode has not told that script of the Ctrl-C.
func dieOfInterrupt(raw bool) {
	signal.Reset(syscall.SIGINT)
	target := os.Getpid()
	if raw && isForeground() {
		target = 0
	}
	_ = syscall.Kill(target, syscall.SIGINT)
	time.Sleep(time.Second) // it may be ignored
}
