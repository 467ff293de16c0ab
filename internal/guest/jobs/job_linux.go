package jobs

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/wire"
)

// job is one command and every process that it starts.
type job struct {
	table   *Table
	start   wire.Start
	dir     string
	pid     int
	tag     uint64
	began   time.Time
	streams *streams
	log     *outputLog
	modes   terminalModes

	exited   chan unix.WaitStatus // from the reaper
	done     chan struct{}        // closed once the fields below are set
	status   unix.WaitStatus
	duration time.Duration

	kept, timedOut, killed, killFailed, signalled atomic.Bool
	killing                                       sync.Mutex // held while the tree is being ended
	feeding                                       sync.Mutex
}

// supervise copies the job's output to sinks, enforces its timeout, and closes
// done when the command has exited and its output so far has been copied.
func (j *job) supervise(sinks ...io.Writer) {
	var caughtUp sync.WaitGroup
	for i, output := range j.streams.outputs {
		caughtUp.Add(1)
		go pump(output, sinks[i], caughtUp.Done)
	}
	if j.start.Timeout > 0 {
		defer time.AfterFunc(j.start.Timeout, func() { j.kill(&j.timedOut) }).Stop()
	}
	j.status = <-j.exited
	j.duration = time.Since(j.began)
	j.streams.interrupt()
	caughtUp.Wait()
	if j.start.Stdin && j.start.Terminal == nil {
		j.streams.input.Close()
	}
	// A kill is confirmed only when all of the tree is gone, not just its root.
	j.killing.Lock()
	defer j.killing.Unlock()
	close(j.done)
}

// kill ends the job's processes, noting why if the command itself is among them.
func (j *job) kill(reason *atomic.Bool) {
	j.killing.Lock()
	defer j.killing.Unlock()
	if j.leaderAlive() {
		reason.Store(true)
	} else if reason == &j.timedOut {
		return
	}
	j.table.killTree(j.tag)
	j.killFailed.Store(j.leaderAlive())
}

// signal goes to the command's process group, as a terminal's would.
func (j *job) signal(signal unix.Signal) {
	if j.leaderAlive() {
		j.signalled.Store(true)
		_ = unix.Kill(-j.pid, signal) // it may have just ended
	}
}

func (j *job) leaderAlive() bool {
	j.table.mu.Lock()
	defer j.table.mu.Unlock()
	return j.table.leaders[j.pid] == j
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job) state() wire.Job {
	state := wire.Job{
		ID: j.start.ID, Label: j.start.Label, PID: j.pid, Dir: j.dir,
		StartedAt: j.began.UnixMilli(), Duration: time.Since(j.began),
		Terminal: j.start.Terminal != nil, Running: !j.ended(), Kept: j.kept.Load(),
		SandboxBusy: j.table.Busy(),
	}
	// Until the kill is over, the job is simply still running.
	if !state.Running || j.killFailed.Load() {
		state.TimedOut, state.Killed = j.timedOut.Load(), j.killed.Load()
	}
	if state.Running {
		return state
	}
	state.Duration, state.ExitCode = j.duration, j.status.ExitStatus()
	if j.status.Signaled() {
		state.ExitCode, state.Signal = 128+int(j.status.Signal()), unix.SignalName(j.status.Signal())
	}
	if state.SandboxBusy {
		state.Left = len(j.table.members(j.tag, false))
	}
	return state
}

// report returns the job's state and puts its unseen output in the reply.
func (j *job) report(exchange *wire.Exchange) wire.Job {
	state := j.state()
	exchange.ReplyBody, state.CutAt, state.Omitted = j.log.excerpt(!state.Running)
	return state
}
