package policy

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/creel/creel/internal/shell"
)

// refusedNames are the variables that OpenClaw 2026.9.6 refuses in a request, less those
// that refusedPrefixes cover.
const refusedNames = `
PATH HOME SHELL IFS ENV BASH_ENV BASHOPTS SHELLOPTS PS4 PROMPT_COMMAND HISTFILE KSH_ENV FPATH ZDOTDIR SYSTEMROOT WINDIR
XDG_CACHE_HOME XDG_CONFIG_DIRS XDG_CONFIG_HOME XDG_DATA_DIRS XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME
GCONV_PATH GLIBC_TUNABLES HOSTALIASES

BROWSER EDITOR VISUAL FCEDIT PAGER MANPAGER LESSOPEN LESSCLOSE SUDO_ASKPASS SUDO_EDITOR SSH_ASKPASS SSH_AUTH_SOCK
EXINIT VIMINIT GVIMINIT MYVIMRC EMACSLOADPATH JULIA_EDITOR

GIT_ALLOW_PROTOCOL GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_ASKPASS GIT_COMMON_DIR GIT_DIR GIT_EDITOR GIT_EXEC_PATH GIT_EXTERNAL_DIFF
GIT_HOOK_PATH GIT_INDEX_FILE GIT_NAMESPACE GIT_OBJECT_DIRECTORY GIT_PAGER GIT_PROTOCOL_FROM_USER GIT_PROXY_COMMAND GIT_SEQUENCE_EDITOR
GIT_SSH GIT_SSH_COMMAND GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_SSL_NO_VERIFY GIT_TEMPLATE_DIR GIT_WORK_TREE
HGEDITOR HGMERGE HGRCPATH SVN_EDITOR SVN_SSH BZR_EDITOR BZR_PLUGIN_PATH BZR_SSH

CC CPP CXX CXXCPP CFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC_INCLUDE_PATH LIBRARY_PATH MAKE MAKEFLAGS MFLAGS
CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_TOOLCHAIN_FILE CONFIG_SHELL CONFIG_SITE
CGO_CFLAGS CGO_LDFLAGS GOENV GOFLAGS GONOPROXY GONOSUMCHECK GONOSUMDB GOPATH GOPRIVATE GOPROXY
CARGO_BUILD_RUSTC CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER CARGO_BUILD_RUSTC_WRAPPER CARGO_BUILD_RUSTDOC CARGO_HOME
RUSTC RUSTC_WORKSPACE_WRAPPER RUSTC_WRAPPER RUSTDOC RUSTFLAGS RUSTUP_DIST_ROOT RUSTUP_DIST_SERVER RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTUP_UPDATE_ROOT

NODE_AUTH_TOKEN NODE_EXTRA_CA_CERTS NODE_OPTIONS NODE_PATH NODE_REDIRECT_WARNINGS NODE_REPL_EXTERNAL_MODULE NODE_REPL_HISTORY
NODE_TLS_REJECT_UNAUTHORIZED NODE_V8_COVERAGE NPM_TOKEN BUN_CONFIG_REGISTRY DENO_DIR YARN_RC_FILENAME
PYTHONBREAKPOINT PYTHONHOME PYTHONPATH PYTHONSTARTUP PYTHONUSERBASE VIRTUAL_ENV CONDA_DEFAULT_ENV CONDA_PREFIX
PIP_CONFIG_FILE PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_INDEX_URL PIP_PYPI_URL PIP_TRUSTED_HOST
UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_PYTHON
PERL5DB PERL5DBCMD PERL5LIB PERL5OPT RUBYLIB RUBYOPT RUBYSHELL GEM_HOME GEM_PATH BUNDLE_GEMFILE PHPRC PHP_INI_SCAN_DIR COMPOSER_HOME
LUA_CPATH LUA_INIT LUA_INIT_5_1 LUA_INIT_5_2 LUA_INIT_5_3 LUA_INIT_5_4 LUA_PATH TCLLIBPATH
R_ENVIRON R_ENVIRON_USER R_LIBS_USER R_PROFILE R_PROFILE_USER ELIXIR_ERL_OPTIONS ERL_AFLAGS ERL_FLAGS ERL_ZFLAGS
ANT_OPTS CATALINA_OPTS CLASSPATH GRADLE_OPTS GRADLE_USER_HOME JAVA_OPTS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS MAVEN_OPTS SBT_OPTS
CORECLR_PROFILER CORECLR_PROFILER_PATH DOTNET_ADDITIONAL_DEPS DOTNET_STARTUP_HOOKS

ALL_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY CURL_CA_BUNDLE CURL_HOME WGETRC OPENSSL_CONF OPENSSL_ENGINES REQUESTS_CA_BUNDLE
SSL_CERT_DIR SSL_CERT_FILE SSLKEYLOGFILE

DOCKER_CERT_PATH DOCKER_CONTEXT DOCKER_HOST DOCKER_TLS_VERIFY KUBECONFIG HELM_HOME HELM_PLUGINS PACKER_PLUGIN_PATH VAGRANT_VAGRANTFILE
TF_CLI_CONFIG_FILE TF_PLUGIN_CACHE_DIR
ANSIBLE_CALLBACK_PLUGINS ANSIBLE_COLLECTIONS_PATH ANSIBLE_CONFIG ANSIBLE_CONNECTION_PLUGINS ANSIBLE_FILTER_PLUGINS ANSIBLE_INVENTORY_PLUGINS
ANSIBLE_LIBRARY ANSIBLE_LOOKUP_PLUGINS ANSIBLE_MODULE_UTILS ANSIBLE_REMOTE_TEMP ANSIBLE_ROLES_PATH ANSIBLE_STRATEGY_PLUGINS

AWS_ACCESS_KEY_ID AWS_CONFIG_FILE AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_SECRET_ACCESS_KEY
AWS_SECURITY_TOKEN AWS_SESSION_TOKEN AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_AUTH_LOCATION AZURE_CLIENT_ID
AZURE_CLIENT_SECRET GOOGLE_APPLICATION_CREDENTIALS GH_TOKEN GITHUB_TOKEN GITLAB_TOKEN AMQP_URL DATABASE_URL MONGODB_URI REDIS_URL`

