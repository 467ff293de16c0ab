package approval

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// An approver is present while it holds a shared lock on one file. Unlike a connection,
// that lasts through a restart of the gateway, and ends when the approver is killed.

// Attend counts this process as an approver of the state directory until leave is called.
func Attend(ctx context.Context, stateDir string) (leave func(), err error) {
	file, err := storeIn(stateDir).lockPresence(ctx, syscall.LOCK_SH)
	return func() { release(file) }, err
}

// Attended reports whether any approver is present.
func (b *Broker) Attended(ctx context.Context) (bool, error) {
	_, err := b.store.lockPresence(ctx, syscall.LOCK_EX)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

// lockPresence takes turns, so that one who only looks is never taken for an approver.
func (s store) lockPresence(ctx context.Context, how int) (*os.File, error) {
	unlock, err := s.lock(ctx, "presence")
	if err != nil {
		return nil, err
	}
	defer unlock()
	file, err := os.OpenFile(filepath.Join(string(s), "approvers"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil || how == syscall.LOCK_EX {
		release(file)
		return nil, err
	}
	return file, nil
}

// release unlocks first: a child between fork and exec shares the open file.
func release(file *os.File) {
	if file != nil {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		file.Close()
	}
}
