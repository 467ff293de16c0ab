package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/segmentio/encoding/json"
)

// A frame is a kind, two lengths, a JSON header and a raw body. From the host the
// kind is a method's code; from the guest, a Channel or one of these.
const (
	kindTurnedAway = 0xfc // a failure of the Barrier, before the call was looked at
	kindMark       = 0xfd // goes before a request or a reply, with a Barrier's mark for the length of its body
	kindReply      = 0xfe
	kindFailure    = 0xff

	prefixBytes = 1 + 4 + 4

	// An Edit's header holds its text, in which JSON may take several bytes for one.
	maxRequestHeader = 4 * MaxFileBytes
	maxReplyHeader   = 32 << 20

	// MaxEventBytes bounds the body of one event.
	MaxEventBytes = 256 << 10

	// A body up to this size is copied behind its header, to go out in one write.
	coalesceBytes = 16 << 10
)

type prefix struct {
	kind         byte
	header, body int
	mark         mark
}

// rawHeader is JSON that is passed on unread.
type rawHeader []byte

// mark is what a Barrier returned, if there is one.
type mark struct {
	given bool
	count uint32
}

func writeFrame(w io.Writer, m mark, kind byte, header any, body []byte) error {
	frame := make([]byte, 0, 1024)
	if m.given {
		frame = binary.BigEndian.AppendUint32(append(frame, kindMark, 0, 0, 0, 0), m.count)
	}
	start := len(frame)
	frame = frame[:start+prefixBytes]
	if raw, isRaw := header.(*rawHeader); isRaw {
		frame = append(frame, *raw...)
	} else if header != nil {
		var err error
		if frame, err = json.Append(frame, header, 0); err != nil {
			return err
		}
	}
	frame[start] = kind
	binary.BigEndian.PutUint32(frame[start+1:], uint32(len(frame)-start-prefixBytes))
	binary.BigEndian.PutUint32(frame[start+5:], uint32(len(body)))
	if len(body) <= coalesceBytes {
		frame, body = append(frame, body...), nil
	}
	if _, err := w.Write(frame); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}

func readPrefix(r io.Reader) (prefix, error) {
	var raw [prefixBytes]byte
	var m mark
	_, err := io.ReadFull(r, raw[:])
	if err == nil && raw[0] == kindMark {
		m = mark{true, binary.BigEndian.Uint32(raw[5:])}
		_, err = io.ReadFull(r, raw[:])
	}
	return prefix{raw[0], int(binary.BigEndian.Uint32(raw[1:])), int(binary.BigEndian.Uint32(raw[5:])), m}, err
}

// readRest reads the frame that p began, into buffer if that has room.
func (p prefix) readRest(r io.Reader, buffer []byte, maxHeader, maxBody int) (header, body []byte, err error) {
	if p.header > maxHeader || p.body > maxBody {
		return nil, nil, fmt.Errorf("a frame of %d+%d bytes is over the limit of %d+%d", p.header, p.body, maxHeader, maxBody)
	}
	size := p.header + p.body
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err = io.ReadFull(r, buffer)
	return buffer[:p.header], buffer[p.header:], err
}