const refusedPrefixes = "LD_ DYLD_ BASH_FUNC_ GIT_CONFIG_ NPM_CONFIG_ CARGO_REGISTRIES_ TF_VAR_"

// The shapes of further names that tell a program what to load or to run. They are asked
// about and not refused, and only if a program can see them.
const (
	loadingPrefixes = "GIT_ PYTHON PYTEST_ PERL RUBY NODE_ LUA_ LESS SSH_ SUDO_ PIP_ UV_ YARN_ BUNDLE_ CARGO_ RUSTC MAKE CGO_ " +
		"MALLOC_ GTK_ QT_ TAR_ RSYNC_ MAN AWK CVS_ TEXTDOMAIN CREEL_ OPENCLAW_"
	loadingSuffixes = "PATH _OPTIONS OPTS OPT FLAGS COMMAND _CMD _PROG _PROGRAM _BIN _EXE _EXECUTABLE EDITOR PAGER SHELL BROWSER ASKPASS " +
		"CONFIG _CONF _CONFIG_FILE _CONFIG_DIR RC HOME PRELOAD WRAPPER PLUGINS _HOOK _HOOKS _STARTUP _RSH _PROXY TERMINFO"
	loadingNames  = "AR AS LD FC RM MAGIC ZIP UNZIP GZIP BZIP2 TAPE GOROOT GOTOOLCHAIN GOWORK"
	harmlessNames = "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE " +
		"GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_LFS_SKIP_SMUDGE PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED " +
		"PYTHONIOENCODING PYTHONUTF8 PYTHONFAULTHANDLER PYTHONNOUSERSITE PYTEST_DISABLE_PLUGIN_AUTOLOAD NODE_ENV NODE_NO_WARNINGS " +
		"NODE_DISABLE_COLORS CARGO_TERM_COLOR CARGO_INCREMENTAL CGO_ENABLED PIP_DISABLE_PIP_VERSION_CHECK PIP_NO_INPUT MANWIDTH SRC"
)

var refusedSet = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(refusedNames) {
		set[name] = true
	}
	return set
})

func anyField(list string, test func(string) bool) bool {
	return slices.ContainsFunc(strings.Fields(list), test)
}

