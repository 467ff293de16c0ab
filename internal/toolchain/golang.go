package toolchain

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/creel/creel/internal/hostpath"
)

// goSettings change what Go builds, and hold no address that could carry a secret.
var goSettings = []string{
	"GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "GO111MODULE", "GOOS", "GOARCH", "GOAMD64", "GOARM", "GOARM64", "GOFIPS140",
	"CGO_ENABLED", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB",
}

// addGo shows Go's downloads. Its env file can hold a proxy's password, so
// settings are copied from it into variables and the file stays out.
func (d *discovery) addGo() {
	if !d.canRun("go") {
		return
	}
	var saved map[string]string
	if r := d.resolve(cmp.Or(d.Env["GOENV"], d.expand("$XDG_CONFIG_HOME/go/env"))); d.usable(r) && !hostpath.Within(r.real, d.workspace) {
		saved = assignments(r.real)
	}
	setting := func(name string) string { return cmp.Or(d.Env[name], saved[name]) }
	for _, name := range goSettings {
		d.pass(name, setting(name))
	}
	d.addNamedInstall("GOROOT", setting("GOROOT"))

	gopath := d.expand("~/go")
	if list := filepath.SplitList(setting("GOPATH")); len(list) > 0 {
		gopath = list[0]
		d.pass("GOPATH", gopath)
	}
	// The cache's own folders are the sign that the setting names a cache.
	cache := cmp.Or(setting("GOMODCACHE"), child(gopath, "pkg/mod"))
	if d.resolve(child(cache, "cache")).exists && d.expose(cache, "Go's module cache") {
		d.set.Env["GOMODCACHE"] = cache
		// A downloaded toolchain is checked against this at every start.
		d.expose(child(gopath, "pkg/sumdb"), "Go's checksum database")
	}

	bin := cmp.Or(setting("GOBIN"), child(gopath, "bin"))
	switch {
	case d.local(bin):
		d.pass("GOBIN", setting("GOBIN"))
	case d.home != "" && (slices.Contains(d.search, d.resolve(bin).real) || !hostpath.Within(bin, d.home)):
		// That folder is read-only, so `go install` gets another.
		d.set.Env["GOBIN"] = child(d.home, ".local/gobin")
		d.front = append(d.front, d.set.Env["GOBIN"])
	}
}
