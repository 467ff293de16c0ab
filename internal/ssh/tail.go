package ssh

import (
	"strings"
	"sync"

	"github.com/creel/creel/internal/plaintext"
)

// tailSize holds ssh's longest complaint, which is about a changed host key.
const tailSize = 2 << 10

// tail keeps the end of what a remote host may write without limit.
type tail struct {
	mutex sync.Mutex
	kept  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.kept = append(t.kept, p[max(0, len(p)-tailSize):]...)
	t.kept = t.kept[max(0, len(t.kept)-tailSize):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	var lines []string
	for line := range strings.Lines(string(t.kept)) {
		// Where keys are not checked, every login "adds" one.
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "Warning: Permanently added") {
			lines = append(lines, plaintext.Line(line))
		}
	}
	return strings.Join(lines, "\n")
}
