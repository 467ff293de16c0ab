// Package approval keeps the requests that wait for a person. A request is a file, so it
// survives a restart, and every change to it is made under a lock, so the first answer
// wins and the command starts at most once, however many processes share the folder.
package approval

import (
	"slices"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
)

// What a person can answer.
const (
	AllowOnce   = "allow-once"
	AllowAlways = "allow-always"
	Deny        = "deny"
)

// How a request ends without an answer.
const (
	Expired   = "expired"
	Withdrawn = "withdrawn"
)

// Approval is a request and what became of it. Its first fields are OpenClaw's.
type Approval struct {
	ID        string  `json:"id"`
	Request   Request `json:"request"`
	CreatedAt int64   `json:"createdAtMs"`
	ExpiresAt int64   `json:"expiresAtMs"`
	// Answer is nil while the request is pending.
	Answer *Answer `json:"answer,omitempty"`
	// Failure is why a command that was allowed did not start.
	Failure *fault.Error `json:"failure,omitempty"`
}

// Request is all that an approver is shown.
type Request struct {
	Command      string `json:"command"`
	Dir          string `json:"cwd"`
	Host         string `json:"host"`
	Agent        string `json:"agentId"`
	Session      string `json:"sessionKey"`
	Security     string `json:"security"`
	Ask          string `json:"ask"`
	ResolvedPath string `json:"resolvedPath,omitempty"`
	// Decisions are the answers that need no time limit.
	Decisions []string `json:"allowedDecisions"`

	// Env holds the request's own variables, with secrets masked.
	Env     map[string]string `json:"env,omitempty"`
	Reason  string            `json:"reason"`
	Parts   []policy.Part     `json:"parts"`
	Unbound []string          `json:"unbound,omitempty"`
	Offer   policy.Offer      `json:"offer"`
	// GrantLimit is how long a rule saved "always" lasts, in milliseconds; 0 is for good.
	GrantLimit int64 `json:"grantLimitMs,omitempty"`
	// Highlight says that the parts may be marked in the command.
	Highlight bool `json:"highlight,omitempty"`
	// Untimed is for an approver whose answer cannot carry a time.
	Untimed bool `json:"-"`
}

// Answer ends a request.
type Answer struct {
	Decision string `json:"decision"`
	// For, in milliseconds, makes AllowAlways last only that long.
	For int64 `json:"forMs,omitempty"`
	// Reason is passed on to the agent.
	Reason string `json:"reason,omitempty"`
	// By names the approver, for the audit log.
	By string `json:"resolvedBy,omitempty"`
	At int64  `json:"resolvedAtMs,omitempty"`
}

// Allows reports whether the answer lets the command run.
func (a *Answer) Allows() bool { return a.Decision == AllowOnce || a.Decision == AllowAlways }

// CanGrant reports whether the request may be allowed for a time.
func (r *Request) CanGrant() bool { return len(r.Offer.Rules) > 0 && !r.Untimed }

const maxReasonBytes = 4096

// Check returns why the request cannot take this answer, or nil.
func (r *Request) Check(answer Answer) error {
	const century = 100 * 365 * 24 * time.Hour
	switch {
	case !slices.Contains([]string{AllowOnce, AllowAlways, Deny}, answer.Decision):
		return fault.Input.Errorf("%.40q is not an answer", answer.Decision).WithFix("use allow-once, allow-always or deny")
	case answer.For < 0 || answer.For > century.Milliseconds() || answer.For > 0 && answer.Decision != AllowAlways:
		return fault.Input.Errorf("a time must be positive and under a century, and goes with allow-always").WithFix("answer as in `allow-always --for 1h`")
	case len(answer.Reason) > maxReasonBytes:
		return fault.Limit.Errorf("the reason is over %d bytes", maxReasonBytes).WithFix("shorten it")
	case answer.Decision != AllowAlways || answer.For == 0 && r.Offer.Always || answer.For > 0 && r.CanGrant():
		return nil
	case r.Untimed:
		return fault.Input.Errorf("that answer cannot be given here").WithFix("choose another")
	case r.CanGrant():
		return fault.Input.Errorf("this command cannot be allowed for good: %s", r.Offer.Limit).WithFix("answer allow-once, or `allow-always --for 1h`")
	}
	return fault.Input.Errorf("no rule can be saved for this command: %s", r.Offer.Limit).WithFix("answer allow-once or deny")
}

// Refusal returns why the command did not run, or nil if it did or still may.
func (a *Approval) Refusal() error {
	const notAgain = "do not work around this; ask the user how to go on"
	switch answer := a.Answer; {
	case a.Failure != nil:
		return a.Failure
	case answer == nil || answer.Allows():
		return nil
	case answer.Decision == Expired:
		return fault.Policy.Errorf("request %s expired at %s, so nothing was run", a.ID, clock(a.ExpiresAt)).
			WithFix("run the command again to ask anew; the wait is tools.exec.approvalTimeoutSeconds")
	case answer.Decision == Withdrawn:
		return fault.Policy.Errorf("request %s was withdrawn (%s), so nothing was run", a.ID, answer.Reason).WithFix("run the command again to ask anew")
	case answer.Reason != "":
		return fault.Policy.Errorf("request %s was denied by %s, so nothing was run. The reason given: %s", a.ID, answer.By, answer.Reason).WithFix(notAgain)
	default:
		return fault.Policy.Errorf("request %s was denied by %s, so nothing was run", a.ID, answer.By).WithFix(notAgain)
	}
}

func clock(milliseconds int64) string { return time.UnixMilli(milliseconds).Format(time.DateTime) }
