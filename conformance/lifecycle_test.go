package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

func TestScopes(t *testing.T) {
	for scope, want := range map[string]string{"session": "1 1 1", "agent": "1 2 1", "shared": "1 2 3"} {
		t.Run(scope, func(t *testing.T) {
			eachBackend(t, func(b *box) {
				b.configureSandbox("scope: %q", scope)
				var counts []string
				for _, b.selection.Session = range []string{"agent:a:one", "agent:a:two", "agent:b:one"} {
					counts = append(counts, b.sh("echo >> /tmp/calls; wc -l < /tmp/calls"))
				}
				testhost.Equal(b, strings.Join(counts, " "), want)

				b.host("ln -s \"$PWD\" ../alias; mkdir ../other")
				b.selection.Workspace = "../alias"
				b.sh("test -e /tmp/calls")
				b.selection.Workspace = "../other"
				b.fails("test -e /tmp/calls")
			})
		})
	}
}

func TestAgentsSeeOnlyTheirOwnSessions(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.configureSandbox(`scope: "shared"`)
		id := b.background(args{"command": testhost.Sleeper()})
		b.selection.Agent = "other"
		testhost.Equal(b, strings.Contains(b.call("process", args{"action": "list"}).Text(), id), false)
		b.refused(creel.ErrInput, "process", args{"action": "kill", "sessionId": id})
	})
}

func TestBackgroundWorkOutlivesTheRuntime(t *testing.T) {
	eachBackend(t, func(b *box) {
		id := b.background(args{"command": "echo before; read -r line; echo after $line"})
		b.await(id, "before")
		b.reopen()
		testhost.Equal(b, b.sandboxes()[0].Status, "busy")
		b.reopen()
		testhost.Equal(b, b.runtime.Resume(b.Context()), nil)
		testhost.Equal(b, b.sandboxes()[0].Status, "busy")
		b.call("process", args{"action": "write", "sessionId": id, "data": "restart\n"})
		testhost.Equal(b, b.await(id, "after"), "after restart\n")
		testhost.Eventually(b, "it is idle", func() bool { return b.sandboxes()[0].Status == "idle" })
	})
}

func TestChangedConfigAppliesToTheNextCallAndSparesWork(t *testing.T) {
	each(t, confined, func(b *box) {
		sleep := testhost.Sleeper()
		b.sh("echo kept > ~/cache")
		id := b.background(args{"command": sleep})
		b.configureSandbox("docker: {ulimits: {nofile: 77}}")
		testhost.Equal(b, b.sandboxes()[0].ConfigMatch, false)
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, "work running", "ulimits", "recreate")
		testhost.Equal(b, b.kept().get("ran"), "(missing)")
		testhost.Equal(b, testhost.Processes(sleep), 1)

		b.call("process", args{"action": "kill", "sessionId": id})
		testhost.Contains(b, b.exec("ulimit -n; cat ~/cache").Text(), "77\nkept\n", "started again")
		testhost.Equal(b, b.sandboxes()[0].ConfigMatch, true)
	})
}

func TestReplacedWorkspaceFolderIsNoticed(t *testing.T) {
	each(t, sharing, func(b *box) {
		session := b.session()
		read := func() any { return session.Call(b.Context(), "read", []byte(`{"path": "README"}`)).Details["content"] }
		testhost.Equal(b, read(), "hello\n")
		testhost.Equal(b, os.RemoveAll(b.workspace), nil)
		b.put("README", "cloned again\n")
		testhost.Equal(b, read(), "cloned again\n")
	})
}

func TestRecreate(t *testing.T) {
	eachBackend(t, func(b *box) {
		sleep := testhost.Sleeper()
		b.sh("touch /tmp/x work; mkdir -p ~/mod/a; chmod -R a-w ~/mod; setsid -f " + sleep)
		testhost.Eventually(b, "it sleeps", func() bool { return testhost.Processes(sleep) == 1 })
		b.recreate()
		testhost.Equal(b, testhost.Processes(sleep), 0)
		testhost.Equal(b, len(b.sandboxes()), 0)
		testhost.Equal(b, b.host("ls "+b.state+"/sandboxes"), "")
		testhost.Equal(b, b.sh("test ! -e /tmp/x -a ! -e ~/mod && ls"), b.unlessRemote("README\nwork", "README"))
	})
}

