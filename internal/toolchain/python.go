package toolchain

import (
	"path/filepath"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

// addWorkspacePython shows the interpreters of the virtualenvs in the workspace.
func (d *discovery) addWorkspacePython() {
	if d.workspace == "" {
		return
	}
	for _, venv := range []string{child(d.workspace, ".venv"), child(d.workspace, "venv"), d.Env["VIRTUAL_ENV"]} {
		if r := d.resolve(venv); r.exists && hostpath.Within(r.real, d.workspace) {
			d.addInterpreter(r.real)
		}
	}
}

// addInterpreter shows the Python that a virtualenv was made from. The sandbox
// may have written the virtualenv, so it is only a hint: what it points at must
// prove to be a Python install, and only that install's own folders are shown.
func (d *discovery) addInterpreter(venv string) {
	d.addPython(child(venv, "bin/python"))
	// This is where the standard library is sought, and all that a virtualenv
	// made with --copies has to go by.
	if home := assignments(child(venv, "pyvenv.cfg"))["home"]; home != "" {
		d.addPython(child(home, "python3"))
	}
}

func (d *discovery) addPython(program string) {
	const reason = "a virtualenv's Python"
	r := d.resolve(program)
	bin, name := filepath.Dir(r.real), filepath.Base(r.real)
	prefix := filepath.Dir(bin)
	if !r.mode.IsRegular() || !r.exists || filepath.Base(bin) != "bin" || !strings.HasPrefix(name, "python") && !strings.HasPrefix(name, "pypy") {
		return
	}
	if !d.visible(r.real) && (!d.pythonInstall(prefix) || !d.addParts(prefix, reason)) {
		return
	}
	// Version managers keep aliases beside their installs. Any other link on the
	// way is left out, or a crafted path could read the host's links.
	for _, link := range r.links {
		if filepath.Dir(link.Path) == filepath.Dir(prefix) && d.resolve(link.Path).real == prefix {
			d.set.Links = append(d.set.Links, link)
		}
	}
}

// pythonInstall reports whether a real folder holds a standard library and is
// no other project's own environment.
func (d *discovery) pythonInstall(prefix string) bool {
	if d.shared(prefix) || len(d.holding(prefix, "lib/py*/os.py", "lib64/py*/os.py")) == 0 {
		return false
	}
	// pyenv and asdf are git checkouts themselves.
	parent := filepath.Dir(prefix)
	return strings.HasSuffix(parent, "pyenv/versions") || strings.HasSuffix(parent, "asdf/installs/python") || !d.inProject(prefix)
}
