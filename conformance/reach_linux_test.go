package conformance

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/socket"
	"github.com/creel/creel/internal/testhost"
)

func TestHomeIsOutOfReach(t *testing.T) {
	eachBackend(t, func(b *box) {
		secrets := []string{b.home + "/.ssh/id_ed25519", b.home + "/src/other/.env", filepath.Dir(b.home) + "/beside"}
		for i, path := range secrets {
			b.put(path, "private key")
			b.host(fmt.Sprintf("ln -s '%s' link%d", path, i))
			for _, way := range []string{path, fmt.Sprint("link", i), "/proc/1/root" + path, "/proc/self/root" + path, "../../../../../../.." + path} {
				b.fails("cat " + way)
				testhost.Equal(b, b.try("read", args{"path": way}).IsError, true)
			}
			b.try("write", args{"path": fmt.Sprint("link", i), "content": "overwritten"})
			testhost.Equal(b, b.get(path), "private key")
		}
	})
}

func TestHostEnvironmentAndProcessesAreOutOfReach(t *testing.T) {
	eachBackend(t, func(b *box) {
		sleep := strings.Fields(testhost.Sleeper())
		outside := exec.CommandContext(b.Context(), sleep[0], sleep[1])
		if err := outside.Start(); err != nil {
			b.Fatal(err)
		}
		go outside.Wait() //nolint:errcheck // it is killed when the test ends
		seen := b.sh("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>&1; hostname")
		for _, secret := range []string{"host-secret", sleep[1]} {
			testhost.Equal(b, strings.Contains(seen, secret), false)
		}
		b.fails(fmt.Sprint("kill -0 ", outside.Process.Pid))
		testhost.Equal(b, b.sh("exec ls /proc/self/fd"), "0\n1\n2\n3")
		if b.openShell != nil {
			return // the namespaces are its own affair
		}
		kinds := []string{"mnt", "pid", "ipc", "uts", "net", "cgroup"}
		if b.selection.Backend == "native" || b.sshd != nil || b.selection.Backend == "podman" && os.Geteuid() != 0 {
			kinds = append(kinds, "user")
		}
		for _, kind := range kinds {
			hosts, _ := os.Readlink("/proc/self/ns/" + kind)
			testhost.Equal(b, b.sh("readlink /proc/self/ns/"+kind) == hosts, false)
		}
	})
}

func TestNoNetworkButItsOwnLoopback(t *testing.T) {
	each(t, confined, func(b *box) {
		testhost.Need(b, "python3")
		connect := func(family, address string) string {
			return fmt.Sprintf(`python3 -c 'import socket; socket.socket(socket.%s).connect(%s)'`, family, address)
		}
		listen := func(listener net.Listener, err error) string {
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(func() { listener.Close() })
			return listener.Addr().String()
		}
		_, port, _ := net.SplitHostPort(listen(net.Listen("tcp", "127.0.0.1:0")))
		abstract := listen(net.Listen("unix", "@"+testhost.Sleeper()))
		listen(socket.Listen(b.home + "/agent.sock"))
		listen(socket.Listen(b.path("host.sock")))
		loopback := connect("AF_INET", `("localhost", `+port+")")
		for _, line := range []string{loopback, connect("AF_UNIX", `"\0`+abstract[1:]+`"`), connect("AF_UNIX", `"../../agent.sock"`)} {
			b.host(line)
			b.fails("cd '" + b.workspace + "' && " + line)
		}
		if confine.LandlockVersion() >= confine.SocketLandlock {
			b.fails(connect("AF_UNIX", `"host.sock"`))
		}
		testhost.Equal(b, b.sh("tail -n +3 /proc/net/dev | cut -d: -f1 | xargs"), "lo")
		b.fails(`python3 -c 'import socket; socket.socket(socket.AF_VSOCK)'`)

		id := b.background(args{"command": `python3 -uc '
import socket, time
tcp, unix = socket.create_server(("", ` + port + `)), socket.create_server("own.sock", family=socket.AF_UNIX)
print("up"); time.sleep(600)'`})
		b.await(id, "up")
		b.sh(loopback + " && " + connect("AF_UNIX", `"own.sock"`))
		b.call("process", args{"action": "kill", "sessionId": id})
		b.fails(loopback)
	})
}

