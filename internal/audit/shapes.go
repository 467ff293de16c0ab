package audit

import "strings"

// tokenPrefixes begin the tokens of well-known services.
var tokenPrefixes = [...]string{
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "gldt-", // GitHub, GitLab
	"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-", // Slack
	"sk-", "gsk_", "xai-", "hf_", "pplx-", "r8_", // model vendors
	"sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", // Stripe
	"AIza", "ya29.", "GOCSPX-", // Google
	"npm_", "pypi-", "dckr_pat_", "dop_v1_", "SG.", "hvs.", "shpat_", "tskey-", "AGE-SECRET-KEY-",
}

const (
	minTokenBody = 16
	awsKeySize   = 20
	minKeyLine   = 16
)

// tokenShape returns how much of a word may be shown if it is a token.
func tokenShape(word string) (shown int, isToken bool) {
	switch {
	case len(word) < awsKeySize:
		return 0, false
	case strings.HasPrefix(word, "eyJ") && strings.Count(word, ".") >= 2: // a JWT
		return len("eyJ"), true
	case len(word) == awsKeySize && (strings.HasPrefix(word, "AKIA") || strings.HasPrefix(word, "ASIA")):
		return len("AKIA"), !strings.ContainsFunc(word, isLower)
	}
	for _, prefix := range tokenPrefixes {
		if body, found := strings.CutPrefix(word, prefix); found {
			// Short words in lower case are a name: npm_config_cache_folder.
			return len(prefix), len(body) >= minTokenBody && (strings.ContainsFunc(body, isUpper) || longestRun(body) >= minTokenBody ||
				strings.HasPrefix(prefix, "xox"))
		}
	}
	return 0, false
}

func longestRun(word string) (longest int) {
	for run := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '-' || r == '_' || r == '.' }) {
		longest = max(longest, len(run))
	}
	return longest
}

func inBase64(r rune) bool {
	return isLower(r) || isUpper(r) || isDigit(r) || r == '+' || r == '/' || r == '='
}

// privateKeys hides the body of each PEM private key, line by line, as far as it is base64.
func (m *masker) privateKeys() {
	for at := 0; ; {
		found := strings.Index(m.text[at:], "PRIVATE KEY")
		if found < 0 {
			return
		}
		at = m.skipText(at+found+len("PRIVATE KEY"), " BLOCK")
		if !strings.HasPrefix(m.text[at:], "-----") {
			continue
		}
		at = m.skipBreaks(at + len("-----"))
		for _, header := range [...]string{"Proc-Type: ", "DEK-Info: "} { // of an encrypted key
			if value := m.skipText(at, header); value > at {
				at = m.skipBreaks(m.skip(value, func(r rune) bool { return inName(r) || r == ',' }))
			}
		}
		for {
			end := m.skip(at, inBase64)
			next := m.skipBreaks(end)
			last := strings.HasPrefix(m.text[next:], "-----END") || strings.HasPrefix(m.text[next:], "=") // PGP's checksum
			mixed := strings.ContainsFunc(m.text[at:end], func(r rune) bool { return !isLower(r) && r != '/' })
			if !mixed || end-at < minKeyLine && !last {
				break
			}
			m.hide(at, end)
			at = next
		}
	}
}

// skipBreaks passes over white space, also as JSON and printf write it.
func (m *masker) skipBreaks(at int) int {
	for {
		next := m.skipText(m.skipText(m.skip(at, isSpace), `\r`), `\n`)
		if next == at {
			return at
		}
		at = next
	}
}
