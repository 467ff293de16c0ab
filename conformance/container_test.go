package conformance

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
	"github.com/creel/creel/internal/wire"
)

const (
	defaultImage = "openclaw-sandbox:bookworm-slim"
	busyBox      = "creel-test:busybox"
)

func docker(t *testing.T) *box {
	t.Parallel()
	return newBox(t, "docker")
}

// engine runs the box's engine as its user would.
func (b *box) engine(arguments ...string) string {
	b.Helper()
	command := exec.Command(b.selection.Backend, arguments...)
	command.Env = append(wire.Environment(testhost.EngineEnv(b, b.selection.Backend)), "HOME="+b.home)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		b.Fatalf("%v: %v\n%s", command.Args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func (b *box) containers() []string {
	return strings.Fields(b.engine("ps", "--all", "--quiet", "--no-trunc", "--filter", "label=creel.state="+b.state))
}

// wrapEngine puts a program before the engine's, which runs lines and then that one.
func (b *box) wrapEngine(lines string) {
	program, _ := exec.LookPath(b.selection.Backend)
	b.put(b.home+"/bin/"+b.selection.Backend, "#!/bin/sh\n"+lines+"\nexec "+program+` "$@"`)
	b.caller.Env["PATH"] = b.home + "/bin:" + b.caller.Env["PATH"]
}

func (b *box) needBusyBox() {
	if !strings.Contains(b.engine("images"), "creel-test") {
		testhost.Lacks(b, "there is no image %s; .ci/testbed makes it", busyBox)
	}
}

func (b *box) isRootless() bool { return b.selection.Backend == "podman" && os.Geteuid() != 0 }

func TestContainerHasTheSafeDefaultsAndShowsNoSecret(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.caller.Env["http_proxy"] = "http://user:host-secret@proxy.invalid"
		b.configureSandbox(`docker: {env: {TOKEN: "config-secret"}}`)
		testhost.Equal(b, b.sh("echo $TOKEN $LANG; cp /bin/true /tmp; /tmp/true"), "config-secret C.UTF-8")
		described := b.engine("inspect", b.containers()[0])
		testhost.Equal(b, strings.Contains(described+b.host("cat "+b.state+"/registry/*.json "+b.state+"/registry/*.d/*.json"), "-secret"), false)
		var containers []struct {
			Name       string
			HostConfig struct {
				NetworkMode                string
				ReadonlyRootfs, Privileged bool
				CapAdd, SecurityOpt        []string
			}
		}
		testhost.Equal(b, json.Unmarshal([]byte(described), &containers), nil)
		testhost.Contains(b, fmt.Sprint(containers[0]), "openclaw-sbx-main-", "{none true false [] [no-new-privileges")
		listed := b.sandboxes()[0]
		testhost.Equal(b, fmt.Sprint(listed.Image, " ", listed.ImageMatch), defaultImage+" true")
	})
}

func TestContainersUserOwnsTheWorkspaceAndHasANameAndAHome(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.put("data/file", "")
		if os.Geteuid() == 0 {
			b.host("chown -R 1234:4321 .; chmod 700 .")
		}
		owner := b.host("stat -c %u:%g .")
		for _, access := range []string{"rw", "none"} {
			b.configureSandbox(`workspaceAccess: %q, docker: {binds: [%q], dangerouslyAllowReservedContainerTargets: true}`, access, b.path("data")+":/workspace/data:ro")
			testhost.Equal(b, b.sh(`mkdir made; touch made/file ~/file; ls data; test "$(getent passwd "$(id -un)" | cut -d: -f1,6)" = "$USER:$HOME"; id -gn >/dev/null && id -u daemon`), "file\n1")
			explanation, _ := b.session().Explain(b.Context())
			testhost.Equal(b, b.host("stat -c %u:%g '"+explanation.EffectiveHostWorkspaceRoot+"/made/file'"), owner)
		}
	})
}

