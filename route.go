package creel

import (
	"slices"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
)

// way is where a command goes, and on what terms.
type way struct {
	OnHost bool `json:"onHost"`
	// Elevated says that only elevation lets it out of the sandbox.
	Elevated bool `json:"elevated,omitempty"`
}

// elevatedByDefault holds only for a sender that the config lists, so that one written
// for a chat channel does not send a local agent's every command to the host.
func (r *resolution) elevatedByDefault() bool {
	level := r.agent.Tools.ElevatedDefault.Value
	return level != "" && level != "off" && policy.Listed(r.agent.Tools) && r.checkGates() == nil
}

// destination is where a command goes if it names no host.
func (r *resolution) destination(elevated bool) string {
	switch configured := r.agent.Tools.Exec.Host.Value; {
	case configured == config.HostGateway || configured == config.HostNode:
		return configured
	case r.sandboxed && elevated, !r.sandboxed && configured != config.HostSandbox:
		return config.HostGateway
	}
	return config.HostSandbox
}

// route finds the way for a command, and logs a refusal.
func (s *Session) route(r *resolution, command, asked string, elevated *bool) (way, error) {
	found, err := r.findWay(asked, elevated)
	return found, s.noteDenial(r, command, err)
}

func (r *resolution) findWay(asked string, elevated *bool) (way, error) {
	if asked != "" && !slices.Contains(config.HostValues(), asked) {
		return way{}, fault.Input.Errorf("%q is not a kind of host", asked).WithFix("use auto, sandbox, gateway or node")
	}
	if elevated == nil {
		elevated = new(r.elevatedByDefault())
	} else if *elevated && asked == config.HostSandbox {
		return way{}, fault.Input.Errorf("the command asks both for the sandbox and to leave it").WithFix("leave out host or elevated")
	}
	configured, mode := r.agent.Tools.Exec.Host, r.agent.Sandbox.Mode
	host := r.destination(*elevated)
	switch {
	case asked == config.HostSandbox && r.sandboxed:
		return way{}, nil
	case !r.sandboxed && (asked == config.HostSandbox || host == config.HostSandbox):
		return way{}, fault.Policy.Errorf("the command is for the sandbox (host is %q, %s), but session %s has none, because the mode is %q (%s)",
			configured.Value, configured.Source, r.key, mode.Value, mode.Source).WithFix("run `creel config set %s all`", mode.ChangeWith)
	case host == config.HostSandbox && (asked == config.HostGateway || asked == config.HostNode):
		return way{}, fault.Policy.Errorf("a sandboxed call cannot choose the host %q; %s is %q (%s)", asked, configured.ChangeWith, configured.Value, configured.Source).
			WithFix("leave out host; or set elevated to ask for the host")
	case host == config.HostNode || asked == config.HostNode:
		return way{}, fault.Policy.Errorf("the command is for a node (host is %q, %s), and this build of Creel has none", configured.Value, configured.Source).
			WithFix("leave out host, and set %s to auto or gateway", configured.ChangeWith)
	}
	found := way{OnHost: host == config.HostGateway, Elevated: host != r.destination(false)}
	if found.Elevated {
		return found, r.checkGates()
	}
	return found, nil
}

func (r *resolution) checkGates() error {
	for _, gate := range policy.Elevated(r.agent.Tools, policy.LocalSender) {
		if !gate.Open {
			return fault.Policy.Errorf("the command may not leave the sandbox: %s (%s)", gate.Reason, gate.Source).
				WithFix("run it in the sandbox, or ask the user to change %s", gate.ChangeWith)
		}
	}
	return nil
}
