package patch

import (
	"slices"
	"strings"
)

const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
	endOfFile  = "*** End of File"
	moveTo     = "*** Move to:"
)

func (p *parser) atEnvelope() bool {
	_, isFile := fileDirective(p.peek(0))
	return isFile || isMarker(strings.TrimSpace(p.peek(0)), beginPatch)
}

// isMarker allows for the closing stars that models sometimes add.
func isMarker(line, marker string) bool { return strings.TrimRight(line, " \t\r*") == marker }

func fileDirective(line string) (op Op, ok bool) {
	for action, prefix := range [...]string{Update: "*** Update File:", Add: "*** Add File:", Delete: "*** Delete File:"} {
		if path, ok := strings.CutPrefix(line, prefix); ok {
			return Op{Action: Action(action), Path: strings.TrimSpace(path)}, true
		}
	}
	return Op{}, false
}

// envelope reads one or more blocks in the `*** Begin Patch` format.
func (p *parser) envelope() ([]Op, error) {
	var ops []Op
	for inside := true; inside || !p.done(); {
		line := strings.TrimSpace(p.peek(0))
		op, isFile := fileDirective(line)
		switch {
		case p.done():
			return nil, p.errorf("it ends without `%s`, so it may have been cut short", endPatch).
				WithFix("send the whole patch, with `%s` alone on its last line", endPatch)
		case isFile:
			if err := p.envelopeFile(&op); err != nil {
				return nil, err
			}
			ops, inside = append(ops, op), true
			continue
		case isMarker(line, beginPatch):
			inside = true
		case isMarker(line, endPatch):
			inside = false
		case inside && line != "" || p.atFileHeader():
			return nil, p.errorf("%q is not a directive that can stand here", excerpt(line, 0)).
				WithFix("use `*** Add File: PATH`, `*** Delete File: PATH` or `*** Update File: PATH`, with `%s PATH` directly after the last; do not mix in a unified diff", moveTo)
		}
		p.n++
	}
	return ops, nil
}

func (p *parser) envelopeFile(op *Op) error {
	header := *p
	p.n++
	if to, ok := strings.CutPrefix(p.peek(0), moveTo); ok && op.Action == Update {
		op.Action, op.To = Move, strings.TrimSpace(to)
		p.n++
	}
	if op.Path == "" || op.Action == Move && op.To == "" {
		return header.errorf("a path is missing").WithFix("put the path after the colon")
	}
	for !p.done() && (!strings.HasPrefix(p.peek(0), "***") || isMarker(p.peek(0), endOfFile)) {
		if p.peek(0) == "" && op.Action != Add {
			p.n++
			continue
		}
		h, err := p.envelopeHunk(op.Action)
		if err != nil {
			return err
		}
		if len(h.lines) > 0 {
			op.hunks = append(op.hunks, h)
		}
	}
	if op.Action == Update && len(op.hunks) == 0 {
		return header.errorf("the update of %s has no hunks", op.Path).
			WithFix("follow it with `@@` and lines that start with a space, `-` or `+`")
	}
	return nil
}

func (p *parser) envelopeHunk(action Action) (hunk, error) {
	h := hunk{source: p.n + 1, stated: -1}
	for ; strings.HasPrefix(p.peek(0), "@@"); p.n++ {
		if start, _, ok := hunkHeader(p.peek(0)); ok {
			h.stated = start
		} else if anchor := strings.TrimSpace(strings.TrimSuffix(trimRight(p.peek(0)[2:]), "@@")); anchor != "" {
			h.anchors = append(h.anchors, anchor)
		}
	}
	for ; !p.done(); p.n++ {
		line := p.peek(0)
		if strings.HasPrefix(line, "***") || strings.HasPrefix(line, "@@") {
			break
		}
		if action == Add && line != "" && line[0] != '+' && line[0] != '\\' {
			return h, p.errorf("%q is in a new file but does not start with `+`", excerpt(line, 0)).
				WithFix("start every line after `*** Add File:` with `+`")
		}
		if !h.take(line) {
			return h, p.strayLine()
		}
	}
	// Before the end of the file, an empty line is context like any other.
	if isMarker(p.peek(0), endOfFile) {
		h.atEnd = true
		p.n++
	}
	if !h.atEnd || !slices.ContainsFunc(h.lines, func(l hunkLine) bool { return l.sign == ' ' || l.sign == '-' }) {
		h.dropSpacing(len(h.lines))
	}
	return h, nil
}
