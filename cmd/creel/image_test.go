package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

// newBuilder is a user who starts no sandbox, and so needs nothing cleaned up.
func newBuilder(t *testing.T) *user {
	t.Parallel()
	return &user{T: t, program: program, dir: t.TempDir(), state: filepath.Join(t.TempDir(), "state")}
}

// needBaseImages keeps a test from pulling what .ci/testbed would have made.
func needBaseImages(t *testing.T, kind string, images ...string) {
	testhost.EngineEnv(t, kind)
	if exec.Command(kind, append([]string{"image", "inspect"}, images...)...).Run() != nil {
		testhost.Lacks(t, "%s lacks one of %q, which `.ci/testbed up` makes", kind, images)
	}
}

// downloadFlags let a build reach Debian's archive from the testbed.
func downloadFlags(kind string) []string {
	flags := []string{"--network", "host"}
	if proxy := os.Getenv("CREEL_TEST_" + strings.ToUpper(kind) + "_PROXY"); proxy != "" {
		flags = append(flags, "--build-arg", "http_proxy="+proxy)
	}
	return flags
}

// scratchTag is removed when the test ends. The layers stay, for the next run to reuse.
func scratchTag(t *testing.T, kind string) string {
	tag := fmt.Sprintf("creel-test:built-%d", rand.Uint32())
	t.Cleanup(func() { _ = exec.Command(kind, "rmi", "--no-prune", tag).Run() }) // it may never have been made
	return tag
}

func forEachBuilder(t *testing.T, test func(u *user, kind string)) {
	t.Parallel()
	for _, kind := range []string{"docker", "podman"} {
		t.Run(kind, func(t *testing.T) {
			needBaseImages(t, kind, "debian:bookworm-slim", "creel-test:busybox")
			test(newBuilder(t), kind)
		})
	}
}

func TestImageBuildMakesTheDefaultImage(t *testing.T) {
	forEachBuilder(t, func(u *user, kind string) {
		tag := scratchTag(u.T, kind)
		build := append([]string{"image", "build", "default", "--tag", tag}, downloadFlags(kind)...)
		if output, err := exec.Command(kind, "tag", "creel-test:busybox", tag).CombinedOutput(); err != nil {
			u.Fatalf("%v: %s", err, output)
		}
		u.ok("config", "set", "agents.defaults.sandbox", fmt.Sprintf(`{backend: %q, docker: {image: %q}}`, kind, tag))
		first := u.creel(build...)
		if first.code != 0 {
			u.Fatalf("%+v", first)
		}
		testhost.Contains(u, first.stderr, "Building "+tag+" with "+kind, "apt-get install")
		testhost.Contains(u, first.stdout, "Built "+tag, "keep the old image", "creel sandbox recreate --all")

		inside := u.finish(exec.Command(kind, "run", "--rm", "--network=none", tag, "bash", "-ec",
			`id; for p in curl git jq python3 rg; do $p --version >/dev/null; done; test -s /etc/ssl/certs/ca-certificates.crt; type node || echo no node`))
		testhost.Contains(u, inside.stdout, "uid=1000(sandbox)", "no node")

		u.ok("config", "unset", "agents.defaults.sandbox")
		report := u.json(append(build, "--backend", kind, "--json")...)
		testhost.Contains(u, fmt.Sprint(report["images"]), "name:default", "tag:"+tag)
		testhost.Contains(u, fmt.Sprint(report["next"]), "sandbox.backend "+kind, "sandbox.docker.image "+tag)
	})
}

func TestImageBuildSaysWhyItFailed(t *testing.T) {
	forEachBuilder(t, func(u *user, kind string) {
		registry := httptest.NewServer(http.NotFoundHandler())
		defer registry.Close()
		build := []string{"image", "build", "default", "--backend", kind, "--tag", scratchTag(u.T, kind)}
		u.fails(1, "base image cannot be pulled", append(build, "--build-arg", "DEBIAN="+registry.Listener.Addr().String()+"/absent:1")...)
		u.fails(1, "cannot download packages", append(build, "--network", "none", "--no-cache")...)
		u.fails(1, "name is not valid", append(build, "--tag", "Not A Tag")...)

		down := u.command(build...)
		down.Env = append(down.Env, "DOCKER_HOST=unix://"+u.dir+"/s", "CONTAINER_HOST=unix://"+u.dir+"/s")
		testhost.Contains(u, u.finish(down).stderr, "the engine does not answer", "build again")
	})
}

func TestImageBuildRefuses(t *testing.T) {
	u := newBuilder(t)
	u.fails(1, "default, common, browser", "image", "build", "huge")
	u.fails(1, "use docker or podman", "image", "build", "default", "--backend", "native")

	// A sandbox could have written this.
	u.put("bin/docker", "#!/bin/sh\necho ran >"+u.dir+"/ran\n")
	build := u.command("image", "build", "default")
	build.Env = append(build.Env, "PATH="+u.dir+"/bin")
	testhost.Contains(t, u.finish(build).stderr, "no docker program", "--backend podman")
	testhost.Equal(t, u.get("ran"), "(missing)")
}
