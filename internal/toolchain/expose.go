package toolchain

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

// maxPieces bounds the mounts spent on showing one folder without a file in it.
// A fuller folder is left out.
const maxPieces = 64

// Folders that hold many unrelated things. They, and all above them, are never
// mounted whole, but an install inside one may be.
var (
	sharedFolders = []string{"/home", "/root", "/opt", "/srv", "/mnt", "/media", "/nix", "/snap", "/tmp", "/var/tmp", "/var/lib", "/var/home", "/var/log", "/var/cache"}
	sharedInHome  = []string{".local/share", ".local/state", ".local/lib", ".config", ".cache", "Desktop", "Documents", "Downloads"}
)

// Nothing is mounted from these.
var (
	privateFolders = []string{"/proc", "/sys", "/dev", "/boot"}
	privateInHome  = []string{".ssh", ".gnupg", ".aws", ".kube", ".netrc", ".npmrc", ".git-credentials"}
)

// credentials are the files in which a toolchain's folder may keep a secret.
var credentials = []string{
	".env", ".envrc", ".netrc", ".git-credentials", "credentials", "credentials.toml", "settings.xml",
	".npmrc", "npmrc", "etc/npmrc", ".yarnrc", ".yarnrc.yml", "etc/yarnrc",
	".condarc", "condarc", "condarc.d", ".mambarc", "conda-meta/state", "etc/conda/activate.d/env_vars.sh",
	"pip.conf", ".pypirc", "etc/gemrc", "conf/settings.xml", "gradle.properties",
}

func (d *discovery) findHidden() {
	d.hidden = slices.Clone(privateFolders)
	for _, path := range d.Hidden {
		d.hide(path)
	}
	if d.home != "" {
		for _, name := range privateInHome {
			d.hide(child(d.realHome, name))
		}
	}
}

func (d *discovery) hide(path string) {
	if r := d.resolve(path); r.real != "" {
		d.hidden = append(d.hidden, r.real)
	}
}

// withhold keeps a folder's credentials out of the mounts that follow. Anything
// else named does not come along with the folder, but may for its own sake.
func (d *discovery) withhold(dir string, also ...string) {
	d.hidden = append(d.hidden, d.holding(dir, credentials...)...)
	d.omitted = append(d.omitted, d.holding(dir, also...)...)
}

// visible reports whether the sandbox already has something at a real path.
func (d *discovery) visible(path string) bool {
	return hostpath.WithinAny(path, d.system) || hostpath.Within(path, d.workspace) ||
		slices.ContainsFunc(d.set.Mounts, func(m Mount) bool { return hostpath.Within(path, m.Target) })
}

// shared reports whether a real folder holds more than one install would.
func (d *discovery) shared(dir string) bool {
	parent := filepath.Dir(dir)
	if hostpath.Within(d.realHome, dir) || hostpath.Within(d.workspace, dir) || parent == "/home" || parent == "/var/home" ||
		d.lstat(dir).mode&fs.ModeSticky != 0 || slices.ContainsFunc(sharedFolders, func(s string) bool { return hostpath.Within(s, dir) }) {
		return true
	}
	return d.home != "" && slices.ContainsFunc(sharedInHome, func(name string) bool {
		return hostpath.Within(d.sharedPath(name), dir)
	})
}

// sharedPath is the real path of a folder in home, which may be kept elsewhere.
func (d *discovery) sharedPath(name string) string {
	if _, ok := d.inHome[name]; !ok {
		d.inHome[name] = d.resolve(child(d.realHome, name)).real
	}
	return d.inHome[name]
}

// usable reports whether a route may be reproduced in the sandbox.
func (d *discovery) usable(r route) bool {
	// NixOS and fnm keep links in /run, but its folders are full of sockets.
	return r.exists && !r.planted && !hostpath.WithinAny(r.real, d.hidden) && !hostpath.Within(r.real, "/run") &&
		!slices.ContainsFunc(r.links, func(l Link) bool { return hostpath.WithinAny(l.Path, d.hidden) })
}

// expose makes a path work in the sandbox as it does on the host, and reports
// whether it could.
func (d *discovery) expose(path, reason string) bool {
	r := d.resolve(path)
	if !d.usable(r) {
		return false
	}
	if !d.visible(r.real) && (r.mode.IsDir() && d.shared(r.real) || !d.mount(r.real, reason)) {
		return false
	}
	d.set.Links = append(d.set.Links, r.links...)
	return true
}

// exposeAt shows what a path leads to at another place, whole or not at all.
func (d *discovery) exposeAt(path, target, reason string) bool {
	r := d.resolve(path)
	if !d.usable(r) || hostpath.Within(r.real, d.workspace) || d.shared(r.real) || d.holdsBack(r.real) {
		return false
	}
	d.set.Mounts = append(d.set.Mounts, Mount{r.real, target, reason})
	return true
}

// holdsBack reports whether something in a real folder must be left out.
func (d *discovery) holdsBack(dir string) bool {
	beneath := func(path string) bool { return path != dir && hostpath.Within(path, dir) }
	return slices.ContainsFunc(d.hidden, beneath) || slices.ContainsFunc(d.omitted, beneath)
}

// mount shows a real path: whole, or piece by piece if it holds something hidden.
func (d *discovery) mount(path, reason string) bool {
	n := d.lstat(path)
	switch {
	case n.target != "":
		d.set.Links = append(d.set.Links, Link{path, n.target})
	case !n.exists || !n.mode.IsDir() && !n.mode.IsRegular():
		return false
	case !d.holdsBack(path):
		d.set.Mounts = append(d.set.Mounts, Mount{path, path, reason})
	case len(d.names(path)) > maxPieces:
		return false
	default:
		for _, name := range d.names(path) {
			if piece := child(path, name); !slices.Contains(d.hidden, piece) && !slices.Contains(d.omitted, piece) {
				d.mount(piece, reason)
			}
		}
	}
	return true
}

// exposeSettings shows a settings file that a tool needs to find its versions
// or its downloads, unless there is any sign of a secret in it.
func (d *discovery) exposeSettings(path, reason string) bool {
	if !d.usable(d.resolve(path)) {
		return false
	}
	if text, ok := readSmall(path); !ok || sensitive(text) {
		d.hide(path)
	}
	return d.expose(path, reason)
}

// sensitive errs towards yes: a wrong yes costs a convenience, not a secret.
func sensitive(text string) bool {
	for line := range strings.Lines(strings.ToLower(text)) {
		words := strings.FieldsFunc(line, func(r rune) bool { return r < 'a' || r > 'z' })
		if secretURL(line) || slices.ContainsFunc(words, secretWord) {
			return true
		}
	}
	return false
}

func secretWord(word string) bool {
	return slices.Contains([]string{"env", "vars", "key", "apikey", "auth", "authorization", "bearer"}, word) ||
		slices.ContainsFunc([]string{"token", "secret", "passw", "credential"}, func(s string) bool { return strings.Contains(word, s) })
}

// secretURL reports whether text has a URL with a user or a query, or a proxy's
// "user:password@host".
func secretURL(text string) bool {
	before, _, at := strings.Cut(text, "@")
	_, address, url := strings.Cut(text, "://")
	return url && strings.ContainsAny(address, "@?") || at && strings.Contains(before, ":") && strings.Contains(before, "proxy")
}
