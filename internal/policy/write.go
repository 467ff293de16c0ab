package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/shell"
)

func (j *judgement) judgeWrites() {
	if len(j.plan.Writes) == 0 {
		return
	}
	own, links := j.ownFiles(), j.possibleLinks()
	for _, write := range j.plan.Writes {
		f := finding{Part: j.part(PartWrite, write.Span, ""), standing: missed}
		f.Reason = "which file it writes is only known when the line runs"
		for _, file := range write.Files {
			f.Path = file.Real
			if f.standing, f.Reason = j.judgeFile(file, own); f.standing != covered {
				break
			}
			if links.mayRedirect(file, write.Before) {
				f.standing, f.Reason = missed, "it writes "+file.Real+", which the line may first turn into a link"
				break
			}
		}
		if slices.ContainsFunc(write.Files, j.reachesState) {
			f.standing, f.Reason = held, "it writes into Creel's own state, which no rule can approve"
		}
		exposed := write.Before > 0 || slices.ContainsFunc(write.Files, j.c.canWrite)
		if f.standing == covered && exposed && j.d.Policy.Security.Value != securityFull && !write.Guard() {
			f.standing, f.Reason = missed, "it writes "+f.Path+", which may have become a link by then"
		}
		if f.standing == missed {
			f.fix = "have a person approve it, or write to a file that writePaths in exec-approvals.json covers"
		}
		j.findings = append(j.findings, f)
	}
}

// reachesState ignores case, as some file systems do.
func (j *judgement) reachesState(file shell.File) bool {
	return slices.ContainsFunc(j.c.State, func(state string) bool {
		// The workspaces that are kept in it are the exception.
		inWorkspace := slices.ContainsFunc(j.c.Writable, func(dir string) bool {
			return dir != state && hostpath.Within(dir, state) && hostpath.Within(file.Real, dir)
		})
		return hostpath.Within(strings.ToLower(file.Real), strings.ToLower(state)) && !inWorkspace
	})
}

func (j *judgement) judgeFile(file shell.File, own map[string]bool) (standing, string) {
	if file.Real == "" {
		return missed, "it writes " + file.Path + ", and where that leads is only known when the line runs"
	}
	writes := "it writes " + file.Real
	i := slices.IndexFunc(j.rules.WritePaths, func(glob config.Setting[string]) bool { return j.underGlob(glob.Value, file.Real) })
	switch {
	case i < 0:
		return missed, writes + ", which is not under writePaths"
	case file.Exists && !file.Regular:
		return missed, writes + ", which is not a regular file"
	case file.HardLinked:
		return missed, writes + ", which has another name elsewhere"
	case j.c.canRelink(file):
		return missed, writes + " through a link that a sandbox can change"
	case own[file.Real]:
		return missed, writes + ", which the line also runs"
	case strings.Contains(strings.ToLower(file.Real)+"/", "/.git/"):
		return missed, writes + ", one of git's own files, which can name programs for it to run"
	case j.liesOnPath(file):
		return missed, writes + ", in a directory on PATH"
	}
	return covered, writes + ", which is under " + j.rules.WritePaths[i].Value + " (" + j.rules.WritePaths[i].Source.String() + ")"
}

// underGlob matches an entry of writePaths. Links in it are not followed, since a command
// could have made them, except at the top, where /tmp is one on macOS.
func (j *judgement) underGlob(glob, path string) bool {
	glob = strings.TrimSpace(glob)
	base := j.c.Dir
	switch first, rest, _ := strings.Cut(strings.TrimPrefix(glob, "/"), "/"); {
	case glob == "":
		return false
	case glob[0] == '/' && isGlob(first):
		return matchPath(glob, path)
	case glob[0] == '/':
		base, glob = j.plan.Disk.Resolve("/"+first).Real, rest
	case first == "~":
		base, glob = j.home, rest
	}
	for glob = filepath.Clean(glob); strings.HasPrefix(glob, "../"); glob = glob[len("../"):] {
		base = filepath.Dir(base)
	}
	inside, err := filepath.Rel(base, path)
	return err == nil && hostpath.Within(path, base) && matchPath(glob, inside)
}

func (j *judgement) ownFiles() map[string]bool {
	own := map[string]bool{}
	for _, program := range j.plan.Programs {
		own[program.Real] = true
	}
	return own
}

// searchDirs returns the directories on PATH. The Path of each is as PATH has it.
func (j *judgement) searchDirs() []shell.File {
	if j.pathDirs == nil {
		for entry := range strings.SplitSeq(j.d.Env["PATH"], ":") {
			dir := j.plan.Disk.Resolve(shell.Under(j.c.Dir, expandHome(entry, j.home)))
			dir.Path = entry
			j.pathDirs = append(j.pathDirs, dir)
		}
	}
	return j.pathDirs
}

func (j *judgement) liesOnPath(file shell.File) bool {
	return slices.ContainsFunc(j.searchDirs(), func(dir shell.File) bool {
		return slices.ContainsFunc(append(slices.Clip(file.Aliases), file.Real), func(path string) bool {
			return strings.EqualFold(filepath.Dir(path), dir.Real) || filepath.IsAbs(dir.Path) && hostpath.Within(path, dir.Real)
		})
	})
}

func (j *judgement) pathIsWritable() bool { return slices.ContainsFunc(j.searchDirs(), j.c.canWrite) }
