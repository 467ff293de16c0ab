package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/creel/creel/internal/fault"
)

// maxNotices keeps a report's size from growing with the log.
const maxNotices = 100

// Expectation is what the user knows about the log, beyond what lies in its folder.
type Expectation struct {
	// Older are the files that the log was rotated into, the oldest first.
	Older []string
	// Pinned is the hash of an entry that must be in the chain.
	Pinned string
	// After is the hash of the entry after which to start.
	After string
}

// Report describes a chain that is whole.
type Report struct {
	Entries int64 `json:"entries"`
	Head    Link  `json:"head"`
	// Notices name what a crash or a full disk left.
	Notices []string `json:"notices"`
}

type verifier struct {
	Expectation
	Report
	recorded   *head
	started    bool
	pinnedSeen bool

	file *os.File
	line int
	// tornLine is the first of the unfinished lines since the last entry, or 0.
	tornLine         int
	tornFrom, tornTo int64
}

// Verify checks every entry of the log, and that none is missing from its end. Its error
// names the first line that is wrong.
func Verify(dir string, expect Expectation) (Report, error) {
	for _, hash := range []string{expect.Pinned, expect.After} {
		if hash != "" && (len(hash) != hashSize || strings.Trim(hash, "0123456789abcdef") != "") {
			return Report{}, fault.Input.Errorf("%.80q is not the hash of an entry", hash).WithFix("give all %d digits, as `creel audit verify` prints them", hashSize)
		}
	}
	s, err := takeSnapshot(dir)
	if err != nil {
		return Report{}, err
	}
	defer s.log.Close()
	v := &verifier{Expectation: expect, Report: Report{Notices: []string{}}, recorded: s.head, started: expect.After == ""}
	for _, path := range expect.Older {
		file, size, err := openRegular(path, os.O_RDONLY)
		if err != nil {
			return Report{}, unreadable(err)
		}
		err = v.read(file, size)
		if file.Close(); err != nil {
			return Report{}, err
		}
	}
	if v.line = 0; s.log != nil {
		if err := v.read(s.log, s.size); err != nil {
			return Report{}, err
		}
	}
	if err := v.checkEnd(dir, s); err != nil {
		return Report{}, err
	}
	return v.Report, nil
}

func broken(path string, line int, format string, args ...any) *fault.Error {
	return fault.Input.Errorf("%s, line %d: %s", path, line, fmt.Sprintf(format, args...)).
		WithFix("keep a copy and find out who changed it; `creel audit verify --after HASH` checks only what follows an entry")
}

func (v *verifier) fail(format string, args ...any) *fault.Error {
	return broken(v.file.Name(), v.line, format, args...)
}

func (v *verifier) notice(format string, args ...any) {
	if len(v.Notices) < maxNotices {
		v.Notices = append(v.Notices, fmt.Sprintf(format, args...))
	}
}

func (v *verifier) read(file *os.File, size int64) (problem error) {
	v.file, v.line, v.tornLine = file, 0, 0
	if err := forward(file, 0, size, func(l line) bool {
		v.line++
		problem = v.check(l)
		return problem == nil
	}); err != nil {
		return unreadable(err)
	}
	if v.tornLine > 0 {
		v.noticeTorn()
	}
	return problem
}

func (v *verifier) noticeTorn() {
	v.notice("%s, line %d: an entry was begun and not finished, as after a crash or on a full disk", v.file.Name(), v.tornLine)
}

