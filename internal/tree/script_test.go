package tree

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel/internal/gitrepo/gittest"
)

// scene is a pair whose trees are changed and examined by shell scripts.
type scene struct {
	*pair
	shell *gittest.Host
}

// newScene runs a script here. Nothing crosses before the first call.
func newScene(t *testing.T, script string) *scene {
	t.Parallel()
	s := &scene{newPair(t), gittest.New(t)}
	t.Cleanup(func() {
		s.close()
		s.in(s.dir, "chmod -R u+rwx .")
	})
	s.onHost(script)
	return s
}

func (s *scene) in(dir, script string) string {
	s.t.Helper()
	const prelude = `commit() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }`
	return strings.TrimSpace(s.shell.Run(fmt.Sprintf("%s; umask 022; cd '%s'\n%s", prelude, dir, script)))
}

func (s *scene) onHost(script string) string {
	s.t.Helper()
	return s.in(s.here, script)
}

// exec runs a script as a call's command, and returns the notices.
func (s *scene) exec(script string) string {
	s.t.Helper()
	return s.call(func() { s.in(s.there, script) })
}

// atOnce runs a script on each side during one call, and then lets the outcome cross.
func (s *scene) atOnce(here, there string) string {
	s.t.Helper()
	return s.call(func() {
		s.onHost(here)
		s.in(s.there, there)
	}) + s.sync()
}

// wantFiles compares the names of all but folders and git's files.
func (s *scene) wantFiles(root string, want ...string) {
	s.t.Helper()
	var got []string
	for path, n := range snapshot(root) {
		if !n.mode.IsDir() && classify("work/"+path).role == roleWork {
			got = append(got, path)
		}
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Fatalf("%s has %q, want %q", root, got, want)
	}
}

func wantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%q is not in %q", part, got)
		}
	}
}

func wantEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func skipAsRoot(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read everything")
	}
}
