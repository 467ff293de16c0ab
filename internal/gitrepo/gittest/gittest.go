// Package gittest runs shell scripts with real git, apart from the user's own
// settings, for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// prelude gives scripts "repo DIR", which makes a repository with one commit.
const prelude = `repo() { git init -q "$1" && echo text >"$1/file" && git -C "$1" add file && git -C "$1" commit -qm first; }
`

// Host is a temporary folder with a home in it.
type Host struct {
	T    testing.TB
	Root string // real path; $ROOT in scripts
	Home string
}

// New returns a Host that is removed when the test ends.
func New(t testing.TB) *Host {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	h := &Host{T: t, Root: root, Home: root + "/home"}
	h.Run("mkdir home")
	return h
}

// Try runs a script in Root, stopping at the first failure, and returns its output.
func (h *Host) Try(script string) (string, error) {
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir = h.Root
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "ROOT=" + h.Root, "HOME=" + h.Home, "GIT_CEILING_DIRECTORIES=" + filepath.Dir(h.Root),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=init.defaultBranch", "GIT_CONFIG_VALUE_0=main",
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Run is Try for a script that must succeed.
func (h *Host) Run(script string) string {
	h.T.Helper()
	out, err := h.Try(script)
	if err != nil {
		h.T.Fatalf("%s\n%v: %s", script, err, out)
	}
	return out
}
