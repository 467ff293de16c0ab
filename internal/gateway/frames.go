package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/boundedjson"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

const (
	// MaxFrameBytes leaves room for the largest file, escaped as JSON.
	MaxFrameBytes = 2*wire.MaxFileBytes + 1<<20
	// MaxAttachedBytes bounds the raw bytes that follow a frame.
	MaxAttachedBytes = wire.MaxEventBytes
)

// frame is a request, a response or an event. Body is what params and payload are:
// any value on the way out, and raw JSON on the way in.
type frame[Body any] struct {
	Type    string      `json:"type"`
	ID      string      `json:"id,omitempty"`
	Method  string      `json:"method,omitempty"`
	Event   string      `json:"event,omitempty"`
	OK      *bool       `json:"ok,omitempty"`
	Params  Body        `json:"params,omitempty"`
	Payload Body        `json:"payload,omitempty"`
	Error   *frameError `json:"error,omitempty"`
	Bytes   int         `json:"bytes,omitempty"`
}

type (
	outgoing = frame[any]
	incoming = frame[json.RawMessage]
)

type frameError struct {
	Code    string       `json:"code"`
	Message string       `json:"message"`
	Details *fault.Error `json:"details"`
}

func response(id string, payload any, err error) outgoing {
	if err == nil {
		return outgoing{Type: "res", ID: id, OK: new(true), Payload: payload}
	}
	failure := fault.From(err)
	code := "INVALID_REQUEST"
	switch {
	case errors.Is(err, errNotSent), errors.Is(err, creel.ErrStoppedWaiting):
		code = codeStopping
	case errors.Is(err, approval.ErrAnswered):
		code = "APPROVAL_ALREADY_RESOLVED"
	case failure.Kind == fault.Policy:
		code = "FORBIDDEN"
	case failure.Kind == fault.Sandbox:
		code = "UNAVAILABLE"
	}
	return outgoing{Type: "res", ID: id, OK: new(false), Error: &frameError{Code: code, Message: failure.Message, Details: failure}}
}

func (e *frameError) err() error {
	if e.Details != nil {
		return e.Details
	}
	return fault.Sandbox.Errorf("the gateway answered %s: %s", e.Code, e.Message).WithFix("run `creel gateway restart`")
}

// frames is a connection. One goroutine may read it, and any number write.
type frames struct {
	conn     net.Conn
	reader   *bufio.Reader
	attached []byte

	writing sync.Mutex
	buffer  []byte
}

func newFrames(conn net.Conn) *frames {
	return &frames{conn: conn, reader: bufio.NewReaderSize(conn, 32<<10)}
}

// FrameTooLarge is the error for a request of MaxFrameBytes or more.
func FrameTooLarge() error {
	return fault.Limit.Errorf("the request is over the limit of %d MiB", MaxFrameBytes>>20).WithFix("send it in parts")
}

func (f *frames) write(out outgoing, attached []byte) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	out.Bytes = len(attached)
	line, err := json.Append(f.buffer[:0], &out, json.SortMapKeys)
	if err != nil {
		return fault.Input.Errorf("the request is not JSON: %w", err).WithFix("check its quotes and commas")
	}
	if len(line) >= MaxFrameBytes {
		return FrameTooLarge()
	}
	// Raw JSON keeps its layout, and in JSON a line end is only ever white space.
	for end := bytes.IndexByte(line, '\n'); end >= 0 && end < len(line); end++ {
		if line[end] == '\n' {
			line[end] = ' '
		}
	}
	if line = append(line, '\n'); cap(line) <= 1<<20 {
		f.buffer = line
	}
	buffers := net.Buffers{line, attached}
	_, err = buffers.WriteTo(f.conn)
	return err
}

// read returns the next frame, and its raw bytes, which are valid until the next read.
func (f *frames) read() (in incoming, attached []byte, err error) {
	line, err := f.reader.ReadSlice('\n')
	var long []byte
	for errors.Is(err, bufio.ErrBufferFull) {
		if long = append(long, line...); len(long) > MaxFrameBytes {
			return in, nil, FrameTooLarge()
		}
		line, err = f.reader.ReadSlice('\n')
	}
	if err != nil {
		return in, nil, err
	}
	if long != nil {
		line = append(long, line...)
	}
	if err = boundedjson.Unmarshal(line, &in); err == nil && (in.Bytes < 0 || in.Bytes > MaxAttachedBytes) {
		err = fmt.Errorf("bytes must be from 0 to %d", MaxAttachedBytes)
	}
	if err != nil {
		return in, nil, fault.Input.Errorf("a frame is not understood: %w", err).WithFix("send one JSON object a line")
	}
	if cap(f.attached) < in.Bytes {
		f.attached = make([]byte, in.Bytes)
	}
	_, err = io.ReadFull(f.reader, f.attached[:in.Bytes])
	return in, f.attached[:in.Bytes], err
}