func TestNoPrivileges(t *testing.T) {
	each(t, confined, func(b *box) {
		for _, process := range []string{"self", "1/task/*"} {
			testhost.Equal(b, b.sh(`cat /proc/`+process+`/status | grep -E '^(Cap|NoNewPrivs|Seccomp:)' | sort -u | xargs`),
				"CapAmb: 0000000000000000 CapBnd: 0000000000000000 CapEff: 0000000000000000 CapInh: 0000000000000000 CapPrm: 0000000000000000 NoNewPrivs: 1 Seccomp: 2")
		}
		b.fails("touch /x", "touch /usr/x", "touch /etc/x", "test -w /proc/sys/kernel/core_pattern", "unshare --user true", "mount -t tmpfs none /tmp", "mknod /tmp/null c 1 3",
			"head -c1 /proc/1/environ", ": < /proc/1/mem", "ls -l /proc/1/fd/0")
		testhost.Equal(b, b.sh("find /dev -type b; cat /proc/keys"), "")
		testhost.Equal(b, b.try("write", args{"path": "/proc/self/mem", "content": "x"}).IsError, true)
		// A container whose workspace is root's runs as root, who owns the container's own /dev and /etc.
		if slices.Contains(engines, b.selection.Backend) && os.Geteuid() == 0 {
			b.host("chown 1234:1234 .")
		}
		b.fails("touch /dev/x", "chmod 600 /dev/null", "id; ls -ln /etc/shadow; test -s /etc/shadow -a -r /etc/shadow")
	})
}

func TestKernelFeaturesThatCrossNamespacesAreRefused(t *testing.T) {
	each(t, confined, func(b *box) {
		testhost.Need(b, "cc")
		b.put("probe.c", `#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define TRY(...) printf("%s ", syscall(__VA_ARGS__) < 0 ? strerrorname_np(errno) : "ok")
int main(void) {
	TRY(SYS_keyctl, -1); TRY(SYS_bpf, -1, 0, 0); TRY(SYS_ioctl, 0, TIOCSTI, "x"); TRY(SYS_ioctl, 0, 1L << 32 | TIOCSTI, "x");
	TRY(SYS_io_uring_setup, 0, 0); TRY(SYS_clone3, 0, 0); TRY(SYS_getpid);
}`)
		testhost.Equal(b, b.sh("cc -o /tmp/probe probe.c && /tmp/probe"), "EPERM EPERM EPERM EPERM ENOSYS ENOSYS ok ")
	})
}

// What stays in an OpenShell sandbox is its own affair.
func TestSandboxCannotLeaveASetuidRootFile(t *testing.T) {
	each(t, slices.Concat(sharing, []string{"ssh-remote"}), func(b *box) {
		b.exec("cp /bin/true a; chmod u+s a; install -m 2755 /bin/true b")
		testhost.Equal(b, b.kept().host("ls a; find . -perm /6000 -uid 0"), "a\n")
	})
}

func TestGuestSurvivesSignalsFromInside(t *testing.T) {
	each(t, confined, func(b *box) {
		// Should the sandbox be broken, these signals must not reach the machine.
		apart := fmt.Sprintf(`ns=$(readlink /proc/self/ns/pid) && [ "$ns" != '%s' ] || exit 1; `, strings.TrimSpace(b.host("readlink /proc/self/ns/pid")))
		b.sh(apart + "touch /tmp/alive; for signal in $(seq 64); do kill -$signal 1; done; kill -KILL -1; true")
		b.sh("test -e /tmp/alive")
		testhost.Equal(b, b.sh("grep -E '^Sig(Ign|Blk)' /proc/self/status | cut -f2 | xargs"), "0000000000000000 0000000000000000")
	})
}

func TestStateIsHiddenEvenInsideTheWorkspace(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.runtime.Close()
		b.state = b.path("tools/state")
		b.open()
		b.put("vault.json", `{"key": "secret"}`)
		b.configure(fmt.Sprintf(`{secrets: {providers: {vault: {source: "file", path: %q}}}}`, b.path("vault.json")))
		config := b.get("tools/state/creel.json")
		for _, top := range []string{b.workdir(), "'" + b.hostPath(".") + "'"} {
			if b.mode != "" { // they are not copied, and nothing that is put in their place comes back
				b.fails("cd "+top+" && ls tools/state", "cd "+top+" && cat vault.json")
				b.sh("cd " + top + " && mkdir -p tools/state && echo {} | tee tools/state/creel.json vault.json")
				b.sh("cd " + top + " && rm -r tools vault.json")
				continue
			}
			testhost.Equal(b, b.sh("cd "+top+" && ls -A tools/state && cat vault.json"), "")
			b.fails("cd "+top+" && echo {} > tools/state/creel.json", "cd "+top+" && mv tools elsewhere", "cd "+top+" && mv tools/state tools/old")
		}
		testhost.Equal(b, b.try("read", args{"path": "tools/state/creel.json"}).IsError, true)
		testhost.Equal(b, b.get("tools/state/creel.json"), config)
		testhost.Equal(b, b.get("vault.json"), `{"key": "secret"}`)

		b.selection.Workspace = b.state
		b.refused(creel.ErrPolicy, "ls", args{}, "own state")
	})
}

func TestLinksLeftInTheHomeDoNotMoveMounts(t *testing.T) {
	b := native(t)
	b.sh("mv ~/src ~/moved && ln -s /workspace ~/src")
	b.configureSandbox("docker: {pidsLimit: 1000}")
	testhost.Equal(b, b.sh("cat '"+b.path("README")+"'"), "hello")
	testhost.Equal(b, b.host("ls -A"), "README\n")
}
