// Package openshell drives NVIDIA's OpenShell through the user's own `openshell`
// program: it gets a sandbox ready, and says how ssh reaches it.
package openshell

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

const (
	// keys is where the settings that a fix names are found.
	keys = "plugins.entries.openshell.config"

	defaultTimeout = 2 * time.Minute
	// maxOutput bounds what is kept of each stream. An answer holds a policy at most.
	maxOutput = 1 << 20
)

// CLI is one way to reach an OpenShell gateway. Its methods may be called concurrently.
type CLI struct {
	// Program is an absolute path.
	Program string
	// Env is the program's whole environment.
	Env map[string]string
	// Gateway, Endpoint and Workspace are left to the program where empty.
	Gateway, Endpoint, Workspace string
	// Timeout bounds each run of the program, and each wait for a phase to pass.
	Timeout time.Duration
	// Scratch is a private folder in which to make an empty working directory.
	Scratch string
}

// Version returns the program's version, such as "0.0.111".
func (c *CLI) Version(ctx context.Context) (string, error) {
	output, err := c.run(ctx, c.timeout(), "--version", []string{"--version"})
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(output) {
		if version, found := strings.CutPrefix(line, "openshell "); found {
			return clean(version), nil
		}
	}
	return "", notUnderstood("--version", output)
}

func (c *CLI) timeout() time.Duration { return cmp.Or(c.Timeout, defaultTimeout) }

// option joins a flag to its value, which then cannot pass for another flag.
func option(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag + "=" + value}
}

// sandbox runs a subcommand of `openshell sandbox`.
func (c *CLI) sandbox(ctx context.Context, limit time.Duration, verb string, args ...string) (string, error) {
	// These come first, so that a program that lacks --workspace refuses that before all else.
	global := slices.Concat(option("--gateway", c.Gateway), option("--gateway-endpoint", c.Endpoint), option("--workspace", c.Workspace))
	return c.run(ctx, limit, "sandbox "+verb, slices.Concat(global, []string{"sandbox", verb}, args))
}

// about runs a subcommand on the sandbox of that name.
func (c *CLI) about(ctx context.Context, verb, name string, args ...string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	return c.sandbox(ctx, c.timeout(), verb, append([]string{name}, args...)...)
}

// run returns what the program printed, without colours. what names the run in errors.
func (c *CLI) run(ctx context.Context, limit time.Duration, what string, args []string) (string, error) {
	// A folder in the working directory would win over the image of the same name.
	empty, err := os.MkdirTemp(c.Scratch, "openshell-")
	if err != nil {
		return "", fault.Sandbox.Errorf("cannot make a folder to run openshell in: %w", err).WithFix("see that Creel's state folder can be written")
	}
	defer os.RemoveAll(empty)

	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stdout, stderr tail
	command := exec.CommandContext(bounded, c.Program, args...)
	command.Env = append(wire.Environment(c.Env), "RUST_LOG=off")
	command.Dir, command.Stdout, command.Stderr = empty, &stdout, &stderr
	// In a session of its own it has no terminal to ask on, and its children end with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second

	switch err = command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return escapes.ReplaceAllString(string(stdout), ""), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case bounded.Err() != nil:
		return "", fault.Sandbox.Errorf("openshell %s did not finish in %s", what, limit).
			WithFix("see that `openshell sandbox list` answers; if it is only slow, raise %s.timeoutSeconds", keys)
	case command.ProcessState == nil:
		return "", fault.Sandbox.Errorf("cannot run openshell: %w", err).WithFix("install OpenShell, or set %s.command to its path", keys)
	}
	return "", failure(what, cmp.Or(clean(string(stderr)), clean(string(stdout)), err.Error()), command.ProcessState.ExitCode())
}

// tail keeps the end of a stream, since an error comes after all the progress.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	if *t = append(*t, data...); len(*t) > 2*maxOutput {
		*t = slices.Delete(*t, 0, len(*t)-maxOutput)
	}
	return len(data), nil
}
