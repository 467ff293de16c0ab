package conformance

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

// on returns a box for a test that one variant is enough for.
func on(t *testing.T, backend string) *box {
	t.Parallel()
	return newBox(t, backend)
}

// drop cuts the connections to the other machine.
func (b *box) drop() {
	if b.openShell != nil {
		b.openShell.Drop()
	} else {
		b.sshd.Drop()
	}
}

func (b *box) moveToNewServer(options ...string) {
	b.useSSH(testhost.StartSSH(b, options...))
	b.Cleanup(b.recreate) // while that server is still up
}

// sites lists the sandboxes' folders on the SSH server.
func (b *box) sites() []string {
	sites, _ := filepath.Glob(b.sshd.Home + "/.creel/remote/[^.]*")
	return sites
}

// sent counts the bytes that go to the SSH server while do runs.
func (b *box) sent(do func()) int64 {
	before, _ := b.sshd.Bytes()
	do()
	after, _ := b.sshd.Bytes()
	return after - before
}

// everyTool returns one call of each tool, to be made in order. A round can follow the one before.
func everyTool(round int) []toolCall {
	return []toolCall{
		{"exec", args{"command": fmt.Sprintf("echo %d > made", round)}},
		{"write", args{"path": "file", "content": "one\n"}},
		{"read", args{"path": "file"}},
		{"edit", args{"path": "file", "edits": []args{{"oldText": "one", "newText": "two"}}}},
		{"apply_patch", args{"input": "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-two\n+three\n"}},
		{"ls", args{}},
		{"process", args{"action": "list"}},
	}
}

type toolCall struct {
	tool      string
	arguments args
}

func TestOneLoginServesAllCallsAndTheGuestIsUploadedOnce(t *testing.T) {
	each(t, overSSH, func(b *box) {
		const lessThanAGuest = 256 << 10
		testhost.Equal(b, b.sent(func() { b.explain() }) > lessThanAGuest, true)
		for round := range 15 {
			for _, call := range everyTool(round) {
				b.call(call.tool, call.arguments)
			}
		}
		b.selection.Agent = "other"
		b.sh("true")
		testhost.Equal(b, len(b.sandboxes()), 2)
		testhost.Equal(b, b.explain().Remote, b.sshd.Target)
		testhost.Equal(b, b.sshd.Logins(), 1)

		b.recreate()
		b.reopen()
		testhost.Equal(b, b.sent(func() { b.sh("true") }) < lessThanAGuest, true)
		testhost.Equal(b, b.sshd.Logins(), 2)
	})
}

func TestEveryToolCallIsOneRoundTrip(t *testing.T) {
	each(t, overSSH, func(b *box) {
		id := b.background(args{"command": "cat"})
		there := b.inside()
		b.sshd.SetDelay(10 * time.Millisecond)
		for _, changed := range []bool{false, true} {
			// On a busy machine, what is sent at once may look like an answer. A true second trip shows every time.
			slow := map[int]string{}
			for round := 0; round == 0 || round < 10 && len(slow) > 0; round++ {
				calls := append(everyTool(round),
					toolCall{"process", args{"action": "write", "sessionId": id, "data": "x"}}, toolCall{"process", args{"action": "poll", "sessionId": id}})
				for i, call := range calls {
					if changed {
						b.put("here", rand.Text())
						there.put("there", rand.Text())
					}
					before := b.sshd.RoundTrips()
					testhost.Equal(b, b.try(call.tool, call.arguments).IsError, false) // in a new session, which checks the sandbox anew
					if trips := b.sshd.RoundTrips() - before; trips <= 1 {
						delete(slow, i)
					} else if round == 0 {
						slow[i] = fmt.Sprint(call, " took ", trips)
					}
					if changed && b.mode == "mirror" {
						testhost.Equal(b, b.get("here")+b.get("there"), there.get("here")+there.get("there"))
					}
				}
			}
			if len(slow) > 0 {
				b.Errorf("with changed files %v: %v", changed, slow)
			}
		}
		b.sshd.SetDelay(0)
	})
}