func TestConfiguredUserCanWriteItsOwnFoldersAndTheyCanBeDeleted(t *testing.T) {
	eachEngine(t, func(b *box) {
		for user, want := range map[string]string{"sandbox": "1000 sandbox", "4242:4242": "4242 sandbox4242"} {
			b.configureSandbox(`workspaceAccess: "none", docker: {user: %q}`, user)
			testhost.Equal(b, b.sh("mkdir -m 700 dir ~/dir && touch dir/file ~/dir/file && echo $(id -u) $(whoami)"), want)
			b.configureSandbox(`workspaceAccess: "none"`)
			b.sh("touch dir/more ~/dir/more")
			b.configureSandbox(`workspaceAccess: "none", docker: {user: %q}`, user)
			b.sh("rm dir/more ~/dir/more")
			b.recreate()
			testhost.Equal(b, b.host("ls "+b.state+"/sandboxes; find "+b.state+"/registry -name 'main-*'"), "")
		}
		b.configureSandbox(`docker: {user: "no-such-user"}`)
		b.refused(creel.ErrInput, "ls", args{}, "no-such-user", "docker.user")
	})
}

func TestEveryToolWorksOnBusyBox(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.needBusyBox()
		b.configureSandbox("docker: {image: %q}", busyBox)
		b.call("write", args{"path": "a", "content": "one\n"})
		b.call("edit", args{"path": "a", "edits": []args{{"oldText": "one", "newText": "two"}}})
		b.call("apply_patch", args{"input": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-two\n+three\n"})
		testhost.Equal(b, b.call("read", args{"path": "a"}).Text(), "three\n")
		testhost.Equal(b, b.sh(`cat a; test "$(whoami)" = "$USER"; touch /tmp/x ~/x; ! command -v python3 bash`), "three")
		testhost.Contains(b, b.call("exec", args{"command": "tty", "pty": true}).Text(), "/dev/pts/")
		process, err := b.session().Start(b.Context(), creel.Command{Args: []string{"no-such-program"}})
		testhost.Equal(b, err, nil)
		exit, _ := process.Wait()
		testhost.Equal(b, exit.Code, 127)
	})
}

func TestImageThatIsMissingIsNeverReplaced(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.configureSandbox(`docker: {image: "creel-test:missing"}`)
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, "creel-test:missing", "docker.image", b.selection.Backend+" pull")
		b.wrapEngine(`[ "$1 $2" = "image inspect" ] && set -- image inspect creel-test:missing`)
		b.configure("{}")
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, defaultImage, "creel image build default")
		testhost.Equal(b, b.get("ran"), "(missing)")
		testhost.Equal(b, len(b.containers())+len(b.sandboxes()), 0)
	})
}

func TestImagesEnvironmentAppliesAndANewImageIsShown(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.needBusyBox()
		name := "creel-test:" + strings.ToLower(rand.Text())
		b.put(b.home+"/image/Dockerfile", "FROM "+busyBox+"\nENV FROM_IMAGE=yes OF="+name+"\nENTRYPOINT [\"false\"]\n")
		made := b.engine("build", "--quiet", "--tag", name, b.home+"/image")
		b.Cleanup(func() {
			b.recreate()
			b.engine("rmi", name, made)
		})
		b.configureSandbox("docker: {image: %q}", name)
		testhost.Equal(b, b.sh("echo $FROM_IMAGE"), "yes")
		testhost.Equal(b, b.sandboxes()[0].ImageMatch, true)
		b.engine("tag", busyBox, name)
		testhost.Equal(b, b.sandboxes()[0].ImageMatch, false)
		b.recreate()
		testhost.Equal(b, b.sh("echo $FROM_IMAGE"), "")
		testhost.Equal(b, len(b.containers()), 1)
	})
}

