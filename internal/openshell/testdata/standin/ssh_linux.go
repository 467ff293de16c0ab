package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:@=-]+$`)

func quote(words ...string) string {
	var quoted []string
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
		quoted = append(quoted, word)
	}
	return strings.Join(quoted, " ")
}

var sshOptions = []string{
	"User sandbox", "StrictHostKeyChecking no", "UserKnownHostsFile /dev/null", "GlobalKnownHostsFile /dev/null",
	"LogLevel ERROR", "ServerAliveInterval 15", "ServerAliveCountMax 3",
}

func proxyCommand(r request, name string) string {
	return "ProxyCommand " + quote(self, "ssh-proxy", "--gateway-name", r.gateway(), "--name", name) + since(withWorkspaces, " --workspace "+quote(r.workspace()))
}

func sshConfig(r request, name string) string {
	alias := "openshell-" + name + since(withWorkspaces, "."+r.workspace())
	return fmt.Sprintf("Host %s\n    %s\n    %s\n", alias, strings.Join(sshOptions, "\n    "), proxyCommand(r, name))
}

// runOverSSH is how the older create ends: with the command, or else a shell.
func runOverSSH(r request, name string) {
	args := []string{"-F", "/dev/null", "-o", strings.ReplaceAll(proxyCommand(r, name), "%", "%%") + " --server resolved"}
	for _, option := range sshOptions {
		args = append(args, "-o", option)
	}
	ssh := exec.Command("ssh", append(args, "sandbox", quote(r.trailing...))...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := ssh.Run(); err != nil {
		fail("ssh failed", err.Error())
	}
}

func proxy(r request) {
	if !r.has("--gateway-name") || !r.has("--name") {
		misuse("the following required arguments were not provided: --gateway-name, --name")
	}
	s := r.find(r.value("--name"))
	if s.Phase != "Ready" {
		refuse("FailedPrecondition", "sandbox is not ready")
	}
	conn := s.dial(orderConnect)
	if conn == nil {
		fail("the sandbox takes no more connections")
	}
	// Either copy ends when its side hangs up, and an error says no more than that.
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.CloseWrite()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}
