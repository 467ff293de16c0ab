package statefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Lock takes an exclusive lock on the file at path, creating it if need be, and
// waits for it until ctx ends. The lock also ends with the process. The file is
// never removed, since a waiter could then lock one that nobody else sees.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	release := func() {
		// Closing alone would leave the lock with a child that is between fork and exec.
		_ = flock(file, syscall.LOCK_UN)
		file.Close()
	}

	err = flock(file, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		// flock cannot be cancelled, so a wait that is given up lets go when its turn comes.
		locked := make(chan error)
		go func() {
			select {
			case locked <- flock(file, syscall.LOCK_EX):
			case <-ctx.Done():
				release()
			}
		}()
		select {
		case err = <-locked:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for the lock on %s: %w", path, ctx.Err())
		}
	}
	if err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return release, nil
}

func flock(file *os.File, how int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
