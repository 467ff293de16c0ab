package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

// listedApproval adds the fields that OpenClaw's `approvals pending --json` has.
type listedApproval struct {
	creel.Approval
	Kind    string `json:"kind"`
	Summary string `json:"summary"`
	Agent   string `json:"agentId"`
	Session string `json:"sessionKey"`
}

func listed(approval creel.Approval) listedApproval {
	return listedApproval{approval, "exec", approval.Request.Command, approval.Request.Agent, approval.Request.Session}
}

func printRequest(approval *creel.Approval) {
	fmt.Printf("%sAnswer with: creel approvals resolve %s %s\n\n", approval.Prompt(false), approval.ID, strings.Join(approval.Request.Decisions, "|"))
}

func (a *app) pendingCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "pending", Short: "List the requests that wait for an answer", Example: "  creel approvals pending", Args: exactArgs(0),
		RunE: func(self *cobra.Command, _ []string) error {
			var pending []creel.Approval
			if err := a.call(self.Context(), gateway.MethodPending, nil, &pending); err != nil {
				return err
			}
			entries := []listedApproval{}
			for _, approval := range pending {
				if entries = append(entries, listed(approval)); !a.json {
					printRequest(&approval)
				}
			}
			if a.json {
				return printJSON(map[string]any{"approvals": entries})
			} else if len(pending) == 0 {
				fmt.Println("No request is waiting.")
			}
			return nil
		},
	})
}

// parseGrantTime returns milliseconds. It takes days too, and no number without a unit.
func parseGrantTime(text string) (int64, error) {
	lasts, err := time.ParseDuration(text)
	if days, parseErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 15); parseErr == nil && strings.HasSuffix(text, "d") {
		lasts, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || lasts < time.Millisecond {
		return 0, fault.Input.Errorf("%.40q is not a length of time", text).WithFix("give one such as 15m, 1h or 7d")
	}
	return lasts.Milliseconds(), nil
}

func (a *app) resolveCommand() *cobra.Command {
	params := gateway.ResolveParams{Answer: creel.Answer{By: "creel approvals resolve"}}
	var lasts, days string
	resolve := &cobra.Command{
		Use: "resolve ID allow-once|allow-always|deny", Short: "Answer a request", Args: exactArgs(2),
		Example: "  creel approvals resolve host-k3v7q2xa allow-once\n  creel approvals resolve host-k3v7q2xa allow-always --for 1h\n" +
			"  creel approvals resolve host-k3v7q2xa deny --reason 'not during the release'",
		RunE: func(self *cobra.Command, args []string) (err error) {
			params.ID, params.Decision = strings.TrimSpace(args[0]), args[1]
			if self.Flags().Changed("expires-in-days") {
				params.For, err = parseGrantTime(days + "d")
			} else if self.Flags().Changed("for") {
				params.For, err = parseGrantTime(lasts)
			}
			var resolution gateway.Resolution
			if err == nil {
				err = a.call(self.Context(), gateway.MethodResolve, params, &resolution)
			}
			if err != nil {
				return err
			}
			if failure := resolution.Approval.Failure; failure != nil {
				warn("the command did not start: " + failure.Error())
			}
			if a.json {
				return printJSON(resolution)
			}
			fmt.Printf("Request %s %s: %s.\n", resolution.Approval.ID, either(resolution.Applied, "is answered", "was already answered, in the same way"), params.Decision)
			return nil
		},
	}
	flags := resolve.Flags()
	flags.StringVar(&lasts, "for", "", "with allow-always: only for this long, as in 15m, 1h or 7d")
	flags.StringVar(&days, "expires-in-days", "", "the same, in days")
	flags.StringVar(&params.Reason, "reason", "", "why, for the agent and the audit log")
	resolve.MarkFlagsMutuallyExclusive("for", "expires-in-days")
	return a.withJSON(resolve)
}
