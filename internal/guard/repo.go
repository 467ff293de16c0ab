package guard

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
)

// gitFolders are the parts of a git directory that git writes to, following
// any link that it finds there.
var gitFolders = []string{
	"info", "lfs", "logs", "modules", "objects", "rebase-apply", "rebase-merge",
	"refs", "reftable", "rr-cache", "sequencer", "worktrees",
}

// repo is a git directory that this audit has checked.
type repo struct {
	common    *repo    // itself, unless it has a commondir
	hookPaths []string // every core.hooksPath that may apply
	hostTop   string   // a work tree of the host's, if it has one
}

// userConfigs returns the config files that the host's git may read for any
// repository, with or without this process's environment.
func userConfigs(home string) []string {
	env := map[string]string{"HOME": home}
	files := gitrepo.ConfigFiles(env)
	for _, name := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"} {
		env[name] = os.Getenv(name)
		files = append(files, gitrepo.ConfigFiles(env)...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// checkGit checks the trusted repositories, and then the rest.
func (a *audit) checkGit() {
	a.trusted = false
	gitDirs, redirects := a.findGitDirs(), a.findRedirects()

	a.trusted = true
	user := &repo{}
	for _, path := range a.userConfigs {
		a.checkConfig(user, path, "", 0)
	}
	for _, a.trusted = range []bool{true, false} {
		if a.patient && !a.trusted {
			return
		}
		for _, dir := range gitDirs[a.trusted] {
			a.checkRepo(dir, user)
		}
		for _, path := range redirects[a.trusted] {
			if dir := a.checkRedirect(path, gitrepo.GitFilePrefix); dir != "" {
				a.checkWorkTree(a.checkRepo(dir, user), filepath.Dir(path))
			}
		}
	}
	// A rebase that a command is running needs its exec lines, and git init
	// makes a link to see whether it can, so these wait even in trusted ones.
	for _, dir := range slices.Sorted(maps.Keys(a.repos)) {
		if a.tree.guarded(dir) {
			a.checkSequencer(dir)
		}
	}
	a.checkLinks()
}

// findGitDirs returns the guarded git directories, by whether they are trusted.
func (a *audit) findGitDirs() map[bool][]string {
	found := map[string]identity{}
	for _, path := range a.tree.find(markHead) {
		// Git wants a valid HEAD too, but that is one write away.
		dir := filepath.Dir(path)
		if a.look(dir+"/commondir").exists() || a.look(dir+"/objects").exists() && a.look(dir+"/refs").exists() {
			found[dir] = identify(dir)
		}
	}
	byIdentity := map[identity]string{}
	for dir, id := range a.previous.Repos {
		byIdentity[id] = dir
		if _, ok := found[dir]; !ok && a.tree.guarded(dir) && identify(dir) == id && realFolder(dir) {
			found[dir] = id // broken for now, and still the host's
		}
	}
	for dir, id := range found {
		if old, ok := byIdentity[id]; ok && old != dir && !a.adopting {
			a.inherit(strings.TrimSuffix(old, "/.git"), strings.TrimSuffix(dir, "/.git"))
			if a.record.Repos[old] == id {
				delete(a.record.Repos, old)
			}
			a.record.Repos[dir] = id
		}
	}

	dirs := map[bool][]string{}
	for _, dir := range slices.Sorted(maps.Keys(found)) {
		// The path alone is enough, since overlayfs changes an identity on the
		// first write. Trust only picks the record to compare with.
		_, trusted := a.record.Repos[dir]
		if trusted = trusted || a.adopting && a.previous.Foreign[dir] != found[dir]; trusted {
			a.record.Repos[dir] = found[dir]
		} else {
			a.record.Foreign[dir] = found[dir]
		}
		trusted = trusted && !a.tree.inDependency(dir)
		dirs[trusted] = append(dirs[trusted], dir)
	}
	return dirs
}

func realFolder(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && resolved == path
}

// findRedirects returns each .git that may lead elsewhere, by whether it is trusted.
func (a *audit) findRedirects() map[bool][]string {
	found := map[string]bool{}
	for _, path := range a.tree.find(markDotGit) {
		if path = filepath.Dir(path) + "/.git"; !a.look(path).isDir() {
			found[path] = a.adopting && a.previous.Foreign[path] != identify(path)
		}
	}
	if !a.adopting {
		for path := range a.record.Sealed {
			if filepath.Base(path) == ".git" {
				found[path] = true
			}
		}
	}
	// A repository above may take its hooks or config from the workspace.
	for dir := a.tree.topOf(a.tree.workspace); dir != "/"; {
		if dir = filepath.Dir(dir); a.look(filepath.Join(dir, ".git")).exists() {
			found[filepath.Join(dir, ".git")] = true
		}
	}
	paths := map[bool][]string{}
	for _, path := range slices.Sorted(maps.Keys(found)) {
		trusted := found[path] && !a.tree.inDependency(path)
		paths[trusted] = append(paths[trusted], path)
	}
	return paths
}

// checkRepo checks a git directory. user holds what the user's config says.
func (a *audit) checkRepo(dir string, user *repo) *repo {
	if r := a.repos[dir]; r != nil {
		return r
	}
	r := &repo{hookPaths: slices.Clone(user.hookPaths)}
	r.common, a.repos[dir] = r, r
	if _, ok := a.follow(dir); !ok {
		return r
	}
	a.hold(dir, false)
	if a.trusted {
		a.seal(dir + "/gitdir")
	}
	if common := a.checkRedirect(dir+"/commondir", ""); common != "" {
		r.common = a.checkRepo(common, user)
		r.hookPaths = slices.Clone(r.common.hookPaths)
	}
	// A linked work tree's own config and hooks count once its commondir goes.
	tops := a.checkConfig(r, dir+"/config", dir, 0)
	tops = append(tops, a.checkConfig(r, dir+"/config.worktree", dir, 0)...)
	a.sealHooks(dir + "/hooks")
	a.checkAlternates(dir + "/objects")

	if filepath.Base(dir) == ".git" {
		tops = append(tops, filepath.Dir(dir))
	}
	for _, top := range tops {
		a.checkWorkTree(r, top)
	}
	a.checkHookPaths(r, dir) // where the hooks of a push or a bare repository run
	return r
}

func (a *audit) checkWorkTree(r *repo, top string) {
	switch host := r.common.hostTop; {
	case a.trusted && host == "":
		r.common.hostTop = top
	case !a.trusted && !a.adopting && host != "" && len(r.hookPaths) > 0:
		// A new work tree may check out the hooks that the host's has.
		a.inherit(host, top)
	}
	a.checkHookPaths(r, top)
}

func (a *audit) checkHookPaths(r *repo, base string) {
	for _, path := range r.hookPaths {
		// Husky's hooks, in .husky/_, each run the script of their name in .husky.
		if dir := a.sealHooks(gitrepo.Join(base, path)); filepath.Base(dir) == "_" {
			a.sealHooks(filepath.Dir(dir))
		}
	}
}

// checkConfig checks a config file and those that it includes. It adds their
// hook paths to r, and returns the work trees that they name.
func (a *audit) checkConfig(r *repo, path, gitDir string, depth int) (tops []string) {
	entries, _ := gitrepo.ParseConfig(a.vetConfig(path, gitDir))
	for _, entry := range entries {
		switch included := entry.Include(path, a.options.Home); {
		case included != "" && depth < gitrepo.MaxIncludeDepth:
			a.checkConfig(r, included, gitDir, depth+1)
		case entry.Key == "core.hookspath" && entry.Value != "":
			r.hookPaths = append(r.hookPaths, gitrepo.ExpandHome(entry.Value, a.options.Home))
		case entry.Key == "core.worktree" && gitDir != "":
			top, _ := a.inside(gitrepo.Join(gitDir, entry.Value))
			tops = append(tops, top)
		}
	}
	return tops
}

// checkLinks undoes new links through which the host's git would write to, or
// take a repository from, some other place.
func (a *audit) checkLinks() {
	for _, path := range a.tree.find(markLink) {
		part := path
		for part != "/" && a.repos[filepath.Dir(part)] == nil {
			part = filepath.Dir(part)
		}
		ours := part == path || slices.Contains(gitFolders, filepath.Base(part))
		if ours && a.tree.guarded(filepath.Dir(part)) && filepath.Base(path) != ".git" && a.look(path).link != "" {
			a.settle(path)
		}
	}
}

// inherit lets the tree at to hold what the record lets the tree at from hold.
func (a *audit) inherit(from, to string) {
	copyBelow(a.record.Sealed, from, to)
	copyBelow(a.record.Allowed, from, to)
}

func copyBelow[V any](entries map[string]V, from, to string) {
	for path, value := range maps.Clone(entries) {
		// A relative .git file means something else in another place.
		if !hostpath.Within(path, from) || hostpath.Within(path, to) && len(to) >= len(from) || filepath.Base(path) == ".git" {
			continue
		}
		if _, taken := entries[to+path[len(from):]]; !taken {
			entries[to+path[len(from):]] = value
		}
	}
}
