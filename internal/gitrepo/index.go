package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
)

// The layout of an index and of its entries.
const (
	indexHeaderSize = 12
	modeOffset      = 24
	objectOffset    = 40

	flagExtended = 0x4000
	flagsOfName  = 0x0fff // its length, or all ones for a longer one
	// Intent to add and skip worktree; git, too, refuses any other.
	knownExtendedFlags = 0x6000
)

// maxExpansion bounds all names together, as a multiple of the index's size. In version
// 4 a few bytes repeat a name of any length. Paths of 8 KiB throughout still fit.
const maxExpansion = 128

// ReadIndex visits the entries of git's index, of version 2 to 4, with either hash.
// identity is an entry's mode, object id, stage and flags, without the stat data that
// `git status` refreshes. Both slices are valid only during the call. For an index that
// is damaged, split or otherwise not fully understood it visits nothing and returns false.
func ReadIndex(data []byte, visit func(name, identity []byte)) bool {
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		if len(data) < indexHeaderSize+hashSize {
			break
		}
		body, sum := data[:len(data)-hashSize], data[len(data)-hashSize:]
		if walkIndex(body, hashSize, func(_, _ []byte) {}) && sumFits(body, sum) {
			return walkIndex(body, hashSize, visit)
		}
	}
	return false
}

func sumFits(body, sum []byte) bool {
	switch {
	case allZero(sum): // index.skipHash
		return true
	case len(sum) == sha1.Size:
		return sha1.Sum(body) == [sha1.Size]byte(sum)
	}
	return sha256.Sum256(body) == [sha256.Size]byte(sum)
}

func allZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

func walkIndex(body []byte, hashSize int, visit func(name, identity []byte)) bool {
	r := indexReader{rest: body[indexHeaderSize:], version: binary.BigEndian.Uint32(body[4:]), hashSize: hashSize}
	if string(body[:4]) != "DIRC" || r.version < 2 || r.version > 4 {
		return false
	}
	budget := maxExpansion * int64(len(body))
	for range binary.BigEndian.Uint32(body[8:]) {
		if !r.next() {
			return false
		}
		if budget -= int64(len(r.name)); budget < 0 {
			return false
		}
		visit(r.name, r.identity)
	}
	return canSkipExtensions(r.rest)
}

type indexReader struct {
	rest           []byte
	version        uint32
	hashSize       int
	name, identity []byte // of the latest entry
}

func (r *indexReader) next() bool {
	entry, at := r.rest, objectOffset+r.hashSize
	if len(entry) < at+4 { // two bytes of flags, and no name takes fewer than two
		return false
	}
	r.identity = append(append(r.identity[:0], entry[modeOffset:modeOffset+4]...), entry[objectOffset:at]...)
	flags, extended := binary.BigEndian.Uint16(entry[at:]), uint16(0)
	if at += 2; flags&flagExtended != 0 {
		if extended = binary.BigEndian.Uint16(entry[at:]); r.version == 2 || extended&^knownExtendedFlags != 0 {
			return false
		}
		at += 2
	}
	r.identity = binary.BigEndian.AppendUint16(r.identity, flags&^(flagExtended|flagsOfName))
	r.identity = binary.BigEndian.AppendUint16(r.identity, extended)

	var ok bool
	kept, text := 0, entry[at:]
	if r.version == 4 {
		if kept, text, ok = cutShared(text, len(r.name)); !ok {
			return false
		}
	}
	if text, r.rest, ok = bytes.Cut(text, []byte{0}); !ok {
		return false
	}
	r.name = append(r.name[:kept], text...)
	if r.version < 4 {
		padding := -(len(entry) - len(r.rest)) & 7
		if padding > len(r.rest) || !allZero(r.rest[:padding]) {
			return false
		}
		r.rest = r.rest[padding:]
	}
	return len(r.name) > 0 && min(len(r.name), flagsOfName) == int(flags&flagsOfName)
}

// cutShared reads how much of the previous name, of this length, starts the next one.
func cutShared(data []byte, length int) (kept int, rest []byte, ok bool) {
	dropped := int64(-1)
	for i, b := range data {
		if dropped = (dropped+1)<<7 | int64(b&0x7f); dropped > int64(length) {
			break
		}
		if b < 0x80 {
			return length - int(dropped), data[i+1:], true
		}
	}
	return 0, nil, false
}

// canSkipExtensions reports whether the entries mean what they say without the extensions.
// A capital marks an optional one, and "sdir" only announces entries that are folders.
func canSkipExtensions(data []byte) bool {
	for len(data) >= 8 {
		size := binary.BigEndian.Uint32(data[4:])
		if optional := 'A' <= data[0] && data[0] <= 'Z'; !optional && string(data[:4]) != "sdir" || int64(size) > int64(len(data)-8) {
			return false
		}
		data = data[8:][size:]
	}
	return len(data) == 0
}
