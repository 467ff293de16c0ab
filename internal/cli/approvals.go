package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/admin"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/statedir"
)

// approvalsCommand holds the commands on the approvals file, and more.
func (a *app) approvalsCommand(more ...*cobra.Command) *cobra.Command {
	command := group("approvals", "Say what may run on this host, and answer requests", more...)
	command.Aliases = []string{"exec-approvals"}
	command.AddCommand(a.getApprovalsCommand(), a.setApprovalsCommand(), a.grantsCommand(),
		a.ruleListCommand("allowlist", config.Allowlist, "programs that run unasked", "git --arg-pattern '^(status|diff)( |$)'"),
		a.ruleListCommand("denylist", config.Denylist, "programs that never run", "git --arg-pattern '^push .*--force'"),
		a.ruleListCommand("asklist", config.Asklist, "programs that always ask", "npm --arg-pattern '^publish'"),
		a.ruleListCommand("write-paths", config.WritePaths, "paths that a redirection may write unasked", "'~/src/app/build/**'"))
	return command
}

// administers makes a command that works on the files of policy. It needs no gateway, so
// it works when nothing else does.
func (a *app) administers(command *cobra.Command, run func(self *cobra.Command, files admin.Admin, args []string) error) *cobra.Command {
	command.RunE = func(self *cobra.Command, args []string) error {
		state, err := statedir.Open(a.stateDir)
		if err != nil {
			return err
		}
		return run(self, admin.Admin{State: state, Env: creel.ThisProcess().Env, By: self.CommandPath()}, args)
	}
	return a.withJSON(command)
}

// show prints a report as JSON, or else for people.
func show[T any](a *app, report T, err error, forPeople func(T)) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(report)
	}
	forPeople(report)
	return nil
}

func withGateway(command *cobra.Command) *cobra.Command {
	command.Flags().Bool("gateway", false, "the gateway's approvals, which are these same ones")
	return command
}

func (a *app) getApprovalsCommand() *cobra.Command {
	return withGateway(a.administers(&cobra.Command{
		Use: "get", Short: "Show the approvals file, and the policy that it and the config come to", Args: exactArgs(0),
		Example: "  creel approvals get\n  creel approvals get --json > approvals.json",
	}, func(_ *cobra.Command, files admin.Admin, _ []string) error {
		snapshot, err := files.Approvals()
		return show(a, snapshot, err, func(s *admin.Snapshot) {
			fmt.Println(plain(s.Path), either(s.Exists, fmt.Sprintf("has %s.", counted(len(s.Entries), "entry", "entries")), "does not exist."))
			printEntries(s.Entries)
			printEffective(s.Effective)
			printWarnings(s.Warnings)
		})
	}))
}

func printEntries(entries []config.Entry) {
	if len(entries) == 0 {
		return
	}
	rows := [][]string{{"AGENT", "LIST", "PATTERN", "ARGUMENTS", "LAST USED", "NOTE"}}
	for _, e := range entries {
		arguments := e.ArgPattern
		if e.Source == config.SourceAllowAlways {
			arguments = "(as approved)"
		}
		rows = append(rows, []string{cmp.Or(e.Agent, config.EveryAgent), e.List, e.Pattern, arguments, lastUsed(e.LastUsedAt), cmp.Or(e.Reason, e.Description)})
	}
	fmt.Println()
	printTable("  ", rows)
}

func lastUsed(milliseconds int64) string {
	if milliseconds == 0 {
		return "-"
	}
	return roughly(time.Since(time.UnixMilli(milliseconds))) + " ago"
}

func counted(count int, one, many string) string {
	return fmt.Sprint(count, " ", either(count == 1, one, many))
}

func printWarnings(warnings []string) {
	for _, warning := range warnings {
		fmt.Printf("\n%s\n", plainLines(warning))
	}
}