func TestSetupCommandRunsOnceAndItsWorkOutlastsAStop(t *testing.T) {
	eachEngine(t, func(b *box) {
		const config = `docker: {readOnlyRoot: false, user: "0:0", capDrop: [], env: {WORD: "set up"}, setupCommand: ["useradd extra", "echo $WORD >> /opt/runs"]}, prune: {idleHours: %v}`
		b.configureSandbox(config, 0)
		testhost.Equal(b, b.sh("cat /opt/runs; su extra -c whoami"), "set up\nextra")
		b.sh("echo work > /opt/work")
		b.engine("stop", b.containers()[0])
		testhost.Equal(b, b.sandboxes()[0].Status, "stopped")
		testhost.Equal(b, b.sh("cat /opt/runs /opt/work"), "set up\nwork")

		b.configureSandbox(config, 1e-9)
		testhost.Contains(b, "main stopped, main kept", b.pruned(creel.PruneOptions{}))
		testhost.Equal(b, b.sandboxes()[0].Work[0].Kind, "root")
		b.configureSandbox(config, 0)
		testhost.Equal(b, b.sh("cat /opt/work"), "work")

		b.recreate()
		b.sh("echo SET UP > /opt/runs")
		b.configureSandbox(config, 1e-9)
		testhost.Contains(b, "main stopped, main kept", b.pruned(creel.PruneOptions{}))

		b.recreate()
		b.configureSandbox(config, 0)
		testhost.Equal(b, b.sh("cat /opt/*"), "set up")
		b.engine("stop", b.containers()[0])
		b.configureSandbox(config, 1e-9)
		testhost.Equal(b, b.pruned(creel.PruneOptions{}), "main removed")
		testhost.Equal(b, len(b.containers()), 0)
	})
}

func TestFailedSetupNamesItsCauseAndLeavesNothing(t *testing.T) {
	eachEngine(t, func(b *box) {
		for keys, want := range map[string][]string{
			`setupCommand: "curl -sS http://packages.invalid"`:                     {"Could not resolve", "likely that the sandbox has no network", "docker.network"},
			`setupCommand: "touch /usr/x", user: "0"`:                              {"Read-only file system", "likely that its root is read-only", "docker.readOnlyRoot"},
			`setupCommand: "touch /usr/x", readOnlyRoot: false, user: "1000"`:      {"Permission denied", "likely that its user is not root", "docker.user"},
			`setupCommand: "setsid -f sleep 600; touch ~/half; echo oops; exit 3"`: {"exited with 3", "oops", "docker.setupCommand"},
		} {
			b.configureSandbox("docker: {%s}", keys)
			b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, want...)
			testhost.Equal(b, len(b.containers())+len(b.sandboxes()), 0)
		}
		testhost.Equal(b, b.host("ls . "+b.state+"/sandboxes | grep -v : | xargs; find "+b.state+"/registry -name 'main-*'"), "README\n")
	})
}

func TestSetupThatWasCutShortRunsAgainAndHoldsUpNoListing(t *testing.T) {
	b := docker(t)
	b.configureSandbox(`docker: {setupCommand: "echo run >> runs; until [ -e go ]; do sleep 0.01; done"}`)
	failed := make(chan bool)
	go func() { failed <- b.try("ls", args{}).IsError }()
	testhost.Eventually(b, "it runs", func() bool { return b.get("runs") == "run\n" })
	testhost.Equal(b, b.sandboxes()[0].Status, "busy")
	b.runtime.Close()
	testhost.Equal(b, <-failed, true)
	b.open()
	b.put("go", "")
	testhost.Equal(b, b.sh("cat runs"), "run\nrun")
}

func TestVanishedContainerIsAnErrorAndNotAnExitCode(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.sh("true")
		id, sleep := b.containers()[0], testhost.Sleeper()
		removed := make(chan struct{})
		go func() {
			defer close(removed)
			testhost.Eventually(b, "it sleeps", func() bool { return testhost.Processes(sleep) == 1 })
			b.engine("rm", "--force", id)
		}()
		b.refused(creel.ErrSandbox, "exec", args{"command": "echo once >> runs; " + sleep, "yieldMs": 100_000}, "lost")
		<-removed
		testhost.Equal(b, b.sandboxes()[0].Status, "stopped")
		testhost.Contains(b, b.exec("cat runs").Text(), "once\n\n", "new one")
	})
}

