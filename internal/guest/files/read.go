package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/patch"
	"github.com/creel/creel/internal/wire"
)

// window is a page, and enough more to see whether a character or the file goes on.
const window = wire.MaxPageBytes + utf8.UTFMax

// usualPageBytes is a page for which no limit is given. MCP clients turn away a result
// of much more.
const usualPageBytes = 64 << 10

// readers spares a small read the cost of clearing a large buffer.
var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, window) }}

// Read returns a page of a text file as UTF-8, an image whole, and no body for
// other binary files.
func Read(ctx context.Context, req wire.Read) (wire.ReadReply, []byte, error) {
	reply, body, err := read(ctx, req)
	if err != nil {
		return wire.ReadReply{}, nil, explain(err, req.Path)
	}
	return reply, body, nil
}

func read(ctx context.Context, req wire.Read) (reply wire.ReadReply, body []byte, err error) {
	if req.Offset < 0 || req.Limit < 0 {
		return reply, nil, fault.Input.Errorf("offset is %d and limit is %d, but neither can be negative", req.Offset, req.Limit).
			WithFix("count lines from 1; for the end of a file, run `tail` through `exec`")
	}
	if err := needFile(req.Path); err != nil {
		return reply, nil, err
	}
	if reply.Path, err = Resolve(req.Paths, req.Path); err != nil {
		return reply, nil, err
	}
	// Merely opening a device can have effects.
	info, err := os.Stat(reply.Path)
	if err != nil {
		return reply, nil, err
	}
	if err := needRegular(info.Mode()); err != nil {
		return reply, nil, err
	}
	f, info, err := openRegular(reply.Path)
	if err != nil {
		return reply, nil, err
	}
	defer f.Close()
	r := readers.Get().(*bufio.Reader)
	defer readers.Put(r)
	r.Reset(f)

	head, err := peek(r, sniffBytes)
	if err != nil {
		return reply, nil, err
	}
	reply.Size = info.Size()
	switch reply.Kind, reply.MIMEType = sniff(head); reply.Kind {
	case wire.KindImage:
		body, err = readAll(r, info.Size(), wire.MaxImageBytes)
	case wire.KindText:
		p := pager{file: f, info: info, r: r, encoding: patch.EncodingOf(head), at: position{line: 1}}
		body, err = p.page(ctx, req, &reply)
	}
	return reply, body, err
}

// peek returns the next n bytes, or as many as are left.
func peek(r *bufio.Reader, n int) ([]byte, error) {
	data, err := r.Peek(n)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data, err
}

// pager moves through a text file by lines, holding one window of it.
type pager struct {
	file     *os.File
	info     fs.FileInfo
	r        *bufio.Reader
	encoding patch.Encoding
	at       position
	midLine  bool // the last byte passed did not end a line
}

type position struct {
	line   int // from 1
	offset int64
}

func (p *pager) page(ctx context.Context, req wire.Read, reply *wire.ReadReply) ([]byte, error) {
	first := max(req.Offset, 1)
	if err := p.start(first); err != nil {
		return nil, err
	}
	data, err := p.skipTo(ctx, first)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 && first > 1 {
		count := p.at.line - 1
		if p.midLine {
			count++
		}
		return nil, fault.Input.Errorf("offset %d is past the end of %s, which has %d lines", first, req.Path, count).
			WithFix("use an offset from 1 to %d", max(count, 1))
	}
	p.remember()

	body, used, invalid := fill(data, req.Limit, reply)
	if reply.Encoding = string(p.encoding); invalid {
		reply.Encoding = "not valid utf-8: each invalid byte is shown as U+FFFD"
	}
	more := used < len(data)
	if p.pass(data[:used]); reply.LineCut {
		rest, err := p.skipTo(ctx, first+1)
		if err != nil {
			return nil, err
		}
		more = len(rest) > 0
	}
	if more {
		reply.NextOffset = p.at.line
		p.remember()
	}
	return body, nil
}

// fill returns as many whole lines of data as fit the limit and a page, or else
// the start of the first, and how many bytes of data the whole lines took.
func fill(data []byte, limit int, reply *wire.ReadReply) (body []byte, used int, invalid bool) {
	body = make([]byte, 0, min(len(data), wire.MaxPageBytes))
	for line := range bytes.Lines(data) {
		shown := line
		if !utf8.Valid(line) {
			shown = []byte(patch.Shown(string(line)))
		}
		if len(body)+len(shown) > wire.MaxPageBytes {
			if reply.Lines == 0 {
				reply.Lines, reply.LineCut = 1, true
				body = append(body, patch.Clip(string(shown), wire.MaxPageBytes)...)
				invalid = !bytes.HasPrefix(line, body)
			}
			break
		}
		if limit == 0 && reply.Lines > 0 && len(body)+len(shown) > usualPageBytes {
			break
		}
		body, used, invalid = append(body, shown...), used+len(line), invalid || len(shown) != len(line)
		if reply.Lines++; reply.Lines == limit {
			break
		}
	}
	return body, used, invalid
}

// start puts the reader at the start of the text, or as near to a line as is known.
func (p *pager) start(line int) error {
	mark := len(p.encoding.Mark())
	p.at.offset = int64(mark)
	if p.encoding.Wide() {
		p.r.Reset(p.encoding.Reader(bufio.NewReaderSize(p.file, window)))
	} else if known, ok := bookmarks.before(p.info, line); ok {
		p.at = known
		p.r.Reset(p.file)
	} else {
		_, err := p.r.Discard(mark)
		return err
	}
	_, err := p.file.Seek(p.at.offset, io.SeekStart)
	return err
}

func (p *pager) remember() {
	if !p.encoding.Wide() {
		bookmarks.add(p.info, p.at)
	}
}

// skipTo moves to the start of a line, and returns the window from there. That is
// empty if the file ends first.
func (p *pager) skipTo(ctx context.Context, line int) ([]byte, error) {
	for ctx.Err() == nil {
		data, err := peek(p.r, window)
		if err != nil || len(data) == 0 || p.at.line == line {
			return data, err
		}
		if wanted := line - p.at.line; bytes.Count(data, []byte{'\n'}) >= wanted {
			end := 0
			for range wanted {
				end += bytes.IndexByte(data[end:], '\n') + 1
			}
			data = data[:end]
		}
		p.pass(data)
	}
	return nil, ctx.Err()
}

// pass moves over data, which the reader has buffered.
func (p *pager) pass(data []byte) {
	if len(data) == 0 {
		return
	}
	p.at.line += bytes.Count(data, []byte{'\n'})
	p.at.offset += int64(len(data))
	p.midLine = data[len(data)-1] != '\n'
	_, _ = p.r.Discard(len(data)) // cannot fail within the buffer
}
