// Package spelling finds the name that was probably meant.
package spelling

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name most like word, and whether it is so close that word
// is surely a slip for it.
func Nearest(word string, names []string) (best string, near bool) {
	const longest = 64 // no name is longer, and the distance is quadratic
	word = Squash(word[:min(len(word), longest)])
	least := -1
	for _, name := range names {
		plain := Squash(name)
		distance := levenshtein.ComputeDistance(word, plain)
		slip := distance <= 1 || distance == 2 && len(word) >= 4 && len(plain) >= 4 && word[0] == plain[0]
		if common := min(len(word), len(plain)); common >= 3 {
			// timeout is nearer to timeoutSeconds, and file_path to path, than to any other name.
			distance = min(distance, 2+levenshtein.ComputeDistance(word[:common], plain[:common]))
			if strings.HasSuffix(word, plain) {
				distance = min(distance, 2)
			}
		}
		if least < 0 || distance < least || distance == least && slip && !near {
			best, near, least = name, slip, distance
		}
	}
	return best, near
}

// Squash makes workspace_access, workspace-access and workspaceAccess one word.
func Squash(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(strings.TrimSpace(name)))
}

// Advice is the fix for a word that is none of the valid ones.
func Advice(word string, valid []string) string {
	best, _ := Nearest(word, valid)
	return fmt.Sprintf("the nearest valid one is %q; use one of: %s", best, strings.Join(valid, ", "))
}
