package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

// asked returns each run of `openshell sandbox VERB` so far, on one line.
func (b *box) asked(verb string) (lines []string) {
	for _, call := range b.openShell.Calls() {
		if i := slices.Index(call, "sandbox"); i >= 0 && call[i+1] == verb && !slices.Contains(call, "--help") {
			lines = append(lines, strings.Join(call, " "))
		}
	}
	return lines
}

func TestOpenShellMustBeEnabled(t *testing.T) {
	b := on(t, "openshell-mirror")
	b.configure("{plugins: {entries: {openshell: {enabled: false}}}}")
	b.refused(creel.ErrPolicy, "ls", args{}, "plugins.entries.openshell.enabled", "creel.json")
	testhost.Equal(b, len(b.openShell.Calls()), 0)
}

func TestEveryGenerationOfOpenShellIsAskedToCreateOnce(t *testing.T) {
	for generation, ending := range map[string]string{"ancient": "-- true", "old": "-- true", "new": "--detach -- sleep infinity"} {
		t.Run(generation, func(t *testing.T) {
			b := on(t, "openshell-mirror")
			b.useOpenShell(generation)
			testhost.Equal(b, b.exec("cat README; echo $FROM_PROFILE | tee file").Text(), "hello\nyes\n")
			b.reopen()
			testhost.Equal(b, b.sh("cat file; echo $FROM_PROFILE"), "yes\nyes")
			testhost.Equal(b, len(b.asked("create")), 1)
			testhost.Contains(b, b.asked("create")[0], ending)
			b.recreate()
			testhost.Equal(b, len(b.openShell.Names()), 0)
		})
	}
}

func TestEveryKeyReachesOpenShell(t *testing.T) {
	b := on(t, "openshell-mirror")
	b.put("policy.yaml", "version: 1\n")
	b.configureWay(args{
		"from": "example/image:1", "gateway": "lab", "gatewayEndpoint": "https://lab.invalid", "workspace": "team", "policy": b.path("policy.yaml"),
		"providers": []string{"a", "b"}, "gpu": true, "autoProviders": false, "remoteWorkspaceDir": "/sandbox/w", "remoteAgentWorkspaceDir": "/sandbox/a",
	})
	testhost.Equal(b, b.sh("pwd; ls"), "/sandbox/w\nREADME")
	testhost.Contains(b, b.asked("create")[0], "--from=example/image:1", "--policy="+b.path("policy.yaml"), "--provider=a --provider=b", "--gpu", "--no-auto-providers")
	b.configureSandbox(`workspaceAccess: "ro", docker: {env: {A: "b"}, pidsLimit: 9, workdir: "/src"}`)
	testhost.Equal(b, b.sh("pwd; cat /sandbox/a/README; echo $A"), "/sandbox/w\nhello\nb")
	b.recreate()
	for _, verb := range []string{"get", "create", "ssh-config", "delete"} {
		testhost.Contains(b, b.asked(verb)[0], "--gateway=lab --gateway-endpoint=https://lab.invalid --workspace=team")
	}
	testhost.Equal(b, len(b.openShell.Names()), 0)
}

func TestOpenShellThatFailsIsNamedAndNothingIsCreated(t *testing.T) {
	b := on(t, "openshell-remote")
	failures := map[string]string{"unreachable": "cannot be reached", "unauthenticated": "does not accept", "no-gateway": "not set up", "hang": "timeoutSeconds"}
	for kind, want := range failures {
		if b.configureWay(args{"timeoutSeconds": 60}); kind == "hang" {
			b.configureWay(args{"timeoutSeconds": 1})
		}
		b.openShell.Fail(kind)
		b.refused(creel.ErrSandbox, "ls", args{}, want)
	}
	b.openShell.Fail("")
	b.configureWay(args{"timeoutSeconds": 60, "workspace": "unknown"})
	b.refused(creel.ErrSandbox, "ls", args{}, "no such workspace")
	testhost.Equal(b, len(b.asked("create"))+len(b.sandboxes()), 0)

	b.configureWay(args{"workspace": "team"})
	b.sh("echo work > file")
	b.reopen()
	b.openShell.Fail("unreachable")
	b.refused(creel.ErrSandbox, "ls", args{}, "cannot be reached")
	testhost.Equal(b, b.sandboxes()[0].Status, "unreachable")
	b.openShell.Fail("")
	testhost.Equal(b, b.exec("cat file").Text(), "work\n")
	testhost.Equal(b, len(b.asked("create")), 1)
}

