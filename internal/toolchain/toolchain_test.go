package toolchain

import (
	"fmt"
	"syscall"
	"testing"
)

const basePaths = "/usr/local/bin:/usr/bin:/bin"

func run(t *testing.T, scenes map[string]scene) {
	for name, s := range scenes {
		t.Run(name, s.check)
	}
}

func TestFoldersOnPath(t *testing.T) {
	crowded := []string{"~/scripts/.env"}
	for i := range maxPieces {
		crowded = append(crowded, fmt.Sprintf("~/scripts/%d*", i))
	}
	run(t, map[string]scene{
		"a prefix brings its parts": {
			files: []string{"^/opt/x/bin/x*", "^/opt/x/lib/x.so", "^/opt/x/lib64 -> lib", "^/opt/x/share -> ~", "^/opt/x/data/db"},
			env:   []string{"PATH=^/opt/x/bin"},
			shown: []string{"^/opt/x/bin/x", "^/opt/x/lib64/x.so"}, unseen: []string{"^/opt/x/data/db", "^/opt/x/share/diary"},
		},
		"a JDK comes whole, through its alias": {
			files: []string{"~/sdk/21/bin/java*", "~/sdk/21/lib/jvm.cfg", "~/sdk/21/conf/net", "~/sdk/now -> 21", "~/sdk/notes"},
			env:   []string{"JAVA_HOME=~/sdk/now"},
			shown: []string{"~/sdk/now/conf/net", "~/sdk/21/bin/java"}, unseen: []string{"~/sdk/notes"}, sets: []string{"JAVA_HOME=~/sdk/now"},
		},
		"conda, with one environment active": {
			files: []string{
				"~/conda/conda-meta/", "~/conda/condabin/conda*", "~/conda/ssl/cert", "~/conda/.condarc", "~/conda/pkgs/urls.txt",
				"~/conda/envs/a/conda-meta/state", "~/conda/envs/a/bin/python*", "~/conda/envs/a/etc/npmrc", "~/conda/envs/a/etc/fonts", "~/conda/envs/b/bin/python*",
			},
			env:    []string{"PATH=~/conda/envs/a/bin:~/conda/condabin"},
			shown:  []string{"~/conda/ssl/cert", "~/conda/envs/a/bin/python", "~/conda/envs/a/etc/fonts"},
			unseen: []string{"~/conda/.condarc", "~/conda/pkgs/urls.txt", "~/conda/envs/a/etc/npmrc", "~/conda/envs/a/conda-meta/state", "~/conda/envs/b/bin/python"},
		},
		"another project shows only its bin": {
			files: []string{"~/app/Gemfile", "~/app/bin/app*", "~/app/lib/app.rb", "~/mono/.git/", "~/mono/t/bin/t*", "~/mono/t/lib/t.sh", "~/app/bin/planted -> ~/other", "~/other*"},
			env:   []string{"PATH=~/app/bin:~/mono/t/bin"},
			shown: []string{"~/app/bin/app", "~/mono/t/bin/t"}, unseen: []string{"~/app/lib/app.rb", "~/mono/t/lib/t.sh", "~/other"},
		},
		"a home in git still has installs": {
			files: []string{"~/.git/", "~/x/bin/x*", "~/x/lib/x.so"}, env: []string{"PATH=~/x/bin"}, shown: []string{"~/x/lib/x.so"},
		},
		"home and its shared folders": {
			files:  []string{"~/bin/a*", "~/lib/b", "~/.local/bin/c*", "~/.local/share/d", "~/.local/lib/e", "~/.ssh/id", "~/up -> ^", "~/.config/f"},
			env:    []string{"PATH=~/bin:~:^:/:~/.local/bin:~/.local:~/.local/share:~/.ssh:~/up:~/.config:/tmp:/var:/proc/self:~/gone::tools:~/bin"},
			unseen: []string{"~/lib/b", "~/.local/share/d", "~/.local/lib/e", "~/.ssh/id", "~/.config/f"},
			shown:  []string{"~/bin/a", "~/.local/bin/c"}, sets: []string{"PATH=~/bin:~/.local/bin:tools:" + basePaths},
		},
		"a folder of scripts": {
			files: []string{"~/s/a*", "~/s/.env", "~/s/.git/config", "~/s/node/bin/node*", "~/s/node/include/node/", "~/s/node/etc/npmrc"},
			env:   []string{"PATH=~/s:~/s/node/bin"},
			shown: []string{"~/s/a", "~/s/node/bin/node"}, unseen: []string{"~/s/.env", "~/s/.git/config", "~/s/node/etc/npmrc"},
		},
		"too full to show without its secret": {
			files: crowded, env: []string{"PATH=~/scripts"}, unseen: []string{"~/scripts/.env"}, sets: []string{"PATH=" + basePaths},
		},
		"state inside a toolchain, and on PATH": {
			files: []string{"~/x/bin/x*", "~/x/lib/x.so", "~/x/lib/state/bin/y*", "~/.creel -> x/lib/state"},
			env:   []string{"PATH=~/x/bin:~/x/lib/state/bin"},
			shown: []string{"~/x/lib/x.so"}, unseen: []string{"~/x/lib/state/bin/y"},
		},
		"home behind a link": {
			files: []string{"^/disk/u/", "^/home -> disk/u", "~/x/bin/x*", "~/.local/bin/y -> ../../x/bin/x", "~/alias -> x"},
			env:   []string{"PATH=~/alias/bin:~/.local/bin:^/disk/u"},
			shown: []string{"~/alias/bin/x", "~/.local/bin/y", "^/disk/u/x/bin/x"}, unseen: []string{"^/disk/u/diary"},
		},
		"a loop": {files: []string{"~/a -> b", "~/b -> a"}, env: []string{"PATH=~/a"}, sets: []string{"PATH=" + basePaths}},
		"no home": {
			files: []string{"^/x/bin/go*"}, env: []string{"HOME=", "PATH=^/x/bin"}, shown: []string{"^/x/bin/go"}, sets: []string{"GOBIN="},
		},
		"snaps": {
			files: []string{
				"^/snap/bin/go*", "^/snap/go/7/bin/go*", "^/snap/go/current -> 7", "^/snap/go/7/meta/snap.yaml = name: go\nbase: core22\nconfinement: classic\n",
				"^/snap/core22/current/lib/ld.so", "^/snap/bin/mail*", "^/snap/mail/current/meta/snap.yaml = name: mail\nconfinement: strict\n",
			},
			env:   []string{"PATH=^/snap/bin"},
			shown: []string{"^/snap/go/current/bin/go", "^/snap/core22/current/lib/ld.so"}, sets: []string{"PATH=^/snap/go/current/bin:" + basePaths},
		},
	})
}

