package confine

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
)

// Refusal is in the chain of an error if the machine does not allow such a sandbox at all.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// diagnose turns a failed step of set-up into its cause and the narrowest fix.
func diagnose(step string, errno unix.Errno) error {
	program, err := os.Executable()
	if err != nil {
		program = "/path/to/creel"
	}
	return explainRefusal(step, errno, program, func(path string) string {
		text, _ := os.ReadFile(path)
		return strings.TrimSpace(string(text))
	})
}

func explainRefusal(step string, errno unix.Errno, program string, read func(path string) string) *fault.Error {
	failed := func(cause error) *fault.Error {
		return fault.Sandbox.Errorf("cannot make a sandbox, so nothing was run: %w (%s)", cause, step)
	}
	refused := func(cause string) *fault.Error { return failed(Refusal(cause)) }
	denied := errno == unix.EPERM || errno == unix.EACCES
	switch {
	case errno == unix.ENOSPC && strings.Contains(step, "namespaces"), errno == unix.EUSERS:
		return refused("this user may make no more namespaces").
			WithFix("remove sandboxes with `creel sandbox recreate --all`, or raise the limit that is too low in `sysctl user`, as in `sudo sysctl -w user.max_user_namespaces=16384`")
	case strings.Contains(step, noMountPoint):
		return failed(errors.New("a mount has no place to go")).
			WithFix(FixMountPoint)
	case denied && read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return refused("AppArmor restricts user namespaces to programs with a profile, as on Ubuntu 24.04").
			WithFix("give this one program a profile:\n%s", apparmorFix(program))
	case denied && read("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return refused("this kernel gives user namespaces to root alone").
			WithFix("run `sudo sysctl -w kernel.unprivileged_userns_clone=1`, and put that setting in /etc/sysctl.d/ to keep it")
	case denied && strings.Contains(step, "mounting a proc"):
		return refused("parts of /proc are covered, as in a container, so the kernel refuses a new one").
			WithFix("start the container with `--security-opt systempaths=unconfined` (Podman: `--security-opt unmask=ALL`), or run Creel outside it")
	case denied && strings.Contains(read("/proc/self/status"), "Seccomp:\t2"):
		return refused("a seccomp filter on Creel itself, as in a container or another sandbox, forbids namespaces").
			WithFix("use the docker backend (OPENCLAW_SANDBOX=1 for Creel's own container), run Creel outside it, or start the container with a seccomp profile that allows clone, unshare, mount and pivot_root")
	case denied && strings.Contains(step, "namespaces"):
		return refused("user namespaces are refused here").
			WithFix("if `unshare --user true` fails too, Creel is in a chroot or a security module forbids them: run it outside, or allow them for %s", program)
	case errno == unix.ENOSYS, errno == unix.EINVAL && strings.Contains(step, "namespaces"):
		return refused("the kernel lacks something that the native backend needs").
			WithFix("use Linux 5.19 or later, built with user namespaces and seccomp")
	}
	var cause error = Refusal("set-up failed")
	if !denied {
		cause = errors.New(cause.Error())
	}
	return failed(cause).WithFix("`creel sandbox explain` lists the mounts and limits that were asked for")
}

func apparmorFix(program string) string {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`, "\n", `\n`).Replace(program)
	return "sudo tee /etc/apparmor.d/creel <<'EOF'\n" +
		"abi <abi/4.0>,\n" +
		`profile creel "` + quoted + `" flags=(unconfined) {` + "\n  userns,\n}\n" +
		"EOF\n" +
		"sudo apparmor_parser -r /etc/apparmor.d/creel && creel gateway restart"
}