func TestIdleSandboxEndsItselfAndLosesNoWork(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.configureSandbox(`workspaceAccess: "none", prune: {idleHours: 0.0002}`)
		b.sh("sleep 1; echo work > file")
		testhost.Eventually(b, "it has stopped", func() bool { return b.sandboxes()[0].Status == "stopped" })
		testhost.Equal(b, b.sh("cat file"), "work")
	})
}

func (b *box) guestPID() int {
	var record struct {
		Handle struct{ Process struct{ PID int } }
	}
	if err := json.Unmarshal([]byte(b.get(filepath.Join(b.state, "registry", b.sandboxes()[0].Name+".json"))), &record); err != nil || record.Handle.Process.PID <= 1 {
		b.Fatalf("no guest in the record: %v", err)
	}
	return record.Handle.Process.PID
}

func TestLostSandboxIsAnErrorAndTheCallIsNotRepeated(t *testing.T) {
	b := native(t)
	b.sh("true")
	pid, sleep := b.guestPID(), testhost.Sleeper()
	go func() {
		testhost.Eventually(b, "it sleeps", func() bool { return testhost.Processes(sleep) == 1 })
		testhost.Equal(b, syscall.Kill(pid, syscall.SIGKILL), nil)
	}()
	b.refused(creel.ErrSandbox, "exec", args{"command": "echo once >> runs; " + sleep, "yieldMs": 100_000}, "lost")
	testhost.Contains(b, b.exec("cat runs").Text(), "once\n\n", "new one")
	testhost.Equal(b, testhost.Processes(sleep), 0)
}

func TestGuestEndsWhenTheHostShutsDown(t *testing.T) {
	b := native(t)
	b.sh("true")
	pid := b.guestPID()
	b.reopen()
	testhost.Equal(b, syscall.Kill(pid, syscall.SIGTERM), nil)
	testhost.Eventually(b, "it has stopped", func() bool { return b.sandboxes()[0].Status == "stopped" })
}

func TestRecordOfANewerFormatIsRefusedUntouched(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.sh("true")
		path := filepath.Join(b.state, "registry", b.sandboxes()[0].Name+".json")
		current := b.get(path)
		newer := strings.Replace(current, `"version":1`, `"version":2`, 1)
		b.put(path, newer)
		b.reopen()
		b.refused(creel.ErrSandbox, "ls", args{}, "format 2")
		testhost.Equal(b, b.get(path), newer)
		b.put(path, current)
	})
}

func (b *box) obtained(name string) bool {
	for _, protection := range b.explain().Protection {
		if protection.Name == name {
			return protection.Obtained
		}
	}
	return false
}

func TestProcessLimit(t *testing.T) {
	each(t, confined, func(b *box) {
		testhost.Need(b, "python3")
		testhost.Equal(b, b.obtained("processes"), true)
		b.configureSandbox("docker: {pidsLimit: 40}")
		// It stops by itself, so that a limit which does not hold harms nothing.
		id := b.background(args{"command": `exec python3 -uc '
import os, time
count = 0
try:
    while count < 200:
        os.fork() or time.sleep(600)
        count += 1
except OSError:
    pass
print("made", count, "children")
time.sleep(600)'`})
		var count int
		if _, err := fmt.Sscanf(b.await(id, "children"), "made %d", &count); err != nil || count > 40 || count < 25 {
			b.Errorf("made %d processes under a limit of 40: %v", count, err)
		}
		b.refused(creel.ErrLimit, "exec", args{"command": "true"}, "pidsLimit")
		b.call("read", args{"path": "README"})
		b.call("process", args{"action": "kill", "sessionId": id})
		testhost.Equal(b, b.exec("echo room").Text(), "room\n")
	})
}

