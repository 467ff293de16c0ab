package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

func (a *app) stageCommand() *cobra.Command {
	var name string
	stage := &cobra.Command{
		Use: "stage FILE", Short: "Put a file in the sandbox's media/inbound, and print its path there", Args: exactArgs(1),
		Example: "  creel sandbox stage photo.jpg\n  creel sandbox stage --session slack:group --name report.pdf - < download",
		RunE: func(self *cobra.Command, args []string) (err error) {
			params := gateway.StageParams{Selection: a.selection, Name: cmp.Or(name, filepath.Base(args[0]))}
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return fault.Input.Errorf("%w", err).WithFix("name a file that you can read")
				}
				defer file.Close()
			} else if name == "" {
				return fault.Input.Errorf("a file from standard input has no name").WithFix("give it one with --name")
			}
			if params.Content, err = creel.ReadToStage(args[0], file); err != nil {
				return err
			}
			var staged creel.Staged
			err = a.call(self.Context(), gateway.MethodStage, params, &staged)
			return show(a, &staged, err, func(staged *creel.Staged) {
				for _, notice := range staged.Notices {
					warn(notice)
				}
				fmt.Println(plain(staged.Path))
			})
		},
	}
	stage.Flags().StringVar(&name, "name", "", "the file's name in the sandbox (default its own)")
	return a.withJSON(a.withSelection(stage))
}
