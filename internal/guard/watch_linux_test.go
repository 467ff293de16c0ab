package guard

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/testhost"
)

func TestReplacingAHeldFileIsAnnounced(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	f.Begin()
	defer f.End()
	_, before := f.Holds()
	f.quietCall("echo more >>file; git commit -qam more")
	if _, after := f.Holds(); after != before {
		t.Error("a commit changed the version")
	}
	f.in("git config user.name B")
	select {
	case <-f.changed:
	case <-time.After(30 * time.Second):
		t.Fatal("OnChange was not called")
	}
	if _, after := f.Holds(); after == before {
		t.Error("the version did not change")
	}
}

func TestLingeringProcessesAreAuditedWithNoCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "repo ws").open()
	f.Begin()
	defer f.End()
	f.in("repo sub; cp ../mark sub/.git/hooks/pre-commit; echo .. >.git/commondir")
	f.eventually("test ! -e .git/commondir; test ! -e sub/.git/hooks/pre-commit")
}

func TestPatientAuditLeavesNewRepositories(t *testing.T) {
	f := newFixture(t, "repo ws").open()
	f.Begin()
	defer f.End()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.in("repo sub; cp ../mark sub/.git/hooks/pre-commit; echo .. >.git/commondir")
	f.tree.catchUp()
	f.auditLocked(true)
	f.in("test ! -e .git/commondir; test -e sub/.git/hooks/pre-commit")
}

func TestOrdinaryWritesNeedNoAudit(t *testing.T) {
	f := newFixture(t, "repo ws", protected...).open()
	f.Begin()
	defer f.End()
	f.Check()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.in("mkdir -p a/b; echo 1 >a/b/c; mv a d; ln -s d e; git add -A; git commit -qm more; git checkout -qb topic")
	if f.tree.catchUp(); f.tree.unsure() {
		t.Error("an audit is due")
	}
}

func TestExchangedFoldersStayWatched(t *testing.T) {
	f := newFixture(t, "mkdir -p ws/a/x ws/b/y").open()
	if err := unix.Renameat2(unix.AT_FDCWD, f.Root+"/ws/a", unix.AT_FDCWD, f.Root+"/ws/b", unix.RENAME_EXCHANGE); err != nil {
		testhost.Lacks(t, "folders cannot be exchanged here: %v", err)
	}
	f.quietCall("")
	f.call("for d in a/y b/x; do repo $d; git -C $d" + monitor + "; done")
	if f.runs("git -C a/y status; git -C b/x status") {
		t.Error("a repository went unseen")
	}
}

func TestOverflowHidesNothing(t *testing.T) {
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	events, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	if err != nil || events > 1<<16 {
		testhost.Lacks(t, "the queue holds %q events", limit)
	}
	f := newFixture(t, "repo ws").open()
	f.Begin()
	func() {
		f.mu.Lock() // nothing reads the queue meanwhile
		defer f.mu.Unlock()
		f.in(fmt.Sprintf("seq %d | xargs touch; repo sub; git -C sub", events) + monitor)
	}()
	f.End()
	if f.runs(inSub) {
		t.Error("a repository went unseen")
	}
}

func BenchmarkQuietCall(b *testing.B) {
	f := newFixture(b, "repo ws", protected...).open()
	for b.Loop() {
		f.Begin()
		f.Holds()
		f.Check()
		f.End()
	}
}

func BenchmarkOpen(b *testing.B) {
	for _, folders := range []int{0, 5000} {
		b.Run(fmt.Sprint(folders*20, "files"), func(b *testing.B) {
			f := newFixture(b, fmt.Sprintf(`repo ws; cd ws; seq %d | xargs -r mkdir
				for i in $(seq 20); do seq -f "%%g/$i" %[1]d; done | xargs -r touch`, folders), protected[:4]...)
			for b.Loop() {
				f.open().Begin()
				b.StopTimer()
				f.End()
				f.Close()
				b.StartTimer()
			}
		})
	}
}

// BenchmarkWrite saves a file by rename, as the write tool does.
func BenchmarkWrite(b *testing.B) {
	for _, name := range []string{"bare", "guarded"} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b, "repo ws", protected...).open()
			if name == "bare" {
				f.Close()
			}
			from, to := f.options.Workspace+"/new", f.options.Workspace+"/file"
			for b.Loop() {
				f.Begin()
				if err := errors.Join(os.WriteFile(from, nil, 0o644), os.Rename(from, to)); err != nil {
					b.Fatal(err)
				}
				f.Check()
				f.End()
			}
		})
	}
}
