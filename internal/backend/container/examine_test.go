package container

import (
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

func TestAppArmorIsNamedOnlyWhereItRestrictsNamespaces(t *testing.T) {
	for sysctl, named := range map[string]bool{"1\n": true, "0\n": false, "": false} {
		fix := adviseOnNesting(func(string) ([]byte, error) { return []byte(sysctl), nil })
		testhost.Contains(t, fix, "seccompProfile")
		testhost.Equal(t, strings.Contains(fix, "apparmorProfile"), named)
	}
}
