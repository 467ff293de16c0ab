package policy

import (
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

// Host judges commands under one agent's policy. It is safe for concurrent use.
type Host struct{ policy Effective }

// NewHost returns the judge for a config and an approvals file.
func NewHost(exec config.Exec, rules *config.HostRules) *Host { return &Host{Merge(exec, rules)} }

// Text is the command as a shell line.
func (c *Command) Text() string {
	if c.Line != "" {
		return c.Line
	}
	return strings.Join(c.Argv, " ")
}

// Judge decides on a command without running it.
func (h *Host) Judge(c *Command) *Decision {
	return &Decision{Verdict: Deny, Reason: "host commands cannot be judged yet", Policy: h.policy.tightened(c), Unattended: Deny}
}

// Offer returns what a person is asked to agree to.
func (h *Host) Offer(*Command, *Decision) (*Offer, error) {
	return nil, fault.Policy.Errorf("host commands cannot be approved yet")
}

// Drift returns an error that names what has changed since an approval, if anything has.
func Drift(_, _ []Bound) error { return fault.Policy.Errorf("host commands cannot be approved yet") }

// Inactive says why a rule can never match, and is empty for one that can.
func Inactive(config.Rule) (why string) { return "" }
