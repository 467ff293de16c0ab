package main

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// login is the user's shell as far as sshd knows. It runs bash as OpenShell's server does.
func login(args []string) {
	argv := []string{"/bin/bash", "-l"}
	if len(args) == 2 {
		argv = []string{"/bin/bash", "-lc", args[1]}
	}
	env := []string{"HOME=" + home, "USER=sandbox", "SHELL=/bin/bash", "PATH=/usr/local/bin:/usr/bin:/bin"}
	if term := os.Getenv("TERM"); term != "" {
		env = append(env, "TERM="+term)
	}
	// It stays only to report the status, so what is meant for the command must not end it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)

	runtime.LockOSThread() // the filter binds this thread, and what it starts
	restrictSyscalls()
	pid := must(syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{Dir: home, Env: env, Files: []uintptr{0, 1, 2}}))
	for fd := range 3 {
		syscall.Close(fd)
	}
	var status syscall.WaitStatus
	for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if status.Signaled() {
		os.Exit(1)
	}
	os.Exit(status.ExitStatus())
}