func TestLinkedPrograms(t *testing.T) {
	run(t, map[string]scene{
		"pipx, with its interpreter": {
			files: []string{
				"~/.local/bin/ruff -> ~/.local/share/pipx/ruff/bin/ruff", "~/.local/share/pipx/ruff/bin/ruff*", "~/.local/share/pipx/ruff/pyvenv.cfg",
				"~/.local/share/pipx/ruff/lib/site", "~/.local/share/pipx/ruff/bin/python -> ~/py/bin/python3", "~/py/bin/python3*", "~/py/lib/python3.13/os.py", "~/.local/share/pipx/log",
			},
			env:   []string{"PATH=~/.local/bin"},
			shown: []string{"~/.local/bin/ruff", "~/.local/share/pipx/ruff/lib/site", "~/.local/share/pipx/ruff/bin/python", "~/py/lib/python3.13/os.py"}, unseen: []string{"~/.local/share/pipx/log"},
		},
		"a global npm package": {
			files: []string{"~/.local/bin/tsc -> ../lib/node_modules/ts/bin/tsc", "~/.local/lib/node_modules/ts/bin/tsc*", "~/.local/lib/node_modules/dep/index.js"},
			env:   []string{"PATH=~/.local/bin"}, shown: []string{"~/.local/bin/tsc", "~/.local/lib/node_modules/dep/index.js"},
		},
		"only executables, and only themselves": {
			files: []string{"~/bin/a -> ../dots/a", "~/dots/a*", "~/dots/b", "~/bin/b -> ~/dots/b", "~/bin/dots -> ~/dots"},
			env:   []string{"PATH=~/bin"}, shown: []string{"~/bin/a"}, unseen: []string{"~/dots/b"},
		},
		"from the system": {
			files: []string{"^/usr/bin/java -> ../alt/java", "^/usr/alt/java -> ^/jdk/bin/java", "^/jdk/bin/java*", "^/jdk/lib/jvm.cfg", "^/usr/local/bin/x -> ^/x/bin/x", "^/x/bin/x*", "^/x/lib/x.so"},
			env:   []string{"PATH=^/usr/local/bin:^/usr/bin"}, shown: []string{"^/usr/bin/java", "^/jdk/lib/jvm.cfg", "^/x/lib/x.so"},
		},
	})
}

