// Package confine starts this program again as the first process of a Linux
// sandbox: new namespaces, a root made only of listed mounts, Landlock, seccomp,
// and no privileges.
//
// Prepare and Blank.Start run in the parent. The child runs Setup, which waits for
// a Spec, builds the sandbox on one thread and then executes the program once more, so that every thread of what
// follows is confined, with or without cgo.
package confine

import (
	"fmt"
	"os"
)

// Spec describes a sandbox.
type Spec struct {
	// Argv and Env are those of the confined program, and Keep its descriptors 2, 3 and 4.
	Argv, Env []string
	Keep      [3]*os.File `json:"-"`

	Hostname string
	Umask    int
	Rlimits  []Rlimit

	// Mounts may come in any order: a parent is mounted before what lies in it.
	Mounts []Mount
	Links  []Link
	// Files appear read-only at their paths, over whatever a mount has there.
	Files map[string][]byte
	// ScratchBytes bounds all mounts of kind Scratch together.
	ScratchBytes int64
}

// MountKind says where a mount's contents come from.
type MountKind string

// The kinds of mount.
const (
	Bind    MountKind = "bind"    // a file or folder of the host
	Scratch MountKind = "scratch" // a folder in the sandbox's one bounded tmpfs
	Tmpfs   MountKind = "tmpfs"   // a tmpfs of its own
	Mask    MountKind = "mask"    // an empty read-only cover over what is there
)

// Mount is one entry of a sandbox's file system.
type Mount struct {
	Kind   MountKind
	Source string // for Bind; no part of it may be a link
	Target string
	// Aliases are more places where the mount appears, with whatever is mounted
	// beneath Target now or later.
	Aliases  []string
	ReadOnly bool
	// Owned makes the source's owner the sandbox's user, if it is someone else.
	Owned bool
	// Private says that the source belongs to the sandbox, so that set-up may make
	// mount points in it, even if it is read-only, and move aside what is in their way.
	Private bool
	Options []string // for Tmpfs
}

// FixMountPoint is the advice for a mount whose target lies in a folder of the host, and is not there.
const FixMountPoint = "make that path on the host, or choose another in sandbox.docker.workdir, binds or tmpfs; Creel does not make it in a folder of yours"

// Link is a symbolic link.
type Link struct{ Path, Target string }

// Rlimit is a resource limit.
type Rlimit struct {
	Resource   int
	Soft, Hard uint64
}

// Identity is who the sandbox's user is, inside and to the host.
type Identity struct {
	UID, GID         int
	HostUID, HostGID int
	// ForRoot says that root started the sandbox, so that its files may be root's.
	ForRoot bool
}

// Mark names one process for all time, unlike its PID alone.
type Mark struct {
	PID   int    `json:"pid"`
	Start string `json:"start"` // the boot, and the tick in it
}

// Hold is a path in a running sandbox that must not be renamed, removed or, if
// ReadOnly, written.
type Hold struct {
	Path     string
	ReadOnly bool
	// Anchor is a mount that must still be there. Had the sandbox moved it, the paths
	// in it would seem not to exist.
	Anchor bool
}

// LeanRuntime is the environment in which a Go program starts and answers soonest:
// one thread to run on, which spares the waking of others, and one heap for C.
func LeanRuntime() []string { return []string{"GOMAXPROCS=1", "MALLOC_ARENA_MAX=1"} }

const (
	// MinLandlock is the first version that lets a file be renamed into another
	// folder, without which few builds work.
	MinLandlock = 2
	// SocketLandlock is the first version that keeps a sandbox from connecting to a
	// socket of the host that lies in a mounted folder.
	SocketLandlock = 9
)

// DescribeLandlock says what a version of Landlock gives.
func DescribeLandlock(version int) string {
	if version < SocketLandlock {
		return fmt.Sprintf("ABI %d; before ABI %d, a host's socket that lies in the workspace can be reached", version, SocketLandlock)
	}
	return fmt.Sprint("ABI ", version)
}
