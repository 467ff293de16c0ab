// Package image builds the sandbox images from Dockerfiles that are part of the program.
package image

import (
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

// Default is the image of a sandbox that names none.
const Default = config.DefaultImage

// Browser names the one recipe that is not for a sandbox's commands.
const Browser = "browser"

// Recipe is an image that Creel can build.
type Recipe struct {
	Name string // as in `creel image build NAME`
	Tag  string
	// Key is the setting that chooses such an image.
	Key string
	// onDefault says that its Dockerfile starts from the default image.
	onDefault bool
}

const sandboxKey = "agents.defaults.sandbox."

var recipes = []Recipe{
	{Name: "default", Tag: Default, Key: sandboxKey + "docker.image"},
	{Name: "common", Tag: "openclaw-sandbox-common:bookworm-slim", Key: sandboxKey + "docker.image", onDefault: true},
	{Name: Browser, Tag: "openclaw-sandbox-browser:bookworm-slim", Key: sandboxKey + "browser.image"},
}

// Names lists the recipes.
func Names() (names []string) {
	for _, recipe := range recipes {
		names = append(names, recipe.Name)
	}
	return names
}

// Named returns a recipe.
func Named(name string) (Recipe, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return recipes[i], nil
	}
	return Recipe{}, fault.Input.Errorf("Creel has no image called %q", name).WithFix("name one of: %s", strings.Join(Names(), ", "))
}

// BuildCommand is the line that builds tag in an engine of this kind, or "" if the
// image is not one of Creel's.
func BuildCommand(kind, tag string) string {
	i := slices.IndexFunc(recipes, func(r Recipe) bool { return r.Tag == tag })
	if i < 0 {
		return ""
	}
	return "creel image build " + recipes[i].Name + " --backend " + kind
}
