package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

func (a *app) sandboxCommand() *cobra.Command {
	return group("sandbox", "List, explain and recreate sandboxes", a.listCommand(), a.explainCommand(), a.recreateCommand())
}

func (a *app) list(ctx context.Context, filter creel.Filter) (listing gateway.Listing, err error) {
	if err = a.call(ctx, gateway.MethodList, filter, &listing); listing.Problem != "" {
		warn(listing.Problem)
	}
	return listing, err
}

func (a *app) listCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "list", Short: "List the sandboxes", Example: "  creel sandbox list", Args: exactArgs(0),
		RunE: func(self *cobra.Command, _ []string) error {
			listing, err := a.list(self.Context(), creel.Filter{})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(listing)
			case len(listing.Sandboxes) == 0:
				fmt.Println("There are no sandboxes. The first call makes one, as in `creel run -- true`.")
			default:
				printSandboxes(listing.Sandboxes)
			}
			return nil
		},
	})
}

func printSandboxes(sandboxes []creel.Sandbox) {
	rows := [][]string{{"NAME", "STATUS", "BACKEND", "CONFIG", "AGE", "IDLE", "AGENT", "SESSION", "WORKSPACE"}}
	for _, s := range sandboxes {
		rows = append(rows, []string{
			s.Name, s.Status, s.Backend, either(s.ConfigMatch, "current", "changed"), since(s.CreatedAt), either(s.Status == "busy", "-", since(s.LastUsedAt)),
			either(s.Scope == "shared", "(all)", s.Agent), either(s.Scope == "session", s.Session, "(all)"), s.Workspace,
		})
	}
	printTable("", rows)
}

func since(moment time.Time) string { return roughly(time.Since(moment)) }

func roughly(elapsed time.Duration) string {
	switch {
	case elapsed < 2*time.Minute:
		return fmt.Sprintf("%.0fs", max(0, elapsed.Seconds()))
	case elapsed < 2*time.Hour:
		return fmt.Sprintf("%.0fm", elapsed.Minutes())
	case elapsed < 48*time.Hour:
		return fmt.Sprintf("%.0fh", elapsed.Hours())
	default:
		return fmt.Sprintf("%.0fd", elapsed.Hours()/24)
	}
}

func (a *app) recreateCommand() *cobra.Command {
	var filter creel.Filter
	var all, force bool
	recreate := &cobra.Command{
		Use:   "recreate {NAME... | --all | --agent ID | --session KEY}",
		Short: "Remove sandboxes, so that the next call makes them anew",
		Long: "Remove sandboxes, so that the next call makes them anew.\n\n" +
			"This ends their processes and deletes their homes and private workspaces. Your own workspace is never touched.",
		Example: "  creel sandbox recreate --all\n  creel sandbox recreate --agent main --force",
		RunE: func(self *cobra.Command, names []string) error {
			ways := slices.DeleteFunc([]bool{len(names) > 0, all, filter.Agent != "", filter.Session != ""}, func(used bool) bool { return !used })
			if len(ways) != 1 {
				return fault.Input.Errorf("say which sandboxes to recreate, in one way").WithFix("give their names, or one of --all, --agent and --session")
			}
			listing, err := a.list(self.Context(), filter)
			if err != nil {
				return err
			}
			chosen := gateway.RecreateParams{Names: append([]string{}, names...)}
			doomed := slices.DeleteFunc(listing.Sandboxes, func(s creel.Sandbox) bool { return len(names) > 0 && !slices.Contains(names, s.Name) })
			if len(names) == 0 {
				for _, s := range doomed {
					chosen.Names = append(chosen.Names, s.Name)
				}
			}
			if err := confirmLosses(doomed, force); err != nil {
				return err
			}
			if err := a.call(self.Context(), gateway.MethodRecreate, chosen, nil); err != nil {
				return err
			}
			if a.json {
				return printJSON(map[string]any{"removed": chosen.Names})
			}
			fmt.Println(either(len(chosen.Names) == 0, "No sandbox matches.", "Removed "+strings.Join(chosen.Names, ", ")+". The next call makes a new one."))
			return nil
		},
	}
	flags := recreate.Flags()
	flags.BoolVar(&all, "all", false, "every sandbox")
	flags.StringVar(&filter.Agent, "agent", "", "the sandboxes of this agent")
	flags.StringVar(&filter.Session, "session", "", "the sandboxes that this session uses")
	flags.BoolVar(&force, "force", false, "do not ask before ending work or deleting a private workspace")
	return a.withJSON(recreate)
}

// confirmLosses asks only if more than caches would go.
func confirmLosses(sandboxes []creel.Sandbox, force bool) error {
	losses := 0
	for _, s := range sandboxes {
		if s.Status == "busy" {
			warn("this ends the work running in " + s.Name)
			losses++
		}
		if s.PrivateWorkspace != "" {
			warn("this deletes the files in " + s.PrivateWorkspace)
			losses++
		}
	}
	if losses == 0 || force {
		return nil
	}
	if isForeground() {
		fmt.Fprint(os.Stderr, "Go on? [y/N] ")
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
			return nil
		}
	}
	return fault.Input.Errorf("that was not confirmed, so nothing was removed").WithFix("add --force to go on without being asked")
}
