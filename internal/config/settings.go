package config

import (
	"fmt"
	"time"
)

// Source is where a value was written. The zero Source is a default.
type Source struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	Key    string `json:"key,omitempty"` // as `creel config set` takes it
}

// IsSet reports whether a file gave the value.
func (s Source) IsSet() bool { return s.Key != "" }

func (s Source) String() string {
	if !s.IsSet() {
		return "default"
	}
	return fmt.Sprintf("%s in %s:%d", s.Key, s.File, s.Line)
}

// Setting is a value after all layers are merged, with its origin.
type Setting[T any] struct {
	Value  T      `json:"value"`
	Source Source `json:"source"`
	// ChangeWith is the key whose value would win: the one that set it, or else
	// the most general one.
	ChangeWith string `json:"changeWith"`
}

// Agent is everything that the config says about one agent. Its maps and slices
// are shared between callers, and must not be changed.
type Agent struct {
	ID string
	// Workspace is absolute, or empty if none is configured. A listed agent that
	// is not the default one gets a folder of its own in agents.defaults.workspace,
	// which may not exist yet.
	Workspace Setting[string]
	// SessionScope is "per-sender" or "global".
	SessionScope Setting[string]
	Sandbox      Sandbox
	Tools        Tools
	Skills       Skills
}

// Sandbox is agents.defaults.sandbox under the agent's overrides.
type Sandbox struct {
	Mode  Setting[string] // off, non-main or all
	Scope Setting[string] // agent, session or shared
	// Backend is never empty nor "creel": the default is worked out, and its
	// Source is then the key that needs an engine, if there is one.
	Backend Setting[string]
	// WorkspaceAccess is none, ro or rw; empty if unset, since the default
	// depends on where the workspace came from.
	WorkspaceAccess Setting[string]
	// WorkspaceRoot is absolute; empty if unset.
	WorkspaceRoot Setting[string]
	// Protect holds globs, relative to the workspace, of files that the host runs.
	Protect         Setting[[]string]
	RequireLandlock Setting[bool] // native.requireLandlock
	IdleLimit       Setting[time.Duration]
	AgeLimit        Setting[time.Duration]
	Docker          Docker
	SSH             SSH
	OpenShell       OpenShell
	Sync            Sync
	// Skills are the agent's, or in a shared sandbox those of agents.defaults.
	Skills Skills
}

// Docker is the sandbox.docker block, which other backends honour in part.
type Docker struct {
	Image           Setting[string]
	ContainerPrefix Setting[string]
	User            Setting[string]
	SetupCommand    Setting[string]
	GPUs            Setting[string]
	ReadOnlyRoot    Setting[bool]
	// CapDrop holds names in upper case, without CAP_.
	CapDrop Setting[[]string]
	// SeccompProfile is absolute, if it is set.
	SeccompProfile  Setting[string]
	AppArmorProfile Setting[string]

	Workdir    Setting[string]
	Network    Setting[string]
	Tmpfs      Setting[[]string]
	DNS        Setting[[]string]
	ExtraHosts Setting[[]string]
	// Binds are the global ones, then the agent's, each with its own origin.
	Binds []Setting[string]
	// Env holds literal values and SecretRefs; Config.Reveal gives the text.
	Env     map[string]Setting[Secret]
	Ulimits map[string]Setting[Ulimit]

	// Zero means unset; a negative value, no limit.
	PidsLimit  Setting[int64]
	Memory     Setting[int64] // bytes
	MemorySwap Setting[int64] // bytes of memory and swap together
	CPUs       Setting[float64]

	AllowReservedTargets Setting[bool]
	AllowExternalSources Setting[bool]

	// Set has each key of the block that a file gives.
	Set []Source
	// EngineOnly lists the keys that are set and that only a container engine
	// can honour, by their name in the block ("image", "seccompProfile", ...).
	EngineOnly map[string]Source
}