func isRefused(name string) bool {
	return refusedSet()[name] || anyField(refusedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		strings.HasPrefix(name, "CARGO_TARGET_") && (strings.HasSuffix(name, "_LINKER") || strings.HasSuffix(name, "_RUNNER"))
}

func turnsOffPager(name, value string) bool {
	return (strings.EqualFold(name, "PAGER") || strings.EqualFold(name, "GIT_PAGER")) && (value == "" || value == "cat")
}

func refusedOverrides(overrides map[string]string) (names []string) {
	for name, value := range overrides {
		if !shell.IsName(name) || strings.Contains(value, "\x00") || isRefused(strings.ToUpper(name)) && !turnsOffPager(name, value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// startsCode reports whether an inherited variable makes a shell, the loader or an
// interpreter run code of its own before the command's.
func startsCode(name string) bool {
	switch name {
	case "IFS", "KSH_ENV", "GCONV_PATH", "NODE_OPTIONS", "PERL5OPT", "RUBYOPT", "PYTHONSTARTUP", "LUA_INIT":
		return true
	case "LD_LIBRARY_PATH":
		return false
	}
	return shell.Steers(name) || strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_")
}

// environment returns what a command starts with, which is often the caller's own map.
func (h *Host) environment(c *Command) map[string]string {
	same := len(c.Overrides)+len(h.exec.PathPrepend.Value) == 0 && c.Env["PATH"] != ""
	for name := range c.Env {
		same = same && !startsCode(name)
	}
	if same {
		return c.Env
	}
	env := maps.Clone(c.Env)
	if env == nil {
		env = map[string]string{}
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return startsCode(name) })
	for name, value := range c.Overrides {
		if turnsOffPager(name, value) {
			value = "" // so that no cat is looked for on PATH
		}
		env[name] = value
	}
	if env["PATH"] == "" {
		env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
	}
	for _, dir := range slices.Backward(h.exec.PathPrepend.Value) {
		if dir = strings.TrimSpace(dir); dir != "" {
			env["PATH"] = expandHome(dir, h.home) + ":" + env["PATH"]
		}
	}
	return env
}

func (j *judgement) judgeVariables() {
	for _, assignment := range j.plan.Assignments {
		_, inherited := j.d.Env[assignment.Name]
		if changesWhatRuns(assignment.Name, assignment.Value, assignment.Exported || inherited) && !shell.Steers(assignment.Name) {
			j.missVariable(j.part(PartVariable, assignment.Span, ""), assignment.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.c.Overrides)) {
		if changesWhatRuns(name, shell.Arg{Value: j.c.Overrides[name], Known: true}, true) || shell.Steers(name) {
			j.missVariable(Part{Kind: PartVariable, Text: name}, name)
		}
	}
	for _, name := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		if locale := j.d.Env[name]; locale != "" {
			if hidesBytes(locale) && utf8.RuneCountInString(j.text) < len(j.text) {
				j.missVariable(Part{Kind: PartVariable, Text: name}, name)
			}
			return
		}
	}
}

func (j *judgement) missVariable(part Part, name string) {
	f := finding{Part: part, standing: missed, fix: "have a person approve it, or do without " + name}
	if f.Reason = name + " can change what a program runs, loads or connects to"; shell.Steers(name) || isLocale(name) {
		f.Reason = name + " can change how the shell reads the line"
		j.couldBeAnything(&f)
	}
	j.findings = append(j.findings, f)
}

func changesWhatRuns(name string, value shell.Arg, exported bool) bool {
	upper := strings.ToUpper(name)
	switch {
	case value.Known && turnsOffPager(name, value.Value):
		return false
	case isLocale(name):
		return !value.Known || hidesBytes(value.Value)
	case isRefused(name):
		return true
	case !exported || anyField(harmlessNames, func(harmless string) bool { return harmless == name }):
		return false
	case strings.HasSuffix(upper, "_PROXY") || strings.HasPrefix(upper, "NPM_CONFIG_") || strings.HasPrefix(upper, "YARN_"):
		return true // these are read in either case
	}
	return anyField(loadingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		anyField(loadingSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }) ||
		anyField(loadingNames, func(other string) bool { return other == name })
}

func isLocale(name string) bool { return name == "LC_ALL" || name == "LC_CTYPE" || name == "LANG" }

// hidesBytes reports whether a locale may be one, such as Big5 or GBK, in which a backslash
// or a backquote can be the second half of a character.
func hidesBytes(locale string) bool {
	locale = strings.ToLower(locale)
	language, charset, named := strings.Cut(locale, ".")
	if strings.Contains(locale, "/") {
		return true
	}
	if named {
		return !strings.HasPrefix(charset, "utf") && !strings.HasPrefix(charset, "iso")
	}
	return strings.HasPrefix(language, "zh") || strings.HasPrefix(language, "ja") || strings.HasPrefix(language, "ko")
}
