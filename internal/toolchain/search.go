package toolchain

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

// onPath is the reason for a mount that PATH alone calls for.
const onPath = "on PATH"

// basePath ends every PATH, so that a bare environment still finds a shell.
var basePath = []string{"/usr/local/bin", "/usr/bin", "/bin"}

// alternatives are looked up in /usr/bin, which is too large to list, in case
// they lead out of the system folders.
var alternatives = []string{"java", "mvn", "gradle", "node", "yarn", "go", "python", "python3", "ruby", "cc", "clang", "cmake", "dotnet"}

// pathEntries returns the caller's PATH, and notes the real folders on it.
func (d *discovery) pathEntries() []string {
	var list []string
	for _, entry := range filepath.SplitList(d.Env["PATH"]) {
		if entry == "" || slices.Contains(list, entry) || d.windowsDrive(entry) {
			continue
		}
		list = append(list, entry)
		if r := d.resolve(entry); d.usable(r) && r.mode.IsDir() && !slices.Contains(d.search, r.real) {
			d.search = append(d.search, r.real)
		}
	}
	return list
}

// windowsDrive spots the folders that WSL appends to PATH. They are slow to
// read, and their programs cannot run in a sandbox.
func (d *discovery) windowsDrive(entry string) bool {
	drive, ok := strings.CutPrefix(entry, "/mnt/")
	return ok && strings.IndexByte(drive, '/') == 1 && d.Env["WSL_DISTRO_NAME"] != ""
}

// canRun reports whether the caller can run one of the programs.
func (d *discovery) canRun(programs ...string) bool {
	for _, program := range programs {
		if slices.ContainsFunc(d.search, func(dir string) bool { return d.lstat(child(dir, program)).exists }) {
			return true
		}
	}
	return false
}

// addPath shows the folders on PATH, and sets it to those that will be there.
func (d *discovery) addPath(list []string) {
	// The deepest go first, so that an install's credentials are known before
	// a folder around it is mounted.
	slices.SortFunc(d.search, func(a, b string) int { return comparePaths(b, a) })
	for _, dir := range d.search {
		if !snapLaunchers(dir) {
			d.addFolder(dir)
			d.followLinks(dir)
		}
	}
	kept := d.front
	for _, entry := range list {
		r := d.resolve(entry)
		switch {
		case d.local(entry):
			kept = append(kept, entry)
		case !d.usable(r) || !r.mode.IsDir():
		case snapLaunchers(r.real):
			kept = append(kept, d.addSnaps(entry)...)
		case d.expose(entry, onPath):
			kept = append(kept, entry)
		}
	}
	for _, dir := range basePath {
		if !slices.Contains(kept, dir) {
			kept = append(kept, dir)
		}
	}
	d.set.Env["PATH"] = strings.Join(kept, ":")
}

// local reports whether a path is the project's own. It is passed on as it is:
// whatever it leads to is in the sandbox already, or stays out.
func (d *discovery) local(path string) bool {
	return path != "" && (!filepath.IsAbs(path) || hostpath.Within(filepath.Clean(path), d.workspace))
}

// addFolder shows a real folder of programs, with its install if it has one.
func (d *discovery) addFolder(dir string) {
	if !d.visible(dir) && !d.addPrefix(dir, onPath) && !d.shared(dir) {
		d.withhold(dir, repositoryMarks...)
		d.expose(dir, onPath)
	}
}

// followLinks shows the programs that a real folder on PATH only links to.
func (d *discovery) followLinks(dir string) {
	switch {
	case hostpath.Within(dir, d.workspace) || hostpath.Within(dir, nixStore):
	case hostpath.WithinAny(dir, d.system) && !strings.Contains(dir, "/usr/local/"):
		if strings.HasSuffix(dir, "/usr/bin") {
			for _, name := range alternatives {
				d.addProgram(child(dir, name))
			}
		}
	case d.examined[filepath.Dir(dir)] || d.shared(dir):
		// An install's links stay inside it.
	case hostpath.WithinAny(dir, d.system) || !d.inProject(dir):
		// A project may be another sandbox's workspace, so its links are not followed.
		for _, entry := range entries(dir) {
			if entry.Type()&fs.ModeSymlink != 0 {
				d.addProgram(child(dir, entry.Name()))
			}
		}
	}
}

// addProgram shows the executable that a link leads to, with its install.
func (d *discovery) addProgram(link string) {
	r := d.resolve(link)
	if !d.usable(r) || !r.mode.IsRegular() || r.mode&0o111 == 0 {
		return
	}
	reason := "linked from " + link
	if !d.visible(r.real) {
		dir := filepath.Dir(r.real)
		if prefix, _, global := strings.Cut(r.real, "/lib/node_modules/"); global && !d.inProject(prefix) {
			if !d.addInstall(prefix, reason) {
				d.expose(prefix+"/lib/node_modules", reason)
			}
		} else if !d.addPrefix(dir, reason) && hostpath.Within(dir, "/opt") && !d.inProject(dir) {
			// Vendors put a program beside its libraries there.
			d.withhold(dir, installState...)
			d.expose(dir, reason)
		}
	}
	d.expose(link, reason)
}

func snapLaunchers(dir string) bool { return strings.HasSuffix(dir, "/snap/bin") }

// addSnaps returns the folders that stand in for /snap/bin, whose launchers
// need snapd. Toolchain snaps are unconfined, and run from their own bin.
func (d *discovery) addSnaps(bin string) []string {
	var folders []string
	root := filepath.Dir(filepath.Clean(bin))
	for _, name := range d.names(bin) {
		snap := filepath.Join(root, name, "current")
		manifest, _ := readSmall(child(snap, "meta/snap.yaml"))
		if !strings.Contains(manifest, "\nconfinement: classic") || !d.expose(snap, "snap") {
			continue
		}
		folders = append(folders, child(snap, "bin"))
		// Its programs take their loader and C library from its base.
		if _, base, ok := strings.Cut(manifest, "\nbase: "); ok {
			base, _, _ = strings.Cut(base, "\n")
			d.expose(filepath.Join(root, filepath.Base(base), "current"), "snap")
		}
	}
	return folders
}
