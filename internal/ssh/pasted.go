package ssh

import (
	"regexp"
	"strings"
)

// tidy undoes what editors, YAML and .env files do to lines of keys, since ssh forgives none of it.
func tidy(data string) string {
	var tidied strings.Builder
	for line := range strings.Lines(strings.NewReplacer("\ufeff", "", `\r`, "\n", `\n`, "\n", "\r", "\n").Replace(data)) {
		if line = strings.TrimSpace(line); line != "" {
			tidied.WriteString(line + "\n")
		}
	}
	return tidied.String()
}

// tidyKey also finds a private key that is in quotes, or whose lines a form has joined.
func tidyKey(data string) string {
	if data = tidy(data); data == "" {
		return ""
	}
	parts := regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----)([\w\s+/=]+)(-----END [A-Z ]+-----)`).FindStringSubmatch(data)
	if parts == nil {
		return data
	}
	return parts[1] + "\n" + strings.Join(strings.Fields(parts[2]), "\n") + "\n" + parts[3] + "\n"
}
