package patch

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/creel/creel/internal/fault"
)

// standIn is what a caller sees of a byte that is not UTF-8.
const standIn = "\ufffd"

// Shown returns text as callers see it: with U+FFFD for each byte that is not
// UTF-8. Text that comes back in that form is matched against the real bytes.
func Shown(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.Map(func(r rune) rune { return r }, text)
}

// Clip returns at most limit bytes of text, without splitting a character.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for back := 1; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

// restoreBytes gives the stand-ins in added the bytes that they had in removed,
// word by word. Writing a stand-in would destroy the character it stood for, so
// one that cannot be traced to a single spelling is an error.
func restoreBytes(name, removed, added string) (string, error) {
	if !strings.Contains(added, standIn) || utf8.ValidString(removed) {
		return added, nil
	}
	spelling := map[string]string{}
	for word := range strings.FieldsFuncSeq(removed, endsWord) {
		if shown := Shown(word); strings.Contains(shown, standIn) {
			if earlier, seen := spelling[shown]; seen && earlier != word {
				word = ""
			}
			spelling[shown] = word
		}
	}
	var out strings.Builder
	for word := range strings.FieldsFuncSeq(added, endsWord) {
		if !strings.Contains(word, standIn) {
			continue
		}
		if spelling[word] == "" {
			return "", fault.Input.Errorf("%s holds bytes that are not UTF-8, shown as %s, and there is no telling which of them %q should hold", name, standIn, Clip(word, shownWidth)).
				WithFix("use `edit` with texts that leave out the %s characters, or first convert the file with `iconv` through `exec`", standIn)
		}
		// No earlier word holds a stand-in, so the first occurrence is this one.
		before, after, _ := strings.Cut(added, word)
		out.WriteString(before)
		out.WriteString(spelling[word])
		added = after
	}
	return out.String() + added, nil
}

func endsWord(r rune) bool {
	return r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}
