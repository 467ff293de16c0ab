package cli

import "github.com/spf13/cobra"

// approvalsCommand holds the commands on the approvals file, and more.
func (a *app) approvalsCommand(more ...*cobra.Command) *cobra.Command {
	command := group("approvals", "Say what may run on this host, and answer requests", more...)
	command.Aliases = []string{"exec-approvals"}
	return command
}