func TestEngineThatIsDownOrAbsentIsNamed(t *testing.T) {
	b := docker(t)
	b.wrapEngine(`[ -e "$HOME/down" ] && export DOCKER_HOST="unix://$HOME/none.sock"`)
	b.sh("true")
	b.engine("rm", "--force", b.containers()[0])
	b.put(b.home+"/down", "")
	b.refused(creel.ErrSandbox, "exec", args{"command": "true"}, "does not answer", "none.sock")
	testhost.Equal(b, b.sandboxes()[0].Status, "unreachable")
	b.host("rm ~/down")
	b.sh("true")

	// A program of that name in the workspace is the sandbox's, and is never run.
	b.recreate()
	b.put("bin/docker", "#!/bin/sh\ntouch \"$HOME/ran\"\n")
	b.caller.Env["PATH"] = b.path("bin")
	b.refused(creel.ErrSandbox, "exec", args{"command": "true"}, "no docker program")
	testhost.Equal(b, b.get(b.home+"/ran"), "(missing)")
}

func TestPausedContainerIsShownAndSpared(t *testing.T) {
	b := docker(t)
	b.sh("touch /tmp/same")
	b.engine("pause", b.containers()[0])
	testhost.Equal(b, b.sandboxes()[0].Status, "paused")
	b.configureSandbox("prune: {idleHours: 1e-9}")
	testhost.Equal(b, b.pruned(creel.PruneOptions{}), "main spared")
	b.configure("{}")
	b.engine("unpause", b.containers()[0])
	b.sh("test -e /tmp/same")
}

func TestOnlyItsOwnContainersAreTouched(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.sh("touch /tmp/same")
		id := b.containers()[0]
		name := strings.TrimPrefix(b.engine("inspect", "--format", "{{.Name}}", id), "/")

		// Without its record, the container is a leftover of a crash.
		b.runtime.Close()
		b.host("rm ~/.creel/registry/*.json")
		b.open()
		b.fails("test -e /tmp/same")
		b.recreate()

		stranger := b.engine("create", "--name", name, "--label", "openclaw.sandbox=1", defaultImage, "true")
		b.refused(creel.ErrSandbox, "ls", args{}, name, "containerPrefix")
		b.engine("rm", stranger)
	})
}

func TestNetworks(t *testing.T) {
	eachEngine(t, func(b *box) {
		const interfaces = "tail -n +3 /proc/net/dev | wc -l"
		b.configureSandbox(`docker: {network: "HOST"}`)
		b.refused(creel.ErrInput, "ls", args{}, "host's own network")
		b.configureSandbox(`docker: {network: "ns:/proc/1/ns/net"}`)
		b.refused(creel.ErrInput, "ls", args{}, "no network", "docker.network")
		if b.selection.Backend == "docker" {
			b.configureSandbox("docker: {network: %q}", b.engine("network", "inspect", "--format", "{{.Id}}", "host"))
			b.refused(creel.ErrPolicy, "ls", args{}, "the host's own")
		}
		if b.isRootless() {
			return // its networks need /dev/net/tun, and sharing one needs a shared user namespace
		}
		other := b.engine("run", "--detach", "--network", "none", "--stop-signal", "SIGKILL", defaultImage, "sleep", "600")
		defer b.engine("rm", "--force", other)
		defer b.recreate()
		b.configureSandbox(`docker: {network: "container:%s"}`, other)
		b.refused(creel.ErrInput, "ls", args{}, "dangerouslyAllowContainerNamespaceJoin")
		b.configureSandbox(`docker: {network: "container:%s", dangerouslyAllowContainerNamespaceJoin: true}`, other)
		testhost.Equal(b, b.sh("readlink /proc/self/ns/net"), b.engine("exec", other, "readlink", "/proc/self/ns/net"))

		b.configureSandbox(`docker: {network: "bridge", dns: ["192.0.2.53"], extraHosts: ["db:192.0.2.7", "cache=192.0.2.8"]}`)
		testhost.Equal(b, b.sh(interfaces+"; grep nameserver /etc/resolv.conf; getent hosts db cache | xargs"), "2\nnameserver 192.0.2.53\n192.0.2.7 db 192.0.2.8 cache")
	})
}

