package policy

import (
	"time"

	"github.com/creel/creel/internal/config"
)

// The verdicts on a host command, and on each of its parts.
const (
	Allow = "allow"
	Ask   = "ask"
	Deny  = "deny"
)

// Command is a request to run something on this host.
type Command struct {
	// Line is for bash. If it is empty, Argv is a program and its arguments.
	Line string
	Argv []string
	Dir  string // a real path
	// Env is the caller's environment, and Overrides are the request's own variables.
	Env, Overrides map[string]string

	// Ask is the request's own ask setting, which can only tighten the policy.
	Ask string
	// Capped holds the policy to no looser than the mode ask.
	Capped bool
	// ElevatedFull skips strictInlineEval, where the policy is full and off.
	ElevatedFull bool

	// Writable are the real paths that a sandbox or the file tools can write.
	Writable []string
	// State are the real paths of Creel's own folders and files.
	State []string
	// SkillBins returns the names of the programs that trusted skills need.
	SkillBins func() []string
	Now       time.Time
}

// Effective is the policy that holds once the layers are merged. Each setting has the
// source that decided it.
type Effective struct {
	Security    config.Setting[string] `json:"security"`
	Ask         config.Setting[string] `json:"ask"`
	AskFallback config.Setting[string] `json:"askFallback"`
}

// Decision is the verdict on a Command before any approver or askFallback.
type Decision struct {
	Verdict string `json:"decision"`
	// Reason names the file and key that decided, and Fix says what would change that.
	Reason string `json:"reason"`
	Fix    string `json:"fix,omitempty"`
	Parts  []Part `json:"parts"`
	// Unbound says, a sentence each, what code the command runs that no file holds.
	Unbound []string `json:"unbound,omitempty"`

	Policy Effective `json:"-"`
	// Unattended is what askFallback makes of the verdict Ask: Allow or Deny.
	Unattended string `json:"-"`
	// Used are the rules that allowed its parts.
	Used []config.RuleUse `json:"-"`
	// Argv and Env are exactly what to start, in Command.Dir, unless it is denied.
	Argv []string          `json:"-"`
	Env  map[string]string `json:"-"`
}

// The kinds of Part.
const (
	PartProgram  = "program"
	PartWrite    = "write"
	PartVariable = "variable"
	PartUnknown  = "unknown"
)

// Part is one thing that a command can do, with the verdict on it.
type Part struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Start and End are offsets in bytes into Command.Text.
	Start int `json:"start"`
	End   int `json:"end"`
	// Path is the program or the file, where it is known.
	Path    string `json:"path,omitempty"`
	Verdict string `json:"decision"`
	Reason  string `json:"reason"`
}

// Offer is what a person is asked to agree to.
type Offer struct {
	// Bound must be the same when the command starts.
	Bound []Bound `json:"bound"`
	// Rules are what allowing it always, or for a time, saves. Without any, it can only
	// be allowed once.
	Rules []config.Rule `json:"rules,omitempty"`
	// Always says that the rules may be saved for good.
	Always bool `json:"always"`
	// Limit says why it cannot be allowed always.
	Limit string `json:"limit,omitempty"`
}

// Bound is one thing that an approval is tied to.
type Bound struct {
	Kind   string `json:"kind"` // directory, environment, program, script or file
	Path   string `json:"path,omitempty"`
	Digest string `json:"digest,omitempty"`
}