func TestKeyDataWinsOverFilesAndIsNeverKept(t *testing.T) {
	b := on(t, "ssh-remote")
	key := b.get(b.sshd.IdentityFile)
	b.caller.Env["SSH_KEY"] = key
	b.put(b.home+"/wrong", "")
	b.configureWay(args{
		"identityFile": b.home + "/wrong", "identityData": args{"source": "env", "provider": "default", "id": "SSH_KEY"},
		"knownHostsFile": b.home + "/wrong", "knownHostsData": b.get(b.sshd.KnownHostsFile),
	})
	holders := func() string {
		return b.host(fmt.Sprintf("grep -rlF -e '%s' -e '%s' ~/.creel | sed 's,.*/,,'", strings.Split(key, "\n")[2], strings.Fields(b.get(b.sshd.KnownHostsFile))[2]))
	}
	b.sh("echo work > file")
	b.drop()
	b.awaitReconnection()
	for _, use := range []func(){
		func() { testhost.Equal(b, b.sh("cat file"), "work") },
		func() { testhost.Equal(b, b.sandboxes()[0].Status, "idle") },
		func() {
			b.configureSandbox("prune: {idleHours: 1e-9}")
			pruned, err := b.runtime.Prune(b.Context(), b.caller, creel.PruneOptions{})
			testhost.Equal(b, err, nil)
			testhost.Equal(b, pruned[0].Action == "stopped" || pruned[0].Action == "kept", true)
		},
		b.recreate,
	} {
		b.reopen()
		use()
		testhost.Equal(b, holders(), "base.json\n") // the config itself
	}
	testhost.Equal(b, len(b.sites()), 0)
}

// awaitReconnection gets past a call that may have been sent before the loss of the connection showed.
func (b *box) awaitReconnection() {
	b.Helper()
	if result := b.try("ls", args{}); result.IsError {
		testhost.Contains(b, result.Text(), "during the call")
		b.call("ls", args{})
	}
}

func TestAgentsWithOtherKeysShareNoLogin(t *testing.T) {
	b := on(t, "ssh-remote")
	b.configure(`{agents: {entries: {main: {default: true}, other: {sandbox: {ssh: {identityData: "no key"}}}}}}`)
	b.sh("true")
	b.selection.Agent = "other"
	testhost.Equal(b, b.try("ls", args{}).IsError, true)
}

func TestRootThatOthersControlIsRefused(t *testing.T) {
	b := on(t, "ssh-remote")
	b.host("cd " + b.sshd.Home + "; mkdir elsewhere foreign; ln -s elsewhere linked")
	roots := map[string]string{"~/linked": "symbolic link", "/usr": "another user"}
	if os.Geteuid() == 0 {
		b.host("chown 1234 " + b.sshd.Home + "/foreign")
		roots = map[string]string{"~/linked": "symbolic link", "~/foreign": "another user"}
	}
	for root, why := range roots {
		b.configureWay(args{"workspaceRoot": root})
		b.refused(creel.ErrPolicy, "ls", args{}, why, "ssh.workspaceRoot")
	}
	testhost.Equal(b, b.host("cd "+b.sshd.Home+"; find elsewhere foreign -mindepth 1"), "")
	testhost.Equal(b, len(b.sandboxes()), 0)
}

func TestBindsAreRefusedOnAnotherMachine(t *testing.T) {
	each(t, distant, func(b *box) {
		b.configureSandbox("docker: {binds: [%q]}", b.path("README")+":/data:ro")
		b.refused(creel.ErrPolicy, "ls", args{}, "docker.binds", "creel.json")
		testhost.Equal(b, len(b.sandboxes()), 0)
	})
}

// stopByPruning expects the sandbox to hold work.
func (b *box) stopByPruning() {
	b.Helper()
	b.configureSandbox("prune: {idleHours: 0, maxAgeDays: 1e-9}")
	testhost.Equal(b, b.pruned(creel.PruneOptions{}), "main stopped")
	testhost.Equal(b, b.sandboxes()[0].Status, "stopped")
	b.configure("{}")
}

func TestRemoteModeFillsOnceUntilRecreate(t *testing.T) {
	each(t, remotes, func(b *box) {
		b.host("touch doomed ignored; echo ignored > .gitignore")
		testhost.Contains(b, b.exec("echo theirs > README; rm doomed").Text(), `"ignored"`, "sync.include", "recreate")
		b.put("README", "later\n")
		b.put("added", "")
		for _, event := range []func(){func() {}, b.reopen, b.stopByPruning, func() { b.configureSandbox(`protect: ["x"], sync: {include: ["ignored"]}`) }} {
			event()
			testhost.Equal(b, b.sh("ls; cat README"), "README\ntheirs")
		}
		b.sh("rm README")
		b.reopen()
		testhost.Equal(b, b.sh("ls"), "")
		testhost.Equal(b, b.host("ls; cat README"), "README\nadded\ndoomed\nignored\nlater\n")

		first := b.inside().workspace
		b.recreate()
		_, err := os.Lstat(filepath.Dir(first))
		testhost.Equal(b, os.IsNotExist(err), true)
		testhost.Equal(b, b.sh("ls; cat README"), "README\nadded\ndoomed\nignored\nlater")
	})
}

