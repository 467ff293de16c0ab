package openshell

import (
	"context"
	"errors"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/progress"
)

// The pause between two looks at a sandbox doubles from the first to the longest.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// Ensure returns once the sandbox is Ready, having created or started it if need be.
// It deletes nothing: OpenShell keeps even a sandbox whose creation failed.
func (c *CLI) Ensure(ctx context.Context, name string, spec Spec) (created bool, err error) {
	return c.settle(ctx, name, &spec)
}

// ErrStopped is the error of Await for a sandbox that has to be started.
var ErrStopped = errors.New("the sandbox is stopped")

// Await returns once the sandbox is Ready. It neither creates nor starts it.
func (c *CLI) Await(ctx context.Context, name string) error {
	_, err := c.settle(ctx, name, nil)
	return err
}

// settle only waits if spec is nil.
func (c *CLI) settle(ctx context.Context, name string, spec *Spec) (created bool, err error) {
	var told string
	var asked, started bool
	deadline := time.Now().Add(c.timeout())
	for pause := firstPause; ; {
		phase, err := c.Phase(ctx, name)
		switch {
		case errors.Is(err, ErrNotFound) && !asked && spec != nil:
			// Whoever wins a race to create it does so for both.
			if err = c.create(ctx, name, *spec); err != nil && !errors.Is(err, errDuplicate) {
				return false, err
			}
			asked, created, deadline = true, err == nil, time.Now().Add(c.timeout())
			continue
		case err != nil || phase == PhaseReady:
			return created, err
		case phase == PhaseError:
			return created, fault.Sandbox.Errorf("the OpenShell sandbox %s is in phase Error, which it never leaves", name).WithFix(recreateFix)
		case phase == PhaseStopped && spec == nil:
			return false, ErrStopped
		case phase == PhaseStopped && !started:
			if err := c.start(ctx, name); err != nil {
				return created, err
			}
			started, deadline = true, time.Now().Add(c.timeout())
			continue
		case time.Now().After(deadline):
			return created, fault.Sandbox.Errorf("the OpenShell sandbox %s is still in phase %s after %s", name, phase, c.timeout()).
				WithFix("try again, or raise %s.timeoutSeconds; if it is stuck, `creel sandbox recreate` deletes it", keys)
		case phase != told:
			told = phase
			progress.Say(ctx, "waiting for the OpenShell sandbox "+name+", which is in phase "+phase)
		}
		select {
		case <-ctx.Done():
			return created, context.Cause(ctx)
		case <-time.After(min(pause, time.Until(deadline))):
			pause = min(2*pause, longestPause)
		}
	}
}

func (c *CLI) start(ctx context.Context, name string) error {
	progress.Say(ctx, "starting the OpenShell sandbox "+name)
	return c.move(ctx, "start", name, PhaseStarting, PhaseReady)
}

// Stop ends the sandbox's processes and keeps its files. A missing one counts as stopped.
func (c *CLI) Stop(ctx context.Context, name string) error {
	return unlessMissing(c.move(ctx, "stop", name, PhaseStopping, PhaseStopped))
}

// Delete removes the sandbox with its files, if it is there.
func (c *CLI) Delete(ctx context.Context, name string) error {
	_, err := c.about(ctx, "delete", name)
	return unlessMissing(err)
}

// move asks for a change of phase. A refusal is no failure if someone else asked first.
func (c *CLI) move(ctx context.Context, verb, name, passing, goal string) error {
	_, err := c.about(ctx, verb, name)
	if err != nil {
		if phase, _ := c.Phase(ctx, name); phase == passing || phase == goal {
			return nil
		}
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
