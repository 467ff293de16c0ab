package jobs

import (
	"bytes"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

const ctrlC, ctrlD = "\x03", "\x04"

// Feed answers wire.FeedJob.
func (t *Table) Feed(_ context.Context, feed wire.Feed, exchange *wire.Exchange) (wire.Job, error) {
	j, err := t.find(feed.JobRef)
	if err != nil {
		return wire.Job{}, err
	}
	data, eof := exchange.Body, feed.EOF
	switch {
	case j.start.Terminal != nil:
		data, eof = j.modes.encode(feed, data), false
	case feed.Keys:
		if before, _, found := bytes.Cut(data, []byte(ctrlC)); found {
			defer j.signal(unix.SIGINT)
			data = before
		}
		if before, _, found := bytes.Cut(data, []byte(ctrlD)); found {
			data, eof = before, true
		}
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if len(data) > 0 || eof {
		err = j.feed(data, eof, feed.Wait)
	}
	return j.state(), err
}

func (j *job) feed(data []byte, eof bool, wait time.Duration) error {
	input, id := j.streams.input, j.start.ID
	if input == nil {
		return fault.Input.Errorf("session %s was started with no input", id).
			WithFix("start the command with background: true or pty: true to write to it")
	}
	j.feeding.Lock()
	defer j.feeding.Unlock()
	var deadline time.Time
	if wait > 0 {
		deadline = time.Now().Add(wait)
	}
	_ = input.SetWriteDeadline(deadline) // if it is closed, so says the write
	n, err := input.Write(data)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.Limit.Errorf("session %s took only %d of %d bytes in %v: it is not reading its input", id, n, len(data), wait).
			WithFix("poll it, and send the rest when it is ready")
	case err != nil:
		return fault.Input.Errorf("session %s has ended or closed its input", id).WithFix("poll it for its output, or start the command again")
	case eof:
		input.Close()
	}
	return nil
}

// terminalModes follows the two modes in which a program asks its terminal to send
// input differently. It is written to with the program's output.
type terminalModes struct {
	bracketedPaste, applicationKeys atomic.Bool
}

func (m *terminalModes) Write(output []byte) (int, error) {
	follow := func(mode *atomic.Bool, number string) {
		on, off := bytes.LastIndex(output, []byte("\x1b[?"+number+"h")), bytes.LastIndex(output, []byte("\x1b[?"+number+"l"))
		if on != off {
			mode.Store(on > off)
		}
	}
	if bytes.IndexByte(output, '\x1b') >= 0 {
		follow(&m.bracketedPaste, "2004")
		follow(&m.applicationKeys, "1")
	}
	return len(output), nil
}

func (m *terminalModes) encode(feed wire.Feed, data []byte) []byte {
	if feed.Bracket && m.bracketedPaste.Load() {
		data = wire.Bracketed(data)
	}
	if feed.Keys && m.applicationKeys.Load() {
		for _, key := range "ABCDHF" {
			data = bytes.ReplaceAll(data, []byte("\x1b["+string(key)), []byte("\x1bO"+string(key)))
		}
	}
	if feed.EOF {
		// In the middle of a line, the first Ctrl-D only sends that line.
		if len(data) > 0 && data[len(data)-1] != '\n' && data[len(data)-1] != '\r' {
			data = append(data, ctrlD...)
		}
		data = append(data, ctrlD...)
	}
	return data
}
