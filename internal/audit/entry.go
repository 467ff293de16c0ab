// Package audit keeps the log of what was decided and run on the host, and of changes
// to policy. Each entry holds the hash of the one before it.
package audit

import "time"

// The kinds of Entry.
const (
	KindDecision = "decision" // policy judged a call
	KindApproval = "approval" // a request was answered, withdrawn or expired
	KindRun      = "run"      // a command on the host ended
	KindPolicy   = "policy"   // the config or the approvals file was changed
)

// Entry is one line of the log. Append sets Seq and Time.
type Entry struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	// ID joins the entries of one command.
	ID      string `json:"id,omitempty"`
	Agent   string `json:"agentId,omitempty"`
	Session string `json:"sessionKey,omitempty"`
	Command string `json:"command,omitempty"`
	Dir     string `json:"cwd,omitempty"`
	// Decision is allow, ask or deny; of an approval, allow-once, allow-always, deny,
	// expired or withdrawn.
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// By is the approver, or what made the change.
	By string `json:"by,omitempty"`

	ExitCode   *int  `json:"exitCode,omitempty"`
	DurationMs int64 `json:"durationMs,omitempty"`

	File   string `json:"file,omitempty"`
	Change string `json:"change,omitempty"`
}