func TestInterruptedFillResumes(t *testing.T) {
	// What is in ssh's window is lost with the connection.
	const whole, first, inFlight, fileBytes = 6 << 20, 5 << 20, 3 << 20, 64 << 10
	// meanwhile interrupts a call once the first part has been sent.
	meanwhile := func(b *box, interrupt func(cancel func())) {
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		stalled, resume := b.sshd.StallAfter(first)
		var call sync.WaitGroup
		session := b.session()
		call.Go(func() { testhost.Equal(b, session.Call(ctx, "exec", []byte(`{"command": "touch ran"}`)).IsError, true) })
		<-stalled
		interrupt(cancel)
		call.Wait()
		resume()
	}
	for name, interrupt := range map[string]func(b *box){
		"cut":       func(b *box) { b.sshd.CutAfter(first) },
		"cancelled": func(b *box) { meanwhile(b, func(cancel func()) { cancel() }) },
		"closed":    func(b *box) { meanwhile(b, func(func()) { b.reopen() }) },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, overSSH, func(b *box) {
				b.host(fmt.Sprintf("head -c %d /dev/urandom | split -b %d", whole, fileBytes))
				b.explain() // which uploads the guest
				sent := b.sent(func() {
					interrupt(b)
					testhost.Equal(b, b.sh("cksum *")+"\n", b.host("cksum *"))
				})
				if sent < whole || sent > whole+inFlight {
					b.Errorf("sent %d bytes for %d", sent, whole)
				}
			})
		})
	}
}

func TestLostRemoteWorkspaceTakesRecreate(t *testing.T) {
	each(t, remotes, func(b *box) {
		b.sh("echo work > file")
		testhost.Equal(b, os.RemoveAll(b.inside().workspace), nil)
		for range 2 {
			b.refused(creel.ErrSandbox, "ls", args{}, "only copy", "recreate")
			b.reopen()
		}
		b.recreate()
		testhost.Equal(b, b.sh("ls"), "README")
	})
}

func TestSwitchingModeOrAccessLosesNoWork(t *testing.T) {
	each(t, remotes, func(b *box) {
		b.sh("echo remote > first; rm README")
		b.put("local", "")
		for _, access := range []string{"ro", "none", "ro"} {
			b.configureSandbox("workspaceAccess: %q", access)
			b.sh("test ! -e first && echo >> private")
			testhost.Equal(b, b.exec("cat " + b.agentDir() + "/README").Details["exitCode"] == 0, access == "ro")
		}
		b.configureWay(args{"mode": "mirror"})
		testhost.Contains(b, b.exec("ls | xargs; echo mirror > second").Text(), "README first local\n", `deleted these before it was mirrored. They are kept, and are there again: "README"`)
		testhost.Equal(b, b.host("cat first second"), "remote\nmirror\n")

		b.configureWay(args{"mode": "remote"})
		testhost.Equal(b, b.sh("cat first second; touch third"), "remote\nmirror")
		b.configureSandbox(`workspaceAccess: "none"`)
		testhost.Equal(b, b.sh("wc -l < private"), "3")
	})
}

func TestSwitchingTargetOrBackendLosesNoWork(t *testing.T) {
	b := on(t, "ssh-remote")
	b.sh("echo first > file")
	first := b.sshd
	b.moveToNewServer()
	second := b.sshd
	testhost.Contains(b, b.exec("test ! -e file && echo second | tee file").Text(), "second\n", "kept in "+first.Target)
	b.selection.Backend = "native"
	testhost.Contains(b, b.exec("test ! -e file && echo here").Text(), "here\n", "kept in "+second.Target)
	b.selection.Backend = "ssh"
	testhost.Equal(b, b.sh("cat file"), "second")
	b.useSSH(first)
	testhost.Equal(b, b.sh("cat file"), "first")
	b.recreate()
	for _, b.sshd = range []*testhost.SSH{first, second} {
		testhost.Equal(b, len(b.sites()), 0)
	}
}

func TestDroppedConnectionEndsNoProcessAndRepeatsNoCall(t *testing.T) {
	each(t, distant, func(b *box) {
		id := b.background(args{"command": "read -r line; echo got $line"})
		sleep := testhost.Sleeper()
		var dropping sync.WaitGroup
		dropping.Go(func() {
			testhost.Eventually(b, "it sleeps", func() bool { return testhost.Processes(sleep) == 1 })
			b.drop()
		})
		b.refused(creel.ErrSandbox, "exec", args{"command": "echo once >> runs; " + sleep, "yieldMs": 100_000}, "may or may not")
		dropping.Wait()
		testhost.Equal(b, b.exec("cat runs").Text(), "once\n")
		b.call("process", args{"action": "write", "sessionId": id, "data": "through\n"})
		b.await(id, "got through")
	})
}

