package ssh_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/ssh"
	"github.com/creel/creel/internal/testhost"
	"github.com/creel/creel/internal/testhost/sshd"
)

func newKey(t *testing.T) string {
	t.Helper()
	testhost.SSHD(t)
	path := t.TempDir() + "/key"
	must(t, sshd.MakeKey(path))
	return path
}

func TestTargets(t *testing.T) {
	for target, args := range map[string]string{
		"box": "-- box", "me@box:22": "-l me -p 22 -- box", "me@corp@box": "-l me@corp -- box",
		"[::1]": "-- ::1", "me@[fe80::1%eth0]:2": "-l me -p 2 -- fe80::1%eth0", "-v": "-- -v",
	} {
		testhost.Equal(t, strings.Join(ssh.Destination(target), " "), args)
	}
}

func TestKeysAsPeoplePasteThem(t *testing.T) {
	r := newRig(t)
	key, hosts := testhost.Read(r.IdentityFile), "# the lab\n"+testhost.Read(r.KnownHostsFile)
	r.IdentityFile, r.KnownHostsFile = "/data/wins", "/data/wins"
	for _, paste := range []func(string) string{
		strings.TrimSpace,
		strings.NewReplacer("\n", "\r\n").Replace,
		strings.NewReplacer("\n", `\n`).Replace,
		strings.NewReplacer("\n", `\r\n`).Replace,
		strings.NewReplacer("\n", " \n\n\t  ").Replace,
		func(text string) string { return "\ufeff" + text },
	} {
		r.Identity, r.KnownHosts = paste(key), paste(hosts)
		r.dial()
		testhost.Equal(t, names(r.Scratch), "")
	}
	r.Identity = `"` + strings.ReplaceAll(key, "\n", " ") + `"`
	r.dial()
	r.Identity = key[:len(key)/2]
	r.fails(fault.Input, "cannot read the private key", "sandbox.ssh.identityData")
}

func TestCertificatesAndOddPaths(t *testing.T) {
	authority, key := newKey(t), newKey(t)
	r := newRig(t, "TrustedUserCAKeys "+authority+".pub")
	run(t, "ssh-keygen", "-q", "-s", authority, "-I", "test", "-n", r.server.User, key+".pub")
	odd := t.TempDir() + `/it's "a" 100%d \\ ${HOME} #`
	must(t, os.Mkdir(odd, 0o700))
	r.Scratch, r.IdentityFile, r.KnownHostsFile = odd+"/scratch", odd+"/key", odd+"/hosts"
	run(t, "cp", key, key+"-cert.pub", odd)
	must(t, os.Rename(odd+"/key-cert.pub", odd+"/signed"))
	must(t, os.Rename(r.server.KnownHostsFile, r.KnownHostsFile))
	r.fails(fault.Sandbox, "refused the login", "sandbox.ssh.identityFile")

	r.CertificateFile = odd + "/signed"
	r.dial()
	r.Certificate, r.CertificateFile = "  "+strings.TrimSpace(testhost.Read(r.CertificateFile)), ""
	r.dial()
	r.Identity, r.KnownHosts = testhost.Read(key), testhost.Read(r.KnownHostsFile)
	r.dial()
	testhost.Equal(t, strings.Count(r.server.Log(), "ED25519-CERT"), 3)
}

func TestHostKeys(t *testing.T) {
	r := newRig(t)
	r.KnownHostsFile = ""
	r.fails(fault.Sandbox, "is not known", "sandbox.ssh.knownHostsFile", "sandbox.ssh.strictHostKeyChecking")
	r.KnownHosts = fmt.Sprintf("[127.0.0.1]:%d %s", r.server.Port, testhost.Read(newKey(t)+".pub"))
	r.fails(fault.Sandbox, "has changed", "sandbox.ssh.knownHostsData")
	testhost.Equal(t, r.server.Logins(), 0)

	r.KnownHosts = testhost.Read(r.server.KnownHostsFile)
	r.dial()
	r.KnownHosts, r.StrictHostKeyChecking = "", false
	conn, _ := r.dial()
	testhost.Equal(t, strings.Contains(conn.Said(), "Permanently added"), false)
	testhost.Equal(t, testhost.Read(r.server.UserKnownHosts), "(missing)")

	r.StrictHostKeyChecking = true
	must(t, os.Rename(r.server.KnownHostsFile, r.server.UserKnownHosts))
	r.dial()
}

func TestFurtherHostKeysAreLearnedOnlyIfAsked(t *testing.T) {
	further := t.TempDir() + "/key"
	testhost.SSHD(t)
	run(t, "ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", further)
	r := newRig(t, "HostKey "+further)
	for _, r.UpdateHostKeys = range []bool{false, true} {
		r.dial()
		testhost.Equal(t, strings.Contains(testhost.Read(r.KnownHostsFile), "ecdsa"), r.UpdateHostKeys)
	}
}

