package gitrepo

import (
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/creel/creel/internal/regularfile"
)

// MaxFileSize bounds what is read of git's small files. A config that tracks
// ten thousand branches is a quarter of it.
const MaxFileSize = 4 << 20

// ReadFile returns the content of a regular file of at most MaxFileSize bytes,
// opened with os.OpenFile or the method of an os.Root. It never blocks on a FIFO.
func ReadFile(open func(string, int, fs.FileMode) (*os.File, error), path string) (data []byte, ok bool) {
	file, info, err := regularfile.Open(open, path, os.O_RDONLY)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	if info.Size() > MaxFileSize {
		return nil, false
	}
	data = make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err == nil
}

// GitFilePrefix comes before the path in a .git file.
const GitFilePrefix = "gitdir: "

// Redirect returns the path that a .git, commondir or gitdir file names after
// prefix, or "" if it names none.
func Redirect(data []byte, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if !ok {
		return ""
	}
	path, _, _ = strings.Cut(path, "\x00")
	return path
}

// read returns nothing for a file that is missing or unfit.
func read(path string) []byte {
	if data, ok := ReadFile(os.OpenFile, path); ok {
		return data
	}
	return nil
}

func readConfig(path string) []Entry {
	entries, _ := ParseConfig(read(path))
	return entries
}