func TestUnreachableHostIsShownSparedAndCanBeLeft(t *testing.T) {
	each(t, overSSH, func(b *box) {
		b.sh("echo work > ~/file")
		gone := b.sshd
		gone.Down()
		b.reopen()
		b.refused(creel.ErrSandbox, "ls", args{}, gone.Target, "cannot be reached", "ssh.target")
		listed := b.sandboxes()[0]
		testhost.Contains(b, listed.Status+listed.Problem, "unreachable", "cannot be reached")
		b.configureSandbox("prune: {idleHours: 1e-9}")
		testhost.Equal(b, b.pruned(creel.PruneOptions{Workspaces: true}), "main spared")

		b.moveToNewServer()
		testhost.Contains(b, b.exec("cat README").Text(), "hello", gone.Target, "does not answer")

		record, folder := b.state+"/registry/"+listed.Name+".json", b.state+"/sandboxes/"+listed.Name
		saved := b.get(record)
		testhost.Contains(b, fmt.Sprint(b.runtime.Recreate(b.Context(), listed.Name)), "gone for good", record, folder)
		b.host("rm -r " + record + " " + folder)
		testhost.Equal(b, b.exec("cat README").Text(), "hello\n")

		// The first sandbox still runs, and must not outlive the test.
		b.recreate()
		b.put(record, saved)
		gone.Up()
	})
}

func TestLooseningOnAnotherMachineWaitsForWork(t *testing.T) {
	b := on(t, "ssh-mirror")
	b.configureSandbox("docker: {pidsLimit: 100}")
	b.background(args{"command": testhost.Sleeper()})
	b.configureSandbox("docker: {pidsLimit: 200}")
	testhost.Contains(b, b.exec("cat README").Text(), "hello", "allow more", "waits")
	b.configureSandbox("docker: {pidsLimit: 99}")
	b.refused(creel.ErrSandbox, "ls", args{}, "work running")
}

// withoutNamespaces moves to a server whose logins run in a user namespace that may have no others.
func (b *box) withoutNamespaces() {
	testhost.Need(b, "bwrap")
	// It has a root of its own, since there the machine's would belong to an unknown user.
	mounts := `--dev-bind /dev /dev --bind /proc /proc --bind "$HOME" "$HOME"`
	for _, dir := range []string{"/usr", "/etc", "/bin", "/lib", "/lib64"} {
		mounts += " --ro-bind-try " + dir + " " + dir
	}
	b.moveToNewServer(`ForceCommand exec bwrap --unshare-user --disable-userns ` + mounts + ` sh -c "$SSH_ORIGINAL_COMMAND"`)
}

func TestHostWithoutNamespacesIsFencedAndSaysSo(t *testing.T) {
	each(t, overSSH, func(b *box) {
		b.withoutNamespaces()
		testhost.Equal(b, b.explain().Problem, nil)
		testhost.Equal(b, b.obtained("namespaces"), false)
		if !b.obtained("landlock") {
			testhost.Lacks(b, "this kernel has no Landlock")
		}
		secret := b.sshd.Home + "/.ssh/id"
		b.put(secret, "private key")
		testhost.Contains(b, b.exec("cat README; echo work > file").Text(), "hello", "allows no namespaces", "explain")
		testhost.Equal(b, b.kept().get("file"), "work\n")
		testhost.Equal(b, b.exec("pwd").Text(), b.explain().Workdir+"\n")
		b.fails("cat "+secret, "ls "+b.sshd.Home, "touch "+b.sshd.Home+"/.profile", "cat ../site.json", "touch ../../.guest/x")
		testhost.Equal(b, b.try("read", args{"path": secret}).IsError, true)

		sleep := testhost.Sleeper()
		b.background(args{"command": tree(sleep)})
		testhost.Eventually(b, "all have started", func() bool { return testhost.Processes(sleep) == 5 })
		b.recreate()
		testhost.Equal(b, testhost.Processes(sleep), 0)

		b.background(args{"command": tree(sleep)})
		testhost.Eventually(b, "all have started again", func() bool { return testhost.Processes(sleep) == 5 })
		guest, _ := strconv.Atoi(b.sh("echo $PPID"))
		testhost.Equal(b, guest > 1 && syscall.Kill(guest, syscall.SIGKILL) == nil, true)
		testhost.Eventually(b, "it is replaced", func() bool { return strings.Contains(b.try("ls", args{}).Text(), "new one") })
		testhost.Equal(b, testhost.Processes(sleep), 0)
		b.recreate()

		for _, key := range []string{`network: "none"`, "pidsLimit: 100", `memory: "1g"`} {
			b.configureSandbox("docker: {%s}", key)
			b.refused(creel.ErrPolicy, "ls", args{}, "docker."+strings.Split(key, ":")[0], "cannot be enforced")
		}
		testhost.Equal(b, len(b.sites()), 0)
	})
}
