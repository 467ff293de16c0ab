package admin

import (
	"cmp"
	"slices"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/policy"
)

const (
	unknown     = "unknown"
	globalScope = "tools.exec"
)

type setting = config.Setting[string]

// EffectivePolicy is what the config and the approvals file come to, in OpenClaw's shape.
type EffectivePolicy struct {
	Note   string  `json:"note"`
	Scopes []Scope `json:"scopes"`
}

// Scope is the policy of one agent, or of those with no settings of their own.
type Scope struct {
	Label      string `json:"scopeLabel"`
	ConfigPath string `json:"configPath"`
	Agent      string `json:"agentId"`
	// Approvals is local-file, or node-runtime if a node's own file decides.
	Approvals string `json:"runtimeApprovalsSource"`

	Host        Field `json:"host"`
	Mode        Field `json:"mode"`
	Security    Field `json:"security"`
	Ask         Field `json:"ask"`
	AskFallback Field `json:"askFallback"`
}

// Field is one setting: what the config requests, what the host's file says, and which wins.
type Field struct {
	Requested       string `json:"requested,omitempty"`
	RequestedSource string `json:"requestedSource,omitempty"`
	Host            string `json:"host,omitempty"`
	HostSource      string `json:"hostSource,omitempty"`
	Effective       string `json:"effective"`
	// Source is Winner in words.
	Source string        `json:"source"`
	Winner config.Source `json:"winner"`
	Note   string        `json:"note,omitempty"`

	// layers are the config's setting and the file's, either of which may be unset.
	layers []setting
}

// ManagedByNode reports whether the approvals that count are on another machine.
func (s Scope) ManagedByNode() bool { return s.Host.Effective == config.HostNode }

func effectivePolicy(loaded *config.Config, approvals *config.Approvals) *EffectivePolicy {
	global, _ := loaded.Exec("")
	first := loaded.DefaultAgent()
	e := &EffectivePolicy{
		Note:   "Of tools.exec and the approvals file, the stricter wins. One that does not set a field has no say in it.",
		Scopes: []Scope{newScope(globalScope, globalScope, first, global, approvals.Agent(first))},
	}
	ids := slices.Concat(loaded.AgentIDs(), approvals.AgentIDs())
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if exec, own := loaded.Exec(id); own || id != first {
			e.Scopes = append(e.Scopes, newScope("agent:"+id, loaded.AgentKey(id)+".tools.exec", id, exec, approvals.Agent(id)))
		}
	}
	return e
}

func newScope(label, path, agent string, exec config.Exec, rules *config.HostRules) Scope {
	requested, effective := policy.Merge(exec, nil), policy.Merge(exec, rules)
	s := Scope{
		Label: label, ConfigPath: path, Agent: agent, Approvals: "local-file",
		Host:        wonBy(exec.Host, exec.Host),
		Security:    merged(requested.Security, rules.Security, effective.Security),
		Ask:         merged(requested.Ask, rules.Ask, effective.Ask),
		AskFallback: wonBy(effective.AskFallback, rules.AskFallback),
	}
	s.Host.Requested, s.Host.RequestedSource = exec.Host.Value, exec.Host.Source.String()

	mode := effective.Security
	if mode.Value = modeOf(effective, exec); effective.Ask.Source.IsSet() && (!mode.Source.IsSet() || effective.Ask.Value != requested.Ask.Value && mode.Value != "deny") {
		mode.Source = effective.Ask.Source
	}
	s.Mode = wonBy(mode)
	s.Mode.Requested, s.Mode.RequestedSource = modeOf(requested, exec), cmp.Or(requested.Security.Source, requested.Ask.Source).String()

	if s.ManagedByNode() {
		s.Approvals = "node-runtime"
		for _, f := range []*Field{&s.Mode, &s.Security, &s.Ask, &s.AskFallback} {
			*f = Field{Requested: f.Requested, RequestedSource: f.RequestedSource, Host: unknown, Effective: unknown, Source: "managed by the node"}
		}
	}
	return s
}

// modeOf names the mode that is nearest to a policy.
func modeOf(e policy.Effective, exec config.Exec) string {
	mode, exact := policy.Mode(e.Security.Value, e.Ask.Value)
	switch {
	case mode == "ask" && exec.Mode.Value == "auto":
		return "auto"
	case exact:
		return mode
	case e.Security.Value == "full" && e.Ask.Value != "always":
		return "full"
	}
	return "ask"
}

func wonBy(winner setting, layers ...setting) Field {
	return Field{Effective: winner.Value, Source: winner.Source.String(), Winner: winner.Source, layers: layers}
}

func merged(requested, host, effective setting) Field {
	f := wonBy(effective, requested, host)
	f.Requested, f.RequestedSource = requested.Value, requested.Source.String()
	f.Host, f.HostSource = cmp.Or(host.Value, requested.Value), host.Source.String()
	switch {
	case !host.Source.IsSet():
		f.HostSource = "not set, so it has no say"
	case !requested.Source.IsSet():
		f.Note = "only the approvals file sets it"
	case requested.Value == host.Value:
	case effective.Value == host.Value:
		f.Note = "stricter than " + requested.Value + " from " + requested.Source.String()
	default:
		f.Note = "stricter than " + host.Value + " from " + host.Source.String()
	}
	return f
}
