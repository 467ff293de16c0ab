package ssh

import "syscall"

// In a session of its own, ssh has no terminal to prompt on, and its helpers can be ended with it.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}