func (v *verifier) check(l line) error {
	record := decode(l.text)
	if !v.started {
		if record == nil || record.Prev != v.After {
			if record != nil && record.Hash == v.After && record.intact(l.text) {
				v.started = true
				return v.reach(record.link())
			}
			return nil
		}
		v.started = true
		if err := v.reach(Link{record.Seq - 1, v.After}); err != nil {
			return err
		}
	}
	if record == nil && torn(l.text, v.Head) {
		if v.tornLine == 0 {
			v.tornLine, v.tornFrom = v.line, l.start
		}
		v.tornTo = l.start + int64(len(l.text))
		return nil
	}
	if err := v.checkTorn(record); err != nil {
		return err
	}
	switch {
	case record == nil:
		return v.fail("this is not an entry")
	case !record.intact(l.text):
		return v.fail("entry %d was changed: its hash does not match", v.Head.Seq+1)
	case record.Version != formatVersion:
		return v.fail("this entry has format %d", record.Version).WithFix("verify it with the Creel that wrote it")
	case record.Seq > v.Head.Seq+1 && v.line == 1:
		return v.fail("it starts at entry %d, so %s missing", record.Seq, entries(v.Head.Seq+1, record.Seq-1)).
			WithFix("if the log was rotated, name the older files: creel audit verify FILE...; or check only what is left, with --after %s", record.Prev)
	case record.Seq > v.Head.Seq+1:
		return v.fail("entry %d follows entry %d, so %s missing here", record.Seq, v.Head.Seq, entries(v.Head.Seq+1, record.Seq-1))
	case record.Seq <= v.Head.Seq:
		return v.fail("entry %d follows entry %d, so it or the one before was inserted", record.Seq, v.Head.Seq)
	case !record.follows(v.Head):
		return v.fail("entry %d was not written after the entry before it, so one of them was replaced", record.Seq)
	case record.Kind == KindLog && (record.Decision == foundHeadless || record.Decision == foundStray):
		return v.fail("%s", record.Reason).WithFix("find out why; then check what follows with `creel audit verify --after %s`", record.Hash)
	}
	v.Entries++
	return v.reach(record.link())
}

// checkTorn sees that unfinished lines, and only those, are followed by the note on them.
func (v *verifier) checkTorn(next *Record) error {
	noted := next != nil && next.Kind == KindLog && next.Decision == foundTorn && next.Skipped != nil
	if v.tornLine == 0 {
		if noted {
			return v.fail("the unfinished line before this one was removed")
		}
		return nil
	}
	found, err := digestOf(v.file, v.tornFrom, v.tornTo)
	if err != nil {
		return unreadable(err)
	}
	if !noted || *next.Skipped != found {
		return broken(v.file.Name(), v.tornLine, "this is not a whole entry, and not as a crash left it")
	}
	v.noticeTorn()
	v.tornLine = 0
	return nil
}

func (v *verifier) reach(link Link) error {
	v.Head, v.pinnedSeen = link, v.pinnedSeen || link.Hash == v.Pinned
	if v.recorded != nil && v.recorded.Seq == link.Seq && v.recorded.Hash != link.Hash {
		return v.fail("entry %d is not the one that %s records, so it was rewritten, perhaps with those before it", link.Seq, headName)
	}
	return nil
}

func (v *verifier) checkEnd(dir string, s snapshot) error {
	path, next := Path(dir), v.line+1
	if v.tornLine > 0 && s.log != nil {
		next = v.tornLine
	}
	if !v.started && s.head != nil && s.head.Hash == v.After {
		v.started, v.Head, v.pinnedSeen = true, s.head.Link, v.Pinned == v.After
	}
	switch {
	case !v.started:
		return fault.Input.Errorf("no entry of %s has or follows the hash %s", path, v.After).WithFix("`creel audit --json` shows each entry's hash")
	case s.head == nil && v.Head.Seq > 0:
		return broken(path, next, "%s is missing or damaged, so entries may have been cut off here", filepath.Join(dir, headName))
	case s.head == nil:
	case s.head.Seq > v.Head.Seq:
		what := "was cut off"
		if s.log == nil {
			what = "was deleted or moved"
		} else if s.size == 0 {
			what = "was emptied"
		}
		return broken(path, next, "the log %s: %s missing", what, entries(v.Head.Seq+1, s.head.Seq))
	case s.head.Seq < v.Head.Seq:
		v.notice("%s newer than %s, as after a crash", entries(s.head.Seq+1, v.Head.Seq), headName)
	case s.size > 0 && v.tornLine == 0 && !endsInNewline(s.log, s.size):
		return broken(path, v.line, "the end of the line was cut off")
	}
	if v.Pinned != "" && !v.pinnedSeen {
		return fault.Input.Errorf("no entry of %s has the pinned hash %s, so the log was rewritten or cut", path, v.Pinned).
			WithFix("keep a copy and find out who changed it; if it was rotated, name the older files too")
	}
	return nil
}

func entries(first, last int64) string {
	if first == last {
		return fmt.Sprintf("entry %d is", first)
	}
	return fmt.Sprintf("entries %d to %d are", first, last)
}
