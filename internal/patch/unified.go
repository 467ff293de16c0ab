package patch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const gitHeader = "diff --git "

func (p *parser) atFileHeader() bool {
	line := p.peek(0)
	return strings.HasPrefix(line, gitHeader) || p.atNames() || unsupported(line) != ""
}

// atNames looks as far as the hunk, since removing "-- x" also gives "--- x".
func (p *parser) atNames() bool {
	return strings.HasPrefix(p.peek(0), "--- ") && strings.HasPrefix(p.peek(1), "+++ ") && strings.HasPrefix(p.peek(2), "@@")
}

// unsupported names the kind of change that line starts, if it cannot be applied.
func unsupported(line string) string {
	switch {
	case strings.HasPrefix(line, "GIT binary patch"), strings.HasPrefix(line, "Binary files ") && strings.HasSuffix(trimRight(line), " differ"):
		return "a binary patch"
	case strings.HasPrefix(line, "diff --cc "), strings.HasPrefix(line, "diff --combined "):
		return "the combined diff of a merge"
	}
	return ""
}

func (p *parser) refuse(what, name string) error {
	return p.errorf("%s cannot be applied (%s)", what, excerpt(name, 0)).
		WithFix("leave that file out of the patch, or run `git apply` through `exec`")
}

// unified reads the output of git diff, git format-patch or diff -u.
func (p *parser) unified() ([]Op, error) {
	var ops []Op
	commit := 0    // the first op of the current commit
	prose := false // past the end of a diff, where a line may start with anything
	for !p.done() {
		line := p.peek(0)
		switch {
		case p.atEnvelope() && line[0] != ' ':
			return nil, p.errorf("the `%s` format follows a unified diff", beginPatch).WithFix("use one format in a call")
		case p.atFileHeader():
			op, err := p.unifiedFile()
			if err != nil {
				return nil, err
			}
			ops, prose = append(ops, op), false
			continue
		case strings.HasPrefix(line, "From "), strings.HasPrefix(line, "commit "):
			copiesFirst(ops[commit:])
			commit, prose = len(ops), true
		case strings.HasPrefix(line, "```"), line == "-- ":
			prose = true
		case strings.HasPrefix(line, "@@"), !prose && strings.IndexAny(line, "+-") == 0:
			// Passing over this would apply only a part of what was meant.
			return nil, p.errorf("%q is cut off from its file's hunks by a line that belongs to none", excerpt(line, 0)).
				WithFix("start every line of a hunk with a space (context), `-` (remove) or `+` (add), and every file with `---`, `+++` and `@@` lines")
		}
		p.n++
	}
	copiesFirst(ops[commit:])
	return ops, nil
}

// copiesFirst orders one commit's ops. Git lists them by name, but a copy is
// always of the source as it was before the commit.
func copiesFirst(ops []Op) {
	rank := func(op Op) int {
		if op.Action == Copy {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(ops, func(a, b Op) int { return cmp.Compare(rank(a), rank(b)) })
}

func (p *parser) unifiedFile() (Op, error) {
	op, header := Op{unified: true}, *p
	if names, ok := strings.CutPrefix(p.peek(0), gitHeader); ok {
		op.Path = gitName(names)
		p.n++
		if err := p.gitHeaders(&op); err != nil {
			return op, err
		}
	}
	if what := unsupported(p.peek(0)); what != "" {
		return op, p.refuse(what, cmp.Or(op.Path, p.peek(0)))
	}
	if p.atNames() {
		op.name(p.peek(0)[len("--- "):], p.peek(1)[len("+++ "):], p.peek(2))
		p.n += 2
	}
	for strings.HasPrefix(p.peek(0), "@@") {
		h, err := p.unifiedHunk()
		if err != nil {
			return op, err
		}
		op.hunks = append(op.hunks, h)
	}
	switch {
	case op.Path == "" || (op.Action == Move || op.Action == Copy) && op.To == "":
		return op, header.errorf("there is no telling which file this header means").
			WithFix("name the file in `--- a/PATH` and `+++ b/PATH` lines")
	case op.Action == Update && len(op.hunks) == 0 && op.Executable == nil:
		return op, header.errorf("the diff of %s has no hunks", op.Path).
			WithFix("follow the header with `--- a/PATH`, `+++ b/PATH`, `@@` and the changed lines")
	case op.Action == Add && slices.ContainsFunc(op.hunks, func(h hunk) bool { return strings.Trim(h.old(), "\r\n") != "" }):
		return op, header.errorf("%s is a new file, but has lines that do not start with `+`", op.Path).
			WithFix("start every line of a new file with `+`")
	}
	return op, nil
}

// gitHeaders reads the lines between `diff --git` and the names.
func (p *parser) gitHeaders(op *Op) error {
	for ; ; p.n++ {
		line := p.peek(0)
		var value string
		is := func(key string) (ok bool) {
			value, ok = strings.CutPrefix(line, key+" ")
			return ok
		}
		mode := ""
		switch {
		case is("new file mode"):
			op.Action, mode, op.Executable = Add, value, new(value == "100755")
		case is("new mode"):
			mode, op.Executable = value, new(value == "100755")
		case is("deleted file mode"):
			op.Action, mode = Delete, value
		case is("index"):
			_, mode, _ = strings.Cut(value, " ")
		case is("rename from"):
			op.Action, op.Path = Move, unquote(value)
		case is("copy from"):
			op.Action, op.Path = Copy, unquote(value)
		case is("rename to"), is("copy to"):
			op.To = unquote(value)
		case is("old mode"), is("similarity index"), is("dissimilarity index"):
		default:
			return nil
		}
		switch mode {
		case "120000":
			return p.refuse("a change to a symbolic link", op.Path)
		case "160000":
			return p.refuse("a change to a submodule", op.Path)
		}
	}
}

// unifiedHunk reads a hunk as far as its lines go. Models miscount, so the
// header's count only settles what would otherwise be unclear.
func (p *parser) unifiedHunk() (hunk, error) {
	h := hunk{source: p.n + 1, stated: -1}
	start, left, numbered := hunkHeader(p.peek(0))
	if numbered {
		h.stated = start
	}
	for p.n++; !p.done() && !p.atNames(); p.n++ {
		line := p.peek(0)
		signature := line == "-- " && numbered && left == 0
		if signature || !h.take(line) {
			break
		}
		if line == "" || line[0] != '+' && line[0] != '\\' {
			left--
		}
	}
	h.dropSpacing(-left)
	if left > 0 { // the count is wrong, and says nothing
		h.dropSpacing(len(h.lines))
	}
	if len(h.lines) == 0 {
		return h, p.strayLine()
	}
	return h, nil
}

// hunkHeader reads the old side of "@@ -12,3 +12,4 @@". Its start is from 0.
func hunkHeader(line string) (start, count int, ok bool) {
	rest, ok := strings.CutPrefix(line, "@@ -")
	side, _, _ := strings.Cut(rest, " ")
	first, length, _ := strings.Cut(side, ",")
	s, err1 := strconv.ParseUint(first, 10, 30)
	c, err2 := strconv.ParseUint(cmp.Or(length, "1"), 10, 30)
	if !ok || err1 != nil || err2 != nil {
		return 0, 0, false
	}
	if c > 0 && s > 0 { // an empty range names the line before it
		s--
	}
	return int(s), int(c), true
}
