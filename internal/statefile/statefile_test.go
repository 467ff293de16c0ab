package statefile_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/creel/creel/internal/statefile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, path, text string, mode os.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Lstat(path)
	must(t, err)
	if string(data) != text || info.Mode() != mode {
		t.Errorf("%s holds %q with mode %v, want %q with %v", path, data, info.Mode(), text, mode)
	}
}

func TestWriteIsPrivateUnlessTheFileWasNot(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "state")
	must(t, statefile.Write(path, []byte("one")))
	wantFile(t, path, "one", 0o600)

	must(t, os.Chmod(path, 0o664))
	must(t, statefile.Write(path, []byte("two")))
	wantFile(t, path, "two", 0o664)

	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestWriteGoesThroughLinks(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "sub"), 0o700))
	must(t, os.Symlink("sub/second", filepath.Join(dir, "first")))
	must(t, os.Symlink("../target", filepath.Join(dir, "sub/second")))
	for _, text := range []string{"created", "replaced"} {
		must(t, statefile.Write(filepath.Join(dir, "first"), []byte(text)))
		wantFile(t, filepath.Join(dir, "target"), text, 0o600)
	}

	must(t, os.Symlink("loop", filepath.Join(dir, "loop")))
	if err := statefile.Write(filepath.Join(dir, "loop"), nil); err == nil {
		t.Error("wrote through a link to itself")
	}
}

func TestLockExcludes(t *testing.T) {
	const workers = 20
	path := filepath.Join(t.TempDir(), "count")
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			unlock, err := statefile.Lock(t.Context(), path+".lock")
			if err != nil {
				t.Error(err)
				return
			}
			defer unlock()
			data, _ := os.ReadFile(path)
			count, _ := strconv.Atoi(string(data))
			if err := statefile.Write(path, []byte(strconv.Itoa(count+1))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	wantFile(t, path, strconv.Itoa(workers), 0o600)
}

func TestAnAbandonedWaitDoesNotKeepTheLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	unlock, err := statefile.Lock(t.Context(), path)
	must(t, err)

	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := statefile.Lock(brief, path); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a held lock gave %v", err)
	}
	unlock()

	patient, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	unlock, err = statefile.Lock(patient, path)
	must(t, err)
	unlock()
}
