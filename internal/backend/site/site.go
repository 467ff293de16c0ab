// Package site is the protocol between Creel and its attendant on another machine. A site is
// one sandbox's folder there, with its copies of the host's folders and its guest.
//
// One login carries these calls, and a tunnel for each guest and each mirror.
package site

import (
	"context"
	"math"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/tree"
	"github.com/creel/creel/internal/wire"
)

// The calls that an attendant answers. It is always of the caller's own build.
var (
	// Start ends any guest that the site has, and starts one.
	Start = wire.NewMethod[Order, Started](wire.FirstAttendantCode)
	Look  = wire.NewMethod[Name, State](wire.FirstAttendantCode + 1)
	Stop  = wire.NewMethod[Name, struct{}](wire.FirstAttendantCode + 2)
	// Remove stops it, and deletes its folder.
	Remove = wire.NewMethod[Name, struct{}](wire.FirstAttendantCode + 3)
	Work   = wire.NewMethod[Name, Holdings](wire.FirstAttendantCode + 4)
	// MarkFilled notes that copies are complete.
	MarkFilled = wire.NewMethod[Filled, struct{}](wire.FirstAttendantCode + 5)

	Guest  = wire.Tunnel[Name](wire.FirstAttendantCode + 6)
	Mirror = wire.Tunnel[Mirroring](wire.FirstAttendantCode + 7)
)

// Unmirrored is the barrier of calls that wait for no mirror. With it the attendant still turns
// away a call whose workspace is gone.
type Unmirrored struct{}

// NoMirror is the count that Unmirrored gives.
const NoMirror = math.MaxUint32

// Mark implements wire.Barrier.
func (Unmirrored) Mark(context.Context) (uint32, error) { return NoMirror, nil }

// Await implements wire.Barrier.
func (Unmirrored) Await(context.Context, uint32) error { return nil }

// Name is that of a site's folder.
type Name string

// Order describes a sandbox. The source of each mount is a path within the site, and begins
// with the name of a Copy unless it is the sandbox's own.
type Order struct {
	Site   Name
	Copies []Copy
	// Found is Started.Found of the last start.
	Found   map[string][]string
	Workdir string
	Mounts  []backend.Mount
	Links   map[string]string
	// GitDir is the workspace's git directory, as a source, if that lies outside it and would work from anywhere.
	GitDir string

	// Managed says that something else confines the machine, and gives it its environment.
	Managed         bool
	Docker          config.Docker
	RequireLandlock config.Setting[bool]
	// Required is a setting that only a sandbox with namespaces can meet, if there is one.
	Required config.Source
	Git      backend.UserGit
	Umask    int
}

// Copy is a folder of the host's.
type Copy struct {
	Name string
	// At is where it is to lie, if not in the site, and Key is the setting that says so.
	At, Key  string
	Writable bool
	// Irreplaceable says that it must be there already.
	Irreplaceable bool
}

// Started is the sandbox as it has turned out.
type Started struct {
	// Lost says that an irreplaceable copy is gone, so that nothing was started.
	Lost bool `json:"lost,omitempty"`
	// Found has, for each copy, the names that were in its folder before Creel came.
	Found map[string][]string `json:"found,omitempty"`
	// Dir is where its work lies.
	Dir        string               `json:"dir"`
	Home       string               `json:"home"`
	Protection []backend.Protection `json:"protection"`
	// Unconfined says why it has no namespaces. Moved then has the real path of each mount, by its target.
	Unconfined string            `json:"unconfined,omitempty"`
	Moved      map[string]string `json:"moved,omitempty"`
	// Mounts are those that the machine has added.
	Mounts []backend.Mount `json:"mounts,omitempty"`
	// Skip has, for each copy, the paths in it that are the machine's own.
	Skip map[string][]string `json:"skip,omitempty"`
	// State is not to be stored, since a managed machine may have secrets in its environment.
	State State `json:"state,omitzero"`
}

// State is how a site is doing.
type State struct {
	Running     bool
	MemoryKills int64
	Env         map[string]string
	// Filled names the copies that are complete.
	Filled []string
}

// Holdings are the files of a site that its copies have not shared.
type Holdings struct {
	Work backend.Work
	// Summary is tree.Summary for the copies that are named.
	Summary string
	Copies  []string
}

// Filled names copies of a site.
type Filled struct {
	Site   Name
	Copies []string
}

// Mirroring asks for a tree.Copy.
type Mirroring struct {
	Site    Name
	Options tree.Options
}
