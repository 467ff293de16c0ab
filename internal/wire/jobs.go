package wire

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
)

// Limits of a job's output.
const (
	// MaxExcerptBytes bounds the output in one reply; more is cut in the middle.
	MaxExcerptBytes = 64 << 10
	// MaxLogBytes is how much of one job's output can be paged.
	MaxLogBytes = 256 << 20
)

// The channels on which an attached job sends events.
const (
	Started Channel = iota
	Stdout
	Stderr
)

// Channel says what an event's bytes are.
type Channel byte

// Strings holds arguments or variables. They need not be UTF-8, which JSON would
// silently mend, but they cannot hold NUL.
type Strings []string

// Environment lists variables in the order of their names.
func Environment(variables map[string]string) Strings {
	env := make(Strings, 0, len(variables))
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

// MarshalText implements encoding.TextMarshaler.
func (s Strings) MarshalText() ([]byte, error) {
	var joined []byte
	for _, item := range s {
		joined = append(append(joined, item...), 0)
	}
	return base64.StdEncoding.AppendEncode(nil, joined), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Strings) UnmarshalText(text []byte) error {
	joined, err := base64.StdEncoding.AppendDecode(nil, text)
	items := strings.Split(string(joined), "\x00")
	*s = items[:len(items)-1]
	return err
}

// JobRef names a job. A job is visible only to its owner.
type JobRef struct {
	ID    string `json:"id"`
	Owner string `json:"owner"`
}

// NoSuchJob is the error for a JobRef that names nothing.
func NoSuchJob(id string) error {
	return fault.Input.Errorf("there is no session %q", id).
		WithFix(`process with action "list" shows the sessions; an ended one is forgotten after tools.exec.cleanupMs`)
}

// Start asks for a command to run. The reply is the Job once it has ended or
// Yield has passed, with an excerpt of its output as the body. Cancelling the
// call kills the job.
type Start struct {
	JobRef
	Paths
	Label   string  `json:"label"`
	Command string  `json:"command,omitempty"` // for the shell, if Argv is empty
	Argv    Strings `json:"argv,omitempty"`
	Env     Strings `json:"env"`
	Dir     string  `json:"dir,omitempty"`

	// Stdin keeps input open for Feed; otherwise it is the null device.
	Stdin    bool        `json:"stdin,omitempty"`
	Terminal *WindowSize `json:"terminal,omitempty"`
	// Attached sends the output as events, each stream apart, instead of
	// logging it, and ends the job if the connection is lost.
	Attached bool `json:"attached,omitempty"`
	// Resident says that what the command leaves running is part of the place, and not work.
	Resident bool `json:"resident,omitempty"`
	// Unread leaves all the output for a poll, since nobody is waiting for the reply.
	Unread bool `json:"unread,omitempty"`

	Timeout time.Duration `json:"timeout,omitempty"` // 0 is none
	Yield   time.Duration `json:"yield"`             // negative waits for the end
	Retain  time.Duration `json:"retain"`            // how long the ended job stays listed
}

// WindowSize is the size of a terminal in characters.
type WindowSize struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Job is the state of a command.
type Job struct {
	ID        string        `json:"id"`
	Label     string        `json:"label"`
	PID       int           `json:"pid"`
	Dir       string        `json:"dir"`
	StartedAt int64         `json:"startedAt"` // Unix milliseconds
	Duration  time.Duration `json:"duration"`
	Terminal  bool          `json:"terminal,omitempty"`

	Running  bool   `json:"running,omitempty"`
	ExitCode int    `json:"exitCode"` // 128 plus the number, after a signal
	Signal   string `json:"signal,omitempty"`
	TimedOut bool   `json:"timedOut,omitempty"`
	Killed   bool   `json:"killed,omitempty"`
	// Left counts the job's processes that are alive although it has ended.
	Left int `json:"left,omitempty"`
	// Kept says that the job can still be asked for by its ID.
	Kept bool `json:"kept,omitempty"`

	// Omitted bytes of output belong at offset CutAt of the reply's body.
	Omitted int64 `json:"omitted,omitempty"`
	CutAt   int   `json:"cutAt,omitempty"`

	// SandboxBusy is Status.Busy at the time of the reply.
	SandboxBusy bool `json:"sandboxBusy,omitempty"`
}

// Poll asks for the output that no reply has carried yet, waiting up to Wait for
// some to come or for the job to end.
type Poll struct {
	JobRef
	Wait time.Duration `json:"wait"`
}

// Page asks for lines of a job's log.
type Page struct {
	JobRef
	Offset int `json:"offset"` // from 0; negative asks for the last lines
	Limit  int `json:"limit"`  // 0 is as many as fit a page
}

// LogPage describes the lines in its body.
type LogPage struct {
	Job
	Offset     int `json:"offset"` // negative if they lie beyond MaxLogBytes
	Lines      int `json:"lines"`
	TotalLines int `json:"totalLines"`
	// Dropped counts the bytes that came after the log was full.
	Dropped int64 `json:"dropped,omitempty"`
}

// Feed sends the request's body to a job's input.
type Feed struct {
	JobRef
	EOF bool `json:"eof,omitempty"`
	// Keys says that the bytes are typed. For a job with no terminal the guest then
	// does a terminal's work: Enter ends a line, Ctrl-C interrupts, Ctrl-D ends input.
	Keys bool `json:"keys,omitempty"`
	// Bracket marks the bytes as a paste, if the job's terminal was asked for that.
	Bracket bool `json:"bracket,omitempty"`
	// Wait bounds the time that the job gets to take the bytes; 0 is no bound.
	Wait time.Duration `json:"wait,omitempty"`
}

// Bracketed returns text as a terminal sends a paste.
func Bracketed(text []byte) []byte {
	return slices.Concat([]byte("\x1b[200~"), text, []byte("\x1b[201~"))
}

// Signal sends a signal, by name, to a job's process group, or resizes its
// terminal.
type Signal struct {
	JobRef
	Name   string      `json:"name,omitempty"`
	Resize *WindowSize `json:"resize,omitempty"`
}
