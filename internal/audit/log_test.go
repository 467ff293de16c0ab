package audit

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

type fixture struct {
	testing.TB
	dir string
	log *Log
}

func newFixture(t testing.TB, entries int) fixture {
	dir := t.TempDir()
	f := fixture{t, dir, Open(dir)}
	t.Cleanup(func() { testhost.Equal(t, f.log.Close(), nil) })
	for i := range entries {
		f.add(Entry{Command: fmt.Sprint("echo ", i+1)})
	}
	return f
}

func (f fixture) add(entry Entry, secrets ...string) {
	f.Helper()
	if err := f.log.Append(entry, secrets...); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) headPath() string { return filepath.Join(f.dir, headName) }
func (f fixture) lines() []string  { return slices.Collect(strings.Lines(testhost.Read(Path(f.dir)))) }
func (f fixture) rewrite(lines ...string) {
	testhost.Write(f, Path(f.dir), strings.Join(lines, ""))
}

func (f fixture) list(filter Filter) (records []*Record) {
	f.Helper()
	_, err := List(f.dir, filter, func(r *Record) error {
		records = append(records, r)
		return nil
	})
	testhost.Equal(f, err, nil)
	return records
}

func (f fixture) whole(expect Expectation) Report {
	f.Helper()
	report, err := Verify(f.dir, expect)
	if err != nil {
		f.Fatal(err)
	}
	return report
}

func (f fixture) broken(expect Expectation, want string) {
	f.Helper()
	_, err := Verify(f.dir, expect)
	testhost.Contains(f, fmt.Sprint(err), want)
	testhost.Equal(f, errors.Is(err, fault.Input), true)
}

// forged is a line whose own hash is right.
func forged(after string) string {
	last := decode([]byte(after)).link()
	line, _ := appendLine(nil, Entry{Command: "forged"}, &last)
	return string(line)
}

func TestTamperingIsFoundAndStaysFound(t *testing.T) {
	for name, c := range map[string]struct {
		change func(l []string) []string
		line   int
	}{
		"edited":         {func(l []string) []string { l[1] = strings.Replace(l[1], "echo", "true", 1); return l }, 2},
		"last edited":    {func(l []string) []string { l[3] = strings.Replace(l[3], "echo", "true", 1); return l }, 4},
		"last forged":    {func(l []string) []string { l[3] = forged(l[2]); return l }, 4},
		"key added":      {func(l []string) []string { l[1] = strings.Replace(l[1], `"}`, `","by":"me"}`, 1); return l }, 2},
		"first removed":  {func(l []string) []string { return l[1:] }, 1},
		"removed":        {func(l []string) []string { return slices.Delete(l, 1, 2) }, 2},
		"last removed":   {func(l []string) []string { return l[:3] }, 4},
		"last cut":       {func(l []string) []string { l[3] = l[3][:40]; return l }, 4},
		"cut":            {func(l []string) []string { l[1] = l[1][:40] + "\n"; return l }, 2},
		"emptied":        {func([]string) []string { return nil }, 1},
		"swapped":        {func(l []string) []string { l[2], l[3] = l[3], l[2]; return l }, 3},
		"repeated":       {func(l []string) []string { return append(l, l[3]) }, 5},
		"forged between": {func(l []string) []string { return slices.Insert(l, 2, forged(l[1])) }, 4},
		"blank":          {func(l []string) []string { return append(l, "\n") }, 5},
		"long junk":      {func(l []string) []string { return append(l, strings.Repeat("[", 3*maxLine)) }, 5},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 4)
			testhost.Equal(t, f.whole(Expectation{}).Entries, 4)
			f.rewrite(c.change(f.lines())...)
			f.broken(Expectation{}, fmt.Sprintf("line %d:", c.line))

			f.add(Entry{Command: "later"})
			f.add(Entry{Command: "last"})
			f.broken(Expectation{}, ", line ")
			later := f.list(Filter{Limit: 2})[0]
			testhost.Equal(t, later.Command, "later")
			testhost.Equal(t, f.whole(Expectation{After: later.Hash}).Entries, 1)
		})
	}
}

