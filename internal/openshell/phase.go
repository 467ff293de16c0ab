package openshell

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

// The phases of a sandbox. Only one that is Ready accepts ssh.
const (
	PhaseProvisioning = "Provisioning"
	PhaseReady        = "Ready"
	PhaseError        = "Error"
	PhaseDeleting     = "Deleting"
	PhaseStopping     = "Stopping"
	PhaseStopped      = "Stopped"
	PhaseStarting     = "Starting"
	PhaseUnknown      = "Unknown"
	PhaseUnspecified  = "Unspecified"
)

var (
	objectStart = regexp.MustCompile(`(?m)^\{`)
	phaseRow    = regexp.MustCompile(`(?m)^\s*Phase:\s*(\w{1,40})`)
)

// Phase returns the sandbox's phase, which a later OpenShell may have added. The error
// holds ErrNotFound only if the gateway itself said that the sandbox is missing.
func (c *CLI) Phase(ctx context.Context, name string) (string, error) {
	parse := phaseInJSON
	output, err := c.about(ctx, "get", name, "-o", "json")
	if errors.Is(err, errUsage) { // before 0.0.92
		parse = phaseInTable
		output, err = c.about(ctx, "get", name)
	}
	if err != nil {
		return "", err
	}
	if phase := parse(output); phase != "" {
		return phase, nil
	}
	return "", notUnderstood("sandbox get", output)
}

// phaseInJSON passes over the warnings that may come before and after the object.
func phaseInJSON(output string) string {
	var sandbox struct{ Phase string }
	start := objectStart.FindStringIndex(output)
	if start == nil || json.NewDecoder(strings.NewReader(output[start[0]:])).Decode(&sandbox) != nil {
		return ""
	}
	return clean(sandbox.Phase)
}

func phaseInTable(output string) string {
	if row := phaseRow.FindStringSubmatch(output); row != nil {
		return row[1]
	}
	return ""
}
