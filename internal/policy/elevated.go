package policy

import (
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
)

// LocalSender is a caller on the private socket. It is its own channel.
const LocalSender = "local"

// Gate is one condition for running a sandboxed session's command on the host.
type Gate struct {
	Name       string        `json:"name"`
	Open       bool          `json:"open"`
	Reason     string        `json:"reason"`
	Source     config.Source `json:"source"`
	ChangeWith string        `json:"changeWith"`
}

// Elevated returns the gates, which must all be open, for a sender: LocalSender
// or CHANNEL:ID. An agent's gates are listed only if it sets them.
func Elevated(tools config.Tools, sender string) []Gate {
	exec := Tool(tools, "exec", true)
	gates := []Gate{
		{Name: "exec tool", Open: exec.Allowed, Reason: exec.Reason, Source: exec.Source, ChangeWith: exec.ChangeWith},
		enabledGate("enabled", tools.Global.ElevatedEnabled),
	}
	if enabled := tools.Agent.ElevatedEnabled; enabled.Source.IsSet() {
		gates = append(gates, enabledGate("agent enabled", enabled))
	}

	gate := senderGate("allowFrom", tools.Global.ElevatedAllowFrom, sender)
	if _, listed := tools.Global.ElevatedAllowFrom.Value[LocalSender]; sender == LocalSender && !listed {
		gate.Open, gate.Source = true, config.Source{}
		gate.Reason = "a local caller may ask for the host, but never under a policy looser than ask"
	}
	gates = append(gates, gate)
	if allowFrom := tools.Agent.ElevatedAllowFrom; allowFrom.Source.IsSet() {
		gates = append(gates, senderGate("agent allowFrom", allowFrom, sender))
	}
	return gates
}

// Listed reports whether allowFrom names the local sender, which lifts the cap on its policy.
func Listed(tools config.Tools) bool {
	return senderGate("", tools.Global.ElevatedAllowFrom, LocalSender).Open
}

func enabledGate(name string, enabled config.Setting[bool]) Gate {
	gate := Gate{Name: name, Open: true, Reason: "elevated exec is not turned off", Source: enabled.Source, ChangeWith: enabled.ChangeWith}
	if enabled.Source.IsSet() && !enabled.Value {
		gate.Open, gate.Reason = false, "elevated exec is turned off"
	}
	return gate
}

func senderGate(name string, allowFrom config.Setting[map[string][]string], sender string) Gate {
	channel, id, found := strings.Cut(sender, ":")
	if !found {
		id = channel
	}
	gate := Gate{Name: name, Reason: "the sender " + sender + " is not listed", Source: allowFrom.Source, ChangeWith: allowFrom.ChangeWith + "." + channel}
	if slices.ContainsFunc(allowFrom.Value[channel], func(entry string) bool {
		entry = strings.TrimSpace(entry)
		return entry == "*" || entry == id || entry == "id:"+id
	}) {
		gate.Open, gate.Reason = true, "the sender "+sender+" is listed"
	}
	return gate
}