func TestEveryByteIsCovered(t *testing.T) {
	f := newFixture(t, 2)
	text := strings.Join(f.lines(), "")
	for i := range len(text) {
		for _, changed := range []string{text[:i], text[:i] + string(text[i]^1) + text[i+1:]} {
			f.rewrite(changed)
			f.broken(Expectation{}, ", line ")
		}
	}
}

func TestLosingTheHeadStaysVisible(t *testing.T) {
	f := newFixture(t, 3)
	f.rewrite(f.lines()[:2]...)
	os.Remove(f.headPath())
	f.broken(Expectation{}, "audit.head is missing")
	f.add(Entry{})
	f.broken(Expectation{}, "line 3: the head record was missing")
}

func TestAPinFindsARewriteOfBothFiles(t *testing.T) {
	f := newFixture(t, 2)
	pin := Expectation{Pinned: f.whole(Expectation{}).Head.Hash}
	f.add(Entry{})
	testhost.Equal(t, f.whole(pin).Entries, 3)
	os.Remove(f.headPath())
	os.Remove(Path(f.dir))
	f.broken(pin, "pinned hash")
	f.add(Entry{})
	f.whole(Expectation{})
	f.broken(pin, "pinned hash")
	f.broken(Expectation{After: pin.Pinned}, "has or follows")
	f.broken(Expectation{Pinned: "abc"}, "is not the hash")
}

func TestRotation(t *testing.T) {
	f := newFixture(t, 3)
	last, older := f.whole(Expectation{}).Head.Hash, Path(f.dir)+".1"
	testhost.Equal(t, os.Rename(Path(f.dir), older), nil)
	f.broken(Expectation{}, "deleted or moved: entries 1 to 3 are missing")
	testhost.Equal(t, f.whole(Expectation{Older: []string{older}}).Entries, 3)
	testhost.Equal(t, f.whole(Expectation{After: last}).Entries, 0)

	f.rewrite() // with a wider mode, as logrotate may make it
	f.add(Entry{})
	f.broken(Expectation{}, "--after "+last)
	testhost.Equal(t, f.whole(Expectation{Older: []string{older}}).Entries, 5)
	testhost.Equal(t, f.whole(Expectation{After: last}).Entries, 2)
	testhost.Equal(t, f.list(Filter{})[0].Decision, foundMoved)
	info, _ := os.Stat(Path(f.dir))
	testhost.Equal(t, info.Mode(), 0o600)
}

// A crash leaves some of what was being written, and the old head.
func TestAppendsSurviveCrashesAtAnyByte(t *testing.T) {
	f := newFixture(t, 0)
	rapid.Check(t, func(t *rapid.T) {
		os.Remove(Path(f.dir))
		os.Remove(f.headPath())
		f.add(Entry{})
		acknowledged, tore := 0, false
		for range rapid.IntRange(1, 6).Draw(t, "appends") {
			head, before := testhost.Read(f.headPath()), len(testhost.Read(Path(f.dir)))
			if !rapid.Bool().Draw(t, "crashes") {
				f.add(Entry{Kind: KindRun})
				acknowledged++
				continue
			}
			f.add(Entry{})
			text := testhost.Read(Path(f.dir))
			size := rapid.OneOf(rapid.IntRange(before, len(text)), rapid.IntRange(len(text)-2, len(text))).Draw(t, "size")
			f.rewrite(text[:size])
			testhost.Write(f, f.headPath(), head)
			lines := f.lines()
			tore = tore || decode([]byte(lines[len(lines)-1])) == nil
			f.whole(Expectation{})
		}
		f.add(Entry{})
		testhost.Equal(f, len(f.list(Filter{Kind: KindRun})), acknowledged)
		testhost.Equal(f, len(f.whole(Expectation{}).Notices) > 0, tore)
	})
}

