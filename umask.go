package creel

import (
	"os"
	"strconv"
	"strings"
)

// umask is read rather than set and set back, which other threads would notice.
func umask() int {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "Umask:\t")
	digits, _, _ := strings.Cut(rest, "\n")
	mask, err := strconv.ParseInt(digits, 8, 0)
	if err != nil {
		return 0o022
	}
	return int(mask)
}
