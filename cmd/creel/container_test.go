package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel/internal/testhost"
)

func newEngineUser(t *testing.T, kind string) *user {
	testhost.EngineEnv(t, kind)
	u := newUser(t)
	u.ok("config", "set", "agents.defaults.sandbox.backend", kind)
	return u
}

func TestProgramAloneFindsAGuestHoweverItWasBuilt(t *testing.T) {
	for name, built := range map[string]string{"compiled from its source": program, "itself": staticProgram} {
		t.Run(name, func(t *testing.T) {
			u := newEngineUser(t, "docker")
			u.program = built
			testhost.Equal(t, u.ok("run", "cat", "README"), "hello\n")
			testhost.Contains(t, u.ok("sandbox", "list"), "idle", "docker", "openclaw-sandbox:bookworm-slim")
		})
	}
}

func TestDoctorChecksEachAgentsEngineAndImage(t *testing.T) {
	u := newEngineUser(t, "podman")
	u.program = staticProgram
	testhost.Contains(t, u.ok("doctor"), "the podman backend works here", "has the image openclaw-sandbox", "sees the workspace", "it has landlock", "apparmor",
		"cannot make user and network namespaces", "seccompProfile")
	testhost.Write(t, filepath.Join(u.state, "open.json"), `{"defaultAction": "SCMP_ACT_ALLOW"}`)
	u.ok("config", "set", "agents.entries", `{main: {}, nested: {sandbox: {docker: {seccompProfile: "open.json", user: "1000"}}}, other: {sandbox: {docker: {image: "creel-test:missing"}}}}`)
	u.fails(1, "agent other: podman has no image creel-test:missing", "doctor")
	testhost.Contains(t, u.creel("doctor").stdout, "agent nested: programs inside can make user and network namespaces")
	testhost.Contains(t, u.ok("sandbox", "list"), "no sandboxes")
}

func TestWorkspaceThatTheEngineHasElsewhereIsRefusedWithBothPaths(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give Creel mounts of its own")
	}
	testhost.Need(t, "unshare")
	u := newEngineUser(t, "docker")
	u.ok("gateway", "stop")
	inner := filepath.Join(filepath.Dir(u.dir), "inner")
	testhost.Equal(t, os.Mkdir(inner, 0o755), nil)
	for _, command := range []string{"run cat README", "doctor"} {
		inside := exec.Command("unshare", "--mount", "sh", "-c", fmt.Sprintf(`mount --bind . "$1" && cd "$1" && "$0" %s; "$0" gateway stop`, command), staticProgram, inner)
		inside.Dir, inside.Env = u.dir, u.command().Env
		o := u.finish(inside)
		// The path outside is the one on its own file system, which may be mounted anywhere.
		testhost.Contains(t, o.stdout+o.stderr, "does not see Creel's files", inner+" here is /", filepath.Base(filepath.Dir(u.dir))+"/project outside")
		testhost.Equal(t, strings.Contains(o.stdout, "hello"), false)
	}
}
