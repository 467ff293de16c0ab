package toolchain

import (
	"path/filepath"
	"strings"
)

// selectors choose among the toolchains that are shown.
var selectors = []string{
	"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION", "JENV_VERSION", "RUSTUP_TOOLCHAIN",
	"UV_PYTHON", "CONDA_DEFAULT_ENV", "MISE_ENV", "CC", "CXX", "FC", "AR",
}

// searchLists keep the entries that the sandbox has. They cause no mount.
var searchLists = []string{
	"LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "PKG_CONFIG_PATH",
	"CMAKE_PREFIX_PATH", "CONDA_BUILD_SYSROOT", "PYTHONPATH", "NODE_PATH", "GEM_PATH", "PERL5LIB", "CLASSPATH",
}

// adjustment is a variable that a tool needs in a sandbox.
type adjustment struct {
	programs    string // set it if one of these is on PATH
	name, value string
	offline     bool // only without a network: it spares the retries, or says to use what is there
}

var adjustments = []adjustment{
	{"go", "GOPROXY", "off", true},
	{"cargo", "CARGO_NET_OFFLINE", "true", true},
	{"rustup", "RUSTUP_AUTO_INSTALL", "0", false},
	{"npm pnpm", "npm_config_fetch_retries", "0", true},
	{"npm pnpm", "npm_config_update_notifier", "false", true},
	{"corepack", "COREPACK_ENABLE_NETWORK", "0", true},
	{"python3", "PIP_RETRIES", "0", true},
	{"python3", "PIP_DISABLE_PIP_VERSION_CHECK", "1", true},
	{"uv", "UV_OFFLINE", "1", true},
	{"mise", "MISE_OFFLINE", "1", true},
	// The host's record of trusted files stays out, and in here there is nothing to guard.
	{"mise", "MISE_TRUSTED_CONFIG_PATHS", "/", false},
	{"java", "MAVEN_ARGS", "--offline", true},
	// Maven ignores a download whose mirror it does not know, and the mirrors are
	// in settings.xml. Under another name it does not find its notes of origin.
	{"java", "MAVEN_OPTS", "-Daether.enhancedLocalRepository.trackingFilename=_creel.repositories", false},
}

func (d *discovery) passVariables() {
	for _, name := range selectors {
		d.pass(name, d.Env[name])
	}
	for name, value := range d.Env {
		if (strings.HasPrefix(name, "ASDF_") || strings.HasPrefix(name, "MISE_")) && strings.HasSuffix(name, "_VERSION") {
			d.pass(name, value)
		}
	}
	for _, name := range searchLists {
		var kept []string
		for _, entry := range filepath.SplitList(d.Env[name]) {
			if d.local(entry) || d.visible(d.resolve(entry).real) && d.expose(entry, name) {
				kept = append(kept, entry)
			}
		}
		d.pass(name, strings.Join(kept, ":"))
	}
	for _, a := range adjustments {
		if (!a.offline || !d.Online) && d.canRun(strings.Fields(a.programs)...) {
			d.set.Env[a.name] = a.value
		}
	}
}

func (d *discovery) pass(name, value string) {
	if value != "" && !secretURL(value) {
		d.set.Env[name] = value
	}
}