func TestMemoryAndCPULimitsHoldOrRefuse(t *testing.T) {
	each(t, confined, func(b *box) {
		available := b.obtained("memory")
		b.configureSandbox(`docker: {memory: "256m"}`)
		if !available {
			b.refused(creel.ErrPolicy, "exec", args{"command": "touch ran"}, "docker.memory", "cannot be enforced")
			testhost.Equal(b, b.get("ran"), "(missing)")
			if os.Geteuid() == 0 {
				testhost.Lacks(b, "root can make no memory cgroup here")
			}
			return
		}
		result := b.exec("exec dd if=/dev/zero of=/dev/null bs=600M count=1")
		testhost.Equal(b, result.Details["exitCode"], 137)
		testhost.Contains(b, result.Text(), "out of memory")
		b.fails("head -c 200M /dev/zero > /tmp/full")
		testhost.Equal(b, b.sh("rm /tmp/full; echo alive"), "alive")

		b.configureSandbox("docker: {cpus: 0.5}")
		if !b.obtained("cpus") {
			b.refused(creel.ErrPolicy, "ls", args{}, "docker.cpus")
		}
	})
}

func TestRestrictionThatCannotBeGivenRefusesTheCall(t *testing.T) {
	b := native(t)
	for _, key := range []string{`seccompProfile: "/p.json"`, `apparmorProfile: "strict"`, `network: "isolated-lan"`} {
		b.configureSandbox("docker: {%s}", key)
		b.refused(creel.ErrPolicy, "exec", args{"command": "touch ran"}, strings.Split(key, ":")[0], "creel.json")
	}
	b.selection.Backend = ""
	b.configureSandbox(`docker: {image: "debian"}`)
	b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, "docker")
	testhost.Equal(b, b.get("ran"), "(missing)")
}

func TestDockerKeysThatMeanSomethingNatively(t *testing.T) {
	b := native(t)
	b.configureSandbox(`docker: {workdir: "/src", tmpfs: ["/tmp", "/cache:size=1m,noexec"], extraHosts: ["db:127.0.0.2"]}`)
	testhost.Equal(b, b.sh("pwd; cat README; getent hosts db | xargs; cp /bin/true /cache"), "/src\nhello\n127.0.0.2 db")
	b.fails("/cache/true", "head -c 2M /dev/zero > /cache/large", "ls /workspace")
}

func TestWorkdirHoldsTheWorkspaceOrIsRefused(t *testing.T) {
	b := native(t)
	for _, workdir := range []string{"/tmp/app", "/run/a/b", b.home + "/app"} {
		b.configureSandbox("docker: {workdir: %q}", workdir)
		testhost.Equal(b, b.sh("cat README; pwd > where"), "hello")
		testhost.Equal(b, b.get("where"), workdir+"\n")
	}
	for _, workdir := range []string{"/tmp", "/usr", "/dev/shm", "/proc", "/.creel", b.path("sub")} {
		b.configureSandbox("docker: {workdir: %q}", workdir)
		b.refused(creel.ErrInput, "exec", args{"command": "touch ran"}, workdir, "docker.workdir", "creel.json")
	}
	for _, keys := range []string{`workdir: "/usr/src/no-such-app"`, `tmpfs: ["/tmp", "/workspace/cache"]`} {
		b.configureSandbox("docker: {%s}", keys)
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, "make that path on the host")
	}
	testhost.Equal(b, b.host("ls -A"), "README\nwhere\n")
}

func TestToolchainsUnderHomeWorkReadOnly(t *testing.T) {
	b := native(t)
	b.sh("touch /tmp/x")
	plain := b.caller.Env["PATH"]
	bin := b.home + "/.nvm/versions/node/v22.0.0/bin"
	b.put(bin+"/node", "#!/bin/sh\ncat \"$(dirname \"$0\")/../lib/data\"\n")
	b.put(bin+"/../lib/data", "from the toolchain")
	b.put(b.home+"/.npmrc", "token")
	b.host("chmod -R go-rwx ~/.nvm")
	b.caller.Env["PATH"] = bin + ":" + plain
	testhost.Equal(b, b.sh("node; touch /tmp/y"), "from the toolchain")
	b.fails("touch "+bin+"/x", "cat ~/.npmrc")

	// Callers with different PATHs do not take turns at replacing the sandbox.
	for _, b.caller.Env["PATH"] = range []string{plain, bin + ":" + plain} {
		b.sh("test -e /tmp/y")
	}
}

