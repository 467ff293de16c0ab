package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/admin"
)

func (a *app) execPolicyCommand() *cobra.Command {
	showCommand := a.administers(&cobra.Command{
		Use: "show", Short: "Show the policy for host commands, and what set it", Example: "  creel exec-policy show", Args: exactArgs(0),
	}, func(_ *cobra.Command, files admin.Admin, _ []string) error {
		report, err := files.ExecPolicy()
		return show(a, report, err, printPolicy)
	})

	var wanted admin.ExecPolicy
	set := a.administers(&cobra.Command{
		Use: "set", Short: "Change the config and the approvals file together", Args: exactArgs(0),
		Example: "  creel exec-policy set --security allowlist --ask on-miss --ask-fallback deny\n  creel exec-policy set --host auto",
	}, func(self *cobra.Command, files admin.Admin, _ []string) error {
		report, err := files.SetExecPolicy(self.Context(), wanted)
		return show(a, report, err, printPolicy)
	})
	flags := set.Flags()
	flags.StringVar(&wanted.Host, "host", "", "where exec runs: auto, sandbox or gateway (this host)")
	flags.StringVar(&wanted.Security, "security", "", "what may run: deny, allowlist or full")
	flags.StringVar(&wanted.Ask, "ask", "", "when a person is asked: off, on-miss or always")
	flags.StringVar(&wanted.AskFallback, "ask-fallback", "", "what may run when nobody can be asked: deny, allowlist or full")

	preset := a.administers(&cobra.Command{
		Use: "preset yolo|cautious|deny-all", Short: "Send exec to this host, outside the sandbox, under a ready-made policy",
		Example: "  creel exec-policy preset cautious", Args: exactArgs(1),
	}, func(self *cobra.Command, files admin.Admin, args []string) error {
		wanted, err := admin.Preset(args[0])
		if err != nil {
			return err
		}
		report, err := files.SetExecPolicy(self.Context(), wanted)
		if err == nil {
			report.Preset = args[0]
		}
		return show(a, report, err, printPolicy)
	})
	return group("exec-policy", "Show and set the policy for commands on this host", showCommand, set, preset)
}

func printPolicy(report *admin.PolicyReport) {
	if report.Applied != nil {
		fmt.Printf("%s. It applies to the next call.\n\n", either(report.Preset == "", "The policy is set", "The preset "+report.Preset+" is set"))
	}
	printTable("", [][]string{{"Config", report.ConfigPath}, {"Approvals", report.ApprovalsPath + either(report.ApprovalsExists, "", " (does not exist)")}})
	printEffective(report.Effective)
	printWarnings(report.Warnings)
}

func printEffective(policy *admin.EffectivePolicy) {
	for _, scope := range policy.Scopes {
		fmt.Printf("\nPolicy from %s, for agent %s: %s\n", plain(scope.ConfigPath), scope.Agent,
			either(scope.ManagedByNode(), "managed by the node, whose own approvals file decides", "mode "+scope.Mode.Effective))
		row := func(name string, f admin.Field) []string {
			return []string{name, f.Effective, "(" + f.Source + either(f.Note == "", "", "; "+f.Note) + ")"}
		}
		printTable("  ", [][]string{row("host", scope.Host), row("security", scope.Security), row("ask", scope.Ask), row("askFallback", scope.AskFallback)})
	}
	fmt.Printf("\n%s\n", plainLines(policy.Note))
}
