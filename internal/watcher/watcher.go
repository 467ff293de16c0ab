// Package watcher learns of changes to files from the kernel. An event is queued before the
// system call that caused it returns, so Drain misses nothing that has happened.
package watcher

// Event says that something happened to a name in a watched folder or, with no name, to
// what is watched itself.
type Event struct {
	Watch   int
	Name    string
	IsDir   bool
	Added   bool // the name came
	Removed bool // the name went
	Ended   bool // the watch is gone
	Lost    bool // the kernel's queue overflowed
}

// Detail says what a folder reports.
type Detail int

// The values of Detail.
const (
	Names    Detail = iota // that a name came or went, so that writing to a file makes no event
	Contents               // that too, and changes to the content or mode of what it holds
)
