package jobs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/guest/files"
	"github.com/creel/creel/internal/wire"
)

// spawn starts the command in a session of its own.
func (t *Table) spawn(start wire.Start) (*job, error) {
	dir, err := workdir(start)
	if err != nil {
		return nil, err
	}
	shell := findShell()
	env := slices.Concat(start.Env, []string{"PWD=" + dir})
	if variable(env, "SHELL") == "" {
		env = append(env, "SHELL="+shell)
	}
	streams, err := openStreams(start)
	if err != nil {
		return nil, startError(err)
	}
	defer streams.closeChildEnds()
	attributes := &syscall.ProcAttr{
		Dir: dir, Env: env, Files: streams.child[:],
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: start.Terminal != nil},
	}
	j := &job{
		table: t, start: start, dir: dir, streams: streams, began: time.Now(),
		log:    &outputLog{dir: start.Home},
		exited: make(chan unix.WaitStatus, 1), done: make(chan struct{}),
	}

	// The lock keeps the tag for this child, and the reaper from seeing it first.
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.leaders) >= maxRunning {
		err = fault.Limit.Errorf("%d commands are running in this sandbox, which is the limit", maxRunning).
			WithFix(`end some: process with action "list", then "kill"`)
	} else if j.tag, err = t.tags.next(); err == nil {
		j.pid, err = launch(start, attributes, shell)
	}
	if err != nil {
		streams.close()
		return nil, startError(err)
	}
	t.jobs[start.ID], t.leaders[j.pid] = j, j
	if start.Resident {
		t.resident = j.tag
	}
	if t.idle == nil {
		t.idle = make(chan struct{})
	}
	return j, nil
}

func launch(start wire.Start, attributes *syscall.ProcAttr, shell string) (int, error) {
	if len(start.Argv) > 0 {
		return forkExec(start.Argv, attributes, shell)
	}
	if words := plainWords(start.Command, attributes.Env); words != nil && shell != plainShell {
		// For a builtin, bash would not have run whatever else has that name.
		if program := lookPath(words[0], attributes); program != "" && (!slices.Contains(bashWords, words[0]) || isSystems(program)) {
			asBash := *attributes
			asBash.Env = append(slices.Clip(attributes.Env), "SHLVL=0", "_="+program)
			if pid, err := syscall.ForkExec(program, words, &asBash); err == nil {
				return pid, nil
			}
		}
	}
	return forkExec([]string{shell, "-c", "--", start.Command}, attributes, shell)
}

func isSystems(program string) bool {
	return filepath.Dir(program) == "/usr/bin" || filepath.Dir(program) == "/bin"
}

// forkExec starts argv directly if it can. If not, the shell tries, so that a
// script with no #! line runs and a missing program gives the usual words and
// exit code.
func forkExec(argv []string, attributes *syscall.ProcAttr, shell string) (int, error) {
	if program := lookPath(argv[0], attributes); program != "" {
		pid, err := syscall.ForkExec(program, argv, attributes)
		if !errors.Is(err, unix.ENOEXEC) && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
			return pid, err
		}
	}
	line := `exec -- "$@"`
	if shell == plainShell {
		line = `exec "$@"` // dash would take "--" for the program
	}
	return syscall.ForkExec(shell, append([]string{shell, "-c", line, "creel"}, argv...), attributes)
}

func lookPath(name string, attributes *syscall.ProcAttr) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, dir := range filepath.SplitList(variable(attributes.Env, "PATH")) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(attributes.Dir, dir)
		}
		if program := filepath.Join(dir, name); unix.Access(program, unix.X_OK) == nil {
			return program
		}
	}
	return ""
}

func variable(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

const plainShell = "/bin/sh"

func findShell() string {
	for _, shell := range []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"} {
		if unix.Access(shell, unix.X_OK) == nil {
			return shell
		}
	}
	return plainShell
}

func workdir(start wire.Start) (string, error) {
	dir := start.Workdir
	var err error
	if start.Dir != "" {
		if dir, err = files.Resolve(start.Paths, start.Dir); err != nil {
			return "", err
		}
	}
	if err = unix.Access(dir+"/.", unix.X_OK); err != nil {
		return "", fault.Input.Errorf("cannot use %s as the working directory: %w", dir, err).
			WithFix("name a folder that exists there, or leave workdir out for %s", start.Workdir)
	}
	return dir, nil
}

func startError(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && os.IsNotExist(err) {
		return fault.Sandbox.Errorf("the sandbox has no %s", pathError.Path).WithFix("run `creel sandbox recreate`")
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		return fault.Sandbox.Errorf("the sandbox has no %s that can be run", plainShell).WithFix("use an image with a shell, and no bind that covers it or its libraries")
	case errors.Is(err, unix.E2BIG):
		return fault.Limit.Errorf("the command or its environment is too long for the kernel (128 KiB for each argument)").
			WithFix("put it in a file with the write tool, and run the file")
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM), errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENOSPC):
		return fault.Limit.Errorf("the sandbox has no room for another process: %w", err).
			WithFix(`end some (process with action "list", then "kill"), or raise sandbox.docker.pidsLimit or memory`)
	}
	return err
}
