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
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/skill"
)

// ErrGone says that a place no longer exists.
var ErrGone = errors.New("the sandbox no longer exists")

// FixEarlyEnd is the advice for a place whose guest ends as soon as it starts.
const FixEarlyEnd = "its limits on memory, processes or open files may be too low, or its seccomp profile too strict; `creel config get agents` shows them"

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
	// Restart starts a stopped place again as it was, or returns ErrGone if nothing of it was kept.
	Restart(ctx context.Context, request *Request, plan *Plan, handle json.RawMessage) (Place, error)
	// Attach finds a running place, or returns ErrGone.
	Attach(ctx context.Context, handle json.RawMessage) (Place, error)
	// Look returns the condition of each place, as it really is.
	Look(ctx context.Context, handles []json.RawMessage) []Condition
	// Work is what a place holds, apart from the sandbox's own folder, that exists nowhere else.
	// A thorough look, as before a deletion, may take long.
	Work(ctx context.Context, handle json.RawMessage, thorough bool) (Work, error)
	// Stop ends the place if it is running, and keeps what Restart can use.
	Stop(ctx context.Context, handle json.RawMessage) error
	// Remove ends the place if it is running, and frees all that it held.
	Remove(ctx context.Context, handle json.RawMessage) error
	// Retire is Remove for a place that another is to replace. If it holds work it is only
	// set aside, and a handle is returned that is good for Work and Remove. next is the plan
	// of the other, or nil if that is to be the same in another folder.
	Retire(ctx context.Context, handle json.RawMessage, next *Plan) (json.RawMessage, error)
	// Close frees what the backend holds apart from its places.
	Close()
}

