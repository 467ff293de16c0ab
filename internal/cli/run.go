package cli

import (
	"context"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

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
		Short: "Run a command in the sandbox",
		Long: "Run a command in the sandbox, with its streams attached.\n\n" +
			"It exits with the command's code, or 124 if that timed out, 125 if Creel failed, 126 if policy denied it.",
		Example: "  creel run -- go test ./...\n  creel run --timeout 30s -e CI=1 -- sh -c 'make && make check'",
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
	flags.BoolVar(&command.Elevated, "elevated", false, "ask to run outside the sandbox")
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
	var outcome attachment
	err = client.Use(ctx, func(conn *gateway.Conn) error {
		outcome = attachment{conn: conn, command: command}
		return outcome.run(ctx, gateway.RunParams{Selection: a.selection, Command: command})
	})
	for _, notice := range outcome.exit.Notices {
		warn(notice)
	}
	switch {
	case err != nil:
		return err
	case outcome.exit.TimedOut:
		warn("the command timed out, and all its processes were ended")
		return exitCode(exitTimedOut)
	}
	return exitCode(outcome.exit.Code)
}

// attachment joins this process's streams and signals to a command in the sandbox.
type attachment struct {
	conn    *gateway.Conn
	command creel.Command
	id      string
	exit    creel.Exit
}

func (a *attachment) run(ctx context.Context, params gateway.RunParams) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Caught from now, a signal waits for the command instead of getting lost.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	restore := func() {}
	if a.command.Terminal != nil {
		signal.Notify(signals, syscall.SIGWINCH)
		restore = makeRaw()
	}
	defer restore()

	started := make(chan struct{})
	outputs := map[string]*os.File{gateway.EventStdout: os.Stdout, gateway.EventStderr: os.Stderr}
	pending, err := a.conn.Send(gateway.MethodRun, params, nil, func(event string, data []byte) {
		if event == gateway.EventStarted {
			close(started)
		} else if _, err := outputs[event].Write(data); err != nil {
			cancel(fault.Sandbox.Errorf("cannot pass on the command's output, so it was ended: %w", err).WithFix("send the output somewhere that has room"))
		}
	})
	if err != nil {
		return err
	}
	a.id = pending.ID
	go func() {
		select {
		case <-started:
		case <-ctx.Done():
			return
		}
		if a.command.Stdin || a.command.Terminal != nil {
			go a.copyInput()
		}
		a.forward(signals, func() { cancel(nil) })
	}()
	err = pending.Wait(ctx, &a.exit)
	if cause := context.Cause(ctx); cause != ctx.Err() { //nolint:errorlint // is there a cause of its own
		return cause
	}
	return err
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
	buffer := make([]byte, gateway.MaxAttachedBytes)
	for {
		n, err := os.Stdin.Read(buffer)
		if a.control(gateway.ControlParams{EOF: err != nil}, buffer[:n]) != nil || err != nil {
			return
		}
	}
}

// forward's requests fail only once the command has ended.
func (a *attachment) forward(signals <-chan os.Signal, giveUp func()) {
	for received := range signals {
		params := gateway.ControlParams{Signal: unix.SignalName(received.(syscall.Signal))}
		switch received {
		case syscall.SIGWINCH:
			params = gateway.ControlParams{Resize: new(windowSize())}
		case syscall.SIGTERM, syscall.SIGHUP:
			time.AfterFunc(terminateGrace, giveUp)
		}
		_ = a.control(params, nil)
	}
}
