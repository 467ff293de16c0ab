package socket

import (
	"fmt"
	"os"
)

// shortcut returns a short path that leads to dir until it is released.
func shortcut(dir string) (path string, release func(), err error) {
	file, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d", file.Fd()), func() { file.Close() }, nil
}
