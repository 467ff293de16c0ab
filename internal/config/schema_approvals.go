package config

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/creel/creel/internal/json5"
)

// The lists of the approvals file.
const (
	Allowlist  = "allowlist"
	Denylist   = "denylist"
	Asklist    = "asklist"
	Grants     = "grants"
	WritePaths = "writePaths"
)

// EveryAgent names the part of the approvals file that applies to all agents.
const EveryAgent = "*"

const (
	approvalsVersion = 1
	legacyMainAgent  = "default"
)

var approvalsSchema = sync.OnceValue(func() *rule {
	// OpenClaw's apps write null for what an entry has not had yet.
	orNull := func(r *rule) *rule { return either(r, &rule{kind: json5.Null}) }
	entry := []field{
		{"id", anyText(), "", "Names the entry."},
		{"pattern", text(), "", "A glob of the program's path or name."},
		{"argPattern", anyText(), "", "A regular expression over the arguments, or the hash that an approval saved."},
		{sourceKey, anyText(), "", "allow-always, if an approval saved the entry."},
		{"binding", anyText(), "", "A digest of what else was approved."},
		{"reason", anyText(), "", "Told to whoever meets the rule."},
		{"description", anyText(), "", "What the entry covers, for people."},
		{"commandText", anyText(), "", "No longer in use."},
		{"lastUsedAt", orNull(number(math.Inf(-1))), "", "When it last matched."},
		{"lastUsedCommand", orNull(anyText()), "", "The command that it last matched."},
		{"lastResolvedPath", orNull(anyText()), "", "The program that it last matched."},
	}
	lasting := listOf(either(text(), object(entry...).requires("pattern").
		redirects(map[string]string{"expiresAt": "only an entry of grants can end: move the entry there, or remove the key"})))
	grant := object(append(slices.Clip(entry), field{"expiresAt", between(1, maxExact), "", "When it ends, in Unix milliseconds."})...)
	security := oneOf(SecurityValues()...)
	section := func() *rule {
		return object(
			field{"security", security, "", "What may run."},
			field{"ask", oneOf(AskValues()...), "", "When a person is asked."},
			field{"askFallback", security, "", "What may run when nobody can be asked."},
			field{"autoAllowSkills", boolean(), "", "Allow the programs that skills name."},
			field{Allowlist, lasting, "", "What runs unasked."},
			field{Denylist, lasting, "", "What never runs."},
			field{Asklist, lasting, "", "What always asks."},
			field{Grants, listOf(grant.requires("pattern", "expiresAt")), "", "What runs unasked for a time."},
			field{WritePaths, listOf(text()), "", "Globs under which a redirection may write unasked."},
		)
	}
	return object(
		field{"version", between(approvalsVersion, approvalsVersion), "", "The version of the format."},
		field{"socket", object(
			field{"path", anyText().checked(checkNoNUL), "", "The companion's socket."},
			field{"token", anyText(), "", "The secret that Creel and the companion share."},
		), "", "How to reach a companion app."},
		field{"defaults", section(), "", "What holds for every agent that does not say otherwise."},
		field{"agents", mapOf(anyText().checked(checkSectionName), section().beside(closed, "mcpTools")), "", "The agents, by id, and * for all."},
	)
})

func checkSectionName(n *json5.Node) *flaw {
	if SectionID(n.Text) == "" {
		return wrong("is neither an agent id nor *", fixAgentID)
	}
	return nil
}

// SectionID returns the agent that a key of agents in the approvals file stands for, or "".
func SectionID(key string) string {
	if strings.TrimSpace(key) == EveryAgent {
		return EveryAgent
	}
	if id := normalizeID(key); id != legacyMainAgent {
		return id
	}
	return mainAgent
}
