package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/admin"
	"github.com/creel/creel/internal/config"
)

func (a *app) importCommand() *cobra.Command {
	var configFile, approvalsFile string
	var merge, replace bool
	command := a.administers(&cobra.Command{
		Use: "import [FILE...]", Short: "Bring over an OpenClaw config and its exec approvals",
		Example: "  openclaw approvals get --json | creel import --config ~/.openclaw/openclaw.json --approvals -\n  creel import --merge approvals.json",
	}, func(self *cobra.Command, files admin.Admin, args []string) error {
		existing := admin.Refuse
		switch {
		case merge && replace:
			return usageError(self, errors.New("give --merge or --replace, not both"))
		case merge:
			existing = admin.Merge
		case replace:
			existing = admin.Replace
		}
		var sources []admin.Source
		kinds := []config.FileKind{config.ConfigKind, config.ApprovalsKind}
		for i, name := range append([]string{configFile, approvalsFile}, args...) {
			if name == "" {
				continue
			}
			source, err := readSource(name)
			if err != nil {
				return err
			}
			if i < len(kinds) {
				source.Kind = kinds[i]
			}
			sources = append(sources, source)
		}
		imported, err := files.Import(self.Context(), sources, existing)
		return show(a, imported, err, printImported)
	})
	flags := command.Flags()
	flags.StringVar(&configFile, "config", "", "OpenClaw's config, of which only what Creel reads is copied")
	flags.StringVar(&approvalsFile, "approvals", "", "what 'openclaw approvals get --json' prints, or an approvals file; - is standard input")
	flags.BoolVar(&merge, "merge", false, "where there are settings already, keep them and add the rest")
	flags.BoolVar(&replace, "replace", false, "where there are settings already, back them up and replace them")
	return command
}

func printImported(im *admin.Imported) {
	for _, saved := range im.Saved {
		fmt.Printf("Wrote %s.\n", plain(saved.File))
		printBackup(saved.Backup)
	}
	if len(im.Saved) == 0 {
		fmt.Println("There was nothing to add, so nothing was changed.")
	}
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Printf("\n%s\n", title)
		}
		for _, line := range lines {
			fmt.Println("  " + plain(line))
		}
	}
	section("Imported", im.Added)
	section("Kept as they were, although the import differs", im.Kept)
	if len(im.LeftOut) > 0 {
		section("Left out, since Creel does not read them", []string{strings.Join(im.LeftOut, ", ")})
	}
	if len(im.Differences) > 0 {
		fmt.Println("\nWhere Creel's defaults differ")
		rows := [][]string{{"SETTING", "OPENCLAW", "CREEL"}}
		for _, d := range im.Differences {
			rows = append(rows, []string{d.Setting, d.OpenClaw, d.Creel})
		}
		printTable("  ", rows)
	}
	if im.Effective != nil {
		printEffective(im.Effective)
	}
	printWarnings(im.Warnings)
}
