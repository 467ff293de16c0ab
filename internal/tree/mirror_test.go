package tree

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const oddTree = `mkdir -p empty/empty closed; echo 1 > private; echo 2 > program; echo 3 > closed/file; : > nothing
	chmod 600 private; chmod 755 program; chmod 444 closed/file; chmod 555 closed; chmod 700 empty
	ln -s nowhere dangling; ln -s /etc outward; ln -s .. up
	echo 4 > ./-rf; echo 5 > "$(printf 'two\nlines')"; echo 6 > "$(printf '%0255d' 0)"
	echo 7 > "$(printf '\377\376')" || true # macOS refuses it`

func TestTreesArriveAsTheyAre(t *testing.T) {
	s := newScene(t, oddTree)
	wantEqual(t, s.sync(), "")
	s.wantSame()
	wantEqual(t, s.exec("mkdir again; cd again; "+oddTree), "")
	s.wantSame()
	const change = "chmod 755 closed; rm -f closed/file; echo 8 > closed/other; chmod 555 closed; ln -sfn other dangling; chmod 644 program"
	wantEqual(t, s.atOnce(change, "cd again; "+change), "")
	s.wantSame()
	wantEqual(t, s.onHost("ls closed; ls again/closed"), "other\nother")
}

func TestWriteThroughAHardLinkChangesBothNames(t *testing.T) {
	s := newScene(t, "echo 1 > ours; echo 2 > theirs")
	s.atOnce("ln ours our-twin; echo 3 >> our-twin", "ln theirs their-twin; echo 4 >> their-twin")
	wantEqual(t, s.onHost("cat theirs"), "2\n4")
	s.wantSame()
}

func TestClashKeepsBothVersions(t *testing.T) {
	s := newScene(t, `long=$(printf '%0255d' 0); for f in a b c $long; do echo base > $f; done`)
	notices := s.atOnce("echo host | tee a b 000*; rm c", "echo sandbox | tee a c 000*; rm b")
	wantText(t, notices, `"a" (as "a.conflict-`, `they are kept: "b", "c"`)
	wantEqual(t, s.onHost("cat a a.conflict-* b c 0*.conflict-*"), "host\nsandbox\nhost\nsandbox\nsandbox")
	s.wantSame()
}

func TestWhatCannotBeReadIsNotDeleted(t *testing.T) {
	skipAsRoot(t)
	for _, mode := range []string{"000", "400"} {
		t.Run(mode, func(t *testing.T) {
			s := newScene(t, "mkdir dir; echo 1 > dir/file; echo 2 > file; echo 3 > other")
			s.exec("echo 4 > dir/new; chmod 000 file; chmod " + mode + " dir")
			s.close()
			wantText(t, s.sync(), "permission denied")
			s.exec("chmod 644 file; chmod 755 dir")
			s.wantFiles(s.here, "dir/file", "dir/new", "file", "other")
			s.wantSame()
		})
	}
}

func TestPipesAreListedAndLeft(t *testing.T) {
	s := newScene(t, "mkfifo ours; echo 1 > file; echo 2 > other")
	wantText(t, s.exec("mkfifo theirs; rm file; mkfifo file; echo 3 > ours"), `"ours" (it is a socket`, `"theirs" (it is a socket`)
	s.onHost("test -p ours; test -f file; test ! -e theirs")
	wantEqual(t, s.sync(), "")
}

func TestOnlyDifferencesCross(t *testing.T) {
	s := newScene(t, "yes text | head -c 1000000 > text")
	cost := func(script string) int64 {
		before := s.crossed()
		s.exec(script)
		return s.crossed() - before
	}
	if s.sync(); s.crossed() > 10_000 {
		t.Errorf("a megabyte that repeats itself took %d bytes", s.crossed())
	}
	noise := make([]byte, 40*blockBytes)
	rand.Read(noise)
	check(t, os.WriteFile(s.here+"/noise", noise, 0o644))
	s.sync()
	wantEqual(t, cost("touch noise; cat text > /dev/null"), 0)
	s.onHost("printf host | dd of=noise bs=1 seek=70000 conv=notrunc")
	if got := cost("printf sandbox | dd of=noise bs=1 seek=700000 conv=notrunc"); got > 2*blockBytes+1000 {
		t.Errorf("a block each way took %d bytes", got)
	}
	s.close()
	if s.sync(); s.crossed() > 300 {
		t.Errorf("to meet again took %d bytes", s.crossed())
	}
	s.wantSame()
}

// Each path that is looked at allocates, so allocations count the work. The test must run alone.
func TestWorkDoesNotGrowWithTheTree(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no watcher")
	}
	const files = 1500
	p := newPair(t)
	for i := range files {
		check(t, os.MkdirAll(fmt.Sprint(p.here, "/", i/10), 0o755))
		check(t, os.WriteFile(fmt.Sprint(p.here, "/", i/10, "/", i), nil, 0o644))
	}
	p.sync()
	for name, command := range map[string]func(){
		"nothing": func() {},
		"an edit": func() { check(t, os.WriteFile(p.there+"/0/0", []byte(rand.Text()), 0o644)) },
		"a rename": func() {
			check(t, errors.Join(os.Rename(p.there+"/0/1", p.there+"/moved"), os.Rename(p.there+"/0/2", p.there+"/0/1"), os.WriteFile(p.there+"/0/2", nil, 0o644)))
		},
		"the host": func() { check(t, os.WriteFile(p.here+"/1/10", []byte(rand.Text()), 0o644)) },
	} {
		p.sync()
		if got := testing.AllocsPerRun(5, func() { p.call(command) }); got > files/3 {
			t.Errorf("%s takes %v allocations", name, got)
		}
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatal("it never happened")
		}
	}
}

