// Package image builds the sandbox images from Dockerfiles that are part of the program.
package image

import "slices"

// Default is the image of a sandbox that names none.
const Default = "openclaw-sandbox:bookworm-slim"

// Recipe is an image that Creel can build.
type Recipe struct {
	Name string // as in `creel image build NAME`
	Tag  string
}

// Recipes lists them all.
var Recipes = []Recipe{
	{Name: "default", Tag: Default},
	{Name: "common", Tag: "openclaw-sandbox-common:bookworm-slim"},
	{Name: "browser", Tag: "openclaw-sandbox-browser:bookworm-slim"},
}

// BuildCommand is the line that builds tag in an engine of this kind, or "" if the
// image is not one of Creel's.
func BuildCommand(kind, tag string) string {
	i := slices.IndexFunc(Recipes, func(r Recipe) bool { return r.Tag == tag })
	if i < 0 {
		return ""
	}
	return "creel image build " + Recipes[i].Name + " --backend " + kind
}
