package tree

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// change is a path that differs from its record.
type change struct {
	path string
	now  sight
	from record
	role role
	turn int
}

// The turns of the changes in a batch. A batch that is cut short anywhere has lost no file
// that was moved, and has left each repository whole.
const (
	turnHeadInTheWay = iota
	turnInTheWay     // deletions that something else must wait for
	turnFolder
	turnIgnoreFile
	turnFile
	turnDeletedFile
	turnPointer     // plus its role
	turnDeletedHead = turnPointer + int(roleState) + iota
	turnDeletedGitFile
	turnDeletedFolder
)

// take returns the changes in the order in which they are to be made. It leaves those for which wait is true.
func (s *side) take(wait func(*change) bool) []*change {
	changes, made := make([]*change, 0, len(s.differing)), make(map[string]kind, len(s.differing))
	add := func(path string, now sight) {
		c := &change{path: path, now: now, from: s.known.get(path), role: classify(path).role}
		if wait != nil && wait(c) {
			return
		}
		changes = append(changes, c)
		if delete(s.differing, path); now.kind != absent {
			made[path] = now.kind
		}
	}
	for path, now := range s.differing {
		add(path, now)
	}
	// A new folder crosses with the first thing in it.
	for _, c := range changes {
		for dir := parent(c.path); c.now.kind != absent && parent(dir) != "" && made[dir] == absent && s.known.get(dir).kind != directory; dir = parent(dir) {
			made[dir] = directory
			if now, _ := s.look(dir); now.kind == directory { // if not, its content fails too
				add(dir, now)
			}
		}
	}
	var folded map[string]bool
	for _, c := range changes {
		if c.now.kind == absent && folded == nil {
			folded = map[string]bool{}
			for path := range made {
				folded[fold(path)] = true
			}
		}
		c.turn = turnOf(c, made, folded)
	}
	slices.SortFunc(changes, func(a, b *change) int {
		if a.turn == b.turn && a.now.kind == absent && b.now.kind == absent {
			return strings.Compare(b.path, a.path) // a folder after what was in it
		}
		return cmp.Or(a.turn-b.turn, int(a.now.kind)-int(b.now.kind), strings.Compare(a.path, b.path))
	})
	return changes
}

func turnOf(c *change, made map[string]kind, folded map[string]bool) int {
	deleted := c.now.kind == absent
	// On macOS, a name that changes only its case is in its own way.
	inTheWay := deleted && folded[fold(c.path)]
	for dir := parent(c.path); deleted && dir != ""; dir = parent(dir) {
		inTheWay = inTheWay || made[dir] == regular || made[dir] == symlink || made[dir] == absent && folded[fold(dir)]
	}
	switch {
	case inTheWay && c.role == roleHead:
		return turnHeadInTheWay
	case inTheWay:
		return turnInTheWay
	case c.now.kind == directory:
		return turnFolder
	case deleted && c.from.kind == directory:
		return turnDeletedFolder
	case strings.HasSuffix(c.path, "/"+ignoreFile):
		return turnIgnoreFile
	case deleted && c.role == roleHead:
		return turnDeletedHead
	case deleted && c.role != roleWork:
		return turnDeletedGitFile
	case deleted:
		return turnDeletedFile
	case c.role.pointsToObjects():
		return turnPointer + int(c.role)
	}
	return turnFile
}

// sendAll writes the changes, and passes each that could not be sent to failed. It needs no lock.
func (s *side) sendAll(changes []*change, buffer []byte, sending func(string, record), failed func(string, error)) {
	missing, dir := gaps{}, lastFolder{}
	defer dir.close()
	for _, c := range changes {
		err := errGap
		if s.out.err != nil {
			return
		} else if !missing.holdUp(c.path, c.now.kind) {
			err = s.send(c, &dir, buffer, func(r record) { sending(c.path, r) })
		}
		if err != nil {
			missing.add(c.path, c.now.kind)
			failed(c.path, err)
		}
	}
}

// lastFolder stays open for the next file, which is mostly in the same one.
type lastFolder struct {
	path string
	fd   int
}

func (l *lastFolder) open(s *side, path string) (fd int, err error) {
	if l.path != path {
		l.close()
		if l.fd, err = s.openDir(path); err != nil {
			return -1, err
		}
		l.path = path
	}
	return l.fd, nil
}

func (l *lastFolder) close() {
	if l.path != "" {
		unix.Close(l.fd)
	}
	l.path = ""
}

// notSent takes note of a failure of sendAll.
func (s *side) notSent(path string, err error) {
	if errors.Is(err, errGap) || isOvertaken(err) {
		s.mark(path, false)
	} else {
		s.failed(path, err)
	}
}

// send writes a change as the path is now, and calls sending with that version before the other
// side can have it. It needs no lock. An error is this path's alone, and the stream is still sound.
func (s *side) send(c *change, last *lastFolder, buffer []byte, sending func(record)) error {
	begin := func(now sight) {
		s.out.message(messageChange, c.path)
		s.out.entry(c.from.entry)
		s.out.entry(entry{kind: now.kind, mode: now.mode})
	}
	if !c.now.holdsContent() {
		sending(c.now.record)
		begin(c.now)
		return nil
	}
	above, name := split(c.path)
	dir, err := last.open(s, above)
	if err != nil {
		return err
	}
	if c.now.kind == symlink {
		target, err := readLink(dir, name)
		if errors.Is(err, unix.EINVAL) {
			return errChanged
		} else if err != nil {
			return err
		}
		c.now.hash = hashOf([]byte(target))
		sending(c.now.record)
		begin(c.now)
		s.out.texts(target)
		return nil
	}
	file, err := openSource(dir, name)
	if err != nil {
		return err
	}
	defer file.close()
	if c.role.pointsToObjects() && c.role != roleState && file.seen != c.now.seen {
		return errChanged // it may need objects that are not in this batch
	}
	begin(file.sight)
	if s.out.put(binary.AppendVarint(s.out.text, file.seen.modified)); !s.isCopy {
		s.out.number(uint64(file.seen.size))
	}
	err = file.read(c.path, buffer, func(i int, hash digest, block []byte) {
		if c.from.hasBlock(i, hash) {
			s.out.number(pieceSame)
		} else {
			s.out.number(pieceBytes + uint64(len(block)))
			s.out.bytes(block)
		}
	})
	if err == nil && file.wasRewritten() {
		err = errChanged
	}
	if err != nil {
		s.out.number(pieceFailed)
		return err
	}
	sending(file.record)
	s.out.number(pieceEnd)
	if s.out.bytes(file.hash[:]); !s.isCopy {
		s.out.number(uint64(len(file.blocks)))
		for _, block := range file.blocks {
			s.out.bytes(block[:])
		}
	}
	return nil
}
