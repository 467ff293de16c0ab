package guard

import (
	"slices"
	"strings"

	"github.com/creel/creel/internal/gitrepo"
)

// harmlessNames lists, for a section or for the subsections of one, the
// settings that name no program, no file and no further config. Among those
// left out on purpose: branch.*.mergeOptions and pull.twohead, whose strategy
// is a program, and the signing settings, which start one.
func harmlessNames(section string) string {
	switch section {
	case "core":
		return "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase precomposeunicode " +
			"autocrlf eol safecrlf whitespace quotepath abbrev commentchar compression longpaths trustctime checkstat " +
			"sparsecheckout sparsecheckoutcone untrackedcache splitindex preloadindex commitgraph multipackindex"
	case "extensions":
		return "objectformat refstorage worktreeconfig relativeworktrees partialclone preciousobjects"
	case "user", "author", "committer":
		return "name email useconfigonly"
	case "branch":
		return "autosetupmerge autosetuprebase sort"
	case "branch.*":
		return "merge rebase description vscode-merge-base gh-merge-base github-pr-owner-number"
	case "remote.*":
		return "fetch push mirror prune prunetags tagopt promisor partialclonefilter skipfetchall gh-resolved"
	case "submodule":
		return "active recurse"
	case "submodule.*":
		return "active branch ignore shallow fetchrecursesubmodules"
	case "init":
		return "defaultbranch"
	case "fetch":
		return "prune prunetags"
	case "pull":
		return "rebase ff"
	case "push":
		return "default autosetupremote followtags"
	case "merge":
		return "ff conflictstyle renames autostash"
	case "rebase":
		return "autosquash autostash updaterefs"
	case "rerere":
		return "enabled autoupdate"
	case "diff":
		return "algorithm renames"
	case "status":
		return "short branch"
	case "gc":
		return "auto autodetach"
	case "maintenance":
		return "auto"
	case "index":
		return "version sparse"
	case "feature":
		return "manyfiles"
	case "lfs":
		return "repositoryformatversion"
	case "lfs.*":
		return "access locksverify"
	}
	return ""
}

// harmless reports whether a sandbox may leave a setting for the host's git.
func harmless(entry gitrepo.Entry) bool {
	section, subsection, name := entry.Split()
	if section == "color" || section == "advice" {
		return true
	}
	if subsection != "" {
		section += ".*"
	}
	switch section + "." + name {
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url", "branch.*.remote", "branch.*.pushremote", "remote.pushdefault":
		return plainRemote(entry.Value)
	case "submodule.*.update":
		return !strings.HasPrefix(entry.Value, "!")
	case "commit.gpgsign", "tag.gpgsign", "core.fsmonitor":
		return entry.Value == "false"
	}
	return slices.Contains(strings.Fields(harmlessNames(section)), name)
}

// plainRemote reports whether git reaches an address without a helper program.
func plainRemote(address string) bool {
	if scheme, _, ok := strings.Cut(address, "://"); ok {
		return slices.Contains([]string{"https", "http", "ssh", "git+ssh", "git", "file"}, scheme)
	}
	return !strings.Contains(address, "::") && !strings.HasPrefix(address, "-")
}