func TestSandboxThatClosedItsHomeStartsAgain(t *testing.T) {
	b := native(t)
	b.sh("echo kept > ~/file; chmod 0 ~")
	b.configureSandbox("docker: {pidsLimit: 1000}")
	testhost.Equal(b, b.sh("cat ~/file"), "kept")
}

func TestLooseningWaitsForWorkAndTighteningRefuses(t *testing.T) {
	each(t, local, func(b *box) {
		b.put("data/file", "data")
		bind := fmt.Sprintf("binds: [%q]", b.path("data")+":/data:ro")
		b.configureSandbox("docker: {pidsLimit: 100}")
		id := b.background(args{"command": testhost.Sleeper()})
		b.configureSandbox("docker: {pidsLimit: 200, %s}", bind)
		session := b.session()
		for range 2 {
			testhost.Contains(b, session.Call(b.Context(), "exec", []byte(`{"command": "test -e /data || echo old"}`)).Text(), "old\n", "allow more", "waits")
		}
		b.configureSandbox("docker: {pidsLimit: 99, %s}", bind)
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch ran"}, "work running")
		b.configureSandbox("docker: {pidsLimit: 200, %s}", bind)
		b.call("process", args{"action": "kill", "sessionId": id})
		testhost.Equal(b, b.sh("cat /data/file"), "data")

		b.background(args{"command": testhost.Sleeper()})
		b.configureSandbox("docker: {pidsLimit: 200}")
		b.refused(creel.ErrSandbox, "read", args{"path": "/data/file"}, "work running")
	})
}

func TestLostPrivateWorkspaceTakesRecreate(t *testing.T) {
	each(t, sharing, func(b *box) {
		b.configureSandbox(`workspaceAccess: "none"`)
		b.sh("echo work > file")
		private := b.sandboxes()[0].PrivateWorkspace
		testhost.Equal(b, os.RemoveAll(private), nil)
		b.refused(creel.ErrSandbox, "ls", args{}, private, "only copy", "recreate")
		b.recreate()
		testhost.Equal(b, b.sh("ls -A"), "")
	})
}

// pruned returns what pruning does, by the name of each sandbox's session.
func (b *box) pruned(options creel.PruneOptions) string {
	b.Helper()
	sessions := map[string]string{}
	for _, sandbox := range b.sandboxes() {
		sessions[sandbox.Name] = strings.TrimPrefix(sandbox.Session, "agent:main:")
	}
	all, err := b.runtime.Prune(b.Context(), b.caller, options)
	testhost.Equal(b, err, nil)
	var actions []string
	for _, pruned := range all {
		actions = append(actions, sessions[pruned.Name]+" "+pruned.Action)
	}
	slices.Sort(actions)
	return strings.Join(actions, ", ")
}

func TestPruningFreesScratchAndKeepsWork(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.configureSandbox(`scope: "session", workspaceAccess: "none"`)
		sleep := testhost.Sleeper()
		for session, command := range map[string]string{
			"scratch": "mkdir -p empty ~/.cache/go; echo x | tee /tmp/x ~/.cache/go/x; touch ~/point; ln -s /usr ~/link", "work": "printf 12345 > file", "home": "echo notes > ~/notes", "busy": "setsid -f " + sleep,
		} {
			b.selection.Session = session
			b.sh(command)
		}
		testhost.Equal(b, b.pruned(creel.PruneOptions{}), "")
		b.reopen()
		b.configureSandbox(`scope: "session", workspaceAccess: "none", prune: {idleHours: 0, maxAgeDays: 1e-9}`)
		const want = "busy spared, home stopped, scratch removed, work stopped"
		testhost.Equal(b, b.pruned(creel.PruneOptions{DryRun: true}), want)
		testhost.Equal(b, len(b.sandboxes()), 4)
		testhost.Equal(b, b.pruned(creel.PruneOptions{}), want)
		testhost.Equal(b, b.host("ls "+b.state+"/sandboxes | wc -l"), "3\n")
		stopped, _ := b.runtime.Sandboxes(b.caller, creel.Filter{Session: "work"})
		size := int64(5)
		if b.openShell != nil && b.mode == "remote" {
			size = 0 // a stopped machine cannot be looked into
		}
		testhost.Equal(b, fmt.Sprint(stopped[0].Status, stopped[0].Size, len(stopped[0].Work) > 0), fmt.Sprint("stopped", size, true))

		b.selection.Session = "work"
		testhost.Equal(b, b.exec("cat file").Text(), "12345")
		testhost.Equal(b, b.pruned(creel.PruneOptions{}), "busy spared, home kept, work stopped")
		testhost.Equal(b, b.pruned(creel.PruneOptions{Workspaces: true}), "busy spared, home removed, work removed")
		testhost.Equal(b, testhost.Processes(sleep), 1)
		testhost.Equal(b, b.get("README"), "hello\n")
	})
}

