package plaintext

import "testing"

func TestNothingIsHidden(t *testing.T) {
	for text, want := range map[string]string{
		`echo 'çay' "茶" \n`:     `echo 'çay' "茶" \n`,
		"a\x1b[2K\rb\tc\nd":     `a\x1b[2K\rb\tc` + "\nd",
		"\u202erm\u200b\u00a0-": `\u202erm\u200b\u00a0-`,
		"\u3164\u2800x\ufe0f":   `\u3164\u2800x\ufe0f`,
		"\U000e0041\u009b\xff":  `\U000e0041\u009b\xff`,
	} {
		if got := Lines(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