// SSH is the sandbox.ssh block.
type SSH struct {
	Target  Setting[string] // [user@]host[:port]; empty if unset
	Command Setting[string]
	// WorkspaceRoot is clean, and absolute or ~/... on the remote host.
	WorkspaceRoot Setting[string]
	Mode          Setting[string] // remote or mirror
	// The files are absolute, if they are set.
	IdentityFile, CertificateFile, KnownHostsFile Setting[string]
	StrictHostKeyChecking, UpdateHostKeys         Setting[bool]
	IdentityData, CertificateData, KnownHostsData Setting[Secret]
}

// OpenShell is plugins.entries.openshell, which is the same for every agent.
type OpenShell struct {
	Enabled                                            Setting[bool]
	Mode                                               Setting[string] // mirror or remote
	Command, From, Gateway, GatewayEndpoint, Workspace Setting[string]
	// Policy is the absolute path of a local file, if it is set.
	Policy Setting[string]
	// The directories are clean and differ, but one may lie in the other.
	RemoteWorkspaceDir, RemoteAgentWorkspaceDir Setting[string]
	Providers                                   Setting[[]string] // each once
	GPU, AutoProviders                          Setting[bool]
	Timeout                                     Setting[time.Duration]
}

// Sync is the sandbox.sync block: gitignore patterns for what goes to a remote sandbox.
type Sync struct {
	Exclude, Include Setting[[]string]
}

// Ulimit is one resource limit. -1 is unlimited.
type Ulimit struct {
	Soft int64 `json:"soft"`
	Hard int64 `json:"hard"`
}

// Tools is the tools block with the agent's beside it.
type Tools struct {
	Global, Agent ToolRules
	Exec          Exec
	// WorkspaceOnly is tools.fs.workspaceOnly.
	WorkspaceOnly Setting[bool]
	// ElevatedDefault is agents.defaults.elevatedDefault: off, on, ask or full.
	ElevatedDefault Setting[string]
}

// ToolRules is what one level says about which tools may be called.
type ToolRules struct {
	Profile Setting[string]
	ToolLists
	Sandbox ToolLists // sandbox.tools
	// ByProvider is in the order written.
	ByProvider []ProviderRules
	// AnySender is toolsBySender["*"], and LocalSender the entry for "id:local".
	AnySender, LocalSender *ToolLists
	ElevatedEnabled        Setting[bool]
	ElevatedAllowFrom      Setting[map[string][]string]
}

// ProviderRules is an entry of byProvider: rules for one vendor's models.
type ProviderRules struct {
	Name    string
	Profile Setting[string]
	ToolLists
}

// ToolLists are names, groups and globs of tools.
type ToolLists struct {
	Allow, AlsoAllow, Deny Setting[[]string]
}

// SafeBinProfile says which arguments a safe bin may take.
type SafeBinProfile struct {
	MinPositional           int
	MaxPositional           *int // nil if unset
	ValueFlags, DeniedFlags []string
}

// Exec is tools.exec under the agent's overrides.
type Exec struct {
	Host        Setting[string]        // auto, sandbox, gateway or node
	Mode        Setting[string]        // empty if unset
	Security    Setting[string]        // empty if unset; if set, it wins over Mode's
	Ask         Setting[string]        // likewise
	Timeout     Setting[time.Duration] // 0 is none
	Yield       Setting[time.Duration] // backgroundMs
	Retention   Setting[time.Duration] // cleanupMs
	PathPrepend Setting[[]string]

	// SafeBins is unset for the default list; one that is set may be empty.
	SafeBins            Setting[[]string]
	SafeBinTrustedDirs  Setting[[]string]
	SafeBinProfiles     map[string]Setting[SafeBinProfile]
	StrictInlineEval    Setting[bool]
	CommandHighlighting Setting[bool]
	UnboundCode         Setting[string] // ask or deny
	ApprovalTimeout     Setting[time.Duration]
	GrantExpiry         Setting[time.Duration] // grantExpiryDays; 0 is never

	PatchEnabled       Setting[bool]
	PatchWorkspaceOnly Setting[bool]
	PatchModels        Setting[[]string] // applyPatch.allowModels
}