func TestPruningByIdleTimeNeverTouchesTheUsersWorkspace(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.sh("echo work > file")
		b.configureSandbox("prune: {idleHours: 1e-9, maxAgeDays: 0}")
		testhost.Equal(b, b.pruned(creel.PruneOptions{Workspaces: true}), "main removed")
		testhost.Equal(b, b.host("cat *"), b.unlessRemote("hello\nwork\n", "hello\n"))
		testhost.Equal(b, b.host("find "+b.state+"/registry "+b.state+"/sandboxes -name 'main-*'"), "")
	})
}

func TestRecordFromBeforeBoundsWereStoredStillOpens(t *testing.T) {
	b := native(t)
	b.sh("echo kept > ~/file")
	path := filepath.Join(b.state, "registry", b.sandboxes()[0].Name+".json")
	var record map[string]any
	testhost.Equal(b, json.Unmarshal([]byte(b.get(path)), &record), nil)
	delete(record, "shape")
	delete(record, "state")
	delete(record["plan"].(map[string]any), "bounds")
	record["configHash"] = "of an earlier build"
	older, _ := json.Marshal(record)
	b.put(path, string(older))
	b.reopen()
	b.host("cp -a ~/.creel ~/copy; rm ~/copy/registry/*.sock")
	copied := *b
	copied.state = b.home + "/copy"
	copied.open()
	copied.recreate()
	copied.runtime.Close()
	testhost.Equal(b, b.sandboxes()[0].Status, "idle")
	testhost.Equal(b, b.sh("cat ~/file"), "kept")
}

func TestCopyOfAStateDirectoryLeavesTheOriginalAlone(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.configureSandbox(`workspaceAccess: "none"`)
		b.sh("echo original > file; touch /tmp/same")
		copied := *b
		copied.state = b.home + "/copy"
		b.host("cp -a ~/.creel ~/copy")
		copied.open()
		defer copied.runtime.Close()
		testhost.Equal(b, copied.sh("test ! -e /tmp/same && find . -type f -exec cat {} + && echo copy > file"), b.unlessRemote("original", ""))
		copied.recreate()
		testhost.Equal(b, b.sh("test -e /tmp/same && cat file"), "original")

		for _, each := range []*box{b, &copied} {
			each.configureSandbox(`workspaceAccess: "none", workspaceRoot: "~/shared root"`)
		}
		testhost.Equal(b, b.sh("cat file"), "original")
		if b.mode != "remote" {
			testhost.Contains(b, b.sandboxes()[0].PrivateWorkspace, "/shared root/")
		}
		testhost.Equal(b, b.host("ls ~/.creel/sandboxes"), "")
		copied.refused(creel.ErrPolicy, "ls", args{}, b.state, "workspaceRoot")
		copied.recreate()
		testhost.Equal(b, b.sh("cat file"), "original")
	})
}

func TestReplacedSourceOfABindIsNamed(t *testing.T) {
	each(t, local, func(b *box) {
		b.put("conf", "old")
		b.put("out/file", "")
		b.configureSandbox("docker: {binds: [%q, %q]}", b.path("conf")+":/conf:ro", b.path("out")+":/out")
		id := b.background(args{"command": testhost.Sleeper()})
		b.host("sed -i s/old/new/ conf")
		testhost.Contains(b, b.exec("true").Text(), "to show "+b.path("conf"), "waits")
		b.host("mv out away; mkdir out")
		b.refused(creel.ErrSandbox, "exec", args{"command": "touch /out/lost"}, "the mount at /out")
		b.call("process", args{"action": "kill", "sessionId": id})
		testhost.Equal(b, b.sh("cat /conf; ls /out"), "new")
	})
}
