package jobs

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"sync"
	"unicode/utf8"

	"github.com/creel/creel/internal/wire"
)

const (
	excerptHead = 24 << 10
	excerptTail = wire.MaxExcerptBytes - excerptHead

	// A longer line counts as several, so that every byte can be paged.
	maxLineBytes = 32 << 10
	linesPerMark = 4096
)

// outputLog keeps a job's output: the first wire.MaxLogBytes, in memory while it
// is short and then in a file with no name, and always the latest bytes.
type outputLog struct {
	dir string

	mu     sync.Mutex
	total  int64
	recent []byte   // the end of the output; all of it while file is nil and kept == total
	file   *os.File // the first kept bytes
	kept   int64
	unseen int64         // where the next excerpt starts
	grew   chan struct{} // closed by the next write
	marks  []int64       // marks[i] is where line (i+1)*linesPerMark starts
	closed bool
}

func (l *outputLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(p), nil
	}
	if l.kept == l.total {
		l.keepLocked(p)
	}
	l.total += int64(len(p))
	l.recent = append(l.recent, p...)
	if extra := len(l.recent) - wire.MaxExcerptBytes; extra > wire.MaxExcerptBytes {
		l.recent = append(l.recent[:0], l.recent[extra:]...)
	}
	if l.grew != nil {
		close(l.grew)
		l.grew = nil
	}
	return len(p), nil
}

// keepLocked stores what fits. A full disk ends the log early, not the job.
func (l *outputLog) keepLocked(p []byte) {
	if l.file == nil {
		if len(l.recent)+len(p) <= 2*wire.MaxExcerptBytes {
			l.kept += int64(len(p))
			return
		}
		l.kept = 0
		file, err := os.CreateTemp(l.dir, ".creel-log-")
		if err != nil {
			return
		}
		_ = os.Remove(file.Name())
		l.file, p = file, append(l.recent, p...)
	}
	n, _ := l.file.Write(p[:min(int64(len(p)), wire.MaxLogBytes-l.kept)])
	l.kept += int64(n)
}

func (l *outputLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		l.file.Close()
	}
	l.closed, l.file, l.recent, l.marks = true, nil, nil, nil
	l.total, l.kept, l.unseen = 0, 0, 0
}

func (l *outputLog) size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.kept
}

// news returns a channel that is closed once there is output for an excerpt.
func (l *outputLog) news() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(wholeRunes(l.recent[len(l.recent)-int(min(l.total-l.unseen, utf8.UTFMax)):])) > 0 {
		ready := make(chan struct{})
		close(ready)
		return ready
	}
	if l.grew == nil {
		l.grew = make(chan struct{})
	}
	return l.grew
}

// excerpt returns the output since the last excerpt, less its middle if it is
// long. While more may come, half a character waits for the other half.
func (l *outputLog) excerpt(final bool) (text []byte, cutAt int, omitted int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pending := l.total - l.unseen
	tail := l.recent[len(l.recent)-int(min(pending, wire.MaxExcerptBytes)):]
	if pending > wire.MaxExcerptBytes {
		head := make([]byte, excerptHead, wire.MaxExcerptBytes)
		n, _ := l.keptLocked().ReadAt(head, l.unseen)
		text = wholeRunes(head[:n])
		if end := bytes.LastIndexByte(text, '\n'); end > excerptHead/2 {
			text = text[:end+1]
		}
		tail = fromLineStart(tail[len(tail)-excerptTail:])
		cutAt, omitted = len(text), pending-int64(len(text)+len(tail))
	}
	if !final {
		tail = wholeRunes(tail)
	}
	text = append(text, tail...)
	l.unseen += int64(len(text)) + omitted
	return text, cutAt, omitted
}

func (l *outputLog) keptLocked() *io.SectionReader {
	if l.file != nil {
		return io.NewSectionReader(l.file, 0, l.kept)
	}
	return io.NewSectionReader(bytes.NewReader(l.recent), 0, l.kept)
}

// page returns up to limit lines from offset, or the last ones if it is negative.
func (l *outputLog) page(offset, limit int) (wire.LogPage, []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	page := wire.LogPage{Offset: offset, Dropped: l.total - l.kept}
	page.TotalLines = l.scanLocked(len(l.marks)*linesPerMark, func([]byte) bool { return true })
	if offset < 0 {
		text, lines := l.lastLinesLocked(limit, page)
		if page.Lines = lines; page.Dropped == 0 {
			page.Offset = page.TotalLines - lines
		}
		return page, text
	}
	var text []byte
	l.scanLocked(offset, func(line []byte) bool {
		if limit > 0 && page.Lines == limit || len(text)+len(line) > wire.MaxPageBytes {
			return false
		}
		text = append(text, line...)
		page.Lines++
		return true
	})
	return page, text
}

func (l *outputLog) lastLinesLocked(limit int, page wire.LogPage) (text []byte, count int) {
	var lines [][]byte
	size := 0
	add := func(line []byte) bool {
		lines, size = append(lines, bytes.Clone(line)), size+len(line)
		for len(lines) > limit || size > wire.MaxPageBytes {
			lines, size = lines[1:], size-len(lines[0])
		}
		return true
	}
	if page.Dropped == 0 {
		l.scanLocked(max(0, page.TotalLines-limit), add)
	} else {
		for line := range bytes.Lines(fromLineStart(l.recent[max(0, len(l.recent)-wire.MaxExcerptBytes):])) {
			add(line)
		}
	}
	return bytes.Join(lines, nil), len(lines)
}

// scanLocked visits the kept lines from number first until visit returns false,
// and returns the number of the line after the last one seen.
func (l *outputLog) scanLocked(first int, visit func(line []byte) bool) int {
	number, position := min(first/linesPerMark, len(l.marks))*linesPerMark, int64(0)
	if number > 0 {
		position = l.marks[number/linesPerMark-1]
	}
	scanner := bufio.NewScanner(io.NewSectionReader(l.keptLocked(), position, l.kept-position))
	scanner.Buffer(make([]byte, 2*maxLineBytes), 2*maxLineBytes)
	scanner.Split(splitLine)
	for ; scanner.Scan(); number++ {
		if number == (len(l.marks)+1)*linesPerMark {
			l.marks = append(l.marks, position)
		}
		if number >= first && !visit(scanner.Bytes()) {
			break
		}
		position += int64(len(scanner.Bytes()))
	}
	return number
}

func splitLine(data []byte, atEOF bool) (int, []byte, error) {
	line := data[:min(len(data), maxLineBytes)]
	switch end := bytes.IndexByte(line, '\n'); {
	case end >= 0:
		line = line[:end+1]
	case len(line) == maxLineBytes:
		line = wholeRunes(line)
	case !atEOF || len(line) == 0:
		return 0, nil, nil
	}
	return len(line), line, nil
}

// wholeRunes drops the first part of a character from the end of text.
func wholeRunes(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return text[:i]
			}
			break
		}
	}
	return text
}

// fromLineStart drops the rest of a line, or at least of a character, from the
// start of text.
func fromLineStart(text []byte) []byte {
	if end := bytes.IndexByte(text[:len(text)/2], '\n'); end >= 0 {
		return text[end+1:]
	}
	for i := 1; i < utf8.UTFMax && len(text) > 0 && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return text
}