// Place is one running sandbox.
type Place interface {
	Handle() json.RawMessage
	// Protection is what the place really got, which may be more than was asked.
	Protection() []Protection
	// Env is the place's own environment, as an image has one. The plan's goes on top.
	Env() map[string]string
	// Ready is told that a new place is complete, so that what changes from now on is work.
	Ready(ctx context.Context, hadSetup bool) error
	// Examine says what a doctor should know about the place besides its protection.
	Examine(context.Context) []Finding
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

// The values of Condition.State.
const (
	Running     = "running"
	Stopped     = "stopped" // the next call starts it again, with its own folder
	Paused      = "paused"
	Unreachable = "unreachable" // whatever provides it does not answer
)

// Condition is how a place is doing.
type Condition struct {
	State string
	// Problem says why it is unreachable.
	Problem string
	// OldImage says that the name of its image has been given to another since.
	OldImage bool
}

// Work is a place where files lie that exist nowhere else. It is zero if there are none.
type Work struct {
	// Kind is workspace, home, root, or remote for a copy on another machine.
	Kind  string `json:"kind"`
	Where string `json:"where"`
	Bytes int64  `json:"bytes"`
	// Unseen says that it could not be looked into, and is only taken to hold some.
	Unseen bool `json:"unseen,omitempty"`
}

// Finding is a fact about a place. It has a Fix if it may be a trouble.
type Finding struct {
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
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
	Dir     string
	Runtime Door
	// Hidden paths must stay out of sight even if they lie in a mounted folder.
	Hidden []string
	// Writable are the paths that any sandbox can write, from which no program may be run.
	Writable func() ([]string, error)
	// Skills are those to show in the sandbox.
	Skills []skill.Skill
	// Holds, which may be nil, waits for the holds that the workspace needs. A backend
	// that calls it must have them in place when Start returns.
	Holds func() ([]Hold, error)

	// Distant says that the place will get copies of the host's folders, and Trial that no call is to be made in it.
	Distant, Trial bool
	// UserGit, if set, stands in for the git settings of this machine's user.
	UserGit *UserGit
	// Agent is whose settings Config is.
	Agent string

	// Env and Umask are the caller's.
	Env   map[string]string
	Umask int
}

// PrivateWorkspace is the workspace of a sandbox, with its own folder at dir, that may
// not write the user's.
func PrivateWorkspace(dir string) string { return filepath.Join(dir, "workspace") }

// PrivateHome is the home of a sandbox with its own folder at dir.
func PrivateHome(dir string) string { return filepath.Join(dir, "home") }

// Plan is what a sandbox looks like from inside.
type Plan struct {
	Workdir string  `json:"workdir"`
	Home    string  `json:"home"`
	Mounts  []Mount `json:"mounts"`
	// HostWorkspace is the folder of the host that Workdir shows.
	HostWorkspace string `json:"hostWorkspace"`
	// Notes say where the plan differs from what a user would expect.
	Notes []string `json:"notes,omitempty"`
	// Image is the name of a container's image.
	Image string `json:"image,omitempty"`
	// Copying is how a place on another machine gets its files, and Where names that machine.
	Copying string `json:"copying,omitempty"`
	Where   string `json:"where,omitempty"`
	// Bounds and Settings are everything besides Mounts that takes a new place to change.
	Bounds   Bounds `json:"bounds,omitzero"`
	Settings any    `json:"-"`
	// Setup, if set, is run once in a new place.
	Setup *Setup `json:"-"`
	// Env is the environment that every command starts from.
	Env map[string]string `json:"-"`
	// Links are symbolic links, by their path.
	Links map[string]string `json:"links,omitempty"`
	// Refresh, if set, is run in the sandbox before a call whenever its file of
	// the host has changed.
	Refresh *Refresh `json:"-"`
}

// Writable lists the paths of the host that the sandbox can write.
func (p *Plan) Writable() (paths []string) {
	for _, m := range p.Mounts {
		if m.Source != "" && !m.ReadOnly {
			paths = append(paths, m.Source)
		}
	}
	return paths
}

// Setup is a shell line without which a place is of no use.
type Setup struct {
	config.Setting[string]
	// Advise names what is likely to mend a failure with this output.
	Advise func(output string) string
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
	// These are found on the host rather than configured. When they change, a
	// busy sandbox goes on without them.
	RoleGit       = "git"
	RoleToolchain = "toolchain"
	RoleSkills    = "skills"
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
func (m Mount) Found() bool {
	return m.Role == RoleGit || m.Role == RoleToolchain || m.Role == RoleSkills
}

// MayLag reports whether a busy sandbox can go on with an older source, or none.
func (m Mount) MayLag() bool { return m.Found() || m.Role == RoleBind && m.ReadOnly }

// Targets are all the paths at which the mount appears.
func (m Mount) Targets() []string { return append([]string{m.Target}, m.Aliases...) }

// Hold is a path of the host that a sandbox must not rename, remove or, if
// ReadOnly, write.
type Hold struct {
	Path     string
	ReadOnly bool
}

// Inside returns the holds as paths of the sandbox, given where it sees a writable mount.
func Inside(holds []Hold, source, target string) []confine.Hold {
	var inside []confine.Hold
	for _, hold := range holds {
		switch {
		case hostpath.Within(hold.Path, source):
			inside = append(inside, confine.Hold{Path: hostpath.Rebase(hold.Path, source, target), ReadOnly: hold.ReadOnly})
		case hold.ReadOnly && hostpath.Within(source, hold.Path):
			inside = append(inside, confine.Hold{Path: target, ReadOnly: true})
		}
	}
	return inside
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

// Limit is a Protection that a setting has a say in.
func Limit[T any](name string, setting config.Setting[T], obtained bool, detail string) Protection {
	return Protection{Name: name, Obtained: obtained, Detail: detail, SetBy: setting.Source, ChangeWith: setting.ChangeWith}
}

// Unmet completes a limit that was not obtained, for the given reason. It fails if the user set it.
func (p *Protection) Unmet(wanted, required bool, why string) error {
	switch {
	case p.Obtained:
	case required:
		return fault.Policy.Errorf("the limit on %s (%s) cannot be enforced here, so nothing was run", p.Name, p.SetBy).
			WithFix("%s; or take the limit away with `creel config unset %s`", why, p.ChangeWith)
	case wanted:
		p.Detail = "no limit: " + why
	default:
		p.Detail = NoLimitSet
	}
	return nil
}