func TestWhatStopsALogin(t *testing.T) {
	r := newRig(t)
	good := *r.Login
	for _, c := range []struct {
		change func()
		kind   fault.Kind
		parts  []string
	}{
		{func() { r.Target = "" }, fault.Input, []string{"set sandbox.ssh.target"}},
		{func() { r.Program = "/no/ssh" }, fault.Sandbox, []string{"/no/ssh", "sandbox.ssh.command"}},
		{func() { r.IdentityFile = "/no/key" }, fault.Input, []string{"/no/key", "no such file", "sandbox.ssh.identityFile"}},
		{func() { r.Identity, r.CertificateFile = "key", "/" }, fault.Input, []string{"is a directory", "sandbox.ssh.certificateFile"}},
		{func() { r.KnownHostsFile = "/no/hosts" }, fault.Input, []string{"sandbox.ssh.knownHostsFile"}},
		{func() { r.Identity = testhost.Read(newKey(t)) }, fault.Sandbox, []string{"refused the login", "sandbox.ssh.identityData"}},
		{func() { r.IdentityFile += "-open"; run(t, "install", "-m", "644", good.IdentityFile, r.IdentityFile) }, fault.Input, []string{"chmod 600"}},
		// No name has an empty label, so no name server is asked.
		{func() { r.Target = "no..such" }, fault.Sandbox, []string{"cannot be resolved", "sandbox.ssh.target"}},
		{func() { r.Config = "Port none" }, fault.Sandbox, []string{"could not log in", "Bad port"}},
		{r.server.Down, fault.Sandbox, []string{"cannot be reached", "sandbox.ssh.target"}},
	} {
		*r.Login = good
		c.change()
		r.fails(c.kind, c.parts...)
	}
}

func TestAHostThatSaysNothing(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	r := newRig(t)
	r.Target = silent.Addr().String()
	r.Hurry()
	r.fails(fault.Sandbox, "cannot be reached", "timed out")
}

// shortDir is short enough for sockets.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestTheUsersConfigLeadsTheWayButLendsNothing(t *testing.T) {
	r, jump := newRig(t), testhost.StartSSH(t)
	dir := shortDir(t)
	agent := exec.CommandContext(t.Context(), lookPath(t, "ssh-agent"), "-D", "-a", dir+"/agent")
	must(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() })
	testhost.Eventually(t, "the agent has the key", func() bool {
		return exec.Command("env", "SSH_AUTH_SOCK="+dir+"/agent", "ssh-add", r.IdentityFile).Run() == nil
	})
	r.configure("IgnoreUnknown UseKeychain", "UseKeychain yes",
		"Host jump", "HostName 127.0.0.1", fmt.Sprint("Port ", jump.Port), "IdentityFile "+jump.IdentityFile, "UserKnownHostsFile "+jump.KnownHostsFile,
		"Host box", "HostName 127.0.0.1", fmt.Sprint("Port ", r.server.Port), "ProxyJump jump",
		"ForwardAgent yes", "ForwardX11 yes", "RequestTTY force", "RemoteCommand false", "SessionType none", "StdinNull yes", "ForkAfterAuthentication yes",
		"PermitLocalCommand yes", "LocalCommand touch "+dir+"/ran", "ControlMaster auto", "ControlPersist 5", "ControlPath "+dir+"/master",
		"LocalForward "+dir+"/local "+dir+"/agent", "RemoteForward "+dir+"/remote "+dir+"/agent", "LogLevel QUIET")
	r.Target, r.IdentityFile, r.Env["SSH_AUTH_SOCK"] = "box", "", dir+"/agent"
	_, started := r.dial()
	testhost.Equal(t, started[4], "")
	testhost.Equal(t, names(dir), "agent")
	testhost.Equal(t, jump.Logins(), 1)

	r.IdentityFile = newKey(t) // then the agent's is not tried
	r.fails(fault.Sandbox, "refused the login")
}

func TestAnOpenMasterIsUsedUnlessKeysAreNamed(t *testing.T) {
	r := newRig(t)
	master := shortDir(t) + "/master"
	r.configure("Host box", "HostName 127.0.0.1", fmt.Sprint("Port ", r.server.Port), "ControlPath "+master)
	open := exec.CommandContext(t.Context(), r.Program, "-MN", "-i", r.IdentityFile, "-o", "UserKnownHostsFile="+r.KnownHostsFile, "box")
	must(t, open.Start())
	t.Cleanup(func() { _ = open.Wait() })
	testhost.Eventually(t, "the master is open", func() bool { return exec.Command(r.Program, "-O", "check", "box").Run() == nil })
	r.Target = "box"
	r.dial()
	testhost.Equal(t, r.server.Logins(), 2)
	r.IdentityFile, r.KnownHostsFile = "", ""
	r.dial()
	testhost.Equal(t, r.server.Logins(), 2)
}

func TestAConfigOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.Config = fmt.Sprintf("Host a.b\n HostName 127.0.0.1\n Port %d\n StrictHostKeyChecking no\n UserKnownHostsFile /dev/null\n IdentityFile %s\n", r.server.Port, r.IdentityFile)
	r.Target, r.IdentityFile, r.KnownHostsFile = "a.b", "", ""
	r.dial()
	testhost.Equal(t, names(r.Scratch), "")
}
