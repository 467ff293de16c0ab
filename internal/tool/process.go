package tool

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

const processDescription = "Follow and control commands that exec left running. list shows the sessions; poll returns new output and the status; log pages all output by line; " +
	"write, send-keys, submit (Enter) and paste send input; kill ends the command and everything it started; clear forgets an ended session; remove does both."

// Process is a call of the process tool.
type Process struct {
	Action    string   `json:"action" need:"1" enum:"list poll log write send-keys submit paste kill clear remove" doc:"What to do."`
	SessionID string   `json:"sessionId" doc:"From exec; needed for every action but list."`
	Data      string   `json:"data" doc:"For write: the text to send."`
	EOF       bool     `json:"eof" doc:"For write: end the input afterwards."`
	Keys      []string `json:"keys" doc:"For send-keys: names such as Enter, Up, Escape, Tab, F5, C-c or M-x; other text is typed as it is."`
	Hex       []string `json:"hex" doc:"For send-keys: bytes in hex, such as 1b."`
	Literal   string   `json:"literal" doc:"For send-keys: text to type before the keys."`
	Text      string   `json:"text" doc:"For paste: the text."`
	Bracketed *bool    `json:"bracketed" doc:"For paste: mark it as a paste; by default, if the program has asked for that."`
	Offset    *int     `json:"offset" min:"0" doc:"For log: the first line, from 0; without it, the last lines."`
	Limit     int      `json:"limit" min:"0" doc:"For log: how many lines; 200 by default without an offset."`
	Timeout   *float64 `json:"timeout" min:"0" doc:"For poll: milliseconds to wait for output or the end, up to 120000."`
}

const (
	maxPollWait = 2 * time.Minute
	// feedWait is how long a command may leave its input unread.
	feedWait     = 10 * time.Second
	lastLogLines = 200
)

func (p *Process) check() error {
	missing := func(name string) error {
		return fault.Input.Errorf("process %s needs %s", p.Action, name).WithFix(`give it; action "list" shows the sessions`)
	}
	switch {
	case p.Action != "list" && p.SessionID == "":
		return missing(`"sessionId"`)
	case p.Action == "write" && p.Data == "" && !p.EOF:
		return missing(`"data" or "eof"`)
	case p.Action == "paste" && p.Text == "":
		return missing(`"text"`)
	case p.Action == "send-keys" && len(p.Keys) == 0 && len(p.Hex) == 0 && p.Literal == "":
		return missing(`"keys", "hex" or "literal"`)
	}
	return checkSize("the input", len(p.Data)+len(p.Text)+len(p.Literal))
}

// Wait is how long the call may wait for news.
func (p *Process) Wait() time.Duration {
	if p.Action != "poll" {
		return 0
	}
	return min(duration(p.Timeout, time.Millisecond, 0), maxPollWait)
}

// Run implements Call, for every action but list, which spans more than one target.
func (p *Process) Run(ctx context.Context, target *Target) (*Result, error) {
	ref := wire.JobRef{ID: p.SessionID, Owner: target.Owner}
	var job wire.Job
	var output []byte
	var err error
	switch p.Action {
	case "log":
		return p.log(ctx, target, ref)
	case "poll":
		job, output, err = wire.PollJob.Call(ctx, target.Guest, wire.Poll{JobRef: ref, Wait: p.Wait()}, nil)
	case "kill", "remove":
		job, output, err = wire.KillJob.Call(ctx, target.Guest, ref, nil)
		if err == nil && p.Action == "remove" && !job.Running && job.Left == 0 {
			_, _, err = wire.ForgetJob.Call(ctx, target.Guest, ref, nil)
			job.Kept = false
		}
	case "clear":
		if job, _, err = wire.ForgetJob.Call(ctx, target.Guest, ref, nil); err != nil {
			return nil, err
		}
		return textResult(fmt.Sprintf("Session %q is cleared.", ref.ID), jobDetails(job)), nil
	default:
		return p.feed(ctx, target, ref)
	}
	if target.Saw(job, err); err != nil {
		return nil, err
	}
	// To end a command that has already timed out is no failure.
	job.TimedOut = job.TimedOut && p.Action == "poll"
	return jobResult(job, excerpt(job, output), target), nil
}

