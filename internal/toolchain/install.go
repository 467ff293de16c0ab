package toolchain

import (
	"path/filepath"
	"slices"

	"github.com/creel/creel/internal/hostpath"
)

// nixStore is shown whole, as its packages refer to each other freely. The rest
// of /nix holds the daemon's socket.
const nixStore = "/nix/store"

// prefixParts are the folders that programs in bin expect to find beside it.
var prefixParts = []string{"bin", "sbin", "lib", "lib64", "libexec", "share", "include"}

// installMarks identify a folder that is one toolchain from top to bottom.
var installMarks = []string{
	"conda-meta",                    // a conda environment
	"Cellar",                        // Homebrew
	"pkg/tool",                      // Go
	"lib/jvm.cfg", "jre/lib/rt.jar", // a JDK
	"boot/plexus-classworlds*", // Maven
	"include/node",             // Node.js
	"lib/rustlib",              // Rust
	"host/fxr",                 // .NET
	"nvvm",                     // CUDA
}

// installState is what lies in such a folder without being part of the
// toolchain: databases and sockets, download records, other environments.
var installState = []string{"var", "tmp", "run", "pkgs", "envs", ".git"}

var repositoryMarks = []string{".git", ".hg", ".svn", ".jj"}

var projectMarks = []string{
	"go.mod", "package.json", "Cargo.toml", "pyproject.toml", "setup.py", "Gemfile", "composer.json",
	"pom.xml", "build.gradle", "build.gradle.kts", "mix.exs", "CMakeLists.txt", "Makefile",
}

// addInstall shows a real folder if it is plainly an installed toolchain or a
// virtualenv, and reports whether it did.
func (d *discovery) addInstall(dir, reason string) bool {
	shown, ok := d.examined[dir]
	if ok {
		return shown
	}
	switch {
	case hostpath.Within(dir, nixStore):
		shown = d.expose(nixStore, "Nix")
	case d.shared(dir):
	case len(d.holding(dir, "pyvenv.cfg")) > 0:
		// A virtualenv can share its folder with a project.
		shown = d.addParts(dir, reason) && d.expose(child(dir, "pyvenv.cfg"), reason)
		d.addInterpreter(dir)
	case len(d.holding(dir, installMarks...)) > 0 && len(d.holding(dir, projectMarks...)) == 0:
		d.withhold(dir, installState...)
		shown = d.expose(dir, reason)
	}
	d.examined[dir] = shown
	return shown
}

// addPrefix shows what the programs in a real folder need around them.
func (d *discovery) addPrefix(bin, reason string) bool {
	if d.addInstall(bin, reason) {
		return true
	}
	if !slices.Contains([]string{"bin", "sbin", "condabin"}, filepath.Base(bin)) {
		return false
	}
	prefix := filepath.Dir(bin)
	return d.addInstall(prefix, reason) ||
		!d.shared(prefix) && len(d.holding(prefix, "lib", "lib64", "libexec", "share")) > 0 && !d.inProject(prefix) && d.addParts(prefix, reason)
}

func (d *discovery) addParts(prefix, reason string) bool {
	if hostpath.WithinAny(prefix, d.hidden) {
		return false
	}
	shown := false
	for _, part := range d.holding(prefix, prefixParts...) {
		// A part that is a link is copied, not followed: it could lead anywhere.
		if target := d.lstat(part).target; target != "" {
			d.set.Links = append(d.set.Links, Link{part, target})
		} else if d.expose(part, reason) {
			shown = true
		}
	}
	return shown
}

// inProject reports whether a real folder is somebody's work, not an install.
// A home that is kept in git does not make a project of all that it holds.
func (d *discovery) inProject(dir string) bool {
	if filepath.Base(dir) == "bin" {
		dir = filepath.Dir(dir)
	}
	if !d.shared(dir) && len(d.holding(dir, projectMarks...)) > 0 {
		return true
	}
	for ; dir != "/" && !hostpath.Within(d.realHome, dir); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(repositoryMarks, func(name string) bool { return d.lstat(child(dir, name)).exists }) {
			return true
		}
	}
	return false
}

// installVariables name an install that need not be on PATH.
var installVariables = []string{"VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "DOTNET_ROOT", "CUDA_HOME", "HOMEBREW_PREFIX"}

func (d *discovery) addNamedInstalls() {
	for _, name := range installVariables {
		d.addNamedInstall(name, d.Env[name])
	}
}

// addNamedInstall shows an install and sets the variable that names it.
func (d *discovery) addNamedInstall(name, path string) {
	r := d.resolve(path)
	if d.usable(r) && (d.visible(r.real) || d.addInstall(r.real, name) || d.addPrefix(child(r.real, "bin"), name)) {
		d.set.Links = append(d.set.Links, r.links...)
		d.set.Env[name] = path
	}
}
