package tree

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/statefile"
)

// A journal is this line and then notes, of which the last about a path holds. It is not
// synced: a record that is out of date makes a change look like a clash, and both versions are kept.
const (
	journalName   = "creel mirror "
	journalHeader = journalName + "1\n"
)

const (
	noteAgreed = iota + 1
	// noteSent is a version that the copy may or may not have got.
	noteSent
	// noteBoot names the run of the copy's kernel.
	noteBoot
)

const maxUnwritten = 64 << 10

type journal struct {
	path  string
	file  *os.File
	notes int
	// unwritten notes go out before anything that is sent, and after each batch that has come.
	unwritten []byte
	err       error

	boot    string
	doubted map[string]entry
}

func readJournal(path string) (j *journal, known *records, whole bool, err error) {
	j, known = &journal{path: path, doubted: map[string]entry{}}, newRecords()
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, known, false, nil
	} else if err != nil {
		return nil, nil, false, err
	}
	defer file.Close()
	d := &decoder{source: bufio.NewReaderSize(file, 256<<10)}
	if header, _ := d.source.ReadSlice('\n'); string(header) != journalHeader {
		if strings.HasPrefix(string(header), journalName) && strings.HasSuffix(string(header), "\n") {
			err = fault.Sandbox.Errorf("%s was written by a newer Creel", path).WithFix("use that one")
		}
		return j, known, false, err
	}
	for ; ; j.notes++ {
		note := d.byte()
		if d.err != nil {
			return j, known, true, nil
		}
		path, r := d.text(), record{entry: d.entry()}
		r.stamp = stamp{d.signed(), d.signed(), d.signed(), d.signed()}
		r.blocks = d.digests()
		switch {
		case d.err != nil:
			return j, known, false, nil
		case note == noteBoot:
			j.boot = path
		case note == noteSent:
			j.doubted[path] = r.entry
		case note == noteAgreed && isPlain(path):
			known.set(path, r)
			delete(j.doubted, path)
		default:
			return j, known, false, nil
		}
	}
}

func openJournal(path string) (*journal, *records, error) {
	j, known, whole, err := readJournal(path)
	if err != nil {
		return nil, nil, err
	}
	if whole {
		j.file, j.err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	} else {
		j.rewrite(known)
	}
	return j, known, j.err
}

func (j *journal) add(note byte, path string, r record) {
	text := appendEntry(appendText(append(j.unwritten, note), path), r.entry)
	for _, number := range [...]int64{r.stamp.inode, r.stamp.size, r.stamp.modified, r.stamp.changed} {
		text = binary.AppendVarint(text, number)
	}
	text = binary.AppendUvarint(text, uint64(len(r.blocks)))
	for _, block := range r.blocks {
		text = append(text, block[:]...)
	}
	j.unwritten = text
	if j.notes++; len(text) > maxUnwritten && j.file != nil {
		_ = j.flush() // the next one fails too
	}
}

// wasSent reports whether that version was on its way when the last stream ended.
func (j *journal) wasSent(path string, e entry) bool {
	doubt, doubted := j.doubted[path]
	return doubted && doubt == e
}

func (j *journal) setBoot(boot string) {
	j.boot = boot
	j.add(noteBoot, boot, record{})
}

// flush keeps what it could not write for the next time, so that a full disk leaves no gap.
func (j *journal) flush() error {
	if len(j.unwritten) > 0 && j.err == nil {
		n, err := j.file.Write(j.unwritten)
		if j.unwritten = append(j.unwritten[:0], j.unwritten[n:]...); err != nil {
			return err
		}
	}
	return j.err
}

// sync is for notes without which the files that a copy lacks would count as deleted.
func (j *journal) sync() error {
	if err := j.flush(); err != nil {
		return err
	}
	return j.file.Sync()
}

// tidy drops the notes that later ones have outdated, once they are most. Nothing may be in doubt.
func (j *journal) tidy(known *records) error {
	if j.notes > 4*known.count+10_000 {
		j.rewrite(known)
	}
	return j.flush()
}

func (j *journal) rewrite(known *records) {
	j.close()
	j.unwritten, j.notes = []byte(journalHeader), 0
	j.setBoot(j.boot)
	for path, r := range known.all() {
		j.add(noteAgreed, path, r)
	}
	for path, e := range j.doubted {
		j.add(noteSent, path, record{entry: e})
	}
	if j.notes == 1 {
		j.err = os.WriteFile(j.path, j.unwritten, 0o600) // with nothing to lose, it need not wait for the disk
	} else {
		j.err = statefile.Write(j.path, j.unwritten)
	}
	if j.unwritten = nil; j.err == nil {
		j.file, j.err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	}
}

func (j *journal) close() {
	if j.file != nil {
		_ = j.flush() // see journalHeader
		j.file.Close()
	}
	j.file = nil
}
