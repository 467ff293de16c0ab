package testhost

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// engineVariables lead each engine's client to its engine.
var engineVariables = map[string][]string{
	"docker": {"PATH", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"},
	"podman": {"PATH", "CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF", "XDG_RUNTIME_DIR", "XDG_DATA_HOME"},
}

var engineChecks = map[string]func() error{
	"docker": sync.OnceValue(func() error { return checkEngine("docker") }),
	"podman": sync.OnceValue(func() error { return checkEngine("podman") }),
}

// EngineEnv returns the variables, PATH included, that reach "docker" or "podman".
// It calls Lacks unless that engine answers and holds the default image.
func EngineEnv(t testing.TB, kind string) map[string]string {
	t.Helper()
	check, ok := engineChecks[kind]
	if !ok {
		t.Fatalf("%q is no container engine", kind)
	}
	if err := check(); err != nil {
		Lacks(t, "%v\nFor engines to test with, run as root: .ci/testbed up; then: eval \"$(.ci/testbed env)\"", err)
	}
	return engineEnv(kind)
}

func engineEnv(kind string) map[string]string {
	env := map[string]string{}
	for _, name := range engineVariables[kind] {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}

// checkEngine asks as a test will: with those variables alone, and an empty home.
func checkEngine(kind string) error {
	const image = "openclaw-sandbox:bookworm-slim"
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, kind, "image", "inspect", "--format", "{{.Id}}", image)
	command.Env = []string{"HOME=/nonexistent"}
	for name, value := range engineEnv(kind) {
		command.Env = append(command.Env, name+"="+value)
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s with the image %s is not available: %w: %s", kind, image, err, strings.TrimSpace(string(output)))
	}
	return nil
}
