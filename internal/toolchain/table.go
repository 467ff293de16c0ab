package toolchain

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

// tool is a version manager or a store of dependencies, whose layout is known.
// Only the parts named are shown, so the credentials beside them are not, and
// the rest of its folder is the sandbox's own to write.
type tool struct {
	name     string
	programs string // it is in use if one of these is on PATH, or a folder of its own is
	variable string // names its folder, on the host and inside
	roots    string // where else to look for the folder
	parts    string // patterns, as are the two below
	installs string // folders within the parts that may hold credentials
	settings string // files to show if they hold nothing sensitive
}

// Lists are separated by spaces.
var tools = []tool{
	{name: "pyenv", programs: "pyenv", variable: "PYENV_ROOT", roots: "~/.pyenv", parts: "bin libexec plugins pyenv.d shims versions version", installs: "versions/*"},
	{name: "rbenv", programs: "rbenv", variable: "RBENV_ROOT", roots: "~/.rbenv", parts: "bin libexec plugins rbenv.d shims versions version", installs: "versions/*"},
	{name: "nodenv", programs: "nodenv", variable: "NODENV_ROOT", roots: "~/.nodenv", parts: "bin libexec plugins nodenv.d shims versions version", installs: "versions/*"},
	{name: "goenv", programs: "goenv", variable: "GOENV_ROOT", roots: "~/.goenv", parts: "bin libexec plugins shims versions version"},
	{name: "jenv", programs: "jenv", variable: "JENV_ROOT", roots: "~/.jenv", parts: "bin libexec plugins available-plugins shims versions version"},
	{name: "nvm", variable: "NVM_DIR", roots: "~/.nvm $XDG_CONFIG_HOME/nvm", parts: "nvm.sh nvm-exec alias versions", installs: "versions/node/*"},
	{name: "fnm", programs: "fnm", variable: "FNM_DIR", roots: "$XDG_DATA_HOME/fnm ~/.fnm", parts: "aliases node-versions", installs: "node-versions/*/installation"},
	{name: "Volta", programs: "volta", variable: "VOLTA_HOME", roots: "~/.volta", parts: "bin layout.v* tools", installs: "tools/image/node/*"},
	{name: "asdf", programs: "asdf", variable: "ASDF_DATA_DIR", roots: "~/.asdf", parts: "bin lib defaults version.txt plugins shims installs", installs: "installs/*/*"},
	{name: "asdf", programs: "asdf", roots: "~", settings: ".asdfrc"},
	{name: "default tool versions", programs: "asdf mise", roots: "~", settings: ".tool-versions"},
	{name: "mise", programs: "mise", variable: "MISE_DATA_DIR", roots: "$XDG_DATA_HOME/mise", parts: "installs plugins shims", installs: "installs/*/*"},
	{name: "mise", programs: "mise", variable: "MISE_CONFIG_DIR", roots: "$XDG_CONFIG_HOME/mise", settings: "config.toml"},
	{name: "SDKMAN", variable: "SDKMAN_DIR", roots: "~/.sdkman", parts: "candidates", installs: "candidates/*/*"},
	{name: "rustup", programs: "rustup cargo", variable: "RUSTUP_HOME", roots: "~/.rustup", parts: "toolchains settings.toml"},
	{name: "Cargo", programs: "cargo", variable: "CARGO_HOME", roots: "~/.cargo", parts: "bin registry git", settings: "config.toml config"},
	{name: "Python's user packages", programs: "python3 python", variable: "PYTHONUSERBASE", roots: "~/.local", parts: "lib/python*/site-packages"},
	{name: "uv's Pythons", programs: "uv", variable: "UV_PYTHON_INSTALL_DIR", roots: "$XDG_DATA_HOME/uv/python", parts: "*python-* pypy-*"},
	{name: "Bun", programs: "bun", variable: "BUN_INSTALL", roots: "~/.bun", parts: "bin install/global/node_modules"},
	{name: "Deno's downloads", programs: "deno", variable: "DENO_DIR", roots: "$XDG_CACHE_HOME/deno", parts: "remote deps npm"},
	{name: "pnpm", variable: "PNPM_HOME", roots: "$XDG_DATA_HOME/pnpm", parts: "global .tools"},
	{name: "Yarn's cache", programs: "yarn corepack", variable: "YARN_GLOBAL_FOLDER", roots: "$XDG_DATA_HOME/yarn/berry ~/.yarn/berry", parts: "cache"},
	{name: "Yarn's global packages", programs: "yarn", roots: "~/.config/yarn/global", parts: "node_modules"},
	{name: "Corepack", programs: "corepack", variable: "COREPACK_HOME", roots: "$XDG_CACHE_HOME/node/corepack", parts: "v1 lastKnownGood.json"},
	{name: "Maven", programs: "mvn java", roots: "~/.m2", parts: "repository wrapper/dists", installs: "wrapper/dists/*/* wrapper/dists/*/*/*"},
	{name: "gems", programs: "ruby", variable: "GEM_HOME", parts: "bin gems specifications extensions plugins bundler"},
	{name: "gems", programs: "ruby", roots: "~/.gem ~/.local/share/gem", parts: "ruby"},
	{name: "RVM", variable: "rvm_path", roots: "~/.rvm", parts: "rubies gems", installs: "rubies/*"},
	{name: "NuGet's packages", programs: "dotnet", variable: "NUGET_PACKAGES", roots: "~/.nuget/packages", parts: "."},
	{name: "GHCup", programs: "ghcup", roots: "~/.ghcup", parts: "bin ghc hls"},
	{name: "Composer's global packages", programs: "composer", roots: "~/.config/composer ~/.composer", parts: "vendor"},
}

