package tool

import "testing"

func TestKeys(t *testing.T) {
	for key, want := range map[string]string{
		"Enter": "\r", "ENTER": "\r", "C-c": "\x03", "ctrl+D": "\x04", "^Z": "\x1a", "C-[": "\x1b", "C-Space": "\x00", "C-?": "\x7f",
		"M-x": "\x1bx", "C-M-a": "\x1b\x01", "M--": "\x1b-", "S-a": "A", "S-Tab": "\x1b[Z",
		"Up": "\x1b[A", "C-Up": "\x1b[1;5A", "S-Delete": "\x1b[3;2~", "F1": "\x1bOP", "M-F1": "\x1b[1;3P", "F12": "\x1b[24~",
		"é": "é", "": "", "ls -la": "ls -la", "c-style": "c-style", "-": "-",
	} {
		if got := encodeKey(key); got != want {
			t.Errorf("%q gives %q, want %q", key, got, want)
		}
	}
}
