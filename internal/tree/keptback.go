package tree

import (
	"errors"
	"maps"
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
		s.kept.paths = map[string]bool{}
		text, _ := os.ReadFile(s.kept.file) // there is none until it is needed
		for listed := range strings.SplitSeq(string(text), "\x00") {
			for _, f := range s.folders {
				if _, err := os.Lstat(listed); err == nil && hostpath.Within(listed, f.Path) {
					s.kept.paths[hostpath.Rebase(listed, f.Path, f.Name)] = true
				}
			}
		}
	}
	return s.kept.paths[path]
}

// keepBack lists what would no longer be ignored once the change has been made.
func (m *Mirror) keepBack(in *incoming) error {
	if m.drain(); m.acked < m.sent {
		maps.Copy(m.again, m.dirty)
		defer func(all bool) { m.rescan = m.rescan || all }(m.rescan)
	}
	m.catchUp()
	m.forgetRules()
	m.proposal = &proposal{in.path, in.content.kept}
	var exposed []byte
	for path, isDir := range m.staying {
		if f := m.folderOf(path); !m.judge(path, isDir).stays() {
			exposed = append(append(exposed, hostpath.Rebase(path, f.Name, f.Path)...), 0)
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
