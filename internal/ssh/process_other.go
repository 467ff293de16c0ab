//go:build !linux

package ssh

import "syscall"

// If this process dies, the guest's input ends, and with the guest ssh does.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
