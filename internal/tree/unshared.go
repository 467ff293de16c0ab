package tree

import "fmt"

// Summary is the same for the journals of a Mirror and its Copy if the host has taken all that
// the copy has sent from these folders.
func Summary(options Options) (string, error) {
	s := &side{folders: map[string]*folder{}}
	for _, f := range options.Folders {
		s.folders[f.Name] = &folder{Folder: f}
	}
	var err error
	if _, s.known, _, err = readJournal(options.Journal); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", s.summary()), nil
}

// Unshared measures the files of a copy that it has neither been sent nor has sent, ignored
// ones too. What it cannot look into counts as found.
func Unshared(options Options) (bytes int64, found bool, err error) {
	s := new(side)
	if err := s.openFolders(options, newScanner(nil)); err != nil {
		return 0, false, err
	}
	defer s.release()
	for _, f := range s.folders {
		f.Ignores = false
	}
	if s.journal, s.known, _, err = readJournal(options.Journal); err != nil {
		return 0, false, err
	}
	s.catchUp()
	for _, now := range s.differing {
		if now.holdsContent() {
			bytes, found = bytes+now.seen.size, true
		}
	}
	for _, why := range s.report.items[topicFailed] {
		found = found || why != errSpecial.Error()
	}
	return bytes, found, nil
}
