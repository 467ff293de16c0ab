// Package toolchain works out what a native sandbox must see of the host, read
// only, for the programs on the caller's PATH to work with the dependencies
// that they have already downloaded.
//
// It starts no process and reads only a few small folders and files.
// docs/toolchains.md lists what comes along and what never does.
package toolchain

import (
	"path/filepath"
	"slices"

	"github.com/creel/creel/internal/hostpath"
)

// Request describes the caller.
type Request struct {
	Env       map[string]string // the caller's, which need not be this process's
	Workspace string            // the sandbox writes here, so nothing in it is trusted
	Hidden    []string          // paths never to expose, whatever leads to them
	Online    bool              // the sandbox has a network, so tools are not told to do without
}

// Mount is a folder or file to show read-only.
type Mount struct {
	Source string // its real path on the host
	Target string // where it must appear
	Reason string // for a person
}

// Link is a symbolic link to make in the sandbox, as it is on the host. It
// never lies in a mount, a system folder or the workspace.
type Link struct {
	Path   string
	Target string
}

// Set is what to add to a sandbox that has the system folders, the workspace,
// and a private home at the path of the caller's. Mounts and Links are sorted,
// and none is beneath another.
type Set struct {
	Mounts []Mount
	Links  []Link
	Env    map[string]string // always has PATH
}

// systemFolders are in every sandbox already.
var systemFolders = []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// Discover finds the caller's toolchains.
func Discover(req Request) Set { return discover(req, systemFolders) }

// discovery is one run of Discover.
type discovery struct {
	Request
	disk
	system   []string
	home     string // as the caller spells it; empty if there is none
	realHome string
	hidden   []string          // real paths, the caller's and those that are always private
	omitted  []string          // real paths that a mount of their folder leaves out
	search   []string          // the real folders of PATH
	front    []string          // the sandbox's own folders, to lead its PATH
	inHome   map[string]string // the real paths of sharedInHome
	examined map[string]bool   // installs that have been looked at, and whether they were shown
	set      Set
}

func discover(req Request, system []string) Set {
	d := &discovery{
		Request:  req,
		disk:     disk{nodes: map[string]node{}, listings: map[string][]string{}},
		system:   system,
		inHome:   map[string]string{},
		examined: map[string]bool{},
		set:      Set{Env: map[string]string{}},
	}
	d.workspace = d.resolve(req.Workspace).real
	if home := req.Env["HOME"]; filepath.IsAbs(home) {
		d.home, d.realHome = filepath.Clean(home), d.resolve(home).real
	}
	d.findHidden()

	entries := d.pathEntries()
	// What the table knows goes first, which spares guessing at the same folders.
	for i := range tools {
		d.addTool(&tools[i])
	}
	d.addGo()
	d.addGradle()
	d.addNamedInstalls()
	d.addPath(entries)
	d.addWorkspacePython()
	d.passVariables()
	return d.finish()
}

// finish drops what is redundant and puts the rest in order.
func (d *discovery) finish() Set {
	d.respell()
	slices.SortStableFunc(d.set.Mounts, func(a, b Mount) int { return comparePaths(a.Target, b.Target) })
	var outermost []Mount
	for _, m := range d.set.Mounts {
		if len(outermost) == 0 || !hostpath.Within(m.Target, outermost[len(outermost)-1].Target) {
			outermost = append(outermost, m)
		}
	}
	d.set.Mounts = outermost

	d.set.Links = slices.DeleteFunc(d.set.Links, func(l Link) bool { return d.visible(l.Path) || hostpath.Within(d.home, l.Path) })
	slices.SortFunc(d.set.Links, func(a, b Link) int { return comparePaths(a.Path, b.Path) })
	d.set.Links = slices.Compact(d.set.Links)
	return d.set
}

// respell deals with links on the way to home, such as /home -> /var/home. In
// the sandbox those are real folders, so what lies behind one appears twice.
func (d *discovery) respell() {
	mounts, links := d.set.Mounts, d.set.Links
	for dir := d.home; len(dir) > 1; dir = filepath.Dir(dir) {
		behind := d.resolve(dir).real
		if behind == dir {
			return
		}
		for _, m := range mounts {
			if hostpath.Within(m.Target, behind) {
				d.set.Mounts = append(d.set.Mounts, Mount{m.Source, dir + m.Target[len(behind):], m.Reason})
			}
		}
		for _, l := range links {
			if hostpath.Within(l.Path, behind) {
				// A relative target may climb out, and would then land elsewhere.
				d.set.Links = append(d.set.Links, Link{dir + l.Path[len(behind):], d.resolve(l.Path).real})
			}
		}
	}
}
