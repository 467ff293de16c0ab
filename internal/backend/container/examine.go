package container

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/wire"
)

func (p *place) Examine(ctx context.Context) []backend.Finding {
	findings := []backend.Finding{
		{Message: fmt.Sprintf("%s answers at %s, and has the image %s (%.12s)", p.Engine.Kind, p.Engine.Address(), p.Image, strings.TrimPrefix(p.ImageID, "sha256:"))},
		{Message: "the engine sees the workspace and the state directory at the paths that Creel does"},
	}
	if p.Relayed {
		findings = append(findings, backend.Finding{
			Message: "sockets of this machine do not reach into the container, so calls go through the engine, which is slower",
			Fix:     "none is needed; an engine that runs on this kernel avoids it",
		})
	}
	run := func(argv ...string) (ok bool, said string) {
		err := p.ask(ctx, func(ctx context.Context, guest *wire.Client) error {
			job, output, err := wire.StartJob.Call(ctx, guest, wire.Start{JobRef: wire.JobRef{ID: "doctor"}, Paths: wire.Paths{Workdir: "/"}, Argv: argv, Yield: -1}, nil)
			ok, said = err == nil && job.ExitCode == 0, strings.TrimSpace(string(output))
			return err
		})
		if err != nil {
			said = err.Error()
		}
		return ok, said
	}
	if ok, said := run("/bin/sh", "-c", ":"); !ok {
		findings = append(findings, backend.Finding{Message: "the image has no /bin/sh that works, so only the file tools will: " + said, Fix: "use an image with a shell"})
	}
	nesting := backend.Finding{Message: "programs inside can make user and network namespaces"}
	if ok, said := run(guestPath, wire.DoNest); !ok {
		nesting = backend.Finding{
			Message: "programs inside cannot make user and network namespaces (" + said + "). That is the safe default; only a sandbox within the sandbox, such as Codex's bwrap, needs them",
			Fix:     adviseOnNesting(os.ReadFile),
		}
	}
	return append(findings, nesting)
}

func adviseOnNesting(read func(string) ([]byte, error)) string {
	fix := "turn off that program's own sandbox; or set sandbox.docker.seccompProfile to a profile that allows clone, unshare, mount and pivot_root"
	if restricted, _ := read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"); strings.TrimSpace(string(restricted)) == "1" {
		fix += ". AppArmor restricts them here too, so also set sandbox.docker.apparmorProfile to a profile with `userns,` and `mount,`; " +
			"`sysctl kernel.apparmor_restrict_unprivileged_userns=0` lifts that for the whole machine, at a cost to its safety"
	}
	return fix
}
