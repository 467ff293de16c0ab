package confine

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/testhost"
)

func TestEachRefusalGetsItsOwnFix(t *testing.T) {
	const apparmor = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for _, test := range []struct {
		step        string
		errno       unix.Errno
		file, value string
		want        string
	}{
		{"making the namespaces", unix.EACCES, apparmor, "1", `profile creel "/opt/my \"tools\"/creel" flags=(unconfined) {` + "\n  userns,"},
		{"raising the loopback interface", unix.EPERM, apparmor, "1", "apparmor_parser -r"},
		{"making the namespaces", unix.EPERM, "/proc/sys/kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"},
		{"making the namespaces", unix.ENOSPC, apparmor, "1", "max_user_namespaces"},
		{"making the namespaces", unix.EPERM, "/proc/self/status", "Seccomp:\t2", "seccomp profile"},
		{"mounting a proc", unix.EPERM, "/proc/self/status", "Seccomp:\t2", "systempaths=unconfined"},
		{"making a tmpfs", unix.ENOSYS, "", "", "Linux 5.19"},
		{"mounting /data", unix.ENOENT, apparmor, "1", "sandbox explain"},
	} {
		refusal := explainRefusal(test.step, test.errno, `/opt/my "tools"/creel`, func(path string) string { return map[string]string{test.file: test.value}[path] })
		testhost.Contains(t, refusal.Message, test.step, "nothing was run")
		testhost.Contains(t, refusal.Fix, test.want)
	}
}
