package config

import (
	"strings"

	"github.com/creel/creel/internal/json5"
)

func skillsRule() *rule {
	load := object(
		field{"extraDirs", listOf(hostPath()), `[]`, "More folders that hold skills."},
		field{"allowSymlinkTargets", listOf(hostPath()), `[]`, "Folders into which a link among the skills may lead."},
	).beside(named, "watch watchDebounceMs")
	entry := object(field{"enabled", boolean(), "", "With false, the skill is off."}).beside(named, "apiKey env config")
	return object(
		field{"load", load, "", "Where skills are found."},
		field{"entries", mapOf(anyText(), entry), "", "Settings of each skill, by its key."},
	).beside(named, "allowBundled install limits workshop")
}

// Skills is what the config says about an agent's skills.
type Skills struct {
	// ExtraDirs and LinkTargets are absolute. A path that could not be filled in is left out.
	ExtraDirs, LinkTargets []string
	// Only is unset if the agent has every skill; one that is set may be empty.
	Only Setting[[]string]

	// written is the whole config, since a skill may require any of OpenClaw's keys.
	written *json5.Node
}

func (c *Config) resolveSkills(own view) Skills {
	paths := func(name string) (usable []string) {
		for _, p := range c.view().get("skills", "load", name).children() {
			if c.usable(p) == nil {
				usable = append(usable, p.node.Text)
			}
		}
		return usable
	}
	return Skills{
		ExtraDirs:   paths("extraDirs"),
		LinkTargets: paths("allowSymlinkTargets"),
		Only:        c.view().get("agents", "defaults", "skills").under(own.get("skills")).texts(),
		written:     c.written,
	}
}

func (s *Skills) entry(key string) *json5.Node {
	return s.written.Get("skills").Get("entries").Get(key)
}

// Disabled reports whether skills.entries turns off the skill with this key.
func (s *Skills) Disabled(key string) bool {
	enabled := s.entry(key).Get("enabled")
	return enabled != nil && !enabled.Bool
}

// Provides reports whether the config gives a variable to the skill with this key. The
// entry's apiKey gives the skill's primary variable.
func (s *Skills) Provides(key, variable string, primary bool) bool {
	return truthy(s.entry(key).Get("env").Get(variable)) || truthy(inlineVars(s.written).Get(variable)) || primary && truthy(s.entry(key).Get("apiKey"))
}

// IsOn reports whether the value at a dotted path counts as true.
func (s *Skills) IsOn(path string) bool {
	value := s.written.At(keys(strings.FieldsFunc(path, func(r rune) bool { return r == '.' })...))
	if value == nil {
		return path == "browser.enabled" || path == "browser.evaluateEnabled" // OpenClaw's defaults
	}
	return truthy(value)
}

func truthy(n *json5.Node) bool {
	return n != nil && (n.Bool || n.Number != 0 || n.Kind >= json5.Array || n.Kind == json5.String && strings.TrimSpace(n.Text) != "")
}
