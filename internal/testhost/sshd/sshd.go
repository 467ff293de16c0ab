// Package sshd runs a real OpenSSH server on the loopback, as the current user, for tests
// and benchmarks. That user's own keys, ssh_config and profiles play no part.
package sshd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Server is a running sshd, and what it takes to log in to it.
type Server struct {
	Target         string // user@127.0.0.1:port
	User           string
	Port           int
	IdentityFile   string
	KnownHostsFile string
	Home           string // HOME in a session; it starts empty

	// Command is an ssh that reads ClientConfig in place of the user's ssh_config, since
	// ssh finds that by the password file and not by HOME. Its default file of known
	// hosts is UserKnownHosts, which does not exist at first.
	Command, ClientConfig, UserKnownHosts string

	*link // nil if sshd itself listens

	program, dir string
	stop         func()
}

// Find returns the path of an sshd that this user can run.
func Find() (string, error) {
	for _, program := range []string{"ssh", "ssh-keygen"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", err
		}
	}
	program, err := exec.LookPath("sshd")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(program)
}

// Start starts a server with its files in dir, behind a link that the Server's methods
// control. The options are lines of sshd_config, and win over the defaults.
func Start(dir string, options ...string) (*Server, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	// The default key exchange is post-quantum, and most of a login's time. The default cipher is slow too.
	s, err := prepare(dir, listener.Addr().(*net.TCPAddr).Port, options, "KexAlgorithms curve25519-sha256", "Ciphers aes128-gcm@openssh.com")
	if err != nil {
		listener.Close()
		return nil, err
	}
	s.link = newLink(listener, func() *exec.Cmd { return s.command("-i") })
	s.stop = s.close
	return s, nil
}

// StartDirect is Start for benchmarks: sshd itself listens, with its default algorithms.
// With no link in between, only Logins, Log and Close may be called.
func StartDirect(dir string, options ...string) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	listener.Close()
	s, err := prepare(dir, listener.Addr().(*net.TCPAddr).Port, options, "ListenAddress "+listener.Addr().String())
	if err != nil {
		return nil, err
	}
	daemon := s.command("-D")
	if err := daemon.Start(); err != nil {
		return nil, err
	}
	s.stop = func() {
		_ = daemon.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = daemon.Wait()
	}
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(s.Log(), "Server listening"); time.Sleep(5 * time.Millisecond) {
		if strings.Contains(s.Log(), "Cannot bind") || time.Now().After(deadline) {
			s.stop()
			return nil, errors.New("sshd does not listen: " + s.Log())
		}
	}
	return s, nil
}

func (s *Server) command(mode string) *exec.Cmd {
	command := exec.Command(s.program, mode, "-f", s.path("sshd_config"), "-E", s.path("log"))
	command.Env, command.Dir = []string{}, "/"
	return command
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

// Close stops the server. What a session has detached lives on.
func (s *Server) Close() { s.stop() }

// Log returns all that sshd has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.path("log")) // there is none before the first connection
	return string(log)
}

// Logins counts the authentications that succeeded.
func (s *Server) Logins() int { return strings.Count("\n"+s.Log(), "\nAccepted ") }

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}
