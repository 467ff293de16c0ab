package sshd

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// prepare writes the keys and the configs of both ends, and has sshd check its own.
func prepare(dir string, port int, options []string, defaults ...string) (*Server, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	s := &Server{Target: fmt.Sprintf("%s@127.0.0.1:%d", me.Username, port), User: me.Username, Port: port, program: program, dir: dir}
	s.IdentityFile, s.KnownHostsFile, s.Home = s.path("id"), s.path("known_hosts"), s.path("home")
	s.Command, s.ClientConfig, s.UserKnownHosts = s.path("ssh"), s.path("ssh_config"), s.path("user_known_hosts")
	if err := cmp.Or(os.MkdirAll(s.Home, 0o700), MakeKey(s.IdentityFile), MakeKey(s.path("host"))); err != nil {
		return nil, err
	}
	hostKey, err := os.ReadFile(s.path("host.pub"))
	if err != nil {
		return nil, err
	}
	client, err := exec.LookPath("ssh")
	if err != nil {
		return nil, err
	}
	return s, cmp.Or(
		os.WriteFile(s.KnownHostsFile, fmt.Appendf(nil, "[127.0.0.1]:%d %s", port, hostKey), 0o600),
		os.WriteFile(s.ClientConfig, fmt.Appendf(nil, "UserKnownHostsFile %q\nGlobalKnownHostsFile /dev/null\nIdentityFile none\n", s.UserKnownHosts), 0o600),
		os.WriteFile(s.Command, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' -F '%s' \"$@\"\n", client, s.ClientConfig), 0o755),
		os.WriteFile(s.path("sshd_config"), []byte(s.config(options, defaults)), 0o600),
		run(s.command("-t")),
	)
}

// MakeKey writes a new private key to path, and its public half to path.pub.
func MakeKey(path string) error {
	return run(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path))
}

// config puts the options first, since sshd keeps the first value of each; but a Match
// block runs to the end of the file, and all of SetEnv must be on one line.
func (s *Server) config(options, defaults []string) string {
	var general, blocks, env []string
	for _, option := range options {
		if variables, found := strings.CutPrefix(option, "SetEnv "); found {
			env = append(env, variables)
		} else if blocks != nil || strings.HasPrefix(option, "Match ") {
			blocks = append(blocks, option)
		} else {
			general = append(general, option)
		}
	}
	// From OpenSSH 9.8 on, sshd has parts, which an unpacked one does not find by itself.
	for option, name := range map[string]string{"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"} {
		if part, err := exec.LookPath(filepath.Join(s.program, "../../lib/openssh", name)); err == nil {
			general = append(general, fmt.Sprintf("%s %q", option, part))
		}
	}
	return strings.Join(slices.Concat(general, defaults, []string{
		fmt.Sprintf("HostKey %q", s.path("host")),
		fmt.Sprintf("AuthorizedKeysFile %q", s.IdentityFile+".pub"),
		fmt.Sprintf("SetEnv %s %q", strings.Join(env, " "), "HOME="+s.Home),
		"StrictModes no", "UsePAM no", "PermitUserRC no", "PidFile none",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no",
	}, blocks), "\n") + "\n"
}
