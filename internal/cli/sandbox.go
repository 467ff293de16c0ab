package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

func (a *app) sandboxCommand() *cobra.Command {
	return group("sandbox", "List, explain, recreate and prune sandboxes, and put files in them",
		a.listCommand(), a.explainCommand(), a.recreateCommand(), a.pruneCommand(), a.stageCommand())
}

func (a *app) list(ctx context.Context, filter creel.Filter) (listing gateway.Listing, err error) {
	if err = a.call(ctx, gateway.MethodList, filter, &listing); listing.Problem != "" {
		warn(listing.Problem)
	}
	return listing, err
}

func (a *app) listCommand() *cobra.Command {
	var filter creel.Filter
	list := &cobra.Command{
		Use: "list", Short: "List the sandboxes", Example: "  creel sandbox list", Args: exactArgs(0),
		RunE: func(self *cobra.Command, _ []string) error {
			listing, err := a.list(self.Context(), filter)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(listing)
			case len(listing.Sandboxes) > 0:
				printSandboxes(listing.Sandboxes)
			case filter.Browser:
				fmt.Println("There are no browser sandboxes.")
			default:
				fmt.Println("There are no sandboxes. The first call makes one, as in `creel run -- true`.")
			}
			return nil
		},
	}
	list.Flags().BoolVar(&filter.Browser, "browser", false, "list the sandboxes that run a browser")
	return a.withJSON(list)
}

func printSandboxes(sandboxes []creel.Sandbox) {
	rows := [][]string{{"NAME", "STATUS", "BACKEND", "IMAGE", "CONFIG", "AGE", "IDLE", "AGENT", "SESSION", "WORKSPACE"}}
	var problems []string
	for _, s := range sandboxes {
		rows = append(rows, []string{
			s.Name, s.Status + either(s.Status == "stopped" && len(s.Work) > 0, ", holds "+sizeOf(s.Work...), ""), s.Backend + either(s.Remote == "", "", " ("+s.RemoteMode+" on "+s.Remote+")"),
			cmp.Or(s.Image, "-") + either(s.ImageMatch || s.Problem != "", "", " (changed)"), either(s.ConfigMatch, "current", "changed"),
			since(s.CreatedAt), either(s.Status == "busy", "-", since(s.LastUsedAt)),
			either(s.Scope == "shared", "(all)", s.Agent), either(s.Scope == "session", s.Session, "(all)"), s.Workspace,
		})
		if s.Problem != "" && !slices.Contains(problems, s.Problem) {
			problems = append(problems, s.Problem)
		}
	}
	printTable("", rows)
	for _, problem := range problems {
		warn(problem)
	}
}

func sizeOf(works ...creel.Work) string {
	var bytes int64
	for _, work := range works {
		if bytes += work.Bytes; work.Unseen {
			return "an unknown amount"
		}
	}
	return units.BytesSize(float64(bytes))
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
	filter := creel.Filter{Measure: true}
	var all, force bool
	recreate := &cobra.Command{
		Use:   "recreate {NAME... | --all | --agent ID | --session KEY} [--browser] [--force]",
		Short: "Remove sandboxes, so that the next call makes them anew",
		Long: "Remove sandboxes, so that the next call makes them anew.\n\n" +
			"This ends their processes and deletes their homes, private workspaces, containers and copies on other machines. Your own workspace is never touched.",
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
	flags.BoolVar(&filter.Browser, "browser", false, "the sandboxes that run a browser, in place of the others")
	flags.BoolVar(&force, "force", false, "do not ask before ending work or deleting files that exist nowhere else")
	return a.withJSON(recreate)
}

// confirmLosses names all that would go, and asks if that is more than a home.
func confirmLosses(sandboxes []creel.Sandbox, force bool) error {
	grave := false
	for _, s := range sandboxes {
		if s.Status == "busy" {
			warn("this ends the work running in " + s.Name)
		}
		warnOfDeletion(s.Work)
		grave = grave || s.Status == "busy" || slices.ContainsFunc(s.Work, func(work creel.Work) bool { return work.Kind != "home" })
	}
	if !grave || force {
		return nil
	}
	return confirm()
}

func warnOfDeletion(works []creel.Work) {
	for _, work := range works {
		warn(fmt.Sprintf("this deletes the files in %s (%s)", work.Where, sizeOf(work)))
	}
}

func confirm() error {
	if isForeground() {
		fmt.Fprint(os.Stderr, "Go on? [y/N] ")
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
			return nil
		}
	}
	return fault.Input.Errorf("that was not confirmed, so nothing was removed").WithFix("add --force to go on without being asked")
}
