// Package audit keeps the log of what was decided and run on the host, and of changes
// to policy. Each entry holds the hash of the one before it.
package audit

import (
	"strings"
	"time"
)

// The kinds of Entry.
const (
	KindDecision = "decision" // policy judged a call
	KindApproval = "approval" // a request was answered, withdrawn or expired
	KindRun      = "run"      // a command on the host ended
	KindPolicy   = "policy"   // the config or the approvals file was changed
	KindLog      = "log"      // Append found the log damaged, and says so
)

// The Decision of a KindLog entry.
const (
	foundTorn     = "torn"     // lines that were begun and never finished come just before
	foundStray    = "stray"    // lines that are not the chain's come just before
	foundMoved    = "moved"    // the file did not end where the head record said
	foundHeadless = "headless" // there was no head record
)

// Kinds lists the kinds of Entry.
func Kinds() []string { return []string{KindDecision, KindApproval, KindRun, KindPolicy, KindLog} }

// Decisions lists what an Entry's Decision can be.
func Decisions() []string {
	return []string{"allow", "ask", "deny", "allow-once", "allow-always", "expired", "withdrawn", foundTorn, foundStray, foundMoved, foundHeadless}
}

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
	// Programs are those that the command can start, as policy resolved them. They are never
	// masked, so no command can hide one by making it look like a secret.
	Programs []string `json:"programs,omitempty"`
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

	// Cut describes each field that was too long to keep whole, by its JSON name. Append sets it.
	Cut map[string]Digest `json:"cut,omitempty"`
	// Skipped describes the lines that a KindLog entry passes over.
	Skipped *Digest `json:"skipped,omitempty"`
}

// Digest stands for a text.
type Digest struct {
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// With these, an entry fits in maxLine even if JSON needs six bytes for each of its own.
const (
	maxCommand = 64 << 10
	maxField   = 8 << 10
)

// cleaned returns the entry as it may be kept: without secrets, and bounded.
func (e Entry) cleaned(secrets []string) Entry {
	e.Cut = nil
	command := findSecrets(e.Command, secrets)
	e.Command = e.bounded("command", command.masked(), maxCommand)
	e.Dir, e.File = Mask(e.Dir, secrets...), Mask(e.File, secrets...)
	// These may quote an argument without the flag that marks it as a secret.
	secrets = append(command.values(), secrets...)
	e.Reason, e.Change = Mask(e.Reason, secrets...), Mask(e.Change, secrets...)
	for _, field := range []struct {
		name string
		text *string
	}{
		{"kind", &e.Kind}, {"id", &e.ID}, {"agentId", &e.Agent}, {"sessionKey", &e.Session}, {"cwd", &e.Dir},
		{"decision", &e.Decision}, {"reason", &e.Reason}, {"by", &e.By}, {"file", &e.File}, {"change", &e.Change},
	} {
		*field.text = e.bounded(field.name, *field.text, maxField)
	}
	if all := strings.Join(e.Programs, "\n"); len(all) > maxField {
		e.Programs = strings.Split(e.bounded("programs", all, maxField), "\n")
	}
	return e
}

// bounded keeps both ends of a long text, since padding would push what matters to the last.
func (e *Entry) bounded(name, text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if e.Cut == nil {
		e.Cut = map[string]Digest{}
	}
	e.Cut[name] = Digest{int64(len(text)), hashOf([]byte(text))}
	return strings.ToValidUTF8(text[:limit/2]+"[… cut …]"+text[len(text)-limit/2:], "\uFFFD")
}
