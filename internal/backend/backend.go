// Package backend says what a kind of sandbox must provide: it makes a place, and
// returns a byte stream to the guest in it. Everything else is written once,
// against the guest.
package backend

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/gitrepo"
)

// ErrGone says that a place no longer exists.
var ErrGone = errors.New("the sandbox no longer exists")

// Host names the backend whose place is this machine itself, with no confinement. No
// setting or flag can choose it; only host policy leads there.
const Host = "(host)"

// Backend is one kind of sandbox. A handle is its own record of a place, kept in
// the registry so that another process can find the place again.
type Backend interface {
	// Plan works out what a sandbox for the request would be, changing nothing.
	Plan(*Request) (*Plan, error)
	// Start makes the planned place, or fails and leaves nothing running.
	Start(context.Context, *Request, *Plan) (Place, error)
	// Attach finds a running place, or returns ErrGone.
	Attach(handle json.RawMessage) (Place, error)
	// Running reports whether the place is there.
	Running(handle json.RawMessage) bool
	// Remove ends the place if it is running, and frees what it held.
	Remove(handle json.RawMessage) error
	// Close frees what the backend holds apart from its places.
	Close()
}

// Place is one running sandbox.
type Place interface {
	Handle() json.RawMessage
	// Protection is what the place really got, which may be more than was asked.
	Protection() []Protection
	// Dial returns ErrGone if no guest is there to answer.
	Dial(context.Context) (io.ReadWriteCloser, error)
	// Hold keeps the sandbox from changing these paths of the host, wherever it
	// sees them.
	Hold(*Plan, []Hold) error
	// MemoryKills counts the processes that were killed for want of memory.
	MemoryKills() int64
	// Release lets go of the place, which goes on running.
	Release()
}

// The values of Request.Access.
const (
	AccessNone      = "none"
	AccessReadOnly  = "ro"
	AccessReadWrite = "rw"
)

// Request is what a sandbox is made from. Its paths are real paths of the host.
type Request struct {
	Name      string
	Workspace string
	Access    string
	Git       gitrepo.Layout
	Config    config.Sandbox
	// Dir is the sandbox's own folder, which outlives any one place.
	Dir string
	// Runtime is a path that no sandbox can reach, to which a backend may add a
	// suffix for a socket or log.
	Runtime string
	// Hidden paths must stay out of sight even if they lie in a mounted folder.
	Hidden []string

	// Env and Umask are the caller's.
	Env   map[string]string
	Umask int
}

// PrivateWorkspace is the workspace of a sandbox, with its own folder at dir, that may
// not write the user's.
func PrivateWorkspace(dir string) string { return filepath.Join(dir, "workspace") }

// Plan is what a sandbox looks like from inside.
type Plan struct {
	Workdir string  `json:"workdir"`
	Home    string  `json:"home"`
	Mounts  []Mount `json:"mounts"`
	// HostWorkspace is the folder of the host that Workdir shows.
	HostWorkspace string `json:"hostWorkspace"`
	// Notes say where the plan differs from what a user would expect.
	Notes []string `json:"notes,omitempty"`
	// Settings is everything besides Mounts that takes a new place to change.
	Settings any `json:"-"`
	// Env is the environment that every command starts from.
	Env map[string]string `json:"-"`
	// Links are symbolic links, by their path.
	Links map[string]string `json:"links,omitempty"`
	// Refresh, if set, is run in the sandbox before a call whenever its file of
	// the host has changed.
	Refresh *Refresh `json:"-"`
}

// Refresh is a command that keeps something in the sandbox up to date.
type Refresh struct {
	File string
	Argv []string
}

// The roles of a mount.
const (
	RoleWorkspace = "workspace"
	RolePrivate   = "private" // a folder of the sandbox's own, on the host's disk
	RoleSystem    = "system"
	RoleBind      = "bind"
	RoleTemporary = "temporary"
	RoleHidden    = "hidden"
	// These two are found on the host rather than configured. When they change, a
	// busy sandbox goes on without them.
	RoleGit       = "git"
	RoleToolchain = "toolchain"
)

// Mount is one part of a sandbox's file system.
type Mount struct {
	Role     string   `json:"role"`
	Source   string   `json:"source,omitempty"`
	Target   string   `json:"target"`
	Aliases  []string `json:"aliases,omitempty"` // more targets
	ReadOnly bool     `json:"readOnly"`
	Options  string   `json:"options,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	// SetBy is the setting that asked for the mount, if one did.
	SetBy config.Source `json:"setBy,omitzero"`
	// Identity is that of the source when the plan was made.
	Identity string `json:"identity,omitempty"`
}

// Found reports whether the mount was found on the host rather than configured.
func (m Mount) Found() bool { return m.Role == RoleGit || m.Role == RoleToolchain }

// Hold is a path of the host that a sandbox must not rename, remove or, if
// ReadOnly, write.
type Hold struct {
	Path     string
	ReadOnly bool
}

// NoLimitSet is the Detail of a limit that nobody asked for.
const NoLimitSet = "no limit is set"

// Protection is one thing that confines a place, or could not.
type Protection struct {
	Name     string `json:"name"`
	Obtained bool   `json:"obtained"`
	Detail   string `json:"detail"`
	// SetBy and ChangeWith are empty where no setting has a say.
	SetBy      config.Source `json:"setBy,omitzero"`
	ChangeWith string        `json:"changeWith,omitempty"`
}
