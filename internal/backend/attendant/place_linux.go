package attendant

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/statefile"
	"github.com/creel/creel/internal/tree"
)

// place is a site.
type place struct {
	*attendant
	dir    string
	mirror atomic.Pointer[tree.Copy]

	mu sync.Mutex
	record
}

// recordVersion is the format of a site's file.
const recordVersion = 1

// record is what one login leaves for the next.
type record struct {
	Version int                `json:"version"`
	Copies  map[string]*folder `json:"copies"`
	// Native is the handle of a guest with namespaces, and Fenced the process of one without.
	Native json.RawMessage   `json:"native,omitempty"`
	Fenced confine.Mark      `json:"fenced,omitzero"`
	Brand  uint64            `json:"brand,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	// Managed has the login's own environment go under Env.
	Managed bool `json:"managed,omitempty"`
}

type folder struct {
	Path     string `json:"path"`
	Writable bool   `json:"writable,omitempty"`
	Filled   bool   `json:"filled,omitempty"`
	// Identity is that of the folder which the running guest was given, if it was.
	Identity string `json:"identity,omitempty"`
	// Found are the names that it held before Creel came, and Skip adds those that Creel has put there.
	Found []string `json:"found,omitempty"`
	Skip  []string `json:"skip,omitempty"`
}

func (p *place) file(name string) string { return filepath.Join(p.dir, name) }
func (p *place) door() backend.Door      { return backend.Door(p.file("guest")) }

// where is the folder in which a user would look for the sandbox's work.
func (p *place) where() string {
	for _, f := range p.Copies {
		if f.Writable && !hostpath.Within(f.Path, p.dir) {
			return f.Path
		}
	}
	return p.dir
}

// load refuses a site that somebody else has made or linked. If its file is gone, it keeps
// what it knew of the guest, which can then still be ended.
func (p *place) load() error {
	if info, err := os.Lstat(p.dir); err == nil && (!info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		return fault.Policy.Errorf("%s is a link, or is not this user's folder", p.dir).WithFix("remove it")
	}
	text, err := os.ReadFile(p.file("site.json"))
	if errors.Is(err, fs.ErrNotExist) {
		p.Copies = map[string]*folder{}
		return nil
	} else if err != nil {
		return err
	}
	p.record = record{}
	if err := json.Unmarshal(text, &p.record); p.Version > recordVersion {
		return fault.Sandbox.Errorf("%s was written by a newer Creel", p.file("site.json")).WithFix("use that one")
	} else if err != nil || p.Copies == nil {
		p.record = record{Copies: map[string]*folder{}} // as after a loss of power; the copies are found again
	}
	return nil
}

// save waits for the disk only if a loss of power could otherwise have a copy filled again.
func (p *place) save(durably bool) error {
	p.Version = recordVersion
	text, _ := json.Marshal(p.record) // plain data cannot fail
	path := p.file("site.json")
	if durably {
		return statefile.Write(path, text)
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (p *place) look(ctx context.Context, _ site.Name) (site.State, error) {
	state := site.State{Running: p.Fenced.Alive(), Env: p.Env}
	if p.Native != nil {
		if running, err := p.native.Attach(ctx, p.Native); err == nil {
			state.Running, state.MemoryKills = true, running.MemoryKills()
			running.Release()
		}
	}
	for name, f := range p.Copies {
		if f.Filled {
			state.Filled = append(state.Filled, name)
		}
	}
	if p.Managed {
		state.Env = loginEnv()
		maps.Copy(state.Env, p.Env)
	}
	// A guest whose folder has been deleted would go on in one that nobody can see.
	if state.Running && !p.given().intact() {
		return site.State{}, p.stop(ctx)
	}
	return state, nil
}

// identities has that of each folder, by its path.
type identities map[string]string

// given returns the folders that the running guest was given.
func (p *place) given() identities {
	given := identities{}
	for _, f := range p.Copies {
		if f.Identity != "" {
			given[f.Path] = f.Identity
		}
	}
	return given
}

func (given identities) intact() bool {
	for path, identity := range given {
		if hostpath.Identity(path) != identity {
			return false
		}
	}
	return len(given) > 0
}

func (p *place) stop(ctx context.Context) (err error) {
	if p.Native != nil {
		err = p.native.Stop(ctx, p.Native)
	}
	return errors.Join(err, p.Fenced.KillFamily(p.Brand), p.door().Remove())
}

func (p *place) remove(ctx context.Context, _ site.Name) (none struct{}, err error) {
	if err := p.stop(ctx); err != nil || hostpath.Identity(p.dir) == "" {
		return none, err
	}
	// First, so that no mirror takes this for something that the sandbox has done.
	unlock, err := p.lockMirror()
	if err != nil {
		return none, err
	}
	defer unlock()
	p.record = record{}
	return none, hostpath.RemoveTree(p.dir)
}

func (p *place) markFilled(_ context.Context, filled site.Filled) (none struct{}, err error) {
	for _, name := range filled.Copies {
		if f := p.Copies[name]; f != nil {
			f.Filled = true
		}
	}
	return none, p.save(true)
}

func (p *place) work(context.Context, site.Name) (holdings site.Holdings, err error) {
	options := tree.Options{Journal: p.file("journal")}
	for name, f := range p.Copies {
		if f.Writable && hostpath.Identity(f.Path) != "" {
			options.Folders = append(options.Folders, tree.Folder{Name: name, Path: f.Path, Skip: f.Skip})
			holdings.Copies = append(holdings.Copies, name)
		}
	}
	if holdings.Summary, err = tree.Summary(options); err != nil {
		return holdings, err
	}
	bytes, found, err := tree.Unshared(options)
	home := backend.Work{Kind: "home", Where: backend.PrivateHome(p.dir)}
	// With its file gone, nothing says what the folders in it are.
	if inHome := home.Find(true); found || len(p.Copies) == 0 && hostpath.Identity(p.dir) != "" {
		holdings.Work = backend.Work{Kind: "remote", Where: p.where(), Bytes: bytes + home.Bytes}
	} else if inHome {
		holdings.Work = home
	}
	return holdings, err
}

// makeCopies returns false if one that cannot be made again is gone.
func (p *place) makeCopies(copies []site.Copy, found map[string][]string) (bool, error) {
	for name, f := range p.Copies {
		// Without namespaces, a sandbox would go on seeing what it is no longer meant to.
		if f.Identity = ""; !f.Writable && !slices.ContainsFunc(copies, func(c site.Copy) bool { return c.Name == name }) {
			if err := f.remove(); err != nil {
				return false, err
			}
			delete(p.Copies, name)
		}
	}
	for _, c := range copies {
		path := c.At
		if path == "" {
			path = p.file(c.Name)
		}
		entries, err := os.ReadDir(path)
		f := p.Copies[c.Name]
		if errors.Is(err, fs.ErrNotExist) {
			if c.Irreplaceable {
				return false, nil
			}
			f, err = nil, os.MkdirAll(path, 0o755)
		} else if errors.Is(err, fs.ErrPermission) {
			err = unix.Chmod(path, 0o755) // the last sandbox has locked itself out
		}
		if err != nil && c.At != "" {
			return false, fault.Sandbox.Errorf("cannot make %s in the sandbox: %w", path, err).WithFix("set %s to a folder that its policy lets it write, such as one in /sandbox", c.Key)
		} else if err != nil {
			return false, err
		}
		if f == nil {
			// A copy that the site has no record of may be anybody's only one.
			f = &folder{Filled: c.At == "" && len(entries) > 0}
			earlier, startedBefore := found[c.Name]
			if f.Found = earlier; c.At != "" && !startedBefore {
				for _, entry := range entries {
					f.Found = append(f.Found, entry.Name())
				}
			}
		}
		f.Path, f.Writable, f.Identity, f.Skip = hostpath.Real(path), c.Writable, hostpath.Identity(path), slices.Clone(f.Found)
		p.Copies[c.Name] = f
	}
	for _, f := range p.Copies {
		f.skip(p.root)
		for _, other := range p.Copies {
			if other != f {
				f.skip(other.Path)
			}
		}
	}
	return true, p.save(false)
}

// remove deletes a copy, but for what in it is not the host's.
func (f *folder) remove() error {
	if len(f.Skip) == 0 {
		return hostpath.RemoveTree(f.Path)
	}
	skipped := make([]string, len(f.Skip))
	for i, name := range f.Skip {
		skipped[i] = filepath.Join(f.Path, name)
	}
	var failures error
	for _, path := range allBut(f.Path, skipped) {
		failures = errors.Join(failures, hostpath.RemoveTree(path))
	}
	return failures
}

// skip keeps a path out of the mirror, if it lies in the folder.
func (f *folder) skip(path string) {
	if relative, err := filepath.Rel(f.Path, path); err == nil && hostpath.Within(path, f.Path) && !slices.Contains(f.Skip, relative) {
		f.Skip = append(f.Skip, relative)
	}
}
