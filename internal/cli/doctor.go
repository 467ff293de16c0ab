package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/admin"
)

func (a *app) doctorCommand() *cobra.Command {
	var fix bool
	command := a.administers(&cobra.Command{
		Use: "doctor", Short: "Check the config, the approvals file, and that a sandbox can start",
		Example: "  creel doctor\n  creel doctor --fix", Args: exactArgs(0),
	}, func(self *cobra.Command, files admin.Admin, _ []string) error {
		diagnosis, err := files.Doctor(self.Context(), fix)
		if err := show(a, diagnosis, err, printDiagnosis); err != nil || diagnosis.OK {
			return err
		}
		return exitCode(1)
	})
	command.Flags().BoolVar(&fix, "fix", false, "bring older files up to date, keeping their comments and a backup")
	return command
}

func printDiagnosis(d *admin.Diagnosis) {
	const indent = "\n                    "
	for _, f := range d.Findings {
		text := plainLines(f.Message + either(f.Fix == "", "", "\nFix: "+f.Fix))
		fmt.Printf("%-9s%-11s%s\n", f.Level, f.Area, strings.ReplaceAll(text, "\n", indent))
	}
	fmt.Println()
	for _, saved := range d.Saved {
		printBackup(saved.Backup)
	}
	fmt.Println(either(d.OK, "No problems.", "There are problems to mend."))
}
