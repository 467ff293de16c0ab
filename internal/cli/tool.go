package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
	"github.com/creel/creel/internal/mcp"
	"github.com/creel/creel/internal/tool"
)

// interruptible ends ctx at the first Ctrl-C, and the program at the second.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// untilInterrupted is the action of a command that stays, as a client of the gateway.
func (a *app) untilInterrupted(serve func(context.Context, *gateway.Client) error) func(*cobra.Command, []string) error {
	return func(self *cobra.Command, _ []string) error {
		client, err := a.client()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(self.Context())
		defer stop()
		return serve(ctx, client)
	}
}

func (a *app) toolCommand() *cobra.Command {
	return a.withSelection(&cobra.Command{
		Use:   "tool NAME [JSON|-]",
		Short: "Call one tool and print its result as JSON",
		Long: "Call one tool and print its result as JSON. With - the arguments come from standard input.\n" +
			"It exits with 1 if the result is an error.\n\nThe tools are exec, process, read, write, edit, apply_patch and ls.",
		Example: `  creel tool read '{"path": "README.md", "limit": 20}'` + "\n" + `  creel tool exec '{"command": "make serve", "background": true}'`,
		Args: func(self *cobra.Command, args []string) error {
			return usageError(self, cobra.RangeArgs(1, 2)(self, args))
		},
		RunE: func(self *cobra.Command, args []string) error {
			params := gateway.InvokeParams{Selection: a.selection, Name: args[0]}
			var result struct {
				Content json.RawMessage `json:"content"`
				Details json.RawMessage `json:"details"`
				IsError bool            `json:"isError"`
			}
			var err error
			if params.Args, err = readArguments(append(args, "")[1]); err == nil {
				ctx, stop := interruptible(self.Context())
				defer stop()
				err = a.call(ctx, gateway.MethodInvoke, params, &result)
			}
			var shown any = result
			if err != nil {
				shown, result.IsError = tool.Failure(params.Name, err), true
			}
			if err := printJSON(shown); err != nil || !result.IsError {
				return err
			}
			return exitCode(1)
		},
	})
}

func readArguments(given string) (text []byte, err error) {
	if text = []byte(given); given == "-" {
		if text, err = io.ReadAll(io.LimitReader(os.Stdin, gateway.MaxFrameBytes)); len(text) == gateway.MaxFrameBytes {
			return nil, gateway.FrameTooLarge()
		}
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); err != nil || len(text) == 0 {
		return nil, err
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fault.Input.Errorf("the arguments are not JSON: %w", err).WithFix(`give an object in UTF-8, quoted for the shell, as in '{"path": "README.md"}'`)
	}
	return text, nil
}

func (a *app) mcpCommand() *cobra.Command {
	return a.withSelection(&cobra.Command{
		Use: "mcp", Short: "Serve the tools over MCP on standard input and output", Args: exactArgs(0),
		Example: "  claude mcp add creel -- creel mcp\n  creel mcp --workspace ~/src/app --agent reviewer",
		RunE: a.untilInterrupted(func(ctx context.Context, client *gateway.Client) error {
			return mcp.Serve(ctx, client, a.selection, os.Stdin, os.Stdout)
		}),
	})
}
