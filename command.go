package creel

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/policy"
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
	// Dir is a folder where the command runs. If it is empty, the command runs where the
	// caller is, if that is in the workspace, and otherwise at its top.
	Dir string            `json:"workdir,omitempty"`
	Env map[string]string `json:"env,omitempty"`
	// Timeout of 0 means tools.exec.timeoutSeconds if that is set, and else none.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Stdin opens the command's input for [Process.Write].
	Stdin bool `json:"stdin,omitempty"`
	// Terminal runs it in a terminal, whose output all goes to Stdout.
	Terminal *WindowSize `json:"terminal,omitempty"`
	// Host and Elevated are the exec tool's parameters of those names, except that to
	// name a host is to ask for elevation too.
	Host     string `json:"host,omitempty"`
	Elevated bool   `json:"elevated,omitempty"`

	// Stdout and Stderr get the output as it comes; nil discards it. A slow writer
	// holds the command back.
	Stdout, Stderr io.Writer `json:"-"`
}

// Exit is how a command ended.
type Exit struct {
	// Code is the exit code, or 128 plus the number of the signal that ended it.
	Code     int    `json:"exitCode"`
	Signal   string `json:"signal,omitempty"`
	TimedOut bool   `json:"timedOut,omitempty"`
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

// Start starts a command where policy puts it, waiting for any approval that it needs.
// Ending ctx ends the command and every process that it started.
func (s *Session) Start(ctx context.Context, command Command) (*Process, error) {
	r, err := s.admit("exec")
	if err != nil {
		return nil, err
	}
	if err := command.check(); err != nil {
		return nil, err
	}
	// A caller who names the host means what elevated means.
	var elevated *bool
	if command.Elevated || command.Host == config.HostGateway || command.Host == config.HostNode {
		elevated = new(true)
	}
	way, err := s.route(r, (&policy.Command{Argv: command.Args}).Text(), command.Host, elevated)
	if err != nil {
		return nil, err
	}
	if way.OnHost || approverOf(ctx).Resume != "" {
		return s.startOnHost(ctx, r, way, command)
	}
	for tries := 1; ; tries++ {
		if process, err := s.startInSandbox(ctx, r, command); !mayRepeat(err, tries) {
			return process, err
		}
	}
}

func (s *Session) startInSandbox(ctx context.Context, r *resolution, command Command) (*Process, error) {
	lease, err := s.runtime.sandboxes.Acquire(ctx, r.want)
	if err != nil {
		return nil, err
	}
	target := s.target(r, lease)
	env, err := target.Env(ctx, s.withTerminalEnv(command))
	if err != nil {
		lease.Release()
		return nil, err
	}
	start := s.startRequest(r, target, command)
	tool.SetEnvironment(&start, env)
	return s.runtime.attach(ctx, lease.Guest, start, command, func(job wire.Job, err error) []string {
		lease.Saw(job, err)
		return lease.Release()
	})
}

func (c *Command) check() error {
	switch {
	case len(c.Args) == 0 || c.Args[0] == "":
		return fault.Input.Errorf("the command is empty").WithFix("name a program to run")
	case c.Timeout < 0:
		return fault.Input.Errorf("the timeout %v is negative", c.Timeout).WithFix("give one such as 30s")
	}
	return tool.CheckCommand(append([]string{c.Dir}, c.Args...), c.Env)
}

func (s *Session) withTerminalEnv(command Command) map[string]string {
	env := map[string]string{}
	for _, name := range []string{"TERM", "COLORTERM", "NO_COLOR"} {
		if value := s.caller.Env[name]; value != "" && command.Terminal != nil {
			env[name] = value
		}
	}
	maps.Copy(env, command.Env)
	return env
}

// startRequest is the command as a request to a guest, short of its environment.
func (s *Session) startRequest(r *resolution, target *tool.Target, command Command) wire.Start {
	shown := target.OnHost || r.access.Value == backend.AccessReadWrite
	if here := hostpath.Real(s.caller.Dir); command.Dir == "" && shown && hostpath.Within(here, r.workspace.Value) {
		command.Dir, _ = filepath.Rel(r.workspace.Value, here) // both are absolute
		command.Dir = "./" + command.Dir
	}
	start := target.NewStart(strings.Join(command.Args, " "), command.Dir)
	start.Argv, start.Attached, start.Stdin, start.Terminal, start.Timeout = command.Args, true, command.Stdin, command.Terminal, command.Timeout
	if configured := r.agent.Tools.Exec.Timeout; command.Timeout == 0 && configured.Source.IsSet() {
		start.Timeout = configured.Value
	}
	return start
}

// attach returns once the job has started. ended is told how it ends, and returns notices.
func (r *Runtime) attach(ctx context.Context, guest *wire.Client, start wire.Start, command Command, ended func(wire.Job, error) []string) (*Process, error) {
	p := &Process{guest: guest, job: start.JobRef, done: make(chan struct{})}
	started := make(chan struct{})
	markStarted := sync.OnceFunc(func() { close(started) })
	go func() {
		defer close(p.done)
		writers := map[wire.Channel]io.Writer{wire.Stdout: command.Stdout, wire.Stderr: command.Stderr}
		job, _, err := wire.StartJob.Stream(ctx, guest, start, nil, func(channel wire.Channel, data []byte) {
			if markStarted(); writers[channel] != nil {
				_, _ = writers[channel].Write(data) // a caller whose writer fails can end ctx
			}
		})
		p.exit = Exit{Code: job.ExitCode, Signal: job.Signal, TimedOut: job.TimedOut, Notices: ended(job, err)}
		p.err = cmp.Or(r.explainLoss(err), tool.Survivors(job))
	}()
	select {
	case <-started:
	case <-p.done:
	}
	select {
	case <-started:
		return p, nil
	default:
		return nil, cmp.Or(p.err, errors.New("the guest ended the command without starting it"))
	}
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
		if _, _, err = wire.PipeToJob.Call(context.Background(), p.guest, wire.Feed{JobRef: p.job}, chunk); err == nil {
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
