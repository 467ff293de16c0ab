package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// boot starts the sandbox's namespaces, which outlive this process.
func (s *sandbox) boot() {
	for _, stale := range []string{"host_key", "socket"} {
		check(os.RemoveAll(s.path(stale)))
	}
	check(exec.Command(settings.Keygen, "-q", "-t", "ed25519", "-N", "", "-f", s.path("host_key")).Run())

	listener := must(net.ListenUnix("unix", s.address()))
	listener.SetUnlinkOnClose(false)
	socket := must(listener.File())
	bwrap := exec.Command(settings.Bwrap, slices.Concat(
		[]string{"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--hostname", s.Name},
		[]string{"--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--as-pid-1"},
		s.mounts(), []string{supervisorPath}, s.Main)...)
	bwrap.Env, bwrap.ExtraFiles = []string{}, []*os.File{socket, lifeline()}
	bwrap.Stderr = must(os.Create(s.path("log")))
	bwrap.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	check(bwrap.Start())
	check(listener.Close())
	check(socket.Close())

	if !s.tell(orderPing) {
		s.enter("Error")
		fail("sandbox entered error phase while provisioning", string(must(os.ReadFile(s.path("log")))))
	}
	s.enter("Ready")
}

// address leads through a descriptor, since the whole path may be too long for a socket.
func (s *sandbox) address() *net.UnixAddr {
	dir, _ := syscall.Open(s.path(""), syscall.O_RDONLY|syscall.O_CLOEXEC, 0) // if it is gone, so is the socket
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/socket", dir)}
}

// dial gives the supervisor an order, and returns nil unless that has been carried out.
func (s *sandbox) dial(order byte) *net.UnixConn {
	conn, err := net.DialUnix("unix", nil, s.address())
	if err != nil {
		return nil
	}
	if _, err = conn.Write([]byte{order}); err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err != nil {
		conn.Close()
		return nil
	}
	return conn
}

func (s *sandbox) tell(order byte) bool {
	conn := s.dial(order)
	return conn != nil && conn.Close() == nil
}
