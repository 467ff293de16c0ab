package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/admin"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/image"
)

// imageReport is what a build made, and the commands that put it to use.
type imageReport struct {
	Backend string        `json:"backend"`
	Images  []image.Built `json:"images"`
	Next    []string      `json:"next"`
}

func (a *app) imageCommand() *cobra.Command {
	var kind string
	var options image.Options
	build := a.administers(&cobra.Command{
		Use: "build " + strings.Join(image.Names(), "|"), Short: "Build an image for Docker or Podman sandboxes",
		Example: "  creel image build default\n  creel image build common --backend podman", Args: exactArgs(1), ValidArgs: image.Names(),
	}, func(self *cobra.Command, files admin.Admin, args []string) error {
		ctx, stop := interruptible(self.Context())
		defer stop()
		report, err := buildImage(ctx, files, args[0], kind, options)
		return show(a, report, err, printImageReport)
	})
	flags := build.Flags()
	flags.StringVar(&kind, "backend", "", "docker or podman (default podman if that is sandbox.backend, else docker)")
	flags.StringVar(&options.Tag, "tag", "", "a name for the image, in place of its usual one")
	flags.StringVar(&options.Network, "network", "", "the network that the build downloads through")
	flags.StringArrayVar(&options.BuildArgs, "build-arg", nil, "NAME=VALUE for the build, such as http_proxy=URL or DEBIAN=IMAGE")
	flags.BoolVar(&options.NoCache, "no-cache", false, "run every step again, and so take the newest packages")
	return group("image", "Build the images that sandboxes start from", build)
}

func buildImage(ctx context.Context, files admin.Admin, name, kind string, options image.Options) (*imageReport, error) {
	recipe, err := image.Named(name)
	if err != nil {
		return nil, err
	}
	if kind != "" && kind != engine.Docker && kind != engine.Podman {
		return nil, fault.Input.Errorf("--backend %q builds no images", kind).WithFix("use docker or podman")
	}
	loaded, err := config.Load(files.State.Config, files.Env)
	if err != nil {
		return nil, err
	}
	agent, err := loaded.Agent("")
	if err != nil {
		return nil, err
	}
	kind = cmp.Or(kind, either(agent.Sandbox.Backend.Value == engine.Podman, engine.Podman, engine.Docker))
	found, err := engine.Find(kind, files.Env, likelyWorkspaces(files, loaded))
	if err != nil {
		return nil, fault.From(err).WithFix("install %s, or build with --backend %s", kind, either(kind == engine.Docker, engine.Podman, engine.Docker))
	}
	built, err := image.Build(ctx, found, recipe, options, os.Stderr)
	if err != nil {
		return nil, err
	}
	return &imageReport{Backend: kind, Images: built, Next: stepsToUse(recipe, built[len(built)-1], kind, agent)}, nil
}

// likelyWorkspaces are the folders where a sandbox may have left a "docker" of its own.
func likelyWorkspaces(files admin.Admin, loaded *config.Config) []string {
	folders := []string{files.State.Config}
	for _, id := range append(loaded.AgentIDs(), "") {
		if agent, err := loaded.Agent(id); err == nil && agent.Workspace.Value != "" {
			folders = append(folders, hostpath.Real(agent.Workspace.Value))
		}
	}
	// The home directory, and what is above it, is never a workspace.
	if here, err := os.Getwd(); err == nil && !hostpath.Within(hostpath.Real(cmp.Or(files.Env["HOME"], "/")), hostpath.Real(here)) {
		folders = append(folders, hostpath.Real(here))
	}
	return folders
}

func stepsToUse(recipe image.Recipe, built image.Built, kind string, agent *config.Agent) []string {
	steps := []string{}
	inUse, recreate := agent.Sandbox.Docker.Image.Value, "creel sandbox recreate --all"
	if recipe.Name == image.Browser {
		inUse, recreate = recipe.Tag, recreate+" --browser"
	} else if agent.Sandbox.Backend.Value != kind {
		steps = append(steps, "creel config set agents.defaults.sandbox.backend "+kind)
	}
	if built.Tag != inUse {
		steps = append(steps, "creel config set "+recipe.Key+" "+built.Tag)
	} else if built.Replaced {
		steps = append(steps, recreate)
	}
	return steps
}

func printImageReport(report *imageReport) {
	for _, built := range report.Images {
		fmt.Printf("Built %s in %s.\n", plain(built.Tag), report.Backend)
		if built.Replaced {
			fmt.Println("Sandboxes that are running keep the old image until `creel sandbox recreate`.")
		}
	}
	fmt.Println(either(len(report.Next) == 0, "No setting needs to change.", "To use it:"))
	for _, step := range report.Next {
		fmt.Println("  " + plain(step))
	}
}
