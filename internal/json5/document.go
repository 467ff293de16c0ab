package json5

import (
	"bytes"
	"fmt"
	"sort"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size in bytes of the largest document.
const MaxSize = 32 << 20

// Document is a parsed file. It keeps its text, so edits keep comments and layout.
type Document struct {
	// Root is an empty object if the file holds only blanks and comments.
	Root *Node

	text string // as UTF-8, with no byte order mark
	mark string // the byte order mark that the file began with
}

// The byte order marks, as they appear in a file.
const (
	markUTF8    = "\xef\xbb\xbf"
	markUTF16LE = "\xff\xfe"
	markUTF16BE = "\xfe\xff"
)

// SyntaxError says where and why a document cannot be read, and how to mend it.
type SyntaxError struct {
	Pos        Pos
	Cause, Fix string
}

func (e *SyntaxError) Error() string { return e.Pos.String() + ": " + e.Cause }

// Parse reads a document in UTF-8, or in UTF-16 with a byte order mark. The name
// goes into every position. An error is a *SyntaxError.
func Parse(name string, data []byte) (*Document, error) {
	start := Pos{File: name, Line: 1, Column: 1}
	if len(data) > MaxSize {
		return nil, &SyntaxError{start, fmt.Sprintf("the file is larger than %d MB", MaxSize>>20), "check that it is the right file"}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &SyntaxError{start, err.Error(), fixEncoding}
	}
	doc := &Document{text: string(text)}
	for _, mark := range []string{markUTF8, markUTF16LE, markUTF16BE} {
		if bytes.HasPrefix(data, []byte(mark)) {
			doc.mark = mark
		}
	}
	if doc.Root, err = newParser(name, doc.text).document(); err != nil {
		return nil, err
	}
	return doc, nil
}

// Blank reports whether the file holds no value, only blanks and comments.
func (d *Document) Blank() bool { return d.Root.end == d.Root.Pos.offset }

// encode returns text in the encoding that the document came in.
func (d *Document) encode(text string) ([]byte, error) {
	switch d.mark {
	case markUTF16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	case markUTF16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	}
	return []byte(d.mark + text), nil
}

// PathTo returns the path of the member or value that starts at pos.
func (d *Document) PathTo(pos Pos) Path {
	var path Path
	for n := d.Root; n.Pos.offset < pos.offset; {
		i := sort.Search(len(n.Members), func(i int) bool { return n.Members[i].Pos.offset > pos.offset }) - 1
		path, n = append(path, n.Step(i)), n.Members[i].Value
	}
	return path
}
