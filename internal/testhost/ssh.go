package testhost

import (
	"testing"

	"github.com/creel/creel/internal/testhost/sshd"
)

// SSH is a real OpenSSH server that lets the current user in, behind a link that a test
// can slow down or cut.
type SSH = sshd.Server

// SSHD returns the path of sshd, or calls Lacks if it cannot be run.
func SSHD(t testing.TB) string {
	t.Helper()
	program, err := sshd.Find()
	if err != nil {
		Lacks(t, "%v\nFor a server to test with, run as root: .ci/testbed up; then: eval \"$(.ci/testbed env)\"", err)
	}
	return program
}

// StartSSH starts a server that ends with the test. The options are lines of sshd_config.
func StartSSH(t testing.TB, options ...string) *SSH {
	t.Helper()
	SSHD(t)
	server, err := sshd.Start(t.TempDir(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		server.Close()
		if log := server.Log(); t.Failed() {
			t.Logf("sshd's log ends:\n%s", log[max(0, len(log)-2000):])
		}
	})
	return server
}