func (a *app) setApprovalsCommand() *cobra.Command {
	var file string
	var stdin bool
	command := withGateway(a.administers(&cobra.Command{
		Use: "set (--file FILE | --stdin)", Short: "Replace the approvals file, even a damaged one", Args: exactArgs(0),
		Example: "  creel approvals set --file approvals.json\n  echo '{ defaults: { security: \"allowlist\", ask: \"on-miss\" } }' | creel approvals set --stdin",
	}, func(self *cobra.Command, files admin.Admin, _ []string) error {
		if stdin == (file != "") {
			return usageError(self, errors.New("give either --file or --stdin"))
		}
		source, err := readSource(cmp.Or(file, "-"))
		if err != nil {
			return err
		}
		snapshot, err := files.SetApprovals(self.Context(), source.Name, source.Data)
		return show(a, snapshot, err, func(s *admin.Snapshot) {
			fmt.Printf("%s now has %s. It applies to the next call.\n", plain(s.Path), counted(len(s.Entries), "entry", "entries"))
			printBackup(s.Backup)
			printWarnings(s.Warnings)
		})
	}))
	command.Flags().StringVar(&file, "file", "", "a JSON5 file that holds the new approvals")
	command.Flags().BoolVar(&stdin, "stdin", false, "read them from standard input")
	return command
}

func printBackup(backup string) {
	if backup != "" {
		fmt.Printf("The old file is kept as %s.\n", plain(backup))
	}
}

// readSource reads a file, or standard input for "-", as far as the parser's limit.
func readSource(name string) (source admin.Source, err error) {
	input := os.Stdin
	if source.Name = "stdin"; name != "-" {
		if source.Name, err = filepath.Abs(name); err == nil {
			input, err = os.Open(name)
		}
		defer input.Close()
	}
	if err == nil {
		source.Data, err = io.ReadAll(io.LimitReader(input, json5.MaxSize+1))
	}
	if err != nil {
		return source, fault.Input.Errorf("cannot read the file: %w", err).WithFix("name a file that you can read")
	}
	return source, nil
}

func (a *app) ruleListCommand(name, list, holds, sample string) *cobra.Command {
	entry := config.Entry{List: list}
	command := func(verb, summary, did, unchanged string, edit func(admin.Admin, context.Context, config.Entry) (*admin.ListEdit, error)) *cobra.Command {
		command := withGateway(a.administers(&cobra.Command{
			Use: verb + " PATTERN", Short: summary, Args: exactArgs(1),
			Example: fmt.Sprintf("  creel approvals %s %s %s", name, verb, sample),
		}, func(self *cobra.Command, files admin.Admin, args []string) error {
			if entry.Pattern = args[0]; self.Flags().Changed("arg-pattern") && entry.ArgPattern == "" {
				return usageError(self, errors.New("an empty --arg-pattern would match any arguments; '^$' matches none"))
			}
			result, err := edit(files, self.Context(), entry)
			return show(a, result, err, func(result *admin.ListEdit) { printListEdit(result, entry, did, unchanged) })
		}))
		command.Flags().StringVar(&entry.Agent, "agent", config.EveryAgent, "the agent whose list it is, or * for all")
		if list != config.WritePaths {
			command.Flags().StringVar(&entry.ArgPattern, "arg-pattern", "", "a JavaScript regular expression over the arguments, joined by spaces")
		}
		return command
	}
	add := command("add", "Add to the "+holds, "Added", "is there already", admin.Admin.AddEntry)
	if list == config.Denylist || list == config.Asklist {
		add.Flags().StringVar(&entry.Reason, "reason", "", "why, for whoever meets the rule")
	}
	parent := group(name, "Change the "+holds, add, command("remove", "Remove from the "+holds, "Removed", "is not there", admin.Admin.RemoveEntry))
	if name != list {
		parent.Aliases = []string{list}
	}
	return parent
}

func printListEdit(result *admin.ListEdit, asked config.Entry, did, unchanged string) {
	for _, entry := range result.Changed {
		fmt.Printf("%s %s.\n", did, plain(admin.Describe(entry)))
	}
	if len(result.Changed) == 0 {
		fmt.Printf("%s %s, so nothing was changed.\n", plain(admin.Describe(asked)), unchanged)
	}
	// Whoever takes a rule away must not be left thinking that it is gone for all.
	for _, other := range result.Entries {
		if did == "Removed" && other.List == asked.List && other.Pattern == asked.Pattern {
			fmt.Printf("There is still %s.\n", plain(admin.Describe(other)))
		}
	}
}
