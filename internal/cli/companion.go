package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/companion"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
	"github.com/creel/creel/internal/socket"
)

// maxCompanionOutput bounds each stream of a command that the companion runs.
const maxCompanionOutput = 1 << 20

func (a *app) companionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "companion", Short: "Listen on exec-approvals.sock, as OpenClaw's companion app does", Args: exactArgs(0),
		Example: "  creel approvals companion",
		RunE:    a.untilInterrupted(serveCompanion),
	}
}

func serveCompanion(ctx context.Context, client *gateway.Client) error {
	token := func() (string, error) { return config.EnsureSocketToken(ctx, client.State) }
	if _, err := token(); err != nil {
		return err
	}
	approvals, err := config.LoadApprovals(client.State)
	if err != nil {
		return err
	}
	path, _ := approvals.Socket()
	if err := checkSocketIsFree(ctx, path); err != nil {
		return err
	}
	listener, err := socket.Listen(path)
	if err != nil {
		return fault.Input.Errorf("cannot listen on %s: %w", path, err).WithFix("correct socket.path in %s", approvals.File())
	}
	defer os.Remove(path)
	fmt.Printf("Listening on %s. Ctrl-C ends this.\n", plain(path))

	var terminal sync.Mutex
	server := companion.Server{
		Token: token,
		Decide: func(ctx context.Context, request *creel.Approval) string {
			terminal.Lock()
			defer terminal.Unlock()
			if !personAtHand() || ctx.Err() != nil {
				return ""
			}
			request.Request.Untimed = true
			request.Request.Offer.Always = len(request.Request.Decisions) == 0 || slices.Contains(request.Request.Decisions, creel.AllowAlways)
			return askAtTerminal(ctx, request).Decision
		},
		Run: func(ctx context.Context, run companion.Run) (*companion.Outcome, *companion.Refusal) {
			return runForCompanion(ctx, client, run)
		},
		Refused: func(err error) {
			if !errors.Is(err, io.EOF) { // one that only looked
				warn("a client was turned away: " + err.Error())
			}
		},
	}
	return server.Serve(ctx, listener)
}

func checkSocketIsFree(ctx context.Context, path string) error {
	other, err := companion.Dial(ctx, path)
	if other != nil {
		other.Close()
		err = errors.New("another companion is listening there")
	} else if info, statErr := os.Lstat(path); statErr == nil && info.Mode().Type() != os.ModeSocket {
		err = errors.New("something else is there")
	}
	if err != nil {
		return fault.Input.Errorf("cannot listen on %s: %w", path, err).WithFix("end or move that, or set socket.path in the approvals file")
	}
	return nil
}

// runForCompanion is `creel run --host gateway`, with the same policy and audit.
func runForCompanion(ctx context.Context, client *gateway.Client, run companion.Run) (*companion.Outcome, *companion.Refusal) {
	if run.Decision == creel.Deny {
		return nil, companionRefusal(fault.Policy.Errorf("the request came with a denial, so nothing was run"))
	}
	params := gateway.RunParams{
		Selection: creel.Selection{Agent: run.Agent, Session: run.Session},
		Command:   creel.Command{Args: run.Command, Dir: run.Dir, Env: run.Env, Timeout: time.Duration(run.TimeoutMs) * time.Millisecond, Host: config.HostGateway},
		Approver:  run.Decision != "",
	}
	onApproval := gateway.OnApproval(func(request creel.Approval) {
		answer := creel.Answer{Decision: run.Decision, By: "the companion's client"}
		if answer.Decision == creel.AllowAlways && !request.Request.Offer.Always {
			answer.Decision = creel.AllowOnce
		}
		if params.Approver {
			go sendAnswer(ctx, client, gateway.ResolveParams{ID: request.ID, Answer: answer})
		}
	})
	outputs := map[string]*strings.Builder{gateway.EventStdout: {}, gateway.EventStderr: {}}
	var exit creel.Exit
	if err := client.Stream(ctx, gateway.MethodRun, params, &exit, func(event string, data []byte) {
		if output := outputs[event]; output != nil {
			output.Write(data[:min(len(data), maxCompanionOutput-output.Len())])
		}
		onApproval(event, data)
	}); err != nil {
		return nil, companionRefusal(err)
	}
	for _, output := range outputs {
		if output.Len() == maxCompanionOutput {
			output.WriteString("\n[the rest is left out]")
		}
	}
	return &companion.Outcome{
		ExitCode: exit.Code, TimedOut: exit.TimedOut, Success: exit.Code == 0 && !exit.TimedOut,
		Stdout: outputs[gateway.EventStdout].String(), Stderr: outputs[gateway.EventStderr].String(),
	}, nil
}

func companionRefusal(err error) *companion.Refusal {
	if errors.Is(err, fault.Policy) {
		return &companion.Refusal{Code: "UNAVAILABLE", Reason: "approval-required", Message: "SYSTEM_RUN_DENIED: " + err.Error()}
	}
	return &companion.Refusal{Code: either(errors.Is(err, fault.Input), "INVALID_REQUEST", "UNAVAILABLE"), Message: err.Error()}
}
