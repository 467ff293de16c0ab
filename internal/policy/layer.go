package policy

import (
	"cmp"
	"slices"

	"github.com/creel/creel/internal/config"
)

type names = config.Setting[[]string]

const unknownModel = ", and Creel cannot tell which model is calling"

// layer is one stage of the filter.
type layer struct {
	name string // whose rules these are
	list string // what to call the allow list
	note string // why the layer applies, where that is not plain
	// allow lets everything through if its Value is nil. Its ChangeWith is the key
	// that adds a tool.
	allow, alsoAllow, deny names
}

// allows returns the key whose list lets the tool through this layer.
func (l layer) allows(tool string) (config.Source, bool) {
	for _, list := range []names{l.allow, l.alsoAllow} {
		if _, found := match(list.Value, tool); found {
			return list.Source, true
		}
	}
	// Allowing write allows apply_patch, though denying it does not deny that.
	if tool == "apply_patch" {
		return l.allows("write")
	}
	return config.Source{}, false
}

// layersOf returns the layers in OpenClaw's order.
func layersOf(tools *config.Tools, sandboxed bool) []layer {
	global, agent := &tools.Global, &tools.Agent
	layers := []layer{
		profileLayer(override(global.Profile, agent.Profile), override(global.AlsoAllow, agent.AlsoAllow)),
		listLayer("global", global.ToolLists),
		listLayer("agent's", agent.ToolLists),
	}
	// A restriction that cannot be aimed at one model holds for all of them.
	for _, rules := range []*config.ToolRules{global, agent} {
		for _, provider := range rules.ByProvider {
			profile, lists := profileLayer(provider.Profile, provider.AlsoAllow), listLayer(provider.Name+" provider's", provider.ToolLists)
			profile.note, lists.note = unknownModel, unknownModel
			layers = append(layers, profile, lists)
		}
	}
	if sender := cmp.Or(agent.LocalSender, agent.AnySender, global.LocalSender, global.AnySender); sender != nil {
		layers = append(layers, listLayer("sender's", *sender))
	}
	if sandboxed {
		layers = append(layers, sandboxLayer(&global.Sandbox, &agent.Sandbox))
	}
	return layers
}

func override[T any](global, agent config.Setting[T]) config.Setting[T] {
	if agent.Source.IsSet() {
		return agent
	}
	return global
}

func profileLayer(profile config.Setting[string], alsoAllow names) layer {
	l := layer{list: "the profile " + profile.Value, alsoAllow: alsoAllow}
	switch profile.Value {
	case "", "full":
		return l
	case "coding":
		l.allow.Value = []string{"group:fs", "group:runtime"}
	default: // minimal and messaging hold none of Creel's tools
		l.allow.Value = []string{}
	}
	l.allow.Source, l.allow.ChangeWith = profile.Source, alsoAllow.ChangeWith
	return l
}

func listLayer(name string, lists config.ToolLists) layer {
	l := layer{name: name, deny: lists.Deny}
	if len(lists.Allow.Value) > 0 {
		l.list, l.allow, l.alsoAllow = "the "+name+" allow list", lists.Allow, lists.AlsoAllow
	}
	return l
}

// sandboxLayer takes each list from the agent if it has that list, else from the
// global rules, else from the defaults.
func sandboxLayer(global, agent *config.ToolLists) layer {
	lists := config.ToolLists{
		Allow:     override(global.Allow, agent.Allow),
		AlsoAllow: override(global.AlsoAllow, agent.AlsoAllow),
		Deny:      override(global.Deny, agent.Deny),
	}
	l := listLayer("sandbox's", lists)
	// The browser is denied by default, until a list asks for it or deny is set.
	if _, asked := match(slices.Concat(lists.Allow.Value, lists.AlsoAllow.Value), "browser"); !asked && !lists.Deny.Source.IsSet() {
		l.deny = names{Value: []string{"browser"}, ChangeWith: cmp.Or(l.allow.ChangeWith, lists.AlsoAllow.ChangeWith)}
	}
	if !lists.Allow.Source.IsSet() {
		l.list, l.alsoAllow = "the sandbox's allow list", lists.AlsoAllow
		l.allow = names{Value: []string{"group:fs", "group:runtime"}, ChangeWith: lists.AlsoAllow.ChangeWith}
	}
	return l
}
