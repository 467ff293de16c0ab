package main

import (
	"os"
	"path/filepath"
)

// Where the stand-in's own parts appear in a sandbox.
const (
	supervisorPath = "/.openshell/supervisor"
	shellPath      = "/.openshell/shell"
	sshdPath       = "/.openshell/sshd"
	hostKeyPath    = "/.openshell/host_key"
)

const home = "/sandbox"

// image holds the files that a sandbox has beside the machine's /usr.
var image = map[string]string{
	"home/.bashrc":  "# from the image\n",
	"home/.profile": "# from the image\n",

	"etc/passwd":        "root:x:0:0::/root:/bin/false\nsandbox::1000:1000::" + home + ":" + shellPath + "\n",
	"etc/group":         "root:x:0:\nsandbox:x:1000:\n",
	"etc/hosts":         "127.0.0.1 localhost\n::1 localhost\n",
	"etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
	"etc/profile":       "echo 'Welcome to the sandbox'\nexport FROM_PROFILE=yes\n",
	// An empty password is what makes sshd accept the method "none". The default
	// key exchange and cipher would take most of a login's time.
	"etc/sshd_config": "HostKey " + hostKeyPath + `
PermitEmptyPasswords yes
KexAlgorithms curve25519-sha256
Ciphers aes128-gcm@openssh.com
MaxSessions 1000
AllowTcpForwarding local
AllowStreamLocalForwarding no
AllowAgentForwarding no
PermitUserRC no
PrintMotd no
PrintLastLog no
LogLevel ERROR
`,

	// Places to mount on.
	"etc/ld.so.cache": "", "etc/alternatives/.keep": "",
}

func (s *sandbox) unpackImage() {
	for name, content := range image {
		check(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
		check(os.WriteFile(s.path(name), []byte(content), 0o644))
	}
}

// mounts returns bwrap's arguments for the sandbox's files.
func (s *sandbox) mounts() []string {
	args := []string{"--ro-bind", "/usr", "/usr", "--ro-bind", s.path("etc"), "/etc"}
	for _, path := range []string{"/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"} {
		args = append(args, "--ro-bind-try", path, path)
	}
	return append(args,
		"--ro-bind", self, supervisorPath, "--ro-bind", self, shellPath,
		"--ro-bind", settings.SSHD, sshdPath, "--ro-bind", s.path("host_key"), hostKeyPath,
		"--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp", "--bind", s.path("home"), home,
		"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", home)
}
