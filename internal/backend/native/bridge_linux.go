package native

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

// bridgeResolver is where slirp4netns answers for the host's name server.
const bridgeResolver = "10.0.2.3"

// bridge gives a sandbox a way out, as a container engine's default network does:
// through a user-space network stack that cannot reach the host's loopback. The
// helper ends when lifeline's other end closes.
func bridge(pid int, lifeline *os.File, network config.Setting[string], log *os.File) error {
	program, err := exec.LookPath("slirp4netns")
	if err != nil {
		return fault.Sandbox.Errorf("the network %q (%s) needs slirp4netns, which is not installed", network.Value, network.Source).
			WithFix(`install it (apt install slirp4netns), or set %s to "none"`, network.ChangeWith)
	}
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	helper := exec.Command(program, "--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp",
		"--ready-fd=3", "--exit-fd=4", strconv.Itoa(pid), "tap0")
	helper.Env, helper.Dir, helper.Stderr = []string{}, "/", log
	helper.ExtraFiles = []*os.File{readyEnd, lifeline}
	helper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = helper.Start()
	readyEnd.Close()
	if err != nil {
		return err
	}
	go func() { _ = helper.Wait() }()
	_ = ready.SetReadDeadline(time.Now().Add(10 * time.Second))
	if _, err := io.ReadFull(ready, make([]byte, 1)); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fault.Sandbox.Errorf("slirp4netns could not connect the sandbox: %s", bytes.TrimSpace(said)).
			WithFix(`it needs to open /dev/net/tun; or set %s to "none"`, network.ChangeWith)
	}
	return nil
}
