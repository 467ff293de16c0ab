package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/gateway"
)

func (a *app) pruneCommand() *cobra.Command {
	var options creel.PruneOptions
	var force bool
	prune := &cobra.Command{
		Use: "prune", Short: "Remove the sandboxes that have passed prune.idleHours or prune.maxAgeDays", Args: exactArgs(0),
		Long: "Remove the sandboxes that have passed prune.idleHours or prune.maxAgeDays.\n\n" +
			"A busy one is spared. One that holds files which exist nowhere else is only stopped, and starts again when it is called. " +
			"Your own workspace is never touched.",
		Example: "  creel sandbox prune --dry-run\n  creel sandbox prune --workspaces",
		RunE: func(self *cobra.Command, _ []string) error {
			pruning, err := a.prune(self.Context(), options, force)
			if pruning.Problem != "" {
				warn(pruning.Problem)
			}
			return show(a, &pruning, err, printPruning)
		},
	}
	flags := prune.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "only say what would be done")
	flags.BoolVar(&options.Workspaces, "workspaces", false, "also remove those that hold work, and delete that work")
	flags.BoolVar(&force, "force", false, "on a terminal, do not ask before deleting work")
	return a.withJSON(prune)
}

// prune deletes no work that it has not named first.
func (a *app) prune(ctx context.Context, options creel.PruneOptions, force bool) (pruning gateway.Pruning, err error) {
	if options.Workspaces && !options.DryRun {
		var planned gateway.Pruning
		if err := a.call(ctx, gateway.MethodPrune, creel.PruneOptions{DryRun: true, Workspaces: true}, &planned); err != nil {
			return pruning, err
		}
		for _, s := range planned.Sandboxes {
			warnOfDeletion(s.Work)
			options.Names = append(options.Names, s.Name)
		}
		options.Workspaces = slices.ContainsFunc(planned.Sandboxes, func(s creel.Pruned) bool { return len(s.Work) > 0 })
		if options.Workspaces && !force && isForeground() {
			if err := confirm(); err != nil {
				return pruning, err
			}
		}
	}
	err = a.call(ctx, gateway.MethodPrune, options, &pruning)
	return pruning, err
}

func printPruning(pruning *gateway.Pruning) {
	if len(pruning.Sandboxes) == 0 {
		fmt.Println("No sandbox has passed its limits.")
		return
	}
	rows := [][]string{{"NAME", either(pruning.DryRun, "WOULD BE", "WAS"), "WHY", "WORK"}}
	holding := false
	for _, s := range pruning.Sandboxes {
		var works []string
		for _, work := range s.Work {
			works = append(works, sizeOf(work)+" in "+work.Where)
		}
		holding = holding || len(works) > 0 && s.Action != "removed"
		rows = append(rows, []string{s.Name, s.Action, s.Reason, strings.Join(works, "; ")})
	}
	printTable("", rows)
	if holding {
		fmt.Println("\nThose that hold work start again when they are called. --workspaces deletes them too.")
	}
}
