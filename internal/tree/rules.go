package tree

import (
	"errors"
	"path"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/gitrepo"
)

const (
	ignoreFile = ".gitignore"
	// temporaryPrefix begins the names of files that the file tools are writing.
	temporaryPrefix = ".creel-tmp-"
)

// verdict says whether a path crosses.
type verdict byte

const (
	crosses  verdict = iota
	included         // and so does all that is in it
	holds            // it is ignored, but something in it crosses
	// These stay on their side.
	ignored
	excluded
	keptBack
	skipped
)

func (v verdict) stays() bool { return v >= ignored }

// rules is what decides about the names in one folder.
type rules struct {
	above    *rules
	dir      string
	verdict  verdict // of the folder itself
	patterns []gitrepo.Patterns
	// index is the path of the index of a repository whose top this is.
	index string
}

// proposal is a file that decides what is ignored, as it is about to be.
type proposal struct {
	path    string
	content []byte
}

// judge decides about a path that is not a Folder itself.
func (s *side) judge(path string, isDir bool) verdict {
	dir, name := split(path)
	f, r, relative := s.folderOf(path), s.rulesOf(dir), inFolder(path)
	git := classify(path)
	switch {
	case r.verdict.stays():
		return r.verdict
	case git.role == roleOwn, f.skips(relative), name == unseenFolder, strings.HasPrefix(name, partPrefix), strings.HasPrefix(name, temporaryPrefix),
		strings.HasPrefix(f.Name, gitFolderPrefix) && !isGitsOwn(path):
		return skipped
	case !f.Ignores:
		return crosses
	case matches(s.exclude, relative, isDir):
		return excluded
	case git.role != roleWork && r.verdict != holds:
		return included
	}
	if matched, negated := s.include.Match(relative, isDir); !negated && (matched || r.verdict == included) {
		return included
	}
	v := crosses
	if r.verdict == holds || f.ignores(r, path, isDir) {
		if v = ignored; s.isTracked(f, r, path, isDir) {
			v = holds
		}
	}
	if !v.stays() && s.isKeptBack(path) {
		v = keptBack
	}
	if v.stays() && isDir && s.include.MayMatchBelow(relative) {
		return holds
	}
	return v
}

func matches(patterns gitrepo.Patterns, path string, isDir bool) bool {
	matched, negated := patterns.Match(path, isDir)
	return matched && !negated
}

func (f *folder) skips(relative string) bool {
	return slices.ContainsFunc(f.Skip, func(skip string) bool { return skip == relative || foldsNames && fold(skip) == fold(relative) })
}

func (f *folder) ignores(r *rules, path string, isDir bool) bool {
	for ; r != nil; r = r.above {
		for _, patterns := range r.patterns {
			if matched, negated := patterns.Match(path[len(r.dir)+1:], isDir); matched {
				return !negated
			}
		}
	}
	for i, patterns := range slices.Backward(f.above) {
		if matched, negated := patterns.Match(f.Above[i].Prefix+inFolder(path), isDir); matched {
			return !negated
		}
	}
	return false
}

func (s *side) rulesOf(dir string) *rules {
	if r := s.rules[dir]; r != nil {
		return r
	}
	r := &rules{dir: dir}
	if above := parent(dir); above != "" {
		r.above, r.verdict = s.rulesOf(above), s.judge(dir, true)
	}
	if s.rules[dir] = r; r.verdict.stays() || dir == s.plain || !s.folderOf(dir).Ignores || classify(dir).role != roleWork {
		return r
	}
	files := []string{dir + "/" + ignoreFile}
	if gitDir := s.gitDirOf(dir); gitDir != "" {
		// An index elsewhere would come back as any file does, unexamined.
		if files = append(files, gitDir+"/info/exclude"); classify(gitDir+"/index").role == roleIndex {
			r.index = gitDir + "/index"
		}
	}
	for _, file := range files {
		text, err := s.readRule(file, gitrepo.MaxFileSize)
		if err != nil && !isMissing(err) && !errors.Is(err, errChanged) {
			// What it would have kept here must not leave.
			text = []byte("*")
			s.report.add(topicFailed, file, cause(err)+", so all beside it counts as ignored")
		}
		if patterns := gitrepo.ParsePatterns(text); !patterns.Empty() {
			r.patterns = append(r.patterns, patterns)
		}
	}
	return r
}

// gitDirOf returns the git directory, in the same Folder, of a work tree whose top is dir.
func (s *side) gitDirOf(dir string) string {
	text, err := s.readFile(dir+"/.git", maxPathBytes)
	if errors.Is(err, errChanged) {
		return dir + "/.git"
	}
	named := gitrepo.Redirect(text, gitrepo.GitFilePrefix)
	if gitDir := path.Join(dir, named); named != "" && !path.IsAbs(named) && isPlain(gitDir) && s.folderOf(gitDir) == s.folderOf(dir) {
		return gitDir
	}
	return ""
}

func (s *side) readRule(path string, limit int64) ([]byte, error) {
	if s.proposal != nil && fold(s.proposal.path) == fold(path) {
		return s.proposal.content, nil
	}
	text, err := s.readFile(path, limit)
	s.kept.paths = nil
	return text, err
}

// isTracked reports whether any repository above it tracks the file, or something in the folder.
func (s *side) isTracked(f *folder, r *rules, path string, isDir bool) bool {
	for ; r != nil; r = r.above {
		if r.index != "" && s.indexHas(r.index, path[len(r.dir)+1:], isDir) {
			return true
		}
	}
	return f.Index != "" && s.indexHas(f.Index, f.Prefix+inFolder(path), isDir)
}

func (s *side) indexHas(index, name string, isDir bool) bool {
	names, read := s.tracked[index]
	if !read {
		// The names share one string, as there may be very many.
		var joined strings.Builder
		var ends []int
		data, _ := s.readRule(index, maxHeldBytes) // then it tracks nothing
		gitrepo.ReadIndex(data, func(name, _ []byte) {
			joined.Write(name)
			ends = append(ends, joined.Len())
		})
		start := 0
		for _, end := range ends {
			names, start = append(names, joined.String()[start:end]), end
		}
		s.tracked[index] = names
	}
	if isDir {
		name += "/"
	}
	i := sort.SearchStrings(names, name)
	return i < len(names) && (names[i] == name || isDir && strings.HasPrefix(names[i], name))
}

// forgetRules has them read again.
func (s *side) forgetRules() {
	clear(s.rules)
	clear(s.tracked)
	s.rulesAge++
}

// decides returns the folder beneath which a file has a say in what is ignored, or "".
func decides(path string) string {
	dir, name := split(path)
	switch {
	case name == ".git", isNamed(name, ignoreFile):
		return dir
	case isNamed(name, "exclude") && strings.HasSuffix(fold(dir), "/info"):
		// A .git file may name any folder as its git directory.
		top, _, _ := strings.Cut(path, "/")
		return top
	}
	return ""
}

func (s *side) readFile(path string, limit int64) ([]byte, error) {
	dir, name := split(path)
	fd, err := s.openDir(dir)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return readWhole(fd, name, limit)
}
