package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/statedir"
)

// The config commands need no gateway, so they work when nothing else does.
func (a *app) configCommand() *cobra.Command {
	type action func(ctx context.Context, dir string, env config.Env, args []string) error
	command := func(use, summary, example string, count int, run action) *cobra.Command {
		return a.withJSON(&cobra.Command{
			Use: use, Short: summary, Example: example, Args: exactArgs(count),
			RunE: func(self *cobra.Command, args []string) error {
				state, err := statedir.Open(a.stateDir)
				if err != nil {
					return err
				}
				return run(self.Context(), state.Config, creel.ThisProcess().Env, args)
			},
		})
	}
	return group("config", "Read, change and check the config",
		command("get KEY", "Print a setting", "  creel config get agents.defaults.sandbox.mode", 1, a.getConfig),
		command("set KEY VALUE", "Change a setting, keeping the file's comments and layout",
			"  creel config set agents.defaults.sandbox.scope session\n  creel config set tools.deny '[\"write\", \"edit\"]'\n  creel config set -- agents.defaults.sandbox.docker.pidsLimit -1", 2,
			func(ctx context.Context, dir string, env config.Env, args []string) error {
				file, err := config.Set(ctx, dir, env, args[0], args[1])
				return a.reportEdit("Set", args[0], file, err)
			}),
		command("unset KEY", "Take a setting out of the file", "  creel config unset tools.deny", 1,
			func(ctx context.Context, dir string, env config.Env, args []string) error {
				file, err := config.Unset(ctx, dir, env, args[0])
				return a.reportEdit("Removed", args[0], file, err)
			}),
		command("validate", "Check the config", "  creel config validate", 0, a.validateConfig),
		a.withJSON(&cobra.Command{
			Use: "schema", Short: "Print the config's JSON Schema", Example: "  creel config schema > creel.schema.json", Args: exactArgs(0),
			RunE: func(*cobra.Command, []string) error { return printJSON(json.RawMessage(config.Schema())) },
		}))
}

func (a *app) getConfig(_ context.Context, dir string, env config.Env, args []string) error {
	value, err := config.Get(dir, env, args[0])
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

func (a *app) validateConfig(_ context.Context, dir string, env config.Env, _ []string) error {
	loaded, err := config.Load(dir, env)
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
