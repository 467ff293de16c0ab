package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// A connection to the supervisor starts with an order, which it echoes when done.
const (
	orderPing    = 'p'
	orderConnect = 'c' // the rest of the connection is ssh
	orderDrop    = 'd'
	orderHalt    = 'h'
)

const (
	listenerFD, lifelineFD = 3, 4
	maxConnections         = 20
)

// supervisor is a sandbox's first process, so that all others end with it.
type supervisor struct {
	sync.Mutex
	mainProcess int
	connections map[int]int // the descriptor that each sshd serves
}

func supervise(command []string) {
	if os.Getpid() != 1 {
		check(syscall.EPERM) // halting signals every process in sight
	}
	syscall.CloseOnExec(listenerFD)
	syscall.CloseOnExec(lifelineFD)
	check(syscall.SetNonblock(listenerFD, false))
	syscall.Umask(0o022)
	// Every signal is taken, so that no command can end the sandbox with one.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)

	s := &supervisor{connections: map[int]int{}}
	if len(command) > 0 {
		// Its input never ends, as if it had a terminal.
		var input [2]int
		check(syscall.Pipe2(input[:], syscall.O_CLOEXEC))
		s.mainProcess = spawn(input[0], 1, shellPath, "-c", "exec "+quote(command...))
	}
	go func() {
		must(io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")))
		syscall.Exit(0)
	}()
	go func() {
		for range signals {
			s.reap()
		}
	}()
	for {
		if fd, _, err := syscall.Accept4(listenerFD, syscall.SOCK_CLOEXEC); err == nil {
			go s.obey(fd)
		}
	}
}

func spawn(input, output int, argv ...string) int {
	return must(syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{Files: []uintptr{uintptr(input), uintptr(output), 2}}))
}

func (s *supervisor) obey(fd int) {
	order := []byte{0}
	_, _ = syscall.Read(fd, order) // a caller that has left gives no order
	done := func() { _, _ = syscall.Write(fd, order) }
	s.Lock()
	defer s.Unlock()
	switch order[0] {
	case orderPing:
		done()
	case orderConnect:
		if len(s.connections) < maxConnections {
			done()
			s.connections[spawn(fd, fd, sshdPath, "-i", "-f", "/etc/sshd_config")] = fd
			return
		}
	case orderDrop:
		for _, connection := range s.connections {
			_ = syscall.Shutdown(connection, syscall.SHUT_RDWR) // it may be down already
		}
		done()
	case orderHalt:
		// Exiting would end them too, but only after the caller had been answered.
		_ = syscall.Kill(-1, syscall.SIGKILL) // there may be none
		for err := error(nil); !errors.Is(err, syscall.ECHILD); {
			_, err = syscall.Wait4(-1, nil, syscall.WALL, nil)
		}
		check(syscall.Close(listenerFD))
		done()
		syscall.Exit(0)
	}
	syscall.Close(fd)
}

func (s *supervisor) reap() {
	s.Lock()
	defer s.Unlock()
	for {
		pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if pid == s.mainProcess {
			syscall.Exit(0)
		}
		if fd, served := s.connections[pid]; served {
			delete(s.connections, pid)
			syscall.Close(fd)
		}
	}
}
