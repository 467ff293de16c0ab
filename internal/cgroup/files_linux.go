package cgroup

import (
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// period is the kernel's default span for CPU quotas, in microseconds.
const period = 100_000

// maxPids is the kernel's PID_MAX_LIMIT, above which pids.max is refused.
const maxPids = 1 << 22

func quota(cpus float64) int64 { return int64(math.Round(cpus * period)) }

// open keeps the file out of Go's poller. Cgroup files can be polled, so
// os.OpenFile would add them at the cost of several more system calls.
func open(path string, flags int) (*os.File, error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func read(path string) (string, error) {
	file, err := open(path, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return string(data), err
}

func write(dir, name string, value any) error {
	file, err := open(filepath.Join(dir, name), unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprint(file, value)
	return err
}

// words returns nothing for a missing file: a controller that is off has none.
func words(dir, name string) []string {
	text, _ := read(filepath.Join(dir, name))
	return strings.Fields(text)
}

// number returns the i'th word as a number, or -1 if it is "max" or missing.
func number(words []string, i int) int64 {
	if i < len(words) {
		if n, err := strconv.ParseInt(words[i], 10, 64); err == nil {
			return n
		}
	}
	return -1
}

// counter reads one value from a file of "key value" lines.
func counter(dir, name, key string) int64 {
	pairs := words(dir, name)
	if i := slices.Index(pairs, key); i >= 0 {
		return max(number(pairs, i+1), 0)
	}
	return 0
}

// cores turns a quota and its period into a number of CPUs; zero is no limit.
func cores(quota, period int64) float64 {
	if quota <= 0 || period <= 0 {
		return 0
	}
	return float64(quota) / float64(period)
}

// limitPids is the same in both versions.
func (g *Group) limitPids(dir string, count int64) error {
	if err := write(dir, "pids.max", min(count, maxPids)); err != nil {
		return err
	}
	g.Held.Pids = count
	return nil
}
