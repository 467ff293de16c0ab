package openshell

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/progress"
)

// createTimeout outlasts the 300 s after which the program gives up by itself, and says why.
const createTimeout = 330 * time.Second

// Spec is what a sandbox is created from.
type Spec struct {
	// From is a community sandbox, an image, or the absolute path of a Dockerfile or its folder.
	From string
	// Policy is the absolute path of a YAML file, or empty.
	Policy             string
	Providers          []string
	GPU, AutoProviders bool
}

func (c *CLI) create(ctx context.Context, name string, spec Spec) error {
	if _, err := ReadPolicy(spec.Policy); err != nil {
		return err
	}
	help, err := c.sandbox(ctx, c.timeout(), "create", "--help")
	if err != nil {
		return err
	}
	// From 0.0.111 on the command is the main process, whose end is the sandbox's.
	// Before that it ran once, in place of a shell.
	ending := []string{"--", "true"}
	if strings.Contains(help, "--detach") {
		ending = []string{"--detach", "--", "sleep", "infinity"}
	}
	progress.Say(ctx, "creating the OpenShell sandbox "+name)
	_, err = c.sandbox(ctx, max(c.timeout(), createTimeout), "create", slices.Concat(option("--name", name), spec.flags(), ending)...)
	return err
}

func (s Spec) flags() []string {
	flags := slices.Concat(option("--from", s.From), option("--policy", s.Policy))
	for i, provider := range s.Providers {
		if !slices.Contains(s.Providers[:i], provider) {
			flags = append(flags, option("--provider", provider)...)
		}
	}
	if s.GPU {
		flags = append(flags, "--gpu")
	}
	if s.AutoProviders {
		return append(flags, "--auto-providers")
	}
	return append(flags, "--no-auto-providers")
}

// ReadPolicy returns the text of a policy file, if one is named.
func ReadPolicy(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	info, err := os.Stat(path)
	var text []byte
	if err == nil && info.Mode().IsRegular() {
		text, err = os.ReadFile(path)
	}
	switch {
	case !filepath.IsAbs(path):
		err = errors.New("it is not an absolute path")
	case err != nil:
		err = errors.Unwrap(err)
	case !info.Mode().IsRegular():
		err = errors.New("it is not a file")
	default:
		return text, nil
	}
	return nil, fault.Input.Errorf("cannot use the OpenShell policy %q: %w", path, err).
		WithFix("set %s.policy to the path of a YAML file on this machine (it is not an ID), or remove it", keys)
}
