package openshell

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/progress"
	"github.com/creel/creel/internal/testhost"
)

func TestLifeOfASandbox(t *testing.T) {
	eachGeneration(t, func(t *testing.T, r rig, _ string) {
		testhost.Equal(t, r.ensure(), true)
		testhost.Equal(t, r.ensure(), false)
		sleeper := testhost.Sleeper()
		leaveSleeper := func() {
			r.inside(sleeper + " >/dev/null 2>&1 &")
			testhost.Eventually(t, "it sleeps", func() bool { return testhost.Processes(sleeper) == 1 })
		}
		leaveSleeper()
		r.inside("echo kept >file; mkdir -p locked/in; chmod 0 locked")
		testhost.Equal(t, testhost.Read(r.Dir(box)+"/file"), "kept\n")

		for range 2 {
			succeeds(t, r.Stop(t.Context(), box))
		}
		testhost.Equal(t, r.phase(), PhaseStopped)
		testhost.Equal(t, testhost.Processes(sleeper), 0)
		testhost.Equal(t, r.ensure(), false)
		testhost.Equal(t, r.inside("cat file"), "kept\n")

		leaveSleeper()
		for range 2 {
			succeeds(t, r.Delete(t.Context(), box))
		}
		succeeds(t, r.Stop(t.Context(), box))
		testhost.Equal(t, testhost.Processes(sleeper), 0)
		testhost.Equal(t, len(r.Names()), 0)
		if _, err := r.Phase(t.Context(), box); !errors.Is(err, ErrNotFound) {
			t.Errorf("after its deletion: %v", err)
		}
		left, _ := os.ReadDir(r.Scratch)
		testhost.Equal(t, len(left), 0)
	})
}

func TestCreatePassesTheSpec(t *testing.T) {
	eachGeneration(t, func(t *testing.T, r rig, generation string) {
		// The stand-in would try to build a folder of the source's name.
		t.Chdir(r.Scratch)
		testhost.Write(t, "-source/policy.yaml", "version: 1\n")
		policy := r.Scratch + "/-source/policy.yaml"
		r.Gateway = "lab"
		_, err := r.Ensure(t.Context(), box, Spec{From: "-source", Policy: policy, Providers: []string{"a", "--no-keep", "a"}, GPU: true, AutoProviders: true})
		succeeds(t, err)
		ending := "-- true"
		if generation == "new" {
			ending = "--detach -- sleep infinity"
		}
		testhost.Equal(t, strings.Join(r.creations(), "\n"),
			"--gateway=lab sandbox create --name=box --from=-source --policy="+policy+" --provider=a --provider=--no-keep --gpu --auto-providers "+ending)
	})
	testhost.Equal(t, strings.Join(Spec{}.flags(), " "), "--no-auto-providers")
}

func TestBadPolicyCreatesNothing(t *testing.T) {
	r := newRig(t, "new")
	for policy, why := range map[string]string{r.Scratch + "/gone.yaml": "no such file", r.Scratch: "not a file", "strict": "not an absolute path"} {
		_, err := r.Ensure(t.Context(), box, Spec{Policy: policy})
		fails(t, err, fault.Input, policy, why, keys+".policy")
	}
	testhost.Equal(t, len(r.creations()), 0)
}

func TestEnsureLosesARace(t *testing.T) {
	eachGeneration(t, func(t *testing.T, r rig, _ string) {
		// The rival comes between the look and the creation.
		ctx := progress.With(t.Context(), func(string) { testhost.Equal(t, r.ensure(), true) })
		created, err := r.Ensure(ctx, box, Spec{})
		succeeds(t, err)
		testhost.Equal(t, created, false)
		testhost.Equal(t, len(r.creations()), 2)

		r.SetPhase(box, PhaseStopped)
		_, err = r.Ensure(progress.With(t.Context(), func(string) { r.SetPhase(box, PhaseReady) }), box, Spec{})
		succeeds(t, err)
	})
}

func TestManyEnsureOneSandbox(t *testing.T) {
	r := newRig(t, "new")
	var creators atomic.Int32
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			if created, err := r.Ensure(t.Context(), box, Spec{}); err != nil {
				t.Error(err)
			} else if created {
				creators.Add(1)
			}
		})
	}
	all.Wait()
	testhost.Equal(t, creators.Load(), 1)
}

func TestEnsureWaitsForAPhaseToPass(t *testing.T) {
	r := newRig(t, "new")
	r.ensure()
	for phase, next := range map[string]string{
		PhaseProvisioning: PhaseReady, PhaseStarting: PhaseReady, PhaseUnknown: PhaseReady, PhaseStopping: PhaseStopped, PhaseDeleting: "",
	} {
		r.SetPhase(box, phase)
		created, err := r.Ensure(progress.With(t.Context(), func(step string) {
			if strings.HasSuffix(step, "phase "+phase) {
				r.SetPhase(box, next)
			}
		}), box, Spec{})
		succeeds(t, err)
		testhost.Equal(t, created, phase == PhaseDeleting)
		testhost.Equal(t, r.phase(), PhaseReady)
	}

	r.SetPhase(box, PhaseProvisioning)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := r.Ensure(progress.With(ctx, func(string) { cancel() }), box, Spec{}); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
	r.Timeout = time.Second
	_, err := r.Ensure(t.Context(), box, Spec{})
	fails(t, err, fault.Sandbox, "still in phase Provisioning", keys+".timeoutSeconds")
}

func TestErrorPhaseDeletesNothing(t *testing.T) {
	eachGeneration(t, func(t *testing.T, r rig, _ string) {
		r.Fail("provisioning")
		for _, said := range []string{"entered error phase while provisioning", "is in phase Error"} {
			_, err := r.Ensure(t.Context(), box, Spec{})
			fails(t, err, fault.Sandbox, said, "creel sandbox recreate")
		}
		testhost.Equal(t, r.phase(), PhaseError)
		testhost.Equal(t, len(r.creations()), 1)
	})
}

func TestNames(t *testing.T) {
	seen := map[string]bool{}
	for _, key := range []string{"", "agent:main", "agent:Main", "--é\x00", strings.Repeat("long", 1000)} {
		succeeds(t, checkName(Name(key)))
		seen[Name(key)] = true
	}
	testhost.Equal(t, len(seen), 5)
	// Another name for the same key would orphan every sandbox.
	testhost.Equal(t, Name(""), "creel-4oymiquy7qobj")

	c := scripted(t, "exit 0")
	for _, name := range []string{"", "--all", "a--b", "a-", "A", strings.Repeat("a", maxName+1)} {
		fails(t, c.Delete(t.Context(), name), fault.Input, "not the name")
	}
}
