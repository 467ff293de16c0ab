package tree

import (
	"errors"
	"os"
	"strings"

	"github.com/creel/creel/internal/hostpath"
)

// keptBackList has the files of the host that git ignored until a sandbox changed that. Without
// it, a sandbox could fetch .env by taking it out of .gitignore, or by adding its name to the index.
type keptBackList struct {
	file string
	// paths is nil while it has to be read. It is read after any ignore file, since another
	// mirror adds to it before it changes one.
	paths map[string]bool
}

func (s *side) isKeptBack(path string) bool {
	if s.kept.file == "" {
		return false
	}
	if s.kept.paths == nil {
		text, err := os.ReadFile(s.kept.file)
		if err != nil && !isMissing(err) {
			s.report.add(topicFailed, s.folderOf(path).Name, "the list of files that are kept back cannot be read: "+cause(err))
			return true
		}
		s.kept.paths = map[string]bool{}
		for listed := range strings.SplitSeq(string(text), "\x00") {
			for _, f := range s.folders {
				if hostpath.Within(listed, f.Path) {
					s.kept.paths[hostpath.Rebase(listed, f.Path, f.Name)] = true
				}
			}
		}
	}
	if !s.kept.paths[path] {
		return false
	}
	// Asked each time, since an editor takes a file away for a moment to save it.
	_, err := os.Lstat(s.folderOf(path).realPath(path))
	return !isMissing(err)
}

func (f *folder) realPath(path string) string { return hostpath.Rebase(path, f.Name, f.Path) }

// keepBack lists what would no longer be ignored once the change has been made.
func (m *Mirror) keepBack(in *incoming) error {
	m.catchUpDuring(in)
	m.forgetRules()
	m.proposal = &proposal{in.path, in.content.kept}
	var exposed []byte
	for path, isDir := range m.staying {
		if !m.judge(path, isDir).stays() && m.isOfKind(path, isDir) {
			exposed = append(append(exposed, m.folderOf(path).realPath(path)...), 0)
			m.report.add(topicKeptBack, path, "")
		}
	}
	m.proposal = nil
	if m.forgetRules(); len(exposed) == 0 {
		return nil
	}
	file, err := os.OpenFile(m.kept.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The first NUL ends whatever a full disk has cut short.
	_, err = file.Write(append([]byte{0}, exposed...))
	return errors.Join(err, file.Sync(), file.Close())
}