func TestBackgroundChangesArriveWithNoCall(t *testing.T) {
	for _, blind := range []bool{false, true} {
		t.Run(fmt.Sprint("blind=", blind), func(t *testing.T) {
			s := newScene(t, "echo 1 > old; echo 2 > other")
			s.blind[1] = blind
			s.sync()
			s.in(s.there, "mkdir dir; echo 3 > dir/new; rm old")
			eventually(t, func() bool { return differences(snapshot(s.here), snapshot(s.there)) == nil })
			s.wantFiles(s.here, "dir/new", "other")
		})
	}
}

func TestEmptiedCopyDeletesNothing(t *testing.T) {
	const wipe = "rm -rf a b dir"
	for name, act := range map[string]func(*scene) string{
		"by a command":  func(s *scene) string { return s.exec(wipe) },
		"between calls": func(s *scene) string { s.in(s.there, wipe); return s.sync() },
		"while closed":  func(s *scene) string { s.close(); s.in(s.there, wipe); return s.sync() },
	} {
		for _, exclude := range []string{"nothing", "b"} {
			t.Run(name+", excluding "+exclude, func(t *testing.T) {
				s := newScene(t, "mkdir dir; echo 1 > a; echo 2 > b; echo 3 > dir/c")
				s.sync()
				s.close()
				s.options.Exclude = []string{exclude}
				s.sync()
				wantText(t, act(s), "was emptied or lost")
				s.close()
				s.options.Exclude = nil
				s.sync()
				s.wantFiles(s.here, "a", "b", "dir/c")
				s.wantSame()
			})
		}
	}
}

func TestFileThatReachesAnEmptiedCopyHasNotSurvived(t *testing.T) {
	s := newScene(t, "echo 1 > a; echo 2 > b")
	s.sync()
	s.onHost("echo 3 > a")
	s.copy.locked(func() { s.in(s.there, "rm a b") })
	s.ends[0].after(1, func() {
		eventually(t, func() bool { return len(snapshot(s.there)) > 0 })
		s.ends[0].Close()
	})
	_ = s.try(func() {}, func() {}) // it fails unless one read took all
	s.close()
	s.sync()
	s.wantFiles(s.here, "a", "b")
}

func TestMovingEveryFileIsNotEmptying(t *testing.T) {
	s := newScene(t, "echo 1 > a; echo 2 > b")
	wantEqual(t, s.exec("mkdir dir; mv a b dir"), "")
	s.wantFiles(s.here, "dir/a", "dir/b")
}

func TestReplacedFolderEndsTheMirror(t *testing.T) {
	s := newScene(t, "echo 1 > a; echo 2 > b")
	s.sync()
	s.in(s.dir, "mv here old; cp -R old here; echo 3 > here/c")
	wantEqual(t, s.try(func() {}, func() {}), errReplaced)
	s.close()
	s.sync()
	s.in(s.dir, "rm -r there")
	wantEqual(t, s.try(func() {}, func() {}) != nil, true)
	wantEqual(t, s.copy.Err(), ErrVanished)
	s.close()
	s.sync()
	s.wantFiles(s.there, "a", "b", "c")
}

func TestOneWayFolderIsPutBack(t *testing.T) {
	s := newScene(t, "echo 1 > a; echo 2 > b")
	s.options.Folders[0].OneWay = true
	wantText(t, s.exec("echo 3 > a; rm b; echo 4 > c"), "put back")
	s.sync()
	wantEqual(t, s.in(s.there, "cat *"), "1\n2")
	s.wantSame()
}

func TestFillNamesWhatTheCopyCannotTake(t *testing.T) {
	s := newScene(t, "echo 1 > a; echo 2 > b")
	check(t, unix.Mkfifo(s.there+"/b", 0o644))
	check(t, s.open(t.Context(), nil))
	wantText(t, fmt.Sprint(s.mirror.Fill(t.Context())), `"b" could not be written`)
	check(t, os.Remove(s.there+"/b"))
	s.skipRetryPause()
	check(t, s.mirror.Fill(t.Context()))
	s.wantSame()
}

func TestUnsharedAndSummary(t *testing.T) {
	s := newScene(t, "echo '*.log' > .gitignore; echo 1 > a")
	state := func() string {
		s.close()
		here, err1 := Summary(s.optionsFor(s.here))
		there, err2 := Summary(s.optionsFor(s.there))
		bytes, found, err3 := Unshared(s.optionsFor(s.there))
		check(t, errors.Join(err1, err2, err3))
		return fmt.Sprint(here == there, bytes, found)
	}
	s.exec("echo 2 > b; mkfifo pipe")
	wantEqual(t, state(), "true 0 false")
	s.in(s.there, "echo 123 > a")
	wantEqual(t, state(), "true 4 true")
	s.exec("echo 12345 > build.log")
	wantEqual(t, state(), "true 6 true")
	s.onHost("mkfifo c")
	s.exec("rm build.log; echo 3 > c")
	wantEqual(t, state(), "false 0 false")
}

func TestNewerJournalIsRefused(t *testing.T) {
	path := t.TempDir() + "/journal"
	check(t, os.WriteFile(path, []byte(strings.Replace(journalHeader, "1", "2", 1)), 0o600))
	_, _, err := openJournal(path)
	wantText(t, fmt.Sprint(err), "newer Creel")
}

func TestSparseFileStaysSparse(t *testing.T) {
	s := newScene(t, "")
	s.exec("echo start > file; truncate -s 32M file")
	var stat unix.Stat_t
	check(t, unix.Stat(s.here+"/file", &stat))
	wantEqual(t, stat.Size, 32<<20)
	wantEqual(t, stat.Blocks < 1000, true)
	s.onHost("cmp file " + s.there + "/file")
}
