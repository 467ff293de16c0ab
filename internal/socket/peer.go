package socket

import (
	"context"
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// PeerUser returns the user at the other end, as the kernel knows it.
func PeerUser(conn *net.UnixConn) (user int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(fd uintptr) { user, err = peerUser(int(fd)) })
	return user, errors.Join(controlErr, err)
}

// AwaitHangUp returns when ctx ends, or the other end has closed both directions. A read
// cannot tell that from a client that has only finished sending.
func AwaitHangUp(ctx context.Context, conn *net.UnixConn) {
	raw, err := conn.SyscallConn()
	for hungUp := false; err == nil && !hungUp; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(200 * time.Millisecond):
		}
		err = raw.Control(func(fd uintptr) {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
			_, _ = unix.Poll(state, 0) // if it is interrupted, the next look tells
			hungUp = state[0].Revents&unix.POLLHUP != 0
		})
	}
}