func TestRemainingKeysReachTheContainer(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.put(b.state+"/profile.json", `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}`)
		b.configureSandbox(`docker: {containerPrefix: "mine-", workdir: "/usr/src/app", tmpfs: ["/tmp", "/cache:size=1m,noexec"], capDrop: ["cap_net_raw"],
			user: "0:0", ulimits: {core: "0:5120"}, seccompProfile: "profile.json"}`)
		testhost.Equal(b, b.sh(`pwd; cat README; ulimit -Hc; cp /bin/true /cache; echo $((0x$(sed -n 's/CapBnd:\t//p' /proc/self/status) & (1 << 13 | 1)))`), "/usr/src/app\nhello\n5\n1")
		b.fails("/cache/true", "head -c 2M /dev/zero > /cache/large", "mkdir /tmp/x", "touch /var/tmp/x")
		testhost.Contains(b, b.engine("inspect", "--format", "{{.Name}}", b.containers()[0]), "mine-main-")
		b.put(b.state+"/profile.json", `{"defaultAction": "SCMP_ACT_ALLOW"}`)
		b.sh("mkdir /tmp/x")

		b.put(b.state+"/profile.json", `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["listen"], "action": "SCMP_ACT_ERRNO"}, {"names": ["recvmsg"], "action": "SCMP_ACT_ERRNO"}]}`)
		b.refused(creel.ErrSandbox, "ls", args{}, "guest cannot start", "listening for relays", "seccomp profile")

		b.put("profile.json", "{}")
		b.configureSandbox("docker: {seccompProfile: %q}", b.path("profile.json"))
		b.refused(creel.ErrPolicy, "ls", args{}, "rewrite its own")
		// No test machine has a GPU or this profile, so what shows is that each reaches the engine or is refused.
		b.configureSandbox(`docker: {gpus: "all"}`)
		b.refused(creel.ErrSandbox, "ls", args{}, "NVIDIA Container Toolkit", "docker.gpus")
		b.configureSandbox(`docker: {apparmorProfile: "no-such-profile"}`)
		testhost.Contains(b, strings.ToLower(b.try("ls", args{}).Text()), "apparmor", "fix: ")
		testhost.Equal(b, len(b.containers()), 0)
	})
}

func TestPathsWithCommasQuotesAndColonsAreMounted(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.selection.Workspace = b.home + `/a,readonly "b":c=d`
		b.put(b.selection.Workspace+"/.mcp.json", "{}")
		testhost.Equal(b, b.sh("cat .mcp.json; touch made"), "{}")
		b.fails("rm .mcp.json")
	})
}

func TestEngineThatSeesOtherFilesIsRefused(t *testing.T) {
	eachEngine(t, func(b *box) {
		// It is told another path, as if the workspace's were one of Creel's own container.
		b.selection.Workspace = b.home + "/inner"
		b.put(b.home+"/inner/marker", "")
		b.wrapEngine(`for word; do shift; set -- "$@" "$(echo "$word" | sed 's,\(source=[^,]*\)/inner,\1/inner.outer,')"; done`)
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, "does not see Creel's files", "has nothing at "+b.home+"/inner", b.state)
		testhost.Equal(b, b.host("ls ~ | xargs"), "bin inner src\n")
		b.host("mkdir ~/inner.outer")
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, "has something else at "+b.home+"/inner")
		testhost.Equal(b, b.host("ls ~/inner.outer")+strings.Join(b.containers(), ""), "")
	})
}

