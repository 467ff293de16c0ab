package patch

import (
	"strings"

	"github.com/creel/creel/internal/fault"
)

// Action is what a patch does to a path.
type Action int

// The actions. Each may change the content too.
const (
	Update Action = iota
	Add
	Delete
	Move
	Copy
)

// Op is one file's part of a patch. Ops are meant to be carried out in order.
type Op struct {
	Action Action
	Path   string
	// Others are what else a plain diff may mean by its file, best first. They
	// count only if Path does not exist.
	Others []string
	To     string // where Move and Copy lead
	// Executable, if not nil, says whether the file is to be executable.
	Executable *bool

	hunks   []hunk
	unified bool
}

// ReadsContent reports whether the op depends on what the file holds. If not,
// there is no need to call Apply.
func (op *Op) ReadsContent() bool {
	return len(op.hunks) > 0 || op.Action == Delete && op.unified
}

// hunk is a run of lines to find, some of which change.
type hunk struct {
	lines   []hunkLine
	anchors []string // lines that lead to it, outermost first
	source  int      // its line in the patch, from 1
	stated  int      // the line of the file that it claims to start at, from 0; or -1
	atEnd   bool     // it reaches the end of the file
	// setsEnd says that it decides whether the file ends in a line end.
	setsEnd bool
}

type hunkLine struct {
	sign byte   // ' ', '-' or '+', or 0 for an empty line that lost its space
	text string // with its line end
}

func (l hunkLine) isContext() bool { return l.sign != '-' && l.sign != '+' }

// old returns the lines that the hunk expects in the file.
func (h *hunk) old() string {
	var out strings.Builder
	for _, l := range h.lines {
		if l.sign != '+' {
			out.WriteString(l.text)
		}
	}
	return out.String()
}

// take adds a line of the patch to the hunk, if it can be part of one.
func (h *hunk) take(line string) bool {
	switch {
	case line == "" || line == "\r":
		h.lines = append(h.lines, hunkLine{0, line + "\n"})
	case line[0] == ' ' || line[0] == '-' || line[0] == '+':
		h.lines = append(h.lines, hunkLine{line[0], line[1:] + "\n"})
	case strings.HasPrefix(line, `\ `) && len(h.lines) > 0: // "No newline at end of file", in any language
		last := &h.lines[len(h.lines)-1]
		last.text = strings.TrimSuffix(last.text, "\n")
		h.atEnd, h.setsEnd = true, true
	default:
		return false
	}
	return true
}

// dropSpacing removes up to n empty lines from the end, which only set the hunk
// apart from what follows.
func (h *hunk) dropSpacing(n int) {
	for ; n > 0 && len(h.lines) > 0 && h.lines[len(h.lines)-1].sign == 0; n-- {
		h.lines = h.lines[:len(h.lines)-1]
	}
}

// Parse reads a patch in the `*** Begin Patch` format or a unified diff. What
// stands around it, such as a code fence or a here-document, is passed over.
func Parse(input []byte) ([]Op, error) {
	p := &parser{input: index(EncodingOf(input).decode(input))}
	for ; !p.done(); p.n++ {
		parse := p.unified
		if p.atEnvelope() {
			parse = p.envelope
		} else if !p.atFileHeader() {
			continue
		}
		// A header has a CR only if the whole patch was given CRLF line ends.
		p.crlf = strings.HasSuffix(p.peek(0), "\r")
		ops, err := parse()
		if err == nil && len(ops) == 0 {
			break
		}
		return ops, err
	}
	return nil, fault.Input.Errorf("the patch names no file to change").
		WithFix("send `*** Begin Patch`, then `*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH` with their lines, then `*** End Patch`; or a unified diff with `--- a/PATH` and `+++ b/PATH` headers")
}

// parser walks the lines of a patch.
type parser struct {
	input lines
	n     int
	crlf  bool
}

func (p *parser) done() bool { return p.n >= p.input.count() }

// peek returns a line at or after the current one, without its end.
func (p *parser) peek(ahead int) string {
	if p.n+ahead >= p.input.count() {
		return ""
	}
	line := strings.TrimSuffix(p.input.line(p.n+ahead), "\n")
	if p.crlf {
		line = strings.TrimSuffix(line, "\r")
	}
	return line
}

// errorf reports a fault in the current line.
func (p *parser) errorf(format string, args ...any) *fault.Error {
	return fault.Input.Errorf("line %d of the patch: "+format, append([]any{p.n + 1}, args...)...)
}

func (p *parser) strayLine() error {
	return p.errorf("%q is neither a header nor part of a hunk", excerpt(p.peek(0), 0)).
		WithFix("start every line of a hunk with a space (context), `-` (remove) or `+` (add), and every hunk with `@@`")
}
