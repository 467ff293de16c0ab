package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/creel/creel/internal/socket"
)

// Door is a path that no sandbox can reach. With a suffix each, it names a guest's socket,
// its log, and whatever else a backend keeps for one place.
type Door string

func (d Door) socket() string { return string(d) + ".sock" }
func (d Door) log() string    { return string(d) + ".log" }

// Open makes the guest's listening socket and its log.
func (d Door) Open() (listening, log *os.File, err error) {
	listener, err := socket.Listen(d.socket())
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if listening, err = listener.File(); err != nil {
		return nil, nil, err
	}
	if log, err = os.OpenFile(d.log(), os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600); err != nil {
		listening.Close()
	}
	return listening, log, err
}

// Dial returns ErrGone if no guest has the socket.
func (d Door) Dial(ctx context.Context) (io.ReadWriteCloser, error) {
	conn, err := socket.Dial(ctx, d.socket())
	if socket.NobodyListens(err) {
		err = ErrGone
	}
	return conn, err
}

// Remove deletes what Open made.
func (d Door) Remove() (failures error) {
	if d == "" {
		return nil
	}
	for _, path := range []string{d.socket(), d.log()} {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
