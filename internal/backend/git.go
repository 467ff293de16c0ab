package backend

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
)

const (
	// repositoryCopy is the writable view of the copy that addRepositoryCopy makes.
	repositoryCopy = "/.creel/repository"
	// maxCopiedIndex is the index of a repository of about 80,000 files.
	maxCopiedIndex = 8 << 20
)

// checkOutTheRest brings the copy up to the index. It runs in the sandbox, since
// the sandbox writes that index.
const checkOutTheRest = `cd "$1" && export GIT_WORK_TREE="$1" GIT_DIR="$2" && set -- . ":(exclude,literal)$3" || exit
git diff --name-only -z --no-renames --ignore-submodules -- "$@" | git checkout-index -f -z --stdin
git clean -ffdxq -- "$@"`

// addGit adds what git needs from outside the workspace, each at its host path.
func (p *Plan) addGit(request *Request) {
	git, readOnly := request.Git, request.Access != AccessReadWrite
	if git.Top != "" && git.Top != request.Workspace && !p.addRepositoryCopy(request) {
		readOnly = true
	}
	for i, dir := range git.Outside {
		// Holds need a path that the sandbox cannot rename.
		target := fmt.Sprintf("/.creel/git/%d", i)
		p.Mounts = append(p.Mounts, Mount{Role: RoleGit, Source: dir, Target: target, Aliases: []string{dir}, ReadOnly: readOnly, Reason: "the workspace's git directory"})
	}
	for _, dir := range git.Borrowed {
		if !hostpath.WithinAny(dir, git.Outside) {
			p.Mounts = append(p.Mounts, Mount{Role: RoleGit, Source: dir, Target: dir, ReadOnly: true, Reason: "objects that git borrows"})
		}
	}
}

// addRepositoryCopy serves a workspace that is one folder of a repository. Without
// the other tracked files git would take them for deleted, and commit that; the
// real ones lie among untracked files that are none of the sandbox's business.
func (p *Plan) addRepositoryCopy(request *Request) bool {
	git := request.Git
	index := filepath.Join(git.GitDir, "index")
	if info, err := os.Stat(index); err == nil && info.Size() > maxCopiedIndex {
		p.Notes = append(p.Notes, fmt.Sprintf("git is read-only: the workspace is one folder of a very large repository; use --workspace %s to commit", git.Top))
		return false
	}
	source := filepath.Join(request.Dir, "repository")
	const reason = "a copy of the repository's tracked files outside the workspace"
	p.Mounts = append(p.Mounts,
		Mount{Role: RoleGit, Source: source, Target: repositoryCopy, Reason: reason},
		Mount{Role: RoleGit, Source: source, Target: git.Top, ReadOnly: true, Reason: reason})
	if dotGit := filepath.Join(git.Top, ".git"); dotGit != git.GitDir {
		p.Links[dotGit] = git.GitDir
	}
	folder, _ := filepath.Rel(git.Top, request.Workspace) // both are absolute
	p.Refresh = &Refresh{File: index, Argv: []string{"/bin/sh", "-c", checkOutTheRest, "sh", repositoryCopy, git.GitDir, folder}}
	return true
}

// UserGit is the user's name, harmless settings and ignore file.
type UserGit struct{ Config, Ignore []byte }

// GitSettings reads them, unless the request has them.
func (r *Request) GitSettings(ctx context.Context) (user UserGit) {
	if r.UserGit != nil {
		return *r.UserGit
	}
	user.Config, user.Ignore = gitrepo.UserConfig(ctx, r.Workspace, r.Env)
	return user
}

// GitFiles are what a sandbox gets of the user's git settings: a system config that ends in
// its core section, and the ignore file that this expects at ignorePath.
func (r *Request) GitFiles(ctx context.Context, ignorePath string) (config, ignore []byte) {
	user := r.GitSettings(ctx)
	return fmt.Appendf(user.Config, "[safe]\n\tdirectory = *\n[core]\n\texcludesFile = \"%s\"\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(ignorePath)), user.Ignore
}
