package creel

import (
	"context"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/tool"
	"github.com/creel/creel/internal/wire"
)

// WindowSize is the size of a terminal in characters.
type WindowSize = wire.WindowSize

// Command is a program to run with its streams attached. Policy treats it as a call
// of the exec tool.
type Command struct {
	// Args are the program and its arguments. No shell reads them.
	Args wire.Strings `json:"args"`
	// Dir is a folder in the sandbox. If it is empty, the command runs where the
	// caller is, if that is in the workspace, and otherwise at its top.
	Dir string            `json:"workdir,omitempty"`
	Env map[string]string `json:"env,omitempty"`
	// Timeout of 0 means tools.exec.timeoutSeconds if that is set, and else none.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Stdin opens the command's input for [Process.Write].
	Stdin bool `json:"stdin,omitempty"`
	// Terminal runs it in a terminal, whose output all goes to Stdout.
	Terminal *WindowSize `json:"terminal,omitempty"`
	// Host and Elevated are the exec tool's parameters of those names.
	Host     string `json:"host,omitempty"`
	Elevated bool   `json:"elevated,omitempty"`

	// Stdout and Stderr get the output as it comes; nil discards it. A slow writer
	// holds the command back.
	Stdout, Stderr io.Writer `json:"-"`
}

// Exit is how a command ended.
type Exit struct {
	// Code is the exit code, or 128 plus the number of the signal that ended it.
	Code     int  `json:"exitCode"`
	TimedOut bool `json:"timedOut,omitempty"`
	// Notices are what Creel has to tell the user, such as a change that it undid.
	Notices []string `json:"notices,omitempty"`
}

// Process is a running [Command].
type Process struct {
	guest *wire.Client
	job   wire.JobRef
	done  chan struct{}
	exit  Exit
	err   error
}

// Start starts a command in the session's sandbox. Ending ctx ends the command and
// every process that it started.
func (s *Session) Start(ctx context.Context, command Command) (*Process, error) {
	r, err := s.admitCommand(command)
	if err != nil {
		return nil, err
	}
	lease, err := s.runtime.sandboxes.Acquire(ctx, r.want)
	if err != nil {
		return nil, err
	}
	start, err := s.startRequest(ctx, r, s.target(r, lease), command)
	if err != nil {
		lease.Release()
		return nil, err
	}
	p := &Process{guest: lease.Guest, job: start.JobRef, done: make(chan struct{})}
	started := make(chan struct{}, 1)
	go func() {
		defer close(p.done)
		writers := map[wire.Channel]io.Writer{wire.Stdout: command.Stdout, wire.Stderr: command.Stderr}
		var job wire.Job
		job, _, p.err = wire.StartJob.Stream(ctx, p.guest, start, nil, func(channel wire.Channel, data []byte) {
			if channel == wire.Started && len(started) == 0 {
				started <- struct{}{}
			} else if w := writers[channel]; w != nil {
				_, _ = w.Write(data) // a caller whose writer fails can end ctx
			}
		})
		lease.Saw(job, p.err)
		p.exit = Exit{Code: job.ExitCode, TimedOut: job.TimedOut, Notices: lease.Release()}
		if p.err == nil {
			p.err = tool.Survivors(job)
		}
	}()
	select {
	case <-started:
	case <-p.done:
		if len(started) == 0 && p.err != nil {
			return nil, p.err
		}
	}
	return p, nil
}

func (s *Session) admitCommand(command Command) (*resolution, error) {
	r, err := s.admit("exec")
	switch {
	case err != nil:
		return nil, err
	case len(command.Args) == 0 || command.Args[0] == "":
		return nil, fault.Input.Errorf("the command is empty").WithFix("name a program to run")
	case command.Timeout < 0:
		return nil, fault.Input.Errorf("the timeout %v is negative", command.Timeout).WithFix("give one such as 30s")
	}
	if err := tool.CheckCommand(command.Args, command.Env); err != nil {
		return nil, err
	}
	return r, r.checkHost(command.Host, command.Elevated)
}

func (s *Session) startRequest(ctx context.Context, r *resolution, target *tool.Target, command Command) (wire.Start, error) {
	if here := hostpath.Real(s.caller.Dir); command.Dir == "" && r.access.Value == backend.AccessReadWrite && hostpath.Within(here, r.workspace.Value) {
		command.Dir, _ = filepath.Rel(r.workspace.Value, here) // both are absolute
		command.Dir = "./" + command.Dir
	}
	env := map[string]string{}
	for _, name := range []string{"TERM", "COLORTERM", "NO_COLOR"} {
		if value := s.caller.Env[name]; value != "" && command.Terminal != nil {
			env[name] = value
		}
	}
	maps.Copy(env, command.Env)
	start, err := target.NewStart(ctx, strings.Join(command.Args, " "), command.Dir, env, command.Terminal != nil)
	start.Argv, start.Attached, start.Stdin, start.Terminal, start.Timeout = command.Args, true, command.Stdin, command.Terminal, command.Timeout
	if configured := r.agent.Tools.Exec.Timeout; command.Timeout == 0 && configured.Source.IsSet() {
		start.Timeout = configured.Value
	}
	return start, err
}

// Wait returns once the command has ended and its output has been written. An exit
// code other than 0 is not an error.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.err
}

// Write sends input, waiting while the command does not read it.
func (p *Process) Write(data []byte) (n int, err error) {
	for n < len(data) && err == nil {
		chunk := data[n:min(len(data), n+wire.MaxEventBytes)]
		if _, _, err = wire.FeedJob.Call(context.Background(), p.guest, wire.Feed{JobRef: p.job}, chunk); err == nil {
			n += len(chunk)
		}
	}
	return n, err
}

// CloseInput ends the command's input.
func (p *Process) CloseInput() error {
	_, _, err := wire.FeedJob.Call(context.Background(), p.guest, wire.Feed{JobRef: p.job, EOF: true}, nil)
	return err
}

// Signal sends a signal, named as "SIGINT", to the command's process group.
func (p *Process) Signal(name string) error { return p.signal(wire.Signal{JobRef: p.job, Name: name}) }

// Resize changes the size of the command's terminal.
func (p *Process) Resize(size WindowSize) error {
	return p.signal(wire.Signal{JobRef: p.job, Resize: &size})
}

func (p *Process) signal(request wire.Signal) error {
	_, _, err := wire.SignalJob.Call(context.Background(), p.guest, request, nil)
	return err
}
