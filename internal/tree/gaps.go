package tree

import (
	"errors"

	"github.com/creel/creel/internal/hostpath"
)

var errGap = errors.New("it waits for another of git's files")

// gaps are the files of git that failed to cross. What may depend on one must not cross either:
// a branch without its objects, or a deleted branch without packed-refs, is a damaged repository.
type gaps map[string]gitPath

func (g gaps) add(path string, k kind) {
	if git := classify(path); k == regular && git.role >= roleObject && git.role != roleState {
		g[path] = git
	}
}

func (g gaps) holdUp(path string, k kind) bool {
	if len(g) == 0 {
		return false
	}
	role := classify(path).role
	for other, gap := range g {
		follows := k == absent && role >= roleObject || role.pointsToObjects() && role > gap.role
		if follows && other != path && hostpath.Within(path, gap.dir) {
			return true
		}
	}
	return false
}
