package tool

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

const (
	statusCompleted = "completed"
	statusRunning   = "running"
	statusFailed    = "failed"
	statusDenied    = "denied"
	statusPending   = "approval-pending"
)

// excerpt is a reply's output, with the place marked where some was left out.
func excerpt(job wire.Job, output []byte) string {
	if job.Omitted == 0 {
		return string(output)
	}
	cut := min(max(job.CutAt, 0), len(output))
	return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", output[:cut], job.Omitted, output[cut:])
}

func jobDetails(job wire.Job) map[string]any {
	details := map[string]any{
		"status": statusCompleted, "exitCode": job.ExitCode, "durationMs": job.Duration.Milliseconds(),
		"cwd": job.Dir, "timedOut": job.TimedOut, "truncated": job.Omitted > 0,
	}
	switch {
	case job.Running:
		details["status"], details["exitCode"], details["pid"] = statusRunning, nil, job.PID
	case job.TimedOut:
		details["status"] = statusFailed
	}
	if job.Kept {
		details["sessionId"] = job.ID
	}
	if job.Signal != "" {
		details["exitSignal"] = job.Signal
	}
	if job.Killed {
		details["killed"] = true
	}
	if job.Left > 0 {
		details["processesLeft"] = job.Left
	}
	return details
}

// Pending is the result of a command that waits for a person's answer.
func Pending(id, reason string, expiresAt int64) *Result {
	text := fmt.Sprintf("The command has not run: it waits for a person's approval, as request %s, because %s.\n"+
		`Tell the user, who can answer with `+"`creel approvals resolve %[1]s allow-once`"+`. `+
		`Do not send it again; process with action "poll", sessionId %[1]q and a timeout follows it to its result.`, id, strings.TrimSuffix(reason, "."))
	return textResult(text, map[string]any{"status": statusPending, "approvalId": id, "sessionId": id, "exitCode": nil, "expiresAtMs": expiresAt})
}

// Withdrawn is the result of killing a command that was still waiting for approval.
func Withdrawn(id string) *Result {
	return textResult(fmt.Sprintf("Request %s is taken back, and the command will not run.", id), map[string]any{"status": statusDenied, "killed": true})
}

// Survivors is the error of a job that was killed and yet has processes.
func Survivors(job wire.Job) error {
	if !job.Killed && !job.TimedOut || !job.Running && job.Left == 0 {
		return nil
	}
	return fault.Sandbox.Errorf("some processes of session %s are still alive after SIGKILL", job.ID).
		WithFix("they may be stuck on a file system; `creel sandbox recreate` ends the whole sandbox")
}

// jobResult gives a job's output, then a line for each thing that a model must know.
func jobResult(job wire.Job, output string, target *Target, remarks ...string) *Result {
	output = strings.ToValidUTF8(output, "\uFFFD")
	details := jobDetails(job)
	details["aggregated"] = output
	remark := func(format string, args ...any) { remarks = append(remarks, fmt.Sprintf(format, args...)) }
	if job.Omitted > 0 && target.CanPoll {
		remark(`The whole output: process with action "log", sessionId %q and an offset.`, job.ID)
	}
	failure := Survivors(job)
	switch {
	case failure != nil:
	case job.TimedOut:
		failure = fault.Limit.Errorf("the command timed out after %v, and all its processes were ended", job.Duration.Round(100*time.Millisecond)).
			WithFix("raise timeoutSeconds, or give 0 for no limit")
	case job.Running:
		remark(`Still running as session %q (pid %d). Use process to poll it, write to it or kill it.`, job.ID, job.PID)
	case job.Killed:
		remark("Killed: all its processes have ended.")
	case job.Signal != "":
		remark("Ended by %s (exit code %d).", job.Signal, job.ExitCode)
	case job.ExitCode != 0 || job.Kept:
		remark("Exit code %d.", job.ExitCode)
	}
	if failure == nil && job.Left > 0 {
		remark(`It left %d running in the background; process with action "kill" and sessionId %q ends them.`, job.Left, job.ID)
	}
	if failure != nil {
		details["status"], details["error"] = statusFailed, failure
		remark("%v", failure)
	}
	text := cmp.Or(output, "(no output)")
	if len(remarks) > 0 {
		text = strings.TrimSuffix(text, "\n") + "\n\n" + strings.Join(remarks, "\n")
	}
	result := textResult(text, details)
	result.IsError = failure != nil
	return result
}
