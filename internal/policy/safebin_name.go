package policy

import (
	"path/filepath"

	"github.com/creel/creel/internal/shell"
)

// RunsCode reports whether a program of this name can never be a safe bin.
func RunsCode(name string) bool {
	programs := shell.Words([]string{name}, shell.Start{Dir: "/"}).Programs
	return len(programs) > 0 && runsCode(programs[0])
}

// HasBuiltinProfile reports whether a safe bin of this name works with no profile in the config.
func HasBuiltinProfile(name string) bool {
	_, ok := builtinProfile(name)
	return ok
}

func runsCode(p *shell.Program) bool { return p.Family != "" || filepath.Base(p.Name) == "jq" }
