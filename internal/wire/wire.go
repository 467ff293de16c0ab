// Package wire is the protocol between Creel and the guest in a sandbox.
//
// One byte stream carries a yamux session, and each of its streams carries one
// call at a time: a request, any number of events, and a reply. Closing the
// stream cancels the call. The host does not trust the guest, so every length
// that it reads has a bound.
package wire

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// Version changes whenever a message does. Guests outlive the build that
// started them, so Hello itself must never change shape.
const Version = 2

// Method ties a request type to its reply type.
type Method[Request, Reply any] struct {
	code         byte
	maxReplyBody int
	// noFiles says that the call neither needs nor makes changes to files, and so passes no Barrier.
	noFiles bool
}

// FirstAttendantCode begins the codes of the calls that a guest does not answer.
const FirstAttendantCode = 100

// NewMethod defines a call, with no body in its reply, for a server other than the guest.
func NewMethod[Request, Reply any](code byte) Method[Request, Reply] {
	return Method[Request, Reply]{code: code}
}

// The calls that a guest answers.
var (
	Greet     = Method[Hello, Status]{code: 1, noFiles: true}
	AwaitIdle = Method[struct{}, Status]{code: 2, noFiles: true}
	Survey    = Method[Strings, Surveyed]{code: 3, noFiles: true}

	ReadFile   = Method[Read, ReadReply]{code: 10, maxReplyBody: MaxImageBytes}
	WriteFile  = Method[Write, WriteReply]{code: 11}
	EditFile   = Method[Edit, EditReply]{code: 12, maxReplyBody: MaxPageBytes}
	ApplyPatch = Method[Patch, PatchReply]{code: 13}
	ListDir    = Method[List, ListReply]{code: 14}
	StageFile  = Method[Stage, WriteReply]{code: 15}

	StartJob = Method[Start, Job]{code: 20, maxReplyBody: MaxExcerptBytes}
	PollJob  = Method[Poll, Job]{code: 21, maxReplyBody: MaxExcerptBytes}
	PageLog  = Method[Page, LogPage]{code: 22, maxReplyBody: MaxPageBytes}
	FeedJob  = Method[Feed, Job]{code: 23}
	// PipeToJob is FeedJob for one piece of a stream.
	PipeToJob = Method[Feed, Job]{code: 23, noFiles: true}
	SignalJob = Method[Signal, Job]{code: 24, noFiles: true}
	KillJob   = Method[JobRef, Job]{code: 25, maxReplyBody: MaxExcerptBytes}
	ForgetJob = Method[JobRef, Job]{code: 26}
	ListJobs  = Method[JobRef, []Job]{code: 27}
	AwaitJob  = Method[JobRef, Job]{code: 28}
)

// Hello opens a connection, and tells the guest when to end itself.
type Hello struct {
	IdleLimit time.Duration `json:"idleLimit"` // 0 is never
	AgeLimit  time.Duration `json:"ageLimit"`
}

// AgedPause is how long a sandbox past its AgeLimit must be idle too, so that it ends in a
// pause and not between two calls.
const AgedPause = 5 * time.Minute

// Status is the state of a guest as a whole.
type Status struct {
	Version int  `json:"version"`
	Busy    bool `json:"busy"` // some process is alive in the sandbox
	// Resident says that all of them were left by a command with Start.Resident.
	Resident bool `json:"resident,omitempty"`
}

// Surveyed is what a guest sees of its machine, and of the paths that it was asked about.
type Surveyed struct {
	Version int `json:"version"`
	// Boot is the same for all that run on one kernel.
	Boot        string     `json:"boot"`
	Files       []Sighting `json:"files"`
	MemoryKills int64      `json:"memoryKills"`
	// Landlock is the ABI that confines the guest, or 0.
	Landlock int `json:"landlock"`
}

// Sighting describes a file. It is zero if there is none.
type Sighting struct {
	Identity string `json:"identity"`
	Modified int64  `json:"modified"` // Unix seconds
	// Mounted says that a mount begins at it, or that the kernel does not tell.
	Mounted bool `json:"mounted"`
}

func muxConfig(conn io.ReadWriteCloser) *yamux.Config {
	config := yamux.DefaultConfig()
	config.MaxStreamWindowSize = 4 << 20 // the default holds a 40 ms link to 6 MB/s
	config.EnableKeepAlive = false       // an idle sandbox must not wake
	config.LogOutput = io.Discard
	if _, distant := conn.(*link); distant {
		config.ConnectionWriteTimeout = time.Hour // a slow link is not a dead one, which its carrier notices
	}
	return config
}
