package files

import (
	"bytes"
	"unicode/utf8"

	"github.com/creel/creel/internal/patch"
	"github.com/creel/creel/internal/wire"
)

// sniffBytes is how much of a file decides its kind.
const sniffBytes = 8 << 10

// signatures name binary formats. Images are those that models accept.
var signatures = [...]struct {
	offset                int
	magic, kind, mimeType string
}{
	{0, "\x89PNG\r\n\x1a\n", wire.KindImage, "image/png"},
	{0, "\xff\xd8\xff", wire.KindImage, "image/jpeg"},
	{0, "GIF87a", wire.KindImage, "image/gif"},
	{0, "GIF89a", wire.KindImage, "image/gif"},
	{8, "WEBPVP8", wire.KindImage, "image/webp"},
	{0, "PK\x03\x04", wire.KindBinary, "application/zip"},
	{0, "\x1f\x8b", wire.KindBinary, "application/gzip"},
	{0, "\x28\xb5\x2f\xfd", wire.KindBinary, "application/zstd"},
	{0, "\xfd7zXZ\x00", wire.KindBinary, "application/x-xz"},
	{0, "BZh", wire.KindBinary, "application/x-bzip2"},
	{257, "ustar", wire.KindBinary, "application/x-tar"},
	{0, "\x7fELF", wire.KindBinary, "application/x-elf"},
	{0, "\xcf\xfa\xed\xfe", wire.KindBinary, "application/x-mach-binary"},
	{0, "MZ", wire.KindBinary, "application/vnd.microsoft.portable-executable"},
	{0, "\x00asm", wire.KindBinary, "application/wasm"},
	{0, "SQLite format 3\x00", wire.KindBinary, "application/vnd.sqlite3"},
	{0, "II*\x00", wire.KindBinary, "image/tiff"},
	{0, "MM\x00*", wire.KindBinary, "image/tiff"},
	{0, "BM", wire.KindBinary, "image/bmp"},
	{4, "ftypavif", wire.KindBinary, "image/avif"},
	{4, "ftypheic", wire.KindBinary, "image/heic"},
	{4, "ftyp", wire.KindBinary, "video/mp4"},
	{8, "WAVE", wire.KindBinary, "audio/wav"},
	{0, "ID3", wire.KindBinary, "audio/mpeg"},
}

// sniff tells the kind of a file from its start.
func sniff(head []byte) (kind, mimeType string) {
	if patch.EncodingOf(head).Wide() {
		return wire.KindText, ""
	}
	if bytes.HasPrefix(head, []byte("%PDF-")) { // which may well start as plain text
		return wire.KindBinary, "application/pdf"
	}
	controls := 0
	for _, c := range head {
		if c < '\a' || c > '\r' && c < ' ' && c != '\x1b' {
			controls++
		}
	}
	if len(head) == sniffBytes {
		head = bytes.TrimRightFunc(head, func(r rune) bool { return r == utf8.RuneError }) // a character cut short
	}
	valid := utf8.Valid(head)
	for _, s := range signatures {
		// Text too may start with "BM" or "GIF89a", so a signature needs other evidence.
		likely := controls > 0 || !valid && len(s.magic) > 2
		if likely && len(head) > s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			return s.kind, s.mimeType
		}
	}
	if bytes.IndexByte(head, 0) >= 0 || controls*20 > len(head) && !valid {
		return wire.KindBinary, ""
	}
	return wire.KindText, ""
}