func TestKnownTools(t *testing.T) {
	run(t, map[string]scene{
		"pyenv": {
			files: []string{"~/.pyenv/shims/python*", "~/.pyenv/libexec/pyenv*", "~/.pyenv/versions/3/bin/python*", "~/.pyenv/versions/3/pip.conf", "~/.pyenv/.git/config"},
			env:   []string{"PATH=~/.pyenv/shims", "PYENV_VERSION=3"},
			shown: []string{"~/.pyenv/libexec/pyenv", "~/.pyenv/versions/3/bin/python"}, unseen: []string{"~/.pyenv/versions/3/pip.conf", "~/.pyenv/.git/config"},
			sets: []string{"PYENV_ROOT=~/.pyenv", "PYENV_VERSION=3"},
		},
		"nvm": {
			files: []string{"~/.nvm/nvm.sh", "~/.nvm/versions/node/v1/bin/node*", "~/.nvm/versions/node/v2/bin/node*", "~/.nvm/versions/node/v2/etc/npmrc", "~/.npmrc"},
			env:   []string{"PATH=~/.nvm/versions/node/v1/bin"},
			shown: []string{"~/.nvm/nvm.sh", "~/.nvm/versions/node/v2/bin/node"}, unseen: []string{"~/.nvm/versions/node/v2/etc/npmrc", "~/.npmrc"},
		},
		"fnm's link for one shell": {
			files: []string{"~/.local/share/fnm/node-versions/v1/installation/bin/node*", "^/shells/1 -> ~/.local/share/fnm/node-versions/v1/installation"},
			env:   []string{"PATH=^/shells/1/bin"}, shown: []string{"^/shells/1/bin/node"},
		},
		"mise, moved by XDG": {
			files: []string{"^/data/mise/shims/", "^/data/mise/installs/go/1/bin/go*", "^/data/mail", "~/bin/mise*", "~/.config/mise/config.toml = [tools]\n\"npm:@a/b\" = '1'"},
			env:   []string{"PATH=~/bin", "XDG_DATA_HOME=^/data", "MISE_GO_VERSION=1", "MISE_GITHUB_TOKEN=t"},
			shown: []string{"^/data/mise/installs/go/1/bin/go", "~/.config/mise/config.toml"}, unseen: []string{"^/data/mail"},
			sets: []string{"MISE_DATA_DIR=^/data/mise", "XDG_DATA_HOME=", "MISE_GO_VERSION=1", "MISE_GITHUB_TOKEN="},
		},
		"Rust": {
			files: []string{"~/.cargo/bin/cargo*", "~/.cargo/registry/c", "~/.cargo/credentials.toml", "~/.cargo/config.toml = [registry]\ntoken = 't'", "~/.rustup/toolchains/t"},
			env:   []string{"PATH=~/.cargo/bin:~/.cargo"},
			shown: []string{"~/.cargo/registry/c", "~/.rustup/toolchains/t"}, unseen: []string{"~/.cargo/credentials.toml", "~/.cargo/config.toml"}, sets: []string{"CARGO_NET_OFFLINE=true"},
		},
		"Go": {
			files: []string{"^/usr/bin/go*", "~/g/pkg/mod/cache/m", "~/g/bin/lint*", "~/g/src/p", "~/.cache/go-build/o", "~/.config/go/env = GOPATH=~/g\nGOFLAGS=-tags=a\nGOOS=js\nGOPROXY=https://u:p@h\nGOSUMDB=s https://u:p@h"},
			env:   []string{"PATH=^/usr/bin:~/g/bin", "GOOS=linux"},
			shown: []string{"~/g/pkg/mod/cache/m", "~/g/bin/lint"}, unseen: []string{"~/g/src/p", "~/.cache/go-build/o", "~/.config/go/env"},
			sets: []string{"GOFLAGS=-tags=a", "GOOS=linux", "GOPROXY=off", "GOSUMDB=", "GOMODCACHE=~/g/pkg/mod", "GOBIN=~/.local/gobin", "PATH=~/.local/gobin:^/usr/bin:~/g/bin:" + basePaths},
		},
		"with a network": {files: []string{"^/usr/bin/go*"}, env: []string{"PATH=^/usr/bin"}, online: true, sets: []string{"GOPROXY=", "GOBIN="}},
		"Maven and Gradle": {
			files: []string{
				"^/usr/bin/java*", "~/.m2/repository/a", "~/.m2/settings.xml", "^/g/caches/modules-2/b", "^/g/gradle.properties",
				"^/g/wrapper/dists/d/h/gradle-9.0/bin/gradle*", "^/g/wrapper/dists/d/h/gradle-9.0-bin.zip.ok",
			},
			env:    []string{"PATH=^/usr/bin", "GRADLE_USER_HOME=^/g"},
			shown:  []string{"~/.m2/repository/a", "~/.gradle/host-cache/modules-2/b", "~/.gradle/wrapper/dists/d/h/gradle-9.0/bin/gradle", "~/.gradle/wrapper/dists/d/h/gradle-9.0-bin.zip.ok"},
			unseen: []string{"~/.m2/settings.xml", "^/g/gradle.properties"}, sets: []string{"GRADLE_RO_DEP_CACHE=~/.gradle/host-cache", "GRADLE_USER_HOME=~/.gradle"},
		},
		"user packages of Python and Ruby": {
			files: []string{"^/usr/bin/python3*", "^/usr/bin/ruby*", "~/.local/lib/python3.13/site-packages/a", "~/.gem/ruby/b", "~/.gem/credentials"},
			env:   []string{"PATH=^/usr/bin"}, shown: []string{"~/.local/lib/python3.13/site-packages/a", "~/.gem/ruby/b"}, unseen: []string{"~/.gem/credentials"},
		},
		"tools that are not on PATH": {
			files: []string{"~/.m2/repository/a", "~/.pyenv/versions/b", "~/go/pkg/mod/cache/c"}, unseen: []string{"~/.m2/repository/a", "~/.pyenv/versions/b", "~/go/pkg/mod/cache/c"},
		},
		"variables that name too much": {
			files: []string{"^/usr/bin/go*", "^/usr/bin/cargo*", "~/git/p", "~/cache/", "~/lib/q"},
			env:   []string{"PATH=^/usr/bin", "CARGO_HOME=~", "GOMODCACHE=~", "JAVA_HOME=~", "VIRTUAL_ENV=^"}, unseen: []string{"~/git/p", "~/lib/q"}, sets: []string{"JAVA_HOME=", "GOMODCACHE="},
		},
		"other variables": {
			files: []string{"~/x/bin/", "~/x/lib/", "~/private/a"},
			env:   []string{"PATH=~/x/bin", "LD_LIBRARY_PATH=~/private:~/x/lib", "PYTHONPATH=src:~/work/lib", "AWS_SECRET_ACCESS_KEY=k", "HTTPS_PROXY=http://u:p@h", "SSH_AUTH_SOCK=s"},
			sets:  []string{"LD_LIBRARY_PATH=~/x/lib", "PYTHONPATH=src:~/work/lib", "AWS_SECRET_ACCESS_KEY=", "HTTPS_PROXY=", "SSH_AUTH_SOCK="}, unseen: []string{"~/private/a"},
		},
	})
}

