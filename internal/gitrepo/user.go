package gitrepo

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/hostpath"
)

// MaxIncludeDepth is how deep git lets config files include each other.
const MaxIncludeDepth = 10

// gitTimeout ends a git that a FIFO in the workspace keeps waiting.
const gitTimeout = 2 * time.Second

// carried lists the settings that go into a sandbox: who commits, and what a
// commit contains. None names a program, a file or a secret.
var carried = []string{
	"user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
	"core.autocrlf", "core.eol", "core.safecrlf", "core.whitespace", "core.commentchar",
	"init.defaultbranch", "commit.cleanup", "i18n.commitencoding",
	"merge.ff", "merge.conflictstyle", "pull.ff", "pull.rebase", "rebase.autosquash", "rebase.autostash",
}

// UserConfig returns a config file with the user's name, e-mail and harmless
// settings as they apply in workspace, and the user's global ignore file. The
// repository's own settings are left out, since git reads them in the sandbox.
func UserConfig(ctx context.Context, workspace string, env map[string]string) (config, ignore []byte) {
	user := userFiles{home: env["HOME"]}
	for _, path := range ConfigFiles(env) {
		user.load(path, 0)
	}
	entries := user.entries
	if user.conditional {
		if exact, ok := askGit(ctx, workspace, env); ok {
			entries = exact
		}
	}
	if env["EMAIL"] != "" {
		entries = slices.Insert(entries, 0, Entry{"user.email", env["EMAIL"]})
	}
	for _, key := range []string{"author.name", "author.email", "committer.name", "committer.email"} {
		if value := env["GIT_"+strings.ToUpper(strings.Replace(key, ".", "_", 1))]; value != "" {
			entries = append(entries, Entry{key, value})
		}
	}

	// The user's other work trees are out of sight, and gc would take them for deleted.
	kept := []Entry{{"gc.worktreepruneexpire", "never"}}
	for _, key := range carried {
		if value := lookup(entries, key); value != "" {
			kept = append(kept, Entry{key, value})
		}
	}
	excludes := cmp.Or(ExpandHome(lookup(entries, "core.excludesfile"), user.home), xdgFile(env, "ignore"))
	if path, ok := resolveOwn(excludes, workspace); ok {
		ignore = read(path)
	}
	return FormatConfig(kept), ignore
}

// ConfigFiles returns the system's and the user's config files under env, in
// the order in which git reads them. They need not exist.
func ConfigFiles(env map[string]string) []string {
	var files []string
	if !isTrue(env["GIT_CONFIG_NOSYSTEM"]) {
		files = append(files, cmp.Or(env["GIT_CONFIG_SYSTEM"], "/etc/gitconfig"))
	}
	if global := env["GIT_CONFIG_GLOBAL"]; global != "" {
		files = append(files, global)
	} else {
		files = append(files, xdgFile(env, "config"), env["HOME"]+"/.gitconfig")
	}
	return slices.DeleteFunc(files, func(path string) bool { return !filepath.IsAbs(path) })
}

func xdgFile(env map[string]string, name string) string {
	return cmp.Or(env["XDG_CONFIG_HOME"], env["HOME"]+"/.config") + "/git/" + name
}

// userFiles gathers the entries of config files and of what they always include.
type userFiles struct {
	home        string
	entries     []Entry
	conditional bool // a file that exists is included only on a condition
}

func (u *userFiles) load(path string, depth int) {
	for _, entry := range readConfig(path) {
		switch included := entry.Include(path, u.home); {
		case included == "":
			u.entries = append(u.entries, entry)
		case entry.Key != "include.path":
			u.conditional = u.conditional || realPath(included) != ""
		case depth < MaxIncludeDepth:
			u.load(included, depth+1)
		}
	}
}

// askGit lets the host's git judge the conditions of includeIf.
func askGit(ctx context.Context, workspace string, env map[string]string) (entries []Entry, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	git, _ := hostpath.Program("git", env["PATH"], []string{workspace})
	cmd := exec.CommandContext(ctx, git, "config", "--list", "--show-scope", "-z")
	cmd.Dir = workspace
	cmd.Env = []string{"LC_ALL=C"}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if env[name] != "" {
			cmd.Env = append(cmd.Env, name+"="+env[name])
		}
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, false
	}
	fields := strings.Split(string(out), "\x00")
	for ; len(fields) >= 2; fields = fields[2:] {
		// The repository's core.excludesFile could name any file of the user's.
		if fields[0] != "system" && fields[0] != "global" {
			continue
		}
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		entries = append(entries, Entry{key, value})
	}
	return entries, true
}

// resolveOwn resolves an absolute path, unless it takes a link in the workspace.
func resolveOwn(path, workspace string) (resolved string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	return hostpath.Follow(path, func(step string) (string, bool) {
		target, _ := os.Readlink(step)
		return target, target == "" || !hostpath.Within(step, workspace)
	})
}
