package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/guest/jobs"
	"github.com/creel/creel/internal/wire"
)

// relayPatience lets a relay come before the guest listens.
const relayPatience = 5 * time.Second

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// enter returns only if it fails, or is a rehearsal.
func enter(path string, rehearsal bool) error {
	runtime.LockOSThread() // restrictions fall on this thread, which alone survives execve
	var entrance wire.Entrance
	if err := readJSON(path, &entrance); err != nil {
		return err
	}
	listening, err := takeHandover(entrance.Handover)
	if err != nil {
		if listening, err = listenForRelays(entrance.Relay); err != nil {
			return fmt.Errorf("listening for relays: %w", err)
		}
	}
	unix.Umask(entrance.Umask)
	if entrance.Confine {
		if err := confine.Tighten(entrance.Sockets); err != nil {
			return err
		}
	}
	if rehearsal {
		_, err := jobs.NewTable(false)
		return errors.Join(err, dropFatalSignals())
	}
	if _, err := unix.FcntlInt(uintptr(listening), unix.F_SETFD, 0); err != nil {
		return err
	}
	return syscall.Exec(os.Args[0], []string{wire.GuestName, wire.DoServe, fmt.Sprint(entrance.ProcessLimit), fmt.Sprint(listening)}, confine.LeanRuntime())
}

// fence returns only if it fails.
func fence(path string) error {
	runtime.LockOSThread() // as in enter
	var fence confine.Fence
	if err := readJSON(path, &fence); err != nil {
		return err
	}
	if err := fence.Raise(); err != nil {
		return err
	}
	return syscall.Exec(os.Args[0], []string{wire.GuestName, wire.DoServe, "0"}, confine.LeanRuntime())
}

// takeHandover makes the host's log standard error, and returns the listening socket.
func takeHandover(path string) (listening int, err error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: path}); err != nil {
		return -1, err
	}
	extra := make([]byte, unix.CmsgSpace(2*4))
	_, size, _, _, err := unix.Recvmsg(fd, make([]byte, 1), extra, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return -1, err
	}
	var files []int
	if messages, _ := unix.ParseSocketControlMessage(extra[:size]); len(messages) == 1 {
		files, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(files) != 2 {
		return -1, errors.New("no descriptors came")
	}
	if err := unix.Dup3(files[1], unix.Stderr, 0); err != nil {
		return -1, err
	}
	_, err = unix.Write(fd, []byte{wire.Connected})
	return files[0], err
}

func listenForRelays(address string) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: address}), unix.Listen(fd, unix.SOMAXCONN))
	}
	return fd, err
}

// isWelcome keeps the sandbox's own processes, and those of a container that shares its
// network, from an abstract socket, which has no permissions.
func isWelcome(conn net.Conn) bool {
	address := conn.LocalAddr().String()
	if !strings.HasPrefix(address, "@") {
		return true
	}
	var key [wire.RelayKeyBytes]byte
	defer time.AfterFunc(relayPatience, func() { conn.Close() }).Stop()
	_, err := io.ReadFull(conn, key[:])
	return err == nil && wire.RelayAddress(key[:]) == address
}

func relay(address string) error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	conn, err := net.Dial("unix", address)
	for began := time.Now(); err != nil; conn, err = net.Dial("unix", address) {
		if time.Since(began) > relayPatience {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	if _, err := os.Stdout.Write([]byte{wire.Connected}); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin) // however it ends, the other end is gone
		conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
	return nil
}
