package jobs

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

func TestNoWordOfBashIsTakenForAProgram(t *testing.T) {
	testhost.Need(t, "bash")
	words, err := exec.Command("bash", "-c", "compgen -b -k").Output()
	testhost.Equal(t, err, nil)
	for word := range strings.FieldsSeq(string(words)) {
		if plainWords(word+" -x", nil) != nil {
			t.Errorf("%q is bash's own", word)
		}
	}
	testhost.Equal(t, strings.Join(plainWords(" git  log --format=%h ", nil), "|"), "git|log|--format=%h")
}