func TestATornLineCannotBeRemovedOrChanged(t *testing.T) {
	f := newFixture(t, 1)
	f.rewrite(f.lines()[0], `{"v":1,"seq":2,"time`, "\x00\x00")
	f.add(Entry{})
	testhost.Contains(t, fmt.Sprint(f.whole(Expectation{}).Notices), "line 2: an entry was begun")
	l := f.lines()
	f.rewrite(l[0], l[2], l[3])
	f.broken(Expectation{}, "line 2: the unfinished line")
	f.rewrite(l[0], strings.Replace(l[1], "time", "kind", 1), l[2], l[3])
	f.broken(Expectation{}, "line 2: this is not a whole entry")
}

// TestMain makes the test program a writer that says each entry that it has appended.
func TestMain(m *testing.M) {
	dir := os.Getenv("APPEND_TO")
	if dir == "" {
		m.Run()
		return
	}
	if os.Getenv("SMALL_DISK") != "" {
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: 1000})
	}
	for log, i := Open(dir), 0; ; i++ {
		id := fmt.Sprint(os.Getpid(), "-", i)
		if err := log.Append(Entry{ID: id}); err != nil {
			fmt.Println(fault.From(err).Kind, err)
			os.Exit(1)
		}
		fmt.Println(id)
	}
}

func (f fixture) writer(env ...string) *exec.Cmd {
	writer := exec.Command(os.Args[0])
	writer.Env = append(append(writer.Environ(), "APPEND_TO="+f.dir), env...)
	return writer
}

func TestWritersThatRaceAndAreKilled(t *testing.T) {
	f := newFixture(t, 0)
	var acknowledged sync.Map
	var writers sync.WaitGroup
	for n := range 4 {
		writers.Go(func() {
			writer := f.writer()
			output, _ := writer.StdoutPipe()
			testhost.Equal(t, writer.Start(), nil)
			for lines, count := bufio.NewScanner(output), 0; lines.Scan(); count++ {
				if acknowledged.Store(lines.Text(), true); count == 200 {
					_ = writer.Process.Kill()
				}
			}
			testhost.Contains(t, fmt.Sprint(writer.Wait()), "killed")
		})
		writers.Go(func() {
			for i := range 200 {
				id := fmt.Sprint("here-", n, "-", i)
				testhost.Equal(t, f.log.Append(Entry{ID: id}), nil)
				if acknowledged.Store(id, true); i%100 == 0 {
					_, err := Verify(f.dir, Expectation{})
					testhost.Equal(t, err, nil)
				}
			}
		})
	}
	writers.Wait()
	f.whole(Expectation{})
	for _, record := range f.list(Filter{}) {
		acknowledged.Delete(record.ID)
	}
	for id := range acknowledged.Range {
		t.Errorf("%s was lost", id)
	}
}

func TestAFullDisk(t *testing.T) {
	f := newFixture(t, 0)
	output, _ := f.writer("SMALL_DISK=1").Output()
	testhost.Contains(t, string(output), "limit error no room")
	f.add(Entry{})
	testhost.Equal(t, len(f.whole(Expectation{}).Notices), 1)
}

func TestAPipeInPlaceOfTheLog(t *testing.T) {
	f := newFixture(t, 0)
	testhost.Equal(t, syscall.Mkfifo(Path(f.dir), 0o600), nil)
	testhost.Contains(t, fmt.Sprint(f.log.Append(Entry{})), "not a regular file")
	f.broken(Expectation{}, "not a regular file")
}