func TestOpenShellSandboxInErrorIsListedAndTakesRecreate(t *testing.T) {
	b := on(t, "openshell-remote")
	mend := func() {
		b.refused(creel.ErrSandbox, "ls", args{}, "phase Error", "recreate")
		testhost.Contains(b, b.sandboxes()[0].Problem, "phase Error")
		testhost.Equal(b, len(b.openShell.Names()), 1)
		b.recreate()
		testhost.Equal(b, len(b.openShell.Names()), 0)
		testhost.Equal(b, b.sh("cat README"), "hello")
	}
	b.openShell.Fail("provisioning")
	b.refused(creel.ErrSandbox, "ls", args{}, "did not come up", "recreate")
	b.openShell.Fail("")
	mend()
	b.openShell.SetPhase(b.openShell.Names()[0], "Error")
	b.reopen()
	mend()
}

func TestOpenShellSandboxWithWorkIsStoppedAndStartedAgain(t *testing.T) {
	b := on(t, "openshell-remote")
	b.sh("echo work > file")
	b.stopByPruning()
	testhost.Equal(b, len(b.asked("stop")), 1)
	testhost.Equal(b, len(b.sandboxes()[0].Work), 1)
	testhost.Equal(b, len(b.asked("start")), 0)
	testhost.Equal(b, b.exec("cat file").Text(), "work\n")
	testhost.Equal(b, len(b.asked("start")), 1)
	testhost.Equal(b, len(b.asked("create")), 1)
}

func TestDeletedOpenShellSandboxIsMadeAgainUnlessItHadTheOnlyCopy(t *testing.T) {
	each(t, []string{"openshell-mirror", "openshell-remote"}, func(b *box) {
		b.sh("echo work > file")
		b.openShell.SetPhase(b.openShell.Names()[0], "")
		if b.reopen(); b.mode == "remote" {
			b.refused(creel.ErrSandbox, "ls", args{}, "only copy", "recreate")
			b.recreate()
		}
		testhost.Equal(b, b.sh("cat *"), b.unlessRemote("hello\nwork", "hello"))
	})
}

func TestOpenShellsHomeAsTheWorkspaceKeepsItsOwnFiles(t *testing.T) {
	b := on(t, "openshell-mirror")
	b.configureWay(args{"remoteWorkspaceDir": "/sandbox"})
	b.put(".bashrc", "mine\n")
	testhost.Contains(b, b.exec("pwd; cat README .bashrc; echo work > file").Text(), "/sandbox\nhello\n# from the image\n", `".bashrc" of its own`)
	testhost.Equal(b, b.host("ls -A; cat .bashrc"), ".bashrc\nREADME\nfile\nmine\n")
	testhost.Equal(b, b.sh("git init -q; git status --short"), "?? README\n?? file")

	b.exec("git add -A; git clean -fdxq")
	b.reopen()
	b.sh("echo more >> file")
	testhost.Equal(b, b.get("file"), "work\nmore\n")
	b.configureWay(args{"remoteWorkspaceDir": "/sandbox/.creel/sandbox"})
	b.refused(creel.ErrInput, "ls", args{}, "its own files")
	b.configureWay(args{"remoteWorkspaceDir": "/sandbox"})
}

func TestOpenShellPolicyThatCannotBeReadRefusesTheCall(t *testing.T) {
	b := on(t, "openshell-mirror")
	b.sh("true")
	b.configureWay(args{"policy": b.home + "/typo.yaml"})
	b.refused(creel.ErrInput, "exec", args{"command": "touch ran"}, "typo.yaml", "policy")
	testhost.Equal(b, b.get("ran"), "(missing)")
	testhost.Equal(b, len(b.asked("delete")), 0)
}

func TestOpenShellFolderThatCannotBeWrittenIsNamed(t *testing.T) {
	b := on(t, "openshell-mirror")
	b.configureWay(args{"remoteAgentWorkspaceDir": "/agent"})
	b.sh("true") // a writable workspace needs no such folder
	b.configureSandbox(`workspaceAccess: "ro"`)
	b.refused(creel.ErrSandbox, "ls", args{}, "/agent", "remoteAgentWorkspaceDir")
	b.recreate()
	testhost.Equal(b, len(b.openShell.Names()), 0)
}

func TestExplainAndDoctorCreateNothingOnOpenShell(t *testing.T) {
	b := on(t, "openshell-mirror")
	b.configureSandbox(`docker: {network: "none"}`)
	explanation := b.explain()
	testhost.Equal(b, explanation.Problem, nil)
	testhost.Equal(b, explanation.Workdir+" "+explanation.RemoteMode, "/sandbox/workspace mirror")
	examination, err := b.session().Examine(b.Context())
	testhost.Equal(b, err, nil)
	testhost.Contains(b, examination.Findings[0].Message, "0.0.111")
	testhost.Contains(b, examination.Findings[1].Message, "docker.network", "no effect")
	testhost.Equal(b, len(b.asked("create"))+len(b.sandboxes()), 0)
}
