package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/hostpath"
)

// snapshot is a file's contents, and the means to tell cheaply if they changed.
type snapshot struct {
	path string
	data []byte
	stat unix.Stat_t
	// settled is set once the bytes were seen after the tick of the file's
	// timestamp had passed. From then on, any write must change that timestamp.
	settled atomic.Bool
}

// takeSnapshot reads a regular file of at most limit bytes.
func takeSnapshot(path string, limit int64, flags int) (*snapshot, error) {
	now := time.Now()
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|flags, 0)
	if err != nil {
		return nil, reason(err)
	}
	defer file.Close()
	s := &snapshot{path: path}
	if err := unix.Fstat(int(file.Fd()), &s.stat); err != nil {
		return nil, err
	}
	if s.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errors.New("it is not a regular file")
	}
	data := bytes.NewBuffer(make([]byte, 0, min(s.stat.Size, limit)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, reason(err)
	}
	if s.data = data.Bytes(); int64(len(s.data)) > limit {
		return nil, fmt.Errorf("it is larger than %d bytes", limit)
	}
	s.settled.Store(now.Sub(time.Unix(s.stat.Ctim.Unix())) > hostpath.SettleTime)
	return s, nil
}

func (s *snapshot) changed() bool {
	var stat unix.Stat_t
	if unix.Stat(s.path, &stat) != nil || !sameVersion(&stat, &s.stat) {
		return true
	}
	if s.settled.Load() {
		return false
	}
	again, err := takeSnapshot(s.path, s.stat.Size, 0)
	if err != nil || !bytes.Equal(again.data, s.data) {
		return true
	}
	s.settled.Store(again.settled.Load())
	return false
}

// sameVersion includes the change time, which `cp -p` and `touch` cannot set back.
func sameVersion(a, b *unix.Stat_t) bool {
	return a.Dev == b.Dev && a.Ino == b.Ino && a.Size == b.Size && a.Mode == b.Mode && a.Mtim == b.Mtim && a.Ctim == b.Ctim
}

// exists is true of a broken link, and when in doubt: a config that cannot be
// read must be an error, never the defaults.
func exists(path string) bool {
	var stat unix.Stat_t
	return !errors.Is(unix.Lstat(path, &stat), unix.ENOENT)
}

// reason drops the operation and path that messages here give in their own words.
func reason(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
