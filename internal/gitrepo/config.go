package gitrepo

import (
	"bytes"
	"path/filepath"
	"strings"
)

// Entry is one setting of a git config file.
type Entry struct {
	// Key is section.name or section.subsection.name, in lower case but for
	// the subsection.
	Key string
	// Value is "true" for a name that stands alone.
	Value string
}

// Split takes the key apart at its first and last dot, as git does. The
// subsection keeps its leading dot, so that an empty one differs from none.
func (e Entry) Split() (section, subsection, name string) {
	first, last := strings.IndexByte(e.Key, '.'), strings.LastIndexByte(e.Key, '.')
	if first < 0 {
		return "", "", e.Key
	}
	return e.Key[:first], e.Key[first:last], e.Key[last+1:]
}

// Include returns the file that the entry includes, whatever its condition,
// or "". from is the path by which the entry's own file was reached.
func (e Entry) Include(from, home string) string {
	section, _, name := e.Split()
	if e.Value == "" || e.Key != "include.path" && (section != "includeif" || name != "path") {
		return ""
	}
	dir, _ := filepath.Split(from)
	return Join(dir, ExpandHome(e.Value, home))
}

// ParseConfig returns the entries of a config file. Where the text stops being
// valid it returns those before that point, and false.
func ParseConfig(data []byte) (entries []Entry, valid bool) {
	// Git cuts a key short at a NUL, which would let one key pass for another.
	data, _, cut := bytes.Cut(data, []byte{0})
	text := strings.TrimPrefix(string(data), "\ufeff")
	text = strings.ReplaceAll(text, "\r\n", "\n") + "\n"
	prefix := ""
	for {
		text = strings.TrimLeft(text, blanks+"\n")
		ok := true
		switch {
		case text == "":
			return entries, !cut
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			prefix, text, ok = cutHeader(text[1:])
		default:
			var entry Entry
			if entry, text, ok = cutEntry(text); ok {
				entry.Key = prefix + entry.Key
				entries = append(entries, entry)
			}
		}
		if !ok {
			return entries, false
		}
	}
}

const (
	blanks    = " \t\r"
	letters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameChars = letters + "0123456789-"
)

func cutName(text, chars string) (name, rest string) {
	rest = strings.TrimLeft(text, chars)
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

// cutHeader reads what follows a "[" and returns the prefix of the keys under it.
func cutHeader(text string) (prefix, rest string, ok bool) {
	section, text := cutName(text, nameChars+".")
	if rest, ok = strings.CutPrefix(text, "]"); ok {
		return section + ".", rest, section != ""
	}
	quoted := strings.TrimLeft(text, blanks)
	if quoted == text || quoted[0] != '"' {
		return "", "", false
	}
	var subsection []byte
	for i := 1; quoted[i] != '\n'; i++ {
		if quoted[i] == '"' {
			rest, ok = strings.CutPrefix(quoted[i+1:], "]")
			return section + "." + string(subsection) + ".", rest, ok
		}
		if quoted[i] == '\\' && quoted[i+1] != '\n' {
			i++
		}
		subsection = append(subsection, quoted[i])
	}
	return "", "", false
}

func cutEntry(text string) (entry Entry, rest string, ok bool) {
	if strings.IndexByte(letters, text[0]) < 0 {
		return Entry{}, "", false
	}
	entry.Key, text = cutName(text, nameChars)
	switch text = strings.TrimLeft(text, " \t"); text[0] {
	case '\n':
		entry.Value, rest, ok = "true", text, true
	case '=':
		entry.Value, rest, ok = cutValue(text[1:])
	}
	return entry, rest, ok
}

func cutValue(text string) (value, rest string, ok bool) {
	var out []byte
	end, quoted := 0, false // out[end:] is blank space that may prove to be trailing
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(out[:end]), rest, !quoted
		case !quoted && strings.IndexByte(blanks, c) >= 0:
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out = append(out, c)
		default:
			i++
			if escape := strings.IndexByte(`ntb"\`, text[i]); escape >= 0 {
				out = append(out, "\n\t\b\"\\"[escape])
			} else if text[i] != '\n' {
				return "", "", false
			}
		}
		end = len(out)
	}
	return string(out[:end]), "", !quoted
}

// FormatConfig returns a config file that holds exactly these entries.
func FormatConfig(entries []Entry) []byte {
	var out []byte
	current := ""
	for _, entry := range entries {
		section, subsection, name := entry.Split()
		if header := section + subsection; header != current {
			current = header
			out = append(out, "["+section...)
			if subsection != "" {
				out = appendQuoted(append(out, ' '), subsection[1:])
			}
			out = append(out, "]\n"...)
		}
		out = append(out, "\t"+name+" = "...)
		out = append(appendQuoted(out, entry.Value), '\n')
	}
	return out
}

func appendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	for _, c := range []byte(text) {
		switch c {
		case '\n':
			out = append(out, `\n`...)
		case '"', '\\':
			out = append(out, '\\', c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

// lookup returns the last value of a key, which is the one that counts.
func lookup(entries []Entry, key string) (value string) {
	for _, entry := range entries {
		if entry.Key == key {
			value = entry.Value
		}
	}
	return value
}

func isTrue(value string) bool {
	switch strings.ToLower(value) {
	case "", "0", "false", "no", "off":
		return false
	}
	return true
}
