package openshell

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

func TestVersion(t *testing.T) {
	version, err := newRig(t, "new").Version(t.Context())
	succeeds(t, err)
	testhost.Equal(t, version, "0.0.111")
}

func TestNoOtherFailurePassesForAMissingSandbox(t *testing.T) {
	eachGeneration(t, func(t *testing.T, r rig, generation string) {
		noWorkspace := "workspace 'sandbox' not found"
		if generation == "ancient" {
			noWorkspace = "too old to have workspaces"
		}
		for _, test := range []struct{ failure, gateway, workspace, said, key string }{
			{"unreachable", "", "", "cannot be reached: transport error tcp connect error Connection refused", ".gateway"},
			{"unauthenticated", "", "", "missing authorization header", ".gateway"},
			{"no-gateway", "", "", "No active gateway.", ".gateway"},
			{"", "--version", "", "Unknown gateway '--version'.", ".gateway"},
			{"", "", "sandbox", noWorkspace, ".workspace"},
		} {
			r.Fail(test.failure)
			r.Gateway, r.Workspace = test.gateway, test.workspace
			_, err := r.Ensure(t.Context(), box, Spec{})
			for _, err := range []error{err, r.Stop(t.Context(), box), r.Delete(t.Context(), box)} {
				fails(t, err, fault.Sandbox, test.said, keys+test.key)
				testhost.Equal(t, errors.Is(err, ErrNotFound), false)
			}
		}
		testhost.Equal(t, len(r.creations()), 0)
	})
}

func TestHungProgramEndsWithItsChildren(t *testing.T) {
	r := newRig(t, "new")
	r.Fail("hang")
	child := r.Command + " --standin hang"
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() { ended <- r.Delete(ctx, box) }()
	testhost.Eventually(t, "it hangs", func() bool { return testhost.Processes(child) == 1 })
	cancel()
	testhost.Equal(t, <-ended, context.Canceled)

	r.Timeout = 200 * time.Millisecond
	fails(t, r.Delete(t.Context(), box), fault.Sandbox, "sandbox delete did not finish in 200ms", keys+".timeoutSeconds")
	testhost.Eventually(t, "the children have ended", func() bool { return testhost.Processes(child) == 0 })
}

func TestProgramThatIsNotOpenShell(t *testing.T) {
	_, err := newCLI(t, t.TempDir()+"/missing").Version(t.Context())
	fails(t, err, fault.Sandbox, "no such file", keys+".command")

	for _, answer := range []string{"", "{", `{"phase": 1}`, "Host box", "Host -oX\n  ProxyCommand x", "Host box\n  User sandbox"} {
		c := scripted(t, "echo '"+answer+"'")
		_, noVersion := c.Version(t.Context())
		_, noPhase := c.Phase(t.Context(), box)
		_, _, noConfig := c.SSHConfig(t.Context(), box)
		for _, err := range []error{noVersion, noPhase, noConfig} {
			fails(t, err, fault.Sandbox, "not understood", keys+".command")
		}
	}
}

func TestOutputIsBoundedAndHarmless(t *testing.T) {
	err := scripted(t, `yes building | head -c 5000000 >&2; printf 'the \007end' >&2; exit 1`).Delete(t.Context(), box)
	fails(t, err, fault.Sandbox, `the \aend`)
	if len(err.Error()) > 2*maxWords {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
	output, err := scripted(t, "yes | head -c 5000000").run(t.Context(), time.Minute, "flood", nil)
	if err != nil || len(output) > 2*maxOutput {
		t.Errorf("kept %d bytes: %v", len(output), err)
	}
}

func TestProgramGetsOnlyItsEnvironment(t *testing.T) {
	t.Setenv("SECRET", "leaked")
	c := scripted(t, `echo "openshell $SECRET$RUST_LOG $OWN"`)
	c.Env["RUST_LOG"], c.Env["OWN"] = "debug", "given"
	seen, err := c.Version(t.Context())
	succeeds(t, err)
	testhost.Equal(t, seen, "off given")
}