func TestWorkspaceIsNotTrusted(t *testing.T) {
	run(t, map[string]scene{
		"its virtualenv gets a real Python": {
			files: []string{"~/work/.venv/bin/python -> ~/pys/3/bin/python3", "~/pys/3 -> 3.1", "~/pys/3.1/bin/python3*", "~/pys/3.1/lib/python3.1/os.py", "~/pys/3.1/pip.conf"},
			shown: []string{"~/work/.venv/bin/python", "~/pys/3/lib/python3.1/os.py"}, unseen: []string{"~/pys/3.1/pip.conf"},
		},
		"an active one, made with copies": {
			files: []string{"~/work/env/bin/python*", "~/work/env/pyvenv.cfg = home = ~/.pyenv/versions/3/bin", "~/.pyenv/.git/", "~/.pyenv/versions/3/bin/python3*", "~/.pyenv/versions/3/lib/python3.1/os.py"},
			env:   []string{"VIRTUAL_ENV=~/work/env"}, shown: []string{"~/.pyenv/versions/3/lib/python3.1/os.py"}, sets: []string{"VIRTUAL_ENV=~/work/env"},
		},
		"but nothing else": {
			files: []string{
				"~/work/.venv/bin/python -> ~/x/bin/python3", "~/x/bin/python3*", "~/x/lib/a",
				"~/work/.venv/pyvenv.cfg = home = ~/app/env/bin", "~/app/.git/", "~/app/env/bin/python3*", "~/app/env/lib/python3.1/os.py",
				"~/work/venv/bin/python -> ~/.creel/w/bin/python3", "~/.creel/w/bin/python3*", "~/.creel/w/lib/python3.1/os.py",
			},
			unseen: []string{"~/x/bin/python3", "~/x/lib/a", "~/app/env/bin/python3", "~/.creel/w/bin/python3"},
		},
		"links on PATH and in variables": {
			files: []string{
				"~/x/bin/go*", "~/x/lib/jvm.cfg", "~/x/pyvenv.cfg", "~/x/cache/a", "~/x/registry/b", "^/usr/bin/go*", "^/usr/bin/cargo*",
				"~/work/out -> ~/x", "~/work/.venv -> ~/x", "~/work/bin/go -> ~/x/bin/go", "~/bin/go -> ~/work/bin/go", "~/via -> work/out", "~/work/go/env = GOMODCACHE=~/x",
			},
			env:    []string{"PATH=~/work/out/bin:~/work/bin:~/bin:~/via/bin:^/usr/bin", "JAVA_HOME=~/work/out", "VIRTUAL_ENV=~/work/.venv", "CARGO_HOME=~/work/out", "XDG_CONFIG_HOME=~/work"},
			unseen: []string{"~/x/bin/go", "~/x/lib/jvm.cfg", "~/x/cache/a", "~/x/registry/b"},
		},
	})
}

func TestPipeInPlaceOfVirtualenvFile(t *testing.T) {
	req, system, expand := scene{files: []string{"~/work/.venv/"}}.build(t)
	if err := syscall.Mkfifo(expand("~/work/.venv/pyvenv.cfg"), 0o644); err != nil {
		t.Fatal(err)
	}
	if set := discover(req, system); len(set.Mounts) > 0 {
		t.Errorf("got %+v", set.Mounts)
	}
}

func TestSensitive(t *testing.T) {
	for text, want := range map[string]bool{
		"[source.m]\nregistry = 'sparse+https://mirror/index/'": false,
		"[tools]\npipenv = '1'\n'npm:@a/b' = '2'":               false,
		"index = 'https://u:p@mirror/'":                         true,
		"index = 'https://mirror/?sig=1'":                       true,
		"proxy = 'u:p@host:1'":                                  true,
		"[env]\nA = 'b'":                                        true,
		"githubToken = 'x'":                                     true,
		"api_key = 'x'":                                         true,
	} {
		if got := sensitive(text); got != want {
			t.Errorf("sensitive(%q) = %t", text, got)
		}
	}
}
