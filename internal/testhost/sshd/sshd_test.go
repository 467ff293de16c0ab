package sshd_test

import (
	"bufio"
	"bytes"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/testhost"
	"github.com/creel/creel/internal/testhost/sshd"
)

func ssh(t *testing.T, s *sshd.Server, line string) *exec.Cmd {
	return exec.CommandContext(t.Context(), s.Command, "-oBatchMode=yes", "-oUserKnownHostsFile="+s.KnownHostsFile,
		"-i", s.IdentityFile, "-p", strconv.Itoa(s.Port), s.User+"@127.0.0.1", line)
}

func output(command *exec.Cmd) string {
	printed, err := command.Output()
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(printed))
}

func TestASessionHasAHomeOfItsOwn(t *testing.T) {
	testhost.SSHD(t)
	for _, start := range []func(string, ...string) (*sshd.Server, error){sshd.Start, sshd.StartDirect} {
		s, err := start(t.TempDir(), "SetEnv A=b", "Match User nobody", "ForceCommand false")
		if err != nil {
			t.Fatal(err)
		}
		testhost.Equal(t, output(ssh(t, s, `echo $HOME $A`)), s.Home+" b")
		testhost.Equal(t, s.Logins(), 1)
		s.Close()
	}
}

func TestTheLinkCountsRoundTrips(t *testing.T) {
	s := testhost.StartSSH(t)
	echo := ssh(t, s, "cat")
	input, _ := echo.StdinPipe()
	printed, _ := echo.StdoutPipe()
	if err := echo.Start(); err != nil {
		t.Fatal(err)
	}
	ask := func(times int) int {
		before := s.RoundTrips()
		for range times {
			_, _ = input.Write([]byte{'x'})
			_, _ = printed.Read([]byte{0})
		}
		return s.RoundTrips() - before
	}
	ask(2) // the login's own talk ends meanwhile
	testhost.Equal(t, ask(3), 3)
	input.Close()
	testhost.Equal(t, echo.Wait(), nil)
}

func TestTheLinkFailsOnDemand(t *testing.T) {
	const lost = "exit status 255"
	s := testhost.StartSSH(t)
	s.SetDelay(2 * time.Millisecond)
	upload := func() string {
		command := ssh(t, s, "wc -c")
		command.Stdin = bytes.NewReader(make([]byte, 1<<20))
		return output(command)
	}
	s.CutAfter(100_000)
	testhost.Equal(t, upload(), lost)
	up, _ := s.Bytes()
	testhost.Equal(t, up, 100_000)

	s.Down()
	testhost.Equal(t, upload(), lost)
	s.Up()
	testhost.Equal(t, upload(), "1048576")

	waiting := ssh(t, s, "echo in; cat")
	_, _ = waiting.StdinPipe()
	printed, _ := waiting.StdoutPipe()
	if err := waiting.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(printed).ReadString('\n')
	testhost.Equal(t, line, "in\n")
	s.Drop()
	_ = waiting.Wait()
	testhost.Equal(t, waiting.ProcessState.String(), lost)
}
