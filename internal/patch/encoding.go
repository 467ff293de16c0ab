// Package patch changes text: by exact replacements (Edit), by the hunks of a
// patch (Parse, then Op.Apply) or wholesale (Overwrite). Each takes a file's
// bytes and returns new ones in which everything it was not asked to change is
// as it was. It does no I/O.
package patch

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/creel/creel/internal/fault"
)

// Encoding is what a file's byte order mark says of it.
type Encoding string

// The encodings. A Plain file has no mark and is taken byte for byte.
const (
	Plain   Encoding = ""
	UTF8BOM Encoding = "utf-8 with BOM"
	UTF16LE Encoding = "utf-16le"
	UTF16BE Encoding = "utf-16be"
)

const bom = "\ufeff"

// EncodingOf returns the encoding of a file that starts with head.
func EncodingOf(head []byte) Encoding {
	if bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")) {
		return Plain // UTF-32, whose mark starts like that of UTF-16
	}
	for _, e := range []Encoding{UTF8BOM, UTF16LE, UTF16BE} {
		if bytes.HasPrefix(head, []byte(e.Mark())) {
			return e
		}
	}
	return Plain
}

// Mark returns the bytes that a file in this encoding starts with.
func (e Encoding) Mark() string {
	switch e {
	case UTF8BOM:
		return bom
	case UTF16LE:
		return "\xff\xfe"
	case UTF16BE:
		return "\xfe\xff"
	}
	return ""
}

// Wide reports whether the file's bytes must be converted to be UTF-8.
func (e Encoding) Wide() bool { return e == UTF16LE || e == UTF16BE }

// Reader converts what follows the mark of a Wide file to UTF-8.
func (e Encoding) Reader(r io.Reader) io.Reader { return e.utf16().NewDecoder().Reader(r) }

func (e Encoding) utf16() encoding.Encoding {
	if e == UTF16BE {
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
}

// decode returns the text of a whole file, without its mark.
func (e Encoding) decode(file []byte) string {
	file = file[len(e.Mark()):]
	if e.Wide() {
		file, _ = e.utf16().NewDecoder().Bytes(file) // it substitutes U+FFFD, and never fails
	}
	return string(file)
}

// encode is the inverse of decode.
func (e Encoding) encode(text string) []byte {
	if e.Wide() {
		text, _ = e.utf16().NewEncoder().String(text) // as in decode
	}
	return append([]byte(e.Mark()), text...)
}

// document is a file that is about to be changed.
type document struct {
	lines
	name     string // for messages
	encoding Encoding
}

func open(name string, file []byte) (*document, error) {
	e := EncodingOf(file)
	text := e.decode(file)
	if e.Wide() && !bytes.Equal(e.encode(text), file) {
		return nil, fault.Input.Errorf("%s starts as %s but is not well formed, so a change would damage other parts of it", name, e).
			WithFix("replace the whole file with `write`, or convert it with `iconv` through `exec`")
	}
	return &document{lines: index(text), name: name, encoding: e}, nil
}

// save returns the file that holds text in the document's encoding.
func (d *document) save(text string) []byte {
	if d.encoding != Plain && !strings.HasPrefix(d.text, bom) {
		text = strings.TrimPrefix(text, bom) // never a second mark
	}
	return d.encoding.encode(text)
}
