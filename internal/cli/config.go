package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/admin"
	"github.com/creel/creel/internal/config"
)

func (a *app) configCommand() *cobra.Command {
	command := func(use, summary, example string, count int, run func(*cobra.Command, admin.Admin, []string) error) *cobra.Command {
		return a.administers(&cobra.Command{Use: use, Short: summary, Example: example, Args: exactArgs(count)}, run)
	}
	return group("config", "Read, change and check the config",
		command("get KEY", "Print a setting", "  creel config get agents.defaults.sandbox.mode", 1, a.getConfig),
		command("set KEY VALUE", "Change a setting, keeping the file's comments and layout",
			"  creel config set agents.defaults.sandbox.scope session\n  creel config set tools.deny '[\"write\", \"edit\"]'\n  creel config set -- agents.defaults.sandbox.docker.pidsLimit -1", 2,
			func(self *cobra.Command, files admin.Admin, args []string) error {
				file, err := files.SetConfig(self.Context(), args[0], args[1])
				return a.reportEdit("Set", args[0], file, err)
			}),
		command("unset KEY", "Take a setting out of the file", "  creel config unset tools.deny", 1,
			func(self *cobra.Command, files admin.Admin, args []string) error {
				file, err := files.UnsetConfig(self.Context(), args[0])
				return a.reportEdit("Removed", args[0], file, err)
			}),
		command("validate", "Check the config", "  creel config validate", 0, a.validateConfig),
		a.withJSON(&cobra.Command{
			Use: "schema", Short: "Print the config's JSON Schema", Example: "  creel config schema > creel.schema.json", Args: exactArgs(0),
			RunE: func(*cobra.Command, []string) error { return printJSON(json.RawMessage(config.Schema())) },
		}))
}

func (a *app) getConfig(_ *cobra.Command, files admin.Admin, args []string) error {
	value, err := config.Get(files.State.Config, files.Env, args[0])
	if err != nil {
		return err
	}
	var text string
	if !a.json && json.Unmarshal(value, &text) == nil && string(value) != "null" {
		fmt.Println(plainLines(text))
		return nil
	}
	return printJSON(json.RawMessage(value))
}

func (a *app) reportEdit(verb, key, file string, err error) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(map[string]string{"key": key, "file": file})
	}
	fmt.Printf("%s %s in %s. It applies to the next call.\n", verb, plain(key), plain(file))
	return nil
}

func (a *app) validateConfig(_ *cobra.Command, files admin.Admin, _ []string) error {
	loaded, err := config.Load(files.State.Config, files.Env)
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(map[string]any{"valid": true, "file": loaded.File(), "warnings": append([]string{}, loaded.Warnings()...)})
	}
	for _, warning := range loaded.Warnings() {
		warn(warning)
	}
	_, err = os.Stat(loaded.File())
	fmt.Println(plain(loaded.File()), either(err == nil, "is valid.", "does not exist, so the defaults apply."))
	return nil
}
