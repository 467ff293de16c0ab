package remote

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/openshell"
	"github.com/creel/creel/internal/statefile"
	"github.com/creel/creel/internal/tree"
)

// plannedHome stands for the sandbox's home until its machine has said where that is.
const plannedHome = "/home/sandbox"

// The names of the copies.
const (
	copyWorkspace = "workspace"
	copyPrivate   = "private"
	copyAgent     = "agent"
	copySkills    = "skills"
)

// layout is a plan's Settings. A change to an exported field takes a new guest.
type layout struct {
	Route route  `json:"the remote host or the way in"`
	Mode  string `json:"mode"`
	// Extra is whatever else the provider has read.
	Extra any `json:"the settings of the remote sandbox"`

	site  site.Name
	notes []string
	order site.Order
	// at has the copies that are not to lie in the site.
	at   map[string]site.Copy
	spec openshell.Spec
}

// folder is a copy, with the real path of its original.
type folder struct {
	tree.Folder
	Source string `json:"source"`
	// Top is that of the repository, and Common its git directory, if that lies outside Source.
	Top    string `json:"top,omitempty"`
	Common string `json:"common,omitempty"`
}

func shortHash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return fmt.Sprintf("%x", sum[:5])
}

// identity tells this state directory from any other that may use the same machine, even one at the same path.
func (h *Host) identity() (string, error) {
	path := filepath.Join(h.scratch(), "identity")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// By a link, so that of two processes both get the first one's, whole.
		made := path + rand.Text()
		defer os.Remove(made)
		if err = errors.Join(os.MkdirAll(h.scratch(), 0o700), statefile.Write(made, []byte(rand.Text()))); err == nil {
			_ = os.Link(made, path) // it is read either way
			text, err = os.ReadFile(path)
		}
	}
	return shortHash(string(text), h.StateDir), err
}

// Plan implements backend.Backend.
func (b *Backend) Plan(asked *backend.Request) (*backend.Plan, error) {
	if binds := asked.Config.Docker.Binds; len(binds) > 0 {
		return nil, fault.Policy.Errorf("a sandbox on another machine cannot mount %q (%s), so nothing was run", binds[0].Value, binds[0].Source).
			WithFix("take sandbox.docker.binds away for this agent, and put those files in the workspace")
	}
	identity, err := b.identity()
	if err != nil {
		return nil, err
	}
	request := *asked
	l, err := b.provider.plan(&request, site.Name(request.Name+"-"+identity))
	if err != nil {
		return nil, err
	}
	plan, err := backend.NewPlan(&request, plannedHome, true)
	if err != nil {
		return nil, err
	}
	plan.Finish(&request)
	plan.Bounds.RequireLandlock = l.order.RequireLandlock.Value
	plan.Settings, plan.Copying, plan.Where, plan.Notes = l, l.Mode, l.Route.String(), append(l.notes, plan.Notes...)
	if l.Mode == backend.Mirror {
		plan.Notes = append(plan.Notes, "each folder of this machine is a copy there, which is brought up to date both ways around each call")
	} else {
		plan.Notes = append(plan.Notes, "each folder of this machine is copied there once; from then on that copy is the truth, and nothing comes back")
	}
	return plan, nil
}

// folderFor returns the copy that a mount shows, if it shows one.
func folderFor(request *backend.Request, plan *backend.Plan, m backend.Mount) (f folder, copied bool) {
	f = folder{Source: m.Source, Folder: tree.Folder{OneWay: m.ReadOnly}}
	switch git := request.Git; {
	case m.Role == backend.RoleWorkspace:
		if f.Name, f.Ignores = copyWorkspace, true; m.ReadOnly {
			f.Name = copyAgent
		}
		if len(git.Outside) > 0 {
			f.Top, f.Common = git.Top, git.Outside[0]
			f.Index = hostpath.Rebase(git.GitDir, f.Common, gitCopy(f.Common, request.Access != backend.AccessReadWrite)) + "/index"
			f.Prefix = prefixOf(m.Source, git.Top)
		}
	case m.Source == plan.HostWorkspace:
		f.Name, f.Ignores = copyPrivate, true
	case m.Role == backend.RoleSkills:
		f.Name, f.Source = copySkills, request.SkillsCopy()
	case m.Role == backend.RoleGit && slices.Contains(git.Outside, m.Source):
		f.Name = gitCopy(m.Source, request.Access != backend.AccessReadWrite)
	case m.Role == backend.RoleGit && slices.Contains(git.Borrowed, m.Source):
		f.Name = "objects-" + shortHash(m.Source)
	default:
		return f, false
	}
	for _, hidden := range plan.Mounts {
		if relative, _ := filepath.Rel(f.Source, hidden.Source); hidden.Role == backend.RoleHidden && hostpath.Within(hidden.Source, f.Source) {
			f.Skip = append(f.Skip, relative)
		}
	}
	return f, true
}

func gitCopy(dir string, readOnly bool) string { return tree.GitFolder(shortHash(dir, readOnly)) }

// prefixOf is how the paths in dir begin, seen from above.
func prefixOf(dir, above string) string {
	return strings.TrimPrefix(strings.TrimPrefix(dir+"/", above), "/")
}

// orderOf puts a plan in terms of the site.
func orderOf(request *backend.Request, plan *backend.Plan) (site.Order, []folder) {
	l := plan.Settings.(*layout)
	order := l.order
	order.Site, order.Workdir, order.Links, order.Umask = l.site, plan.Workdir, plan.Links, request.Umask
	var folders []folder
	for _, m := range plan.Mounts {
		switch f, copied := folderFor(request, plan, m); {
		case copied:
			c := l.at[f.Name]
			c.Name, c.Writable = f.Name, !f.OneWay
			folders, order.Copies = append(folders, f), append(order.Copies, c)
			git := request.Git
			if m.Role == backend.RoleGit && !m.ReadOnly && hostpath.Within(git.GitDir, m.Source) && git.Top == request.Workspace && !git.InPlace {
				order.GitDir = hostpath.Rebase(git.GitDir, f.Source, f.Name)
			}
			m.Source = hostpath.Rebase(m.Source, f.Source, f.Name)
		case m.Role == backend.RoleGit:
			m.Source = filepath.Base(m.Source)
		default:
			continue
		}
		order.Mounts = append(order.Mounts, m)
	}
	return order, folders
}