func (p *Process) feed(ctx context.Context, target *Target, ref wire.JobRef) (*Result, error) {
	feed := wire.Feed{JobRef: ref, EOF: p.EOF, Wait: feedWait}
	var data []byte
	switch p.Action {
	case "write":
		data = []byte(p.Data)
	case "submit":
		data, feed.Keys = []byte(p.Data+"\r"), true
	case "paste":
		data, feed.Bracket = []byte(p.Text), p.Bracketed == nil
		if p.Bracketed != nil && *p.Bracketed {
			data = wire.Bracketed(data)
		}
	default:
		var err error
		if data, err = encodeKeys(p.Literal, p.Hex, p.Keys); err != nil {
			return nil, err
		}
		feed.Keys = len(p.Hex) == 0
	}
	job, _, err := wire.FeedJob.Call(ctx, target.Guest, feed, data)
	if err != nil {
		return nil, err
	}
	return textResult(fmt.Sprintf("Sent %d bytes to session %q. Poll it for its output.", len(data), ref.ID), jobDetails(job)), nil
}

func (p *Process) log(ctx context.Context, target *Target, ref wire.JobRef) (*Result, error) {
	request := wire.Page{JobRef: ref, Offset: -1, Limit: cmp.Or(p.Limit, lastLogLines)}
	if p.Offset != nil {
		request.Offset, request.Limit = *p.Offset, p.Limit
	}
	page, text, err := wire.PageLog.Call(ctx, target.Guest, request, nil)
	if err != nil {
		return nil, err
	}
	var remarks []string
	paging := map[string]any{"totalLines": page.TotalLines, "truncated": page.Lines < page.TotalLines || page.Dropped > 0}
	if page.Offset >= 0 && page.Lines < page.TotalLines {
		remarks = append(remarks, fmt.Sprintf("These are %d of %d lines, from offset %d.", page.Lines, page.TotalLines, page.Offset))
	}
	if next := page.Offset + page.Lines; page.Offset >= 0 && next < page.TotalLines {
		paging["nextOffset"] = next
		remarks = append(remarks, fmt.Sprintf("Use offset %d to go on.", next))
	}
	if page.Dropped > 0 {
		paging["droppedBytes"] = page.Dropped
		remarks = append(remarks, fmt.Sprintf("The log is full (at most %d MiB is kept), and of the %d bytes that came after it only the last lines can be shown.", wire.MaxLogBytes>>20, page.Dropped))
	}
	// The page was read, whatever became of the command.
	result := jobResult(page.Job, string(text), target, remarks...)
	result.IsError = false
	delete(result.Details, "error")
	maps.Copy(result.Details, paging)
	return result, nil
}

// Listing is the result of the action list: the jobs, then those that await approval.
func Listing(jobs, pending []wire.Job) *Result {
	sessions := []map[string]any{}
	var text strings.Builder
	for _, job := range jobs {
		session := jobDetails(job)
		session["command"], session["startedAt"] = job.Label, job.StartedAt
		sessions = append(sessions, session)
		state := fmt.Sprint(session["status"])
		if !job.Running {
			state += fmt.Sprintf(" (exit code %d)", job.ExitCode)
		}
		if job.Left > 0 {
			state += fmt.Sprintf(", %d left running", job.Left)
		}
		fmt.Fprintf(&text, "%s  %s  %v  %q\n", job.ID, state, job.Duration.Round(time.Second), job.Label)
	}
	for _, job := range pending {
		sessions = append(sessions, map[string]any{"status": statusPending, "sessionId": job.ID, "approvalId": job.ID, "command": job.Label})
		fmt.Fprintf(&text, "%s  %s  %.200q\n", job.ID, statusPending, job.Label)
	}
	return textResult(cmp.Or(text.String(), "There are no sessions."), map[string]any{"status": statusCompleted, "sessions": sessions})
}
