package patch

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Overwrite returns what a file holds once content has replaced it. That is
// content itself, but for what a reader of the file never saw: its byte order
// mark, its being UTF-16, and the bytes behind each U+FFFD. The note says what
// the caller may not expect, if anything.
func Overwrite(name string, file, content []byte) (result []byte, note string, err error) {
	e := EncodingOf(file)
	old, text := e.decode(file), string(content)
	if text == Shown(old) {
		return file, "", nil
	}
	if text == "" || !utf8.ValidString(text) || bytes.IndexByte(content, 0) >= 0 {
		return content, "", nil
	}
	if text, err = restoreBytes(name, old, text); err != nil {
		return nil, "", err
	}
	var notes []string
	if e != Plain {
		notes = append(notes, "The file is still encoded as "+string(e)+".")
	}
	if strings.Contains(old, "\r\n") && strings.Contains(text, "\n") && !strings.Contains(text, "\r\n") {
		notes = append(notes, "The file had CRLF line ends and now has LF, as in `content`; `edit` keeps line ends.")
	}
	d := document{lines: lines{text: old}, encoding: e}
	return d.save(text), strings.Join(notes, " "), nil
}
