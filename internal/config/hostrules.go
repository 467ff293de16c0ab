package config

// HostRules is what exec-approvals.json says about one agent. It is shared between
// callers, and must not be changed.
type HostRules struct {
	// Each of these is the agent's own, else that of the agent "*", else the one under
	// defaults. One that is unset is empty, and has no say.
	Security, Ask, AskFallback Setting[string]
	AutoAllowSkills            Setting[bool]

	// Each list has the entries under defaults, those of "*", and then the agent's.
	Allowlist, Denylist, Asklist []Rule
	// Grants are allowlist entries that end at their ExpiresAt.
	Grants     []Rule
	WritePaths []Setting[string]
}

// SourceAllowAlways marks a Rule that an approval saved.
const SourceAllowAlways = "allow-always"

// Rule is one entry of a list in exec-approvals.json.
type Rule struct {
	ID         string `json:"id,omitempty"`
	Pattern    string `json:"pattern"`
	ArgPattern string `json:"argPattern,omitempty"`
	Source     string `json:"source,omitempty"`
	// Binding is a digest of what else a saved rule was approved with, such as the
	// content of a script. The rule matches only while that is the same.
	Binding string `json:"binding,omitempty"`
	// Reason is told to whoever meets a deny or ask rule.
	Reason string `json:"reason,omitempty"`
	// Description says what a saved rule covers, for people. It has no effect.
	Description string `json:"description,omitempty"`
	ExpiresAt   int64  `json:"expiresAt,omitempty"` // Unix milliseconds

	Where Source `json:"-"`
}

// RuleUse is one match of a rule, for its last-used fields.
type RuleUse struct {
	Rule                  Rule
	Command, ResolvedPath string
}
