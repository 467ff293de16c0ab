package shell

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// maxFrames is well above what the parser needs for maxDepth levels.
const maxFrames = 40 * maxDepth

var (
	parsers    = sync.Pool{New: func() any { return syntax.NewParser(syntax.KeepComments(true)) }}
	errTooDeep = errors.New("it is nested too deeply")
)

// shallowReader stops the parser, which has no limit of its own, once its stack is deep.
type shallowReader struct{ strings.Reader }

func (r *shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.Len() > 0 && int64(r.Len()) < r.Size() && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errTooDeep
	}
	return r.Reader.Read(p)
}

func parse(text string) (file *syntax.File, err error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("it is longer than %d bytes", MaxLength)
	}
	// A fault in the parser must not end the gateway.
	defer func() {
		if failure := recover(); failure != nil {
			file, err = nil, fmt.Errorf("the parser failed: %v", failure)
		}
	}()
	parser, reader := parsers.Get().(*syntax.Parser), &shallowReader{}
	reader.Reset(text)
	file, err = parser.Parse(reader, "")
	parsers.Put(parser)
	return file, err
}

func spanOf(node syntax.Node) Span { return Span{int(node.Pos().Offset()), int(node.End().Offset())} }
