package openshell

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"

	"github.com/creel/creel/internal/fault"
)

const maxName = 19

var validName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// Name derives a valid sandbox name from any key. It holds 65 bits of the key's hash.
func Name(key string) string {
	sum := sha256.Sum256([]byte(key))
	return ("creel-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])))[:maxName]
}

// checkName refuses what the program would take for a flag, or for the sandbox last used.
func checkName(name string) error {
	if len(name) > maxName || !validName.MatchString(name) {
		return fault.Input.Errorf("%q is not the name of an OpenShell sandbox", name).
			WithFix("use at most %d of a-z and 0-9, with single hyphens between them", maxName)
	}
	return nil
}