func (d *discovery) addTool(t *tool) {
	root, r := d.findRoot(t)
	if root == "" || !d.inUse(t, r.real) {
		return
	}
	for pattern := range strings.FieldsSeq(t.installs) {
		for _, install := range d.glob(r.real, pattern) {
			d.withhold(d.resolve(install).real)
		}
	}
	shown := false
	for pattern := range strings.FieldsSeq(t.parts) {
		for _, part := range d.glob(root, pattern) {
			shown = d.expose(part, t.name) || shown
		}
	}
	for name := range strings.FieldsSeq(t.settings) {
		shown = d.exposeSettings(child(root, name), t.name) || shown
	}
	if shown && t.variable != "" {
		d.set.Env[t.variable] = root
	}
}

func (d *discovery) inUse(t *tool, root string) bool {
	return !d.shared(root) && slices.ContainsFunc(d.search, func(dir string) bool { return hostpath.Within(dir, root) }) ||
		d.canRun(strings.Fields(t.programs)...)
}

// findRoot returns a tool's folder as the caller would spell it, if it has one.
func (d *discovery) findRoot(t *tool) (string, route) {
	candidates := []string{d.Env[t.variable]}
	if candidates[0] == "" {
		candidates = strings.Fields(t.roots)
	}
	for _, candidate := range candidates {
		root := d.expand(candidate)
		// Were a variable to name home, "git" or "bin" would be something else.
		if r := d.resolve(root); d.usable(r) && r.mode.IsDir() && (t.variable == "" || !hostpath.Within(d.realHome, r.real)) {
			return filepath.Clean(root), r
		}
	}
	return "", route{}
}

// expand fills in a leading ~ or XDG variable. Without a home it returns a
// relative path, which leads nowhere.
func (d *discovery) expand(path string) string {
	head, _, _ := strings.Cut(path, "/")
	var inHome string
	switch head {
	case "~":
		return cmp.Or(d.home, "~") + path[1:]
	case "$XDG_CONFIG_HOME":
		inHome = "~/.config"
	case "$XDG_DATA_HOME":
		inHome = "~/.local/share"
	case "$XDG_CACHE_HOME":
		inHome = "~/.cache"
	default:
		return path
	}
	return cmp.Or(d.Env[head[1:]], d.expand(inHome)) + path[len(head):]
}
