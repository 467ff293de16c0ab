package tool

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

const execDescription = "Run a shell command (bash) in the sandbox. Each call starts a new shell in the workspace; files, /tmp and the home folder persist between calls. " +
	"A command still running after yieldMs goes on in the background and returns a sessionId for the process tool. " +
	"Start servers with background: true. Input is empty unless background or pty is set. " +
	"A command that leaves the sandbox may need a person's approval: its status is then approval-pending, and process follows it to its result."

// Exec is a call of the exec tool.
type Exec struct {
	Command        string            `json:"command" need:"1" doc:"The shell command."`
	Title          string            `json:"title" doc:"A short name for the command in the list of sessions."`
	Workdir        string            `json:"workdir" doc:"The folder to run in; the workspace by default."`
	Env            map[string]string `json:"env" doc:"Variables to add for this command."`
	YieldMs        *float64          `json:"yieldMs" min:"0" doc:"Milliseconds to wait before leaving it in the background; 10000 by default."`
	Background     bool              `json:"background" doc:"Return at once, keeping the command's input open."`
	TimeoutSeconds *float64          `json:"timeoutSeconds" min:"0" doc:"Seconds after which it is killed, also in the background; 1800 by default, 0 for never."`
	PTY            bool              `json:"pty" doc:"Run in a terminal, for interactive programs."`
	Host           string            `json:"host" enum:"auto sandbox gateway node" doc:"Where to run; the sandbox unless policy says otherwise."`
	Node           string            `json:"node" doc:"Which node, when host is node."`
	Ask            string            `json:"ask" enum:"off on-miss always" doc:"When a person must approve a command on a host."`
	Elevated       *bool             `json:"elevated" doc:"Ask to run on the user's real machine, outside the sandbox; only when the sandbox cannot do the job."`
}

// The size of a terminal that no person is looking at.
const terminalRows, terminalColumns = 30, 120

func (e *Exec) check() error {
	if strings.TrimSpace(e.Command) == "" {
		return fault.Input.Errorf("the command is empty").WithFix(`give a shell command, such as "ls -la"`)
	}
	return CheckCommand([]string{e.Command, e.Workdir}, e.Env)
}

// CheckCommand refuses words and variables that the kernel cannot pass to a program.
func CheckCommand(words []string, env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.Contains(name, "=") {
			return fault.Input.Errorf("%q cannot name a variable", name).WithFix("use a name that is not empty and has no =")
		}
		words = append(slices.Clip(words), name, value)
	}
	for _, word := range words {
		if strings.Contains(word, "\x00") {
			return fault.Input.Errorf("%.60q holds a NUL character, which cannot be passed to a program", word).
				WithFix(`leave it out; in a shell, printf '\0' makes one`)
		}
	}
	return nil
}

// Run implements Call.
func (e *Exec) Run(ctx context.Context, target *Target) (*Result, error) {
	start := e.Start(target)
	env, err := target.Env(ctx, e.Env)
	if err != nil {
		return nil, err
	}
	SetEnvironment(&start, env)
	return RunJob(ctx, target, start)
}

// Start returns the call as a request to a guest, short of its environment.
func (e *Exec) Start(target *Target) wire.Start {
	settings := target.Tools.Exec
	start := target.NewStart(cmp.Or(e.Title, e.Command), e.Workdir)
	if start.Command = e.Command; e.PTY {
		start.Terminal = &wire.WindowSize{Rows: terminalRows, Columns: terminalColumns}
	}
	start.Timeout = duration(e.TimeoutSeconds, time.Second, settings.Timeout.Value)
	switch {
	case !target.CanPoll: // nobody could collect the result
	case e.Background:
		start.Yield, start.Stdin = 0, true
	default:
		start.Yield = duration(e.YieldMs, time.Millisecond, settings.Yield.Value)
	}
	return start
}

// RunJob starts a job, and answers when it ends or yields.
func RunJob(ctx context.Context, target *Target, start wire.Start) (*Result, error) {
	job, output, err := wire.StartJob.Call(ctx, target.Guest, start, nil)
	if target.Saw(job, err); err != nil {
		return nil, err
	}
	return jobResult(job, excerpt(job, output), target), nil
}

// NewStart returns a request, short of its command, that waits for the job's end.
func (t *Target) NewStart(label, dir string) wire.Start {
	return wire.Start{
		JobRef: wire.JobRef{ID: strings.ToLower(rand.Text()[:8]), Owner: t.Owner},
		Paths:  t.Paths, Label: fmt.Sprintf("%.200s", label), Dir: dir,
		Yield: -1, Retain: t.Tools.Exec.Retention.Value,
	}
}

// SetEnvironment gives a job its variables, and a terminal a type if it has none.
func SetEnvironment(start *wire.Start, env map[string]string) {
	start.Env = wire.Environment(env)
	if _, given := env["TERM"]; start.Terminal != nil && !given {
		start.Env = append(start.Env, "TERM=xterm-256color")
	}
}

// duration converts a parameter, and keeps a huge one from wrapping round.
func duration(count *float64, unit, otherwise time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	if count == nil {
		return otherwise
	}
	return time.Duration(math.Ceil(min(*count*float64(unit), float64(century))))
}
