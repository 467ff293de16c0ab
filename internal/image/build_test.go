package image

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

// emptyEngine has no image until one is built, and notes each build. The tests of
// cmd/creel use real engines, which they cannot rob of the default image.
func emptyEngine(t *testing.T) (e *engine.Engine, builds func() string) {
	dir := t.TempDir()
	e = &engine.Engine{Kind: engine.Docker, Program: filepath.Join(dir, "docker"), Env: map[string]string{"PATH": "/usr/bin:/bin", "DIR": dir}}
	testhost.Write(t, e.Program, `#!/bin/sh
cd "$DIR"
case $1 in
info) echo '{}' ;;
image) [ -e "$4" ] && echo "[{\"Id\": \"id of $4\"}]" || { echo "No such image: $4" >&2; exit 1; } ;;
build) echo "$*" >>builds; cat >"${3#--tag=}" ;;
esac
`)
	return e, func() string { return testhost.Read(filepath.Join(dir, "builds")) }
}

func TestCommonBuildsAMissingDefaultFirst(t *testing.T) {
	e, builds := emptyEngine(t)
	common, _ := Named("common")
	for _, want := range []int{2, 1} {
		built, err := Build(t.Context(), e, common, Options{Tag: "mine:1", Network: "host"}, io.Discard)
		if err != nil || len(built) != want {
			t.Fatalf("built %v: %v", built, err)
		}
		testhost.Equal(t, built[want-1], Built{Name: "common", Tag: "mine:1", ID: "id of mine:1"})
	}
	line := func(tag string) string { return "build --force-rm --tag=" + tag + " --network=host -\n" }
	testhost.Equal(t, builds(), line(Default)+line("mine:1")+line("mine:1"))
}

func TestRecipesAgreeWithTheirDockerfiles(t *testing.T) {
	for _, recipe := range recipes {
		text, err := dockerfiles.ReadFile(recipe.Name + ".Dockerfile")
		if err != nil {
			t.Fatal(err)
		}
		testhost.Equal(t, strings.Contains(string(text), "\nFROM "+Default+"\n"), recipe.onDefault)
		testhost.Equal(t, BuildCommand(engine.Podman, recipe.Tag), "creel image build "+recipe.Name+" --backend podman")
	}
	testhost.Equal(t, BuildCommand(engine.Docker, "debian:bookworm-slim"), "")
}

func TestFailuresNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		said string
		kind fault.Kind
		want string
	}{
		{"Step 2/6 : FROM debian\ntoomanyrequests: You have reached your pull rate limit", fault.Sandbox, "base image cannot be pulled: toomanyrequests"},
		{"ERROR: failed to solve: debian: failed to resolve source metadata for debian: i/o timeout", fault.Sandbox, "`docker load`"},
		{"\x1b[91mE: Failed to fetch InRelease\n\x1b[0mreturned a non-zero code: 100", fault.Sandbox, "download packages: E: Failed"},
		{"npm error code EAI_AGAIN", fault.Sandbox, "https_proxy"},
		{"E: Failed to fetch git.deb\nError writing to file - write (28: No space left on device)", fault.Limit, "docker system df"},
		{"Cannot connect to the Docker daemon", fault.Sandbox, "works; then build again"},
		{"first\nsomething new\n", fault.Sandbox, "a:1 was not built: something new"},
	} {
		err := failure(&engine.Engine{Kind: engine.Docker}, "a:1", c.said)
		testhost.Contains(t, err.Error(), c.want)
		testhost.Equal(t, errors.Is(err, c.kind), true)
	}
}
