package audit

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Filter picks entries. A field that is not set picks all.
type Filter struct {
	Agent, Session, Kind string
	// Decision also picks those that go on with a dash: allow picks allow-once.
	Decision string
	// ID may be the start of one.
	ID           string
	Since, Until time.Time
	// Grep is looked for in the command, its programs and folder, the reason, the approver,
	// the file and the change.
	Grep *regexp.Regexp
	// Limit keeps only the last so many.
	Limit int
}

func (f *Filter) picks(r *Record) bool {
	return (f.Agent == "" || r.Agent == f.Agent) && (f.Session == "" || r.Session == f.Session) && (f.Kind == "" || r.Kind == f.Kind) &&
		(f.Decision == "" || strings.HasPrefix(r.Decision+"-", f.Decision+"-")) && strings.HasPrefix(r.ID, f.ID) && f.covers(r.Time) &&
		(f.Grep == nil || slices.ContainsFunc(append([]string{r.Command, r.Dir, r.Reason, r.By, r.File, r.Change}, r.Programs...), f.Grep.MatchString))
}

func (f *Filter) covers(when time.Time) bool {
	return !when.Before(f.Since) && (f.Until.IsZero() || !when.After(f.Until))
}

// sieve returns a test that rules out most lines without decoding them.
func (f *Filter) sieve() func(line []byte) bool {
	var needles [][]byte
	add := func(key, text string) {
		// JSON has more than one way to write other characters.
		if text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
			needles = append(needles, []byte(key+text))
		}
	}
	add(`agentId":"`, f.Agent)
	add(`sessionKey":"`, f.Session)
	add(`kind":"`, f.Kind)
	add(`decision":"`, f.Decision)
	add(`id":"`, f.ID)
	if f.Grep != nil {
		prefix, _ := f.Grep.LiteralPrefix()
		add("", prefix)
	}
	return func(line []byte) bool {
		if slices.ContainsFunc(needles, func(needle []byte) bool { return !bytes.Contains(line, needle) }) {
			return false
		}
		_, rest, _ := bytes.Cut(line, []byte(`time":"`))
		written, _, _ := bytes.Cut(rest, []byte(`"`))
		var when time.Time
		return when.UnmarshalText(written) != nil || f.covers(when)
	}
}

// List visits the entries that filter picks, the oldest first, until visit fails. It reads
// only as far back as it must, and counts the torn and changed lines that it comes upon.
func List(dir string, filter Filter, visit func(*Record) error) (damaged int, err error) {
	s, err := takeSnapshot(dir)
	if err != nil || s.log == nil {
		return 0, err
	}
	defer s.log.Close()
	passes := filter.sieve()
	pick := func(l line, count bool) *Record {
		if !passes(l.text) {
			return nil
		}
		record := decode(l.text)
		picked := record != nil && filter.picks(record)
		if count && (record == nil || picked && !record.intact(l.text)) {
			damaged++
		}
		if !picked {
			return nil
		}
		return record
	}

	// The first pass only finds where to start, so no number of entries is held.
	from, to := int64(0), s.size
	if left := filter.Limit; left > 0 {
		from = s.size
		after := s.size // the start of the line after this one
		if err := backward(s.log, s.size, func(l line) bool {
			if pick(l, true) != nil {
				if left == filter.Limit {
					to = after
				}
				from, left = l.start, left-1
			}
			after = l.start
			return left > 0
		}); err != nil {
			return damaged, unreadable(err)
		}
	}
	if err := forward(s.log, from, to, func(l line) bool {
		if record := pick(l, filter.Limit <= 0); record != nil {
			err = visit(record)
		}
		return err == nil
	}); err != nil {
		return damaged, unreadable(err)
	}
	return damaged, err
}
