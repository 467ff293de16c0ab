package confine

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/testhost"
)

// In a sandbox the mounts refuse first, which would hide a Landlock that did nothing.
func TestLandlockHoldsByItself(t *testing.T) {
	if LandlockVersion() < MinLandlock {
		testhost.Lacks(t, "this kernel has no Landlock")
	}
	readable, writable, neither := t.TempDir(), t.TempDir(), t.TempDir()
	open := func(dir string) []int {
		file, _ := os.Open(dir)
		t.Cleanup(func() { file.Close() })
		return []int{int(file.Fd())}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the restricted thread ends here
		testhost.Equal(t, errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), restrictPaths(open(readable), open(writable))), nil)
		for dir, want := range map[string][2]bool{readable: {true, false}, writable: {true, true}, neither: {false, false}} {
			_, err := os.ReadDir(dir)
			testhost.Equal(t, [2]bool{err == nil, os.Mkdir(dir+"/new", 0o700) == nil}, want)
		}
	}()
	<-done
}

func TestBeneathHoldsOnlyItsOwnCall(t *testing.T) {
	if LandlockVersion() < MinLandlock {
		testhost.Lacks(t, "this kernel has no Landlock")
	}
	inside, outside := t.TempDir(), t.TempDir()
	testhost.Equal(t, os.Symlink(outside, inside+"/link"), nil)
	testhost.Equal(t, Beneath([]string{inside}, func() {
		testhost.Equal(t, os.WriteFile(inside+"/file", nil, 0o600), nil)
		testhost.Equal(t, os.IsPermission(os.WriteFile(inside+"/link/file", nil, 0o600)), true)
	}), nil)
	testhost.Equal(t, os.WriteFile(inside+"/link/file", nil, 0o600), nil)
}
