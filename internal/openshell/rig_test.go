package openshell

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

// box is the name of the sandbox in most tests.
const box = "box"

// rig is a CLI in front of the stand-in.
type rig struct {
	*CLI
	*testhost.OpenShell
	t *testing.T
}

func newRig(t *testing.T, generation string) rig {
	t.Helper()
	standIn := testhost.StartOpenShell(t, generation)
	return rig{newCLI(t, standIn.Command), standIn, t}
}

func newCLI(t *testing.T, program string) *CLI {
	return &CLI{Program: program, Env: map[string]string{"PATH": os.Getenv("PATH")}, Scratch: t.TempDir()}
}

// scripted is a CLI for what the stand-in never does.
func scripted(t *testing.T, script string) *CLI {
	t.Helper()
	program := t.TempDir() + "/openshell"
	testhost.Write(t, program, "#!/bin/sh\n"+script)
	return newCLI(t, program)
}

func eachGeneration(t *testing.T, test func(t *testing.T, r rig, generation string)) {
	for _, generation := range []string{"ancient", "old", "new"} {
		t.Run(generation, func(t *testing.T) { test(t, newRig(t, generation), generation) })
	}
}

func (r rig) ensure() (created bool) {
	r.t.Helper()
	created, err := r.Ensure(r.t.Context(), box, Spec{From: "openclaw"})
	succeeds(r.t, err)
	return created
}

func (r rig) phase() string {
	r.t.Helper()
	phase, err := r.Phase(r.t.Context(), box)
	succeeds(r.t, err)
	return phase
}

// creations returns the arguments of each attempt to create a sandbox.
func (r rig) creations() (lines []string) {
	for _, call := range r.Calls() {
		if slices.Contains(call, "create") && !slices.Contains(call, "--help") {
			lines = append(lines, strings.Join(call, " "))
		}
	}
	return lines
}

func (r rig) ssh(script string, options ...string) *exec.Cmd {
	r.t.Helper()
	config, alias, err := r.SSHConfig(r.t.Context(), box)
	succeeds(r.t, err)
	path := r.t.TempDir() + "/config"
	testhost.Write(r.t, path, config)
	command := exec.CommandContext(r.t.Context(), "ssh", slices.Concat([]string{"-F", path, "-o", "BatchMode=yes"}, options, []string{alias, script})...)
	command.Env = []string{}
	return command
}

// inside returns what a script prints in the sandbox, after the profile.
func (r rig) inside(script string) string {
	r.t.Helper()
	output, err := r.ssh(script).CombinedOutput()
	printed, greeted := strings.CutPrefix(string(output), "Welcome to the sandbox\n")
	if err != nil || !greeted {
		r.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return printed
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails expects a fault with a fix, free of what was drawn for a terminal.
func fails(t *testing.T, err error, kind fault.Kind, parts ...string) {
	t.Helper()
	typed, ok := errors.AsType[*fault.Error](err)
	if !ok || typed.Kind != kind || typed.Fix == "" || strings.ContainsAny(typed.Message, "\x1b\n×│╰▶") || strings.Contains(typed.Message, `\x1b[`) {
		t.Fatalf("not a clean %s: %q", kind, err)
	}
	testhost.Contains(t, err.Error(), parts...)
}
