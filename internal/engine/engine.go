// Package engine drives Docker and Podman through the user's own program, so that
// contexts and credential helpers work as they do in the user's shell.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/wire"
)

// The kinds of engine, which are the names of their programs too.
const (
	Docker = "docker"
	Podman = "podman"
)

// patience bounds a request to an engine that takes it and then says nothing. Rootless
// Podman may copy a whole image before its first container starts.
const patience = 5 * time.Minute

// What the errors of Output may hold.
var (
	ErrDown     = errors.New("the engine does not answer")
	ErrNotFound = errors.New("the engine has no such thing")
)

// Engine is one way to reach an engine.
type Engine struct {
	Kind    string            `json:"kind"`
	Program string            `json:"program"`
	Env     map[string]string `json:"env"`
}

// Find looks for the engine's program on the PATH of env. Folders of PATH that lie in an
// untrusted one are dropped, also for the helpers that the program starts: a sandbox
// could have put its own "docker" there.
func Find(kind string, env map[string]string, untrusted []string) (*Engine, error) {
	if program, path := hostpath.Program(kind, env["PATH"], untrusted); program != "" {
		e := &Engine{Kind: kind, Program: program, Env: maps.Clone(env)}
		if e.Env["PATH"] = path; kind == Docker {
			e.pinContext()
		}
		return e, nil
	}
	return nil, fault.Sandbox.Errorf("there is no %s program on PATH, outside the folders that a sandbox can write", kind).
		WithFix("install %s, or choose another sandbox.backend; `creel sandbox explain` shows the key that chose this one", kind)
}

// pinContext keeps a later `docker context use` from leading to another engine.
func (e *Engine) pinContext() {
	if e.Env["DOCKER_HOST"] != "" || e.Env["DOCKER_CONTEXT"] != "" {
		return
	}
	var config struct{ CurrentContext string }
	text, _ := os.ReadFile(filepath.Join(cmp.Or(e.Env["DOCKER_CONFIG"], e.Env["HOME"]+"/.docker"), "config.json"))
	_ = json.Unmarshal(text, &config) // Docker, too, does without one that it cannot read
	e.Env["DOCKER_CONTEXT"] = cmp.Or(config.CurrentContext, "default")
}

// ToStore returns the engine with only the variables that say where it is, and so no secret.
func (e *Engine) ToStore() *Engine {
	kept := strings.Fields(`PATH HOME USER TMPDIR SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR
		DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS DOCKER_TLS_VERIFY DOCKER_API_VERSION
		CONTAINER_HOST CONTAINER_CONNECTION CONTAINER_SSHKEY CONTAINERS_CONF CONTAINERS_CONF_OVERRIDE CONTAINERS_STORAGE_CONF
		CONTAINERS_REGISTRIES_CONF CONTAINERS_HELPER_BINARY_DIR STORAGE_DRIVER STORAGE_OPTS`)
	stored := &Engine{Kind: e.Kind, Program: e.Program, Env: maps.Clone(e.Env)}
	maps.DeleteFunc(stored.Env, func(name, _ string) bool { return !slices.Contains(kept, name) })
	return stored
}

// Key is the same for two values that lead to one engine in the same way.
func (e *Engine) Key() string {
	return strings.Join(append(wire.Environment(e.ToStore().Env), e.Program), "\x00")
}

// Address says where the engine is, for a message.
func (e *Engine) Address() string {
	if e.Kind == Podman {
		return cmp.Or(e.Env["CONTAINER_HOST"], e.Env["CONTAINER_CONNECTION"], "the default place")
	}
	return cmp.Or(e.Env["DOCKER_HOST"], "the context "+e.Env["DOCKER_CONTEXT"])
}

// Sockets lists the sockets that env names for an engine. Whoever reaches one has the machine.
func Sockets(env map[string]string) []string {
	var paths []string
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST"} {
		if path, found := strings.CutPrefix(env[name], "unix://"); found && filepath.IsAbs(path) {
			paths = append(paths, hostpath.Real(path))
		}
	}
	return paths
}

// Uninstalled reports whether the engine's program is gone.
func (e *Engine) Uninstalled() bool {
	_, err := os.Stat(e.Program)
	return os.IsNotExist(err)
}

// Command returns the engine's program with args, ready to start.
func (e *Engine) Command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, e.Program, args...)
	command.Env, command.Dir = wire.Environment(e.Env), "/"
	// Podman does the work itself, and must be left to clean up.
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 3 * time.Second
	return command
}

// Output runs the program and returns what it printed, even along with an error.
func (e *Engine) Output(ctx context.Context, args ...string) ([]byte, error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	command := e.Command(bounded, args...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	switch {
	case err == nil:
		return output, nil
	case ctx.Err() != nil:
		return output, context.Cause(ctx)
	case bounded.Err() != nil:
		return output, e.down("no answer came in " + patience.String())
	}
	return output, e.Failure(args[0], cmp.Or(stderr.String(), err.Error()))
}

type notFound string

func (n notFound) Error() string      { return string(n) }
func (notFound) Is(target error) bool { return target == ErrNotFound }

// Failure is the error for a subcommand that failed with these words. Both programs exit
// with the same code for every cause, so only the words tell.
func (e *Engine) Failure(subcommand, said string) *fault.Error {
	said, _, _ = strings.Cut(said, "Run 'docker "+subcommand+" --help'")
	said, _, _ = strings.Cut(said, "See 'docker "+subcommand+" --help'")
	said = strings.TrimSpace(said[max(0, len(said)-4<<10):])
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(said), phrase) })
	}
	cause := errors.New(said)
	switch {
	case says("permission denied while trying to connect"):
		return e.down(said).WithFix("let this user reach the engine's socket, as by `sudo usermod -aG docker $USER` and a new login; then run `creel gateway restart`")
	case says("cannot connect to the docker daemon", "failed to connect to the docker api", "error during connect", "cannot connect to podman", "unable to connect to podman"):
		return e.down(said)
	case says("no such container", "no such object", "no such image", "image not known", "no such network", "network not found", "no container with"):
		cause = notFound(said)
	}
	return fault.Sandbox.Errorf("%s %s failed: %w", e.Kind, subcommand, cause).WithFix("mend what it names; `creel doctor` checks the engine and the image")
}

func (e *Engine) down(said string) *fault.Error {
	return fault.Sandbox.Errorf("%w (%s, at %s): %s", ErrDown, e.Kind, e.Address(), said).
		WithFix("start it, and see that `%s info` works; the next call then gets a sandbox", e.Kind)
}
