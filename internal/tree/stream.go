package tree

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
)

// The messages. Each is one of these bytes and then its fields.
const (
	// The host opens with its boot and summary. The copy answers with its boot, and whether a
	// listing follows, as messageListed until messageEnd.
	messageHello  = iota + 1
	messageListed // path, entry

	// A batch is any of these, and then messageEnd.
	messageBegin   // host: the copy's last batch that it has, and whose emptied folders this one fills, and whether to report all changes
	messageChange  // path, the entry that it replaces, kind, mode, and then its content
	messageResend  // host: path; report it whole, changed or not
	messageReject  // copy: path, reason; that change was not made
	messageAck     // copy: all others of the host's last batch were
	messageEmptied // copy: a Folder or git directory; the deletions that follow are all that it had
	messageNotice  // copy: path, detail, topic
	messageEnd
)

// A file's content is a series of these, and then the hash of the whole. The host adds those of its blocks.
const (
	pieceEnd    = iota
	pieceFailed // the file could not be read, and the change is void
	pieceSame   // the block that the replaced file has in this place
	pieceBytes  // plus the length of the block that follows
)

// packedBytes are compressed at a time.
const packedBytes = 256 << 10

var errGarbled = errors.New("the other side sent something that makes no sense")

// encoder and decoder keep their first error, and do nothing after it.
type encoder struct {
	packer *s2.Writer
	text   []byte
	err    error
	// before, if set, is called before anything leaves.
	before func() error
	sink   io.Writer
}

func newEncoder(sink io.Writer) *encoder {
	e := &encoder{sink: sink}
	e.packer = s2.NewWriter(e, s2.WriterConcurrency(1), s2.WriterBlockSize(packedBytes))
	return e
}

// Write is for the packer.
func (e *encoder) Write(data []byte) (int, error) {
	if e.before != nil {
		if err := e.before(); err != nil {
			return 0, err
		}
	}
	return e.sink.Write(data)
}

func (e *encoder) bytes(data []byte) {
	if e.err == nil {
		_, e.err = e.packer.Write(data)
	}
}

func (e *encoder) put(text []byte) {
	e.bytes(text)
	e.text = text[:0]
}

func (e *encoder) number(n uint64) { e.put(binary.AppendUvarint(e.text, n)) }
func (e *encoder) entry(of entry)  { e.put(appendEntry(e.text, of)) }

// message writes a message's byte, and its first fields.
func (e *encoder) message(kind byte, fields ...string) {
	e.put(append(e.text, kind))
	e.texts(fields...)
}

func (e *encoder) texts(fields ...string) {
	for _, field := range fields {
		e.put(appendText(e.text, field))
	}
}

func (e *encoder) flush() error {
	e.err = cmp.Or(e.err, e.packer.Flush())
	return e.err
}

func appendText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

func appendEntry(to []byte, e entry) []byte {
	if to = append(to, byte(e.kind)); e.kind == absent {
		return to
	}
	return append(binary.AppendUvarint(to, uint64(e.mode)), e.hash[:]...)
}

type decoder struct {
	source *bufio.Reader
	err    error
}

func newDecoder(source io.Reader) *decoder {
	return &decoder{source: bufio.NewReader(s2.NewReader(source, s2.ReaderMaxBlockSize(packedBytes)))}
}

func (d *decoder) require(sound bool) {
	if !sound && d.err == nil {
		d.err = errGarbled
	}
}

func (d *decoder) bytes(into []byte) []byte {
	if d.err == nil {
		_, d.err = io.ReadFull(d.source, into)
	}
	return into
}

func (d *decoder) byte() (b byte) {
	if d.err == nil {
		b, d.err = d.source.ReadByte()
	}
	return b
}

// count returns a number of at most limit, or 0 after an error.
func (d *decoder) count(limit uint64) (n uint64) {
	if d.err == nil {
		n, d.err = binary.ReadUvarint(d.source)
	}
	if d.require(n <= limit); d.err != nil {
		return 0
	}
	return n
}

func (d *decoder) signed() (n int64) {
	if d.err == nil {
		n, d.err = binary.ReadVarint(d.source)
	}
	return n
}

func (d *decoder) text() string { return string(d.bytes(make([]byte, d.count(2*maxPathBytes)))) }

func (d *decoder) digest() (hash digest) {
	d.bytes(hash[:])
	return hash
}

func (d *decoder) digests() (hashes []digest) {
	for range d.count(maxFileBytes / blockBytes) {
		hashes = append(hashes, d.digest())
	}
	return hashes
}

func (d *decoder) entry() (e entry) {
	if e.kind = kind(d.count(uint64(symlink))); e.kind != absent {
		e.mode, e.hash = uint16(d.count(0o777)), d.digest()
	}
	return e
}

// readPath returns the path of something in a folder that is being mirrored.
func (s *side) readPath() string {
	path := s.in.text()
	s.in.require(isPlain(path) && s.folderOf(path) != nil)
	return path
}