func TestGuestThatNoSocketReachesIsRelayedTo(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.wrapEngine("rm -f " + filepath.Join(b.state, "registry/*.d/handover.sock"))
		b.host(initRepository)
		id := b.background(args{"command": "read -r line; echo got $line"})
		b.refused(creel.ErrLimit, "exec", args{"command": testhost.Sleeper(), "timeoutSeconds": 0.1}, "timed out")
		b.reopen()
		b.call("process", args{"action": "write", "sessionId": id, "data": "it\n"})
		b.await(id, "got it")
		b.finish(id)
		b.host("git config branch.main.description replaced")
		b.fails("echo x >> .git/config")
		// Without Landlock, which would stop it sooner, the guest itself turns the sandbox away.
		b.configureSandbox("docker: {capDrop: []}")
		testhost.Equal(b, b.sh(`python3 -c '
import json, socket
s = socket.socket(socket.AF_UNIX)
s.connect("\0" + json.load(open("/.creel-share/entrance.json"))["relay"][1:])
s.send(b"x" * 32)
print(s.recv(1))'`), "b''")
		b.engine("rm", "--force", b.containers()[0])
		b.try("ls", args{})
		b.sh("true")
	})
}

func TestMovingTheWorkspacesOtherPathLiftsNoProtection(t *testing.T) {
	eachEngine(t, func(b *box) {
		b.host(initRepository)
		b.configureSandbox(`docker: {user: "0:0", capDrop: []}`)
		b.sh("mv '" + filepath.Dir(b.workspace) + "' '" + b.home + "/moved'")
		b.host("git config branch.main.description replaced")
		b.refused(creel.ErrSandbox, "exec", args{"command": "true"}, "has been moved", "recreate")
	})
}

func TestChangedSettingsSetAWrittenRootAside(t *testing.T) {
	eachEngine(t, func(b *box) {
		const keys = `docker: {readOnlyRoot: false, user: "0:0", %s}`
		b.configureSandbox(keys, "")
		b.sh("true")
		b.configureSandbox(keys, "ulimits: {core: 0}")
		b.sh("echo work > /opt/work")
		old := b.containers()
		testhost.Equal(b, len(old), 1)
		b.configureSandbox(keys, `image: "creel-test:typo"`)
		b.refused(creel.ErrSandbox, "ls", args{}, "no image")
		b.configure("{}")
		testhost.Contains(b, b.exec("ls /opt").Text(), "is kept in the root of the container", "-old-")
		b.engine("cp", old[0]+":/opt/work", b.path("rescued"))
		testhost.Equal(b, b.get("rescued"), "work\n")
		b.configureSandbox("prune: {maxAgeDays: 1e-9}")
		testhost.Equal(b, b.pruned(creel.PruneOptions{}), "main stopped")
		testhost.Equal(b, b.pruned(creel.PruneOptions{Workspaces: true}), "main removed")
		testhost.Equal(b, len(b.containers()), 0)
	})
}

func TestWhatSetupLeavesRunningIsNotWork(t *testing.T) {
	b := docker(t)
	const keys = `docker: {setupCommand: "setsid -f %s", pidsLimit: %d}, prune: {maxAgeDays: %g}`
	daemon := testhost.Sleeper()
	b.configureSandbox(keys, daemon, 200, 0.0)
	id := b.exec(testhost.Sleeper() + " &").Details["sessionId"]
	b.configureSandbox(keys, daemon, 100, 0.0)
	b.refused(creel.ErrSandbox, "ls", args{}, "work running", "pidsLimit")
	b.call("process", args{"action": "remove", "sessionId": id})
	b.sh("true")
	testhost.Equal(b, testhost.Processes(daemon), 1)
	b.configureSandbox(keys, daemon, 100, 1e-9)
	testhost.Equal(b, b.pruned(creel.PruneOptions{}), "main removed")
	testhost.Equal(b, testhost.Processes(daemon), 0)
}

func TestContainerIsFoundAfterTheCurrentContextChanges(t *testing.T) {
	b := docker(t)
	host := b.engine("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"} {
		delete(b.caller.Env, name)
	}
	b.host("docker context create real --docker host=" + host + "; docker context create other --docker host=unix://$HOME/none.sock")
	b.put(b.home+"/.docker/config.json", `{"currentContext": "real"}`)
	b.sh("true")
	b.put(b.home+"/.docker/config.json", `{"currentContext": "other"}`)
	testhost.Equal(b, b.sandboxes()[0].Status, "idle")
	b.recreate()
	b.put(b.home+"/.docker/config.json", "{}")
	testhost.Equal(b, len(b.containers()), 0)
}
