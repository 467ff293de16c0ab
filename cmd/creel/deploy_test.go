package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

// deployment is a copy of the source, from which the gateway is started in a container.
type deployment struct {
	*user
	source  string
	env     []string
	compose []string
}

func newDeployment(t *testing.T) *deployment {
	needBaseImages(t, "docker", "debian:bookworm-slim", "golang:1.26-bookworm", "docker:28-cli")
	d := &deployment{user: newBuilder(t), source: t.TempDir(), compose: []string{"docker", "compose"}}
	if exec.Command("docker", "compose", "version").Run() != nil {
		testhost.Need(t, "docker-compose")
		d.compose = []string{"docker-compose"}
	}
	d.dir = filepath.Join(d.dir, "my $project")
	d.env = append(os.Environ(), "HOME="+t.TempDir(), "SUDO_UID=", "SUDO_GID=", "OPENCLAW_SANDBOX=", "OPENCLAW_DOCKER_SOCKET=",
		fmt.Sprint("COMPOSE_PROJECT_NAME=creel-test-", rand.Uint32()))
	d.must(d.finish(exec.Command("sh", "-c",
		`cd ../.. && cp -R go.mod go.sum *.go cmd internal Dockerfile .dockerignore compose*.yaml scripts "$0"`, d.source)))
	return d
}

func (d *deployment) must(o outcome) string {
	d.Helper()
	if o.code != 0 {
		d.Fatalf("exit code %d\n%s\n%s", o.code, o.stdout, o.stderr)
	}
	return o.stdout
}

func (d *deployment) setUp(env ...string) outcome {
	command := exec.Command(filepath.Join(d.source, "scripts/docker-setup.sh"), downloadFlags("docker")...)
	command.Env = append(append(command.Env, d.env...), "CREEL_STATE_DIR="+d.state, "CREEL_WORKSPACE="+d.dir)
	command.Env = append(command.Env, env...)
	return d.finish(command)
}

// withCompose has none of the script's variables, as in a later shell.
func (d *deployment) withCompose(args ...string) outcome {
	command := exec.Command(d.compose[0], append(d.compose[1:], args...)...)
	command.Dir, command.Env = d.source, d.env
	return d.finish(command)
}

func (d *deployment) inGateway(args ...string) outcome {
	return d.withCompose(append([]string{"exec", "-T", "gateway"}, args...)...)
}

func TestGatewayInAContainer(t *testing.T) {
	d := newDeployment(t)
	image := "CREEL_IMAGE=" + scratchTag(t, "docker")
	t.Cleanup(func() { d.withCompose("down") })
	testhost.Write(t, filepath.Join(d.source, ".env"), "MINE=kept\n")

	// Without the socket there is no sandbox to be had, and nothing runs.
	testhost.Contains(t, d.must(d.setUp(image)), "OPENCLAW_SANDBOX=1")
	d.put("marker", "from the host\n")
	testhost.Contains(t, d.must(d.inGateway("sh", "-ec", "id -un; test $(id -u) != 0; git --version; test -x /usr/local/bin/creel-guest")), "creel\n")
	failsClosed := func() {
		t.Helper()
		d.must(d.inGateway("test", "!", "-e", "/var/run/docker.sock"))
		refused := d.inGateway("creel", "run", "--", "touch", "ran")
		testhost.Equal(t, refused.code, 125)
		testhost.Contains(t, refused.stderr, "Fix: ")
		testhost.Equal(t, d.get("ran"), "(missing)")
	}
	failsClosed()

	d.must(d.setUp(image, "OPENCLAW_SANDBOX=Yes"))
	t.Cleanup(func() { d.inGateway("creel", "sandbox", "recreate", "--all", "--force") })
	testhost.Equal(t, d.must(d.inGateway("creel", "run", "--", "cat", "marker")), "from the host\n")
	// Only the sandbox's image has ripgrep, and only the gateway has the socket.
	d.must(d.inGateway("creel", "run", "--", "sh", "-ec", "test ! -e /var/run/docker.sock; rg --version >made; echo kept >/tmp/note"))
	testhost.Contains(t, d.get("made"), "ripgrep")

	// The sandbox is a sibling, so it outlives the gateway's container.
	d.must(d.withCompose("down"))
	d.must(d.setUp(image, "OPENCLAW_SANDBOX=on"))
	testhost.Equal(t, d.must(d.inGateway("creel", "run", "--", "cat", "/tmp/note")), "kept\n")

	// The config still says "docker" when the socket is taken away.
	d.must(d.inGateway("creel", "sandbox", "recreate", "--all", "--force"))
	d.must(d.setUp(image, "OPENCLAW_SANDBOX=0"))
	failsClosed()
	testhost.Equal(t, strings.Count(testhost.Read(filepath.Join(d.source, ".env")), "MINE=kept\n"), 1)
}

func TestDockerSetupRefuses(t *testing.T) {
	d := newDeployment(t)
	refuses := func(want string, env ...string) {
		t.Helper()
		o := d.setUp(env...)
		testhost.Equal(t, o.code, 1)
		testhost.Contains(t, o.stderr, want, "Fix: ")
	}
	refuses("neither on nor off", "OPENCLAW_SANDBOX=ture")
	refuses("no socket at "+d.source+"/s", "OPENCLAW_SANDBOX=TRUE", "OPENCLAW_DOCKER_SOCKET="+d.source+"/s")
	refuses("no socket at "+d.source+"/t", "OPENCLAW_SANDBOX=1", "DOCKER_HOST=unix://"+d.source+"/t")
	refuses("does not answer", "DOCKER_HOST=unix://"+d.source+"/t")
	refuses("cannot mount", "CREEL_WORKSPACE="+d.dir+":ro")
	refuses("whole home directory", "HOME="+d.dir)
	testhost.Equal(t, testhost.Read(filepath.Join(d.source, ".env")), "(missing)")
}
