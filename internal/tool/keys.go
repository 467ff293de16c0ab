package tool

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/creel/creel/internal/fault"
)

// The bits that xterm adds to a key's modifier number.
const (
	shift = 1 << iota
	alt
	control
)

// encodeKeys returns what a terminal would send for the text, bytes and named keys.
func encodeKeys(literal string, hexBytes, keys []string) ([]byte, error) {
	data := []byte(literal)
	for _, text := range hexBytes {
		digits := strings.TrimPrefix(strings.ToLower(text), "0x")
		if len(digits) == 1 {
			digits = "0" + digits
		}
		var err error
		if data, err = hex.AppendDecode(data, []byte(digits)); err != nil {
			return nil, fault.Input.Errorf("%.40q is not a byte in hex", text).WithFix(`give bytes such as "1b" or "0x03"`)
		}
	}
	for _, key := range keys {
		data = append(data, encodeKey(key)...)
	}
	return data, nil
}

// encodeKey takes tmux's names. As there, what is not a key's name is typed as text.
func encodeKey(token string) string {
	name, modifiers := cutModifiers(token)
	sequence := namedKey(strings.ToLower(name))
	switch {
	case len(sequence) > 2 && modifiers != 0:
		number, final := sequence[2:len(sequence)-1], sequence[len(sequence)-1]
		if number == "" {
			number = "1"
		}
		return fmt.Sprintf("\x1b[%s;%d%c", number, 1+modifiers, final)
	case sequence == "\t" && modifiers&shift != 0:
		return "\x1b[Z"
	case sequence == "" && utf8.RuneCountInString(name) != 1:
		return token
	case sequence == "":
		sequence = name
	}
	if modifiers&shift != 0 {
		sequence = strings.ToUpper(sequence)
	}
	if c := unicode.ToUpper(rune(sequence[0])); modifiers&control != 0 && '?' <= c && c <= '_' {
		sequence = string(c ^ 0x40)
	} else if modifiers&control != 0 && c == ' ' {
		sequence = "\x00"
	}
	if modifiers&alt != 0 {
		sequence = "\x1b" + sequence
	}
	return sequence
}

func cutModifiers(token string) (name string, modifiers int) {
	if len(token) == 2 && token[0] == '^' {
		return token[1:], control
	}
	for name = token; ; {
		end := strings.IndexAny(name, "-+")
		if end <= 0 || end == len(name)-1 {
			return name, modifiers
		}
		switch strings.ToLower(name[:end]) {
		case "c", "ctrl":
			modifiers |= control
		case "m", "alt", "meta":
			modifiers |= alt
		case "s", "shift":
			modifiers |= shift
		default:
			return name, modifiers
		}
		name = name[end+1:]
	}
}

func namedKey(name string) string {
	return map[string]string{
		"enter": "\r", "return": "\r", "tab": "\t", "btab": "\x1b[Z", "escape": "\x1b", "esc": "\x1b", "space": " ",
		"bspace": "\x7f", "backspace": "\x7f",
		"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F",
		"insert": "\x1b[2~", "ic": "\x1b[2~", "delete": "\x1b[3~", "del": "\x1b[3~", "dc": "\x1b[3~",
		"pageup": "\x1b[5~", "pgup": "\x1b[5~", "ppage": "\x1b[5~", "pagedown": "\x1b[6~", "pgdn": "\x1b[6~", "npage": "\x1b[6~",
		"f1": "\x1bOP", "f2": "\x1bOQ", "f3": "\x1bOR", "f4": "\x1bOS", "f5": "\x1b[15~", "f6": "\x1b[17~",
		"f7": "\x1b[18~", "f8": "\x1b[19~", "f9": "\x1b[20~", "f10": "\x1b[21~", "f11": "\x1b[23~", "f12": "\x1b[24~",
	}[name]
}