func TestEntriesAreMaskedAndBounded(t *testing.T) {
	f := newFixture(t, 0)
	f.add(Entry{Command: "TOKEN=hunter2 echo known-value", Reason: " known-value, hunter2 ", Change: `{"apiKey": "abc"}`, Programs: []string{"/bin/known-value"}}, "known-value")
	long := "first " + strings.Repeat("\x01", 2*maxLine) + " last\xff"
	f.add(Entry{Kind: long, ID: long, Agent: long, Session: long, Command: long, Dir: long, Decision: long, Reason: long, By: long, File: long, Change: long,
		Programs: []string{long, long}})
	f.whole(Expectation{})
	records := f.list(Filter{Limit: 5})
	testhost.Equal(t, fmt.Sprint(records[0].Command, records[0].Reason, records[0].Change, records[0].Programs), `TOKEN=*** echo *** ***, *** {"apiKey": "***"}[/bin/known-value]`)
	testhost.Contains(t, records[1].Command, "first ", "cut", " last")
	testhost.Equal(t, records[1].Cut["command"], Digest{int64(len(long)), hashOf([]byte(long))})
	testhost.Equal(t, len(records[1].Cut), 12)
}

func TestFilters(t *testing.T) {
	f := newFixture(t, 0)
	f.add(Entry{Kind: KindDecision, ID: "abc", Agent: "main", Session: `s"é`, Command: "a && b <c", Decision: "ask"})
	f.add(Entry{Kind: KindApproval, ID: "abc", Agent: "main2", Decision: "allow-once", By: "terminal"})
	f.add(Entry{Kind: KindDecision, ID: "xabc", Agent: "main", Command: "echo \"x\"\nls", Decision: "allow"})
	second := f.list(Filter{})[1].Time
	for _, c := range []struct {
		Filter
		want string
	}{
		{Filter{Limit: 2}, "23"}, {Filter{Limit: 9}, "123"}, {Filter{Agent: "main"}, "13"}, {Filter{Agent: "main", Limit: 1}, "3"},
		{Filter{Session: `s"é`}, "1"}, {Filter{Kind: KindApproval, Limit: 5}, "2"}, {Filter{Decision: "allow"}, "23"}, {Filter{Decision: "allow-once"}, "2"},
		{Filter{ID: "ab"}, "12"}, {Filter{Grep: regexp.MustCompile("&& b <")}, "1"}, {Filter{Grep: regexp.MustCompile(`"x"\nl`)}, "3"},
		{Filter{Grep: regexp.MustCompile("^term")}, "2"}, {Filter{Grep: regexp.MustCompile("hash"), Limit: 1}, ""},
		{Filter{Since: second.Add(-time.Hour), Until: second.Add(time.Hour)}, "123"}, {Filter{Since: second.Add(time.Hour)}, ""}, {Filter{Until: second.Add(-time.Hour)}, ""},
	} {
		got := ""
		for _, record := range f.list(c.Filter) {
			got += fmt.Sprint(record.Seq)
		}
		if got != c.want {
			t.Errorf("%+v: got %s, want %s", c.Filter, got, c.want)
		}
	}
}

func TestBothDirectionsSeeTheSameLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 100, 32<<10 - 1, 32 << 10, 70_000, maxLine, 2*maxLine + 9}), 0, 4).Draw(t, "sizes") {
			text.WriteString(strings.Repeat("x", size) + "\n")
		}
		text.WriteString(rapid.SampledFrom([]string{"", "end"}).Draw(t, "end"))
		var starts [2][]int64
		visit := func(i int) func(line) bool {
			return func(l line) bool {
				starts[i] = append(starts[i], l.start)
				return true
			}
		}
		file := strings.NewReader(text.String())
		err := errors.Join(forward(file, 0, file.Size(), visit(0)), backward(file, file.Size(), visit(1)))
		if slices.Reverse(starts[1]); err != nil || !slices.Equal(starts[0], starts[1]) {
			t.Fatal(starts, err)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	f := newFixture(b, 0)
	for b.Loop() {
		f.add(Entry{Kind: KindDecision, ID: "0123456789abcdef", Agent: "main", Session: "agent:main:main", Command: "git log --oneline | head -20",
			Dir: "/home/me/project", Decision: "allow", Reason: "every part is covered"}, "a-known-secret")
	}
}
