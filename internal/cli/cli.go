// Package cli is the creel command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
	"github.com/creel/creel/internal/statedir"
)

// app holds what every command shares.
type app struct {
	stateDir  string
	json      bool
	selection creel.Selection
}

// exitCode ends the program with nothing more to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	a := new(app)
	root := &cobra.Command{
		Use:           "creel",
		Short:         "Run an AI agent's tools in a sandbox",
		Example:       "  creel run -- go test ./...\n  creel mcp\n  creel sandbox explain",
		Version:       gateway.Version(),
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().StringVar(&a.stateDir, "state-dir", "", "folder for config and state (default $CREEL_STATE_DIR, $OPENCLAW_STATE_DIR or ~/.creel)")
	root.SetFlagErrorFunc(usageError)
	run := a.runCommand()
	root.AddCommand(run, a.toolCommand(), a.mcpCommand(), a.sandboxCommand(), a.gatewayCommand(), a.configCommand(), a.versionCommand())
	root.AddCommand(a.approvalsCommand(a.pendingCommand(), a.resolveCommand(), a.watchCommand(), a.companionCommand(), a.checkCommand()))
	root.AddCommand(a.auditCommand(), a.execPolicyCommand(), a.doctorCommand(), a.importCommand(), a.imageCommand())
	root.SetArgs(args)

	command, err := root.ExecuteContextC(context.Background())
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if a.json {
		_ = printJSON(map[string]any{"error": fault.From(err)}) // it is on stderr too
	}
	warn(err.Error())
	switch {
	case command != run:
		return 1
	case errors.Is(err, fault.Policy):
		return exitDenied
	}
	return exitFailed
}

func usageError(command *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fault.Input.Errorf("%w", err).WithFix("see `%s --help`", command.CommandPath())
}

func exactArgs(count int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		return usageError(command, cobra.ExactArgs(count)(command, args))
	}
}

// group is a command that only holds others. Unlike cobra's own, it fails on a
// name that is none of them.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: summary, SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return command.Help()
			}
			err := fmt.Errorf("%s has no command %q", command.CommandPath(), args[0])
			if near := command.SuggestionsFor(args[0]); len(near) > 0 {
				err = fmt.Errorf("%w; did you mean %q?", err, near[0])
			}
			return usageError(command, err)
		},
	}
	parent.AddCommand(commands...)
	return parent
}

func (a *app) withSelection(command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.StringVar(&a.selection.Workspace, "workspace", "", "the project's folder (default the agent's workspace, else the current directory)")
	flags.StringVar(&a.selection.Agent, "agent", "", "the agent whose settings apply")
	flags.StringVar(&a.selection.Session, "session", "", "the session's key (default agent:<id>:main)")
	flags.StringVar(&a.selection.Backend, "backend", "", "the kind of sandbox, in place of sandbox.backend")
	return command
}

func (a *app) withJSON(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return command
}

func (a *app) client() (*gateway.Client, error) {
	state, err := statedir.Open(a.stateDir)
	return &gateway.Client{State: state}, err
}

// call makes one call to the gateway, starting it if need be.
func (a *app) call(ctx context.Context, method string, params, reply any) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	return client.Call(ctx, method, params, reply)
}

func (a *app) versionCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "version", Short: "Print Creel's version", Example: "  creel version", Args: exactArgs(0),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.json {
				return printJSON(map[string]string{"version": gateway.Version(), "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintln(os.Stdout, "creel", gateway.Version(), runtime.Version(), platform)
			return err
		},
	})
}
