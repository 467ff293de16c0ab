package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// maxLine is more than any entry needs. The rest of a longer line is passed over.
const maxLine = 1 << 20

// line is a line of the log, without its newline. Its text is valid only during a visit.
type line struct {
	text  []byte
	start int64
}

// forward visits the lines of file between two offsets, until visit returns false.
func forward(file io.ReaderAt, from, to int64, visit func(line) bool) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(file, from, to-from), int(min(to-from+1, maxLine)))
	for continued := false; ; {
		text, err := reader.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !full && !errors.Is(err, io.EOF) {
			return err
		}
		if len(text) == 0 || !continued && !visit(line{bytes.TrimSuffix(text, []byte("\n")), from}) {
			return nil
		}
		from, continued = from+int64(len(text)), full
	}
}

// backward visits the lines of file before an offset, the last first, until visit returns false.
func backward(file io.ReaderAt, to int64, visit func(line) bool) error {
	// The window starts small, since the last few lines are most often enough.
	for window := make([]byte, 32<<10); to > 0; {
		from := max(0, to-int64(len(window)))
		text := window[:to-from]
		if _, err := file.ReadAt(text, from); err != nil {
			return err
		}
		before := to
		for len(text) > 0 {
			last := bytes.TrimSuffix(text, []byte("\n"))
			start := bytes.LastIndexByte(last, '\n') + 1
			if start == 0 && from > 0 {
				break
			}
			if text, to = text[:start], from+int64(start); !visit(line{last[start:], to}) {
				return nil
			}
		}
		if len(window) <= maxLine {
			window = make([]byte, 2*len(window))
		} else if to == before {
			to = from + maxLine
		}
	}
	return nil
}
