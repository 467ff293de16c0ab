package tree

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"
)

// errStale says that a change was given as a difference from a version that is not here.
var errStale = errors.New("its earlier version is not here")

// arrival is a change from the other side.
type arrival struct {
	path string
	from entry
	record
	target   string // of a link
	modified int64
	// size is what a file of the host's has at most.
	size int
	// void says that the sender could not read it after all.
	void bool

	// spot is where it can be put, if anywhere. Its content waits there in part, or in held.
	spot    *spot
	part    *part
	held    []byte
	content content
	// err is why it cannot be put in place.
	err error
}

// readArrival reads a change as far as a file's content.
func (s *side) readArrival() *arrival {
	a := &arrival{path: s.readPath(), from: s.in.entry()}
	switch sent := s.in.entry(); sent.kind {
	case symlink:
		a.target = s.in.text()
		a.entry = entry{kind: symlink, hash: hashOf([]byte(a.target))}
	case regular:
		if a.modified = s.in.signed(); s.isCopy {
			a.size = int(s.in.count(maxFileBytes))
		}
		fallthrough
	default:
		a.entry = entry{kind: sent.kind, mode: sent.mode}
	}
	if s.in.err == nil {
		a.content = contentFor(a.path)
	}
	return a
}

// readContent reads the rest, into a part if the arrival has a spot, or with no buffer into held. It needs no lock.
func (s *side) readContent(a *arrival, buffer []byte) {
	if a.kind != regular {
		return
	}
	if a.spot != nil && a.err == nil {
		a.part, a.err = a.spot.newPart(a.mode)
	}
	// Only a difference can turn out to be another file than the host has read.
	believed := s.isCopy && a.from.kind != regular
	var old *source
	last := blockBytes
	for offset := int64(0); s.in.err == nil; offset += blockBytes {
		var block []byte
		switch piece := s.in.count(pieceBytes + blockBytes); piece {
		case pieceFailed:
			a.void = true
			return
		case pieceEnd:
			claimed := s.in.digest()
			if s.isCopy {
				a.hash, a.blocks = claimed, s.in.digests()
			}
			if !believed {
				a.content.finish(&a.record)
			}
			if a.hash != claimed {
				a.hash, a.blocks, a.err = claimed, nil, cmp.Or(a.err, errStale)
			}
			return
		case pieceSame:
			if old == nil && a.part != nil {
				if file, err := openSource(a.spot.dir, a.spot.name); err == nil {
					old = &file
					defer old.close()
				}
			}
			if old != nil {
				block, _ = old.readAt(buffer, offset) // the hash will tell
			}
		default:
			s.in.require(last == blockBytes)
			if last = int(piece - pieceBytes); buffer != nil {
				block = s.in.bytes(buffer[:last])
			} else if s.in.require(last <= cap(a.held)-len(a.held)); s.in.err == nil {
				a.held = a.held[:len(a.held)+last]
				s.in.bytes(a.held[len(a.held)-last:])
			}
		}
		s.in.require(offset < maxFileBytes)
		if !believed {
			a.content.add(block)
		}
		if a.part != nil && a.err == nil {
			a.err = a.part.append(block)
		}
	}
}

func (a *arrival) release() {
	if a.part != nil {
		a.part.discard()
	}
	if a.spot != nil {
		a.spot.close()
	}
}

// put makes the change at its spot, unless that no longer holds what was seen. It then
// gives the arrival the stamp of what is there.
func (a *arrival) put(seen sight) (err error) {
	p := a.spot
	if role := classify(a.path).role; role.pointsToObjects() && role != roleState && (a.kind == regular || seen.kind == regular) {
		unlock, err := p.lockAsGit()
		if err != nil {
			return err
		}
		defer unlock()
	}
	if seen.kind != absent && (a.kind == absent || (a.kind == directory) != (seen.kind == directory)) {
		if err := p.remove(seen); err != nil {
			return err
		}
		seen = sight{}
	}
	switch a.kind {
	case absent:
		return nil
	case directory:
		return p.makeFolder(a.mode, seen)
	case symlink:
		if a.part == nil { // else an earlier try has made it
			if a.part, err = p.newLink(a.target); err != nil {
				return err
			}
		}
		return a.part.commit(seen)
	}
	// A changed file is as new as its arrival, or a clock that is behind would hide it from make.
	if seen.kind == absent {
		setModified(a.part.fd, a.modified)
	}
	written, _ := lookAtOpen(a.part.fd)                                          // then it has no stamp
	if written.mode != a.mode && unix.Fchmod(a.part.fd, uint32(a.mode)) == nil { // some file systems have no modes
		written.mode = a.mode
	}
	if err := a.part.commit(seen); err != nil {
		return err
	}
	// Anyone may have written to it since it got its name.
	if now, _ := lookAtOpen(a.part.fd); written.stamp != (stamp{}) && now.mode == a.mode && now.isUnwrittenSince(written) {
		a.stamp = now.stamp
	}
	return nil
}
