package image

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"

	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
)

//go:embed *.Dockerfile
var dockerfiles embed.FS

// Options are the engine's own options of the same names.
type Options struct {
	Tag       string // in place of the recipe's
	Network   string
	BuildArgs []string
	NoCache   bool
}

// Built is an image that was built.
type Built struct {
	Name string `json:"name"`
	Tag  string `json:"tag"`
	ID   string `json:"id"`
	// Replaced says that the tag was another image's until now.
	Replaced bool `json:"replaced"`
}

// Build builds a recipe, after the default image if it needs that and the engine has
// none. It returns what it built, in order. The engine's output goes to progress.
func Build(ctx context.Context, e *engine.Engine, recipe Recipe, options Options, progress io.Writer) ([]Built, error) {
	if _, err := e.Info(ctx); err != nil {
		return nil, unreachable(err)
	}
	var all []Built
	if recipe.onDefault {
		id, err := idOf(ctx, e, Default)
		if err == nil && id == "" {
			base := options
			base.Tag = ""
			all, err = Build(ctx, e, recipes[0], base, progress)
		}
		if err != nil {
			return nil, err
		}
	}
	built, err := buildOne(ctx, e, recipe, options, progress)
	if err != nil {
		return nil, err
	}
	return append(all, built), nil
}

func buildOne(ctx context.Context, e *engine.Engine, recipe Recipe, options Options, progress io.Writer) (Built, error) {
	dockerfile, err := dockerfiles.ReadFile(recipe.Name + ".Dockerfile")
	if err != nil {
		return Built{}, err
	}
	tag := cmp.Or(options.Tag, recipe.Tag)
	// A tag that is no valid name fails the build too, and is explained there.
	before, _ := idOf(ctx, e, tag)

	// With "-" the Dockerfile is all that the engine gets: no folder is sent to it.
	command := e.Command(ctx, append(options.arguments(tag), "-")...)
	said := new(tail)
	command.Stdin, command.Stdout = bytes.NewReader(dockerfile), io.MultiWriter(said, progress)
	command.Stderr = command.Stdout
	fmt.Fprintf(progress, "Building %s with %s.\n", tag, e.Kind)
	if err := command.Run(); ctx.Err() != nil {
		return Built{}, fault.Sandbox.Errorf("the build of %s was stopped: %w", tag, ctx.Err()).WithFix("run it again; the steps that ended are kept")
	} else if err != nil {
		return Built{}, failure(e, tag, cmp.Or(string(*said), err.Error()))
	}

	id, err := idOf(ctx, e, tag)
	if err == nil && id == "" {
		err = fault.Sandbox.Errorf("%s built %s, but does not have it: its builder keeps images elsewhere", e.Kind, tag).
			WithFix("build with the engine's own builder: unset BUILDX_BUILDER, and run `docker buildx use default`")
	}
	return Built{Name: recipe.Name, Tag: tag, ID: id, Replaced: before != "" && before != id}, err
}

func (o Options) arguments(tag string) []string {
	// Without --force-rm, Docker's older builder leaves a failed step's container behind.
	args := []string{"build", "--force-rm", "--tag=" + tag}
	if o.Network != "" {
		args = append(args, "--network="+o.Network)
	}
	if o.NoCache {
		args = append(args, "--no-cache")
	}
	for _, arg := range o.BuildArgs {
		args = append(args, "--build-arg="+arg)
	}
	return args
}

// idOf returns "" for an image that the engine does not have.
func idOf(ctx context.Context, e *engine.Engine, tag string) (string, error) {
	found, err := e.Image(ctx, tag)
	if errors.Is(err, engine.ErrNoImage) {
		return "", nil
	}
	return found.ID, err
}
