package watcher

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func watchFolder(t *testing.T, detail Detail) (w *Watcher, dir string, id int) {
	if w, dir = New(), t.TempDir(); w == nil {
		t.Skip("no inotify instance is left")
	}
	t.Cleanup(w.Close)
	file, err := os.Open(dir)
	check(t, err)
	defer file.Close()
	id, err = w.Folder(int(file.Fd()), detail)
	check(t, err)
	return w, dir, id
}

func drained(w *Watcher) (events []Event) {
	w.Drain(func(e Event) { events = append(events, e) })
	return slices.Compact(events)
}

func want(t *testing.T, w *Watcher, events ...Event) {
	t.Helper()
	if got := drained(w); !slices.Equal(got, events) {
		t.Fatalf("got %+v, want %+v", got, events)
	}
}

func TestNamesLeavesOutWrites(t *testing.T) {
	w, dir, id := watchFolder(t, Names)
	long := strings.Repeat("n", 255)
	check(t, os.WriteFile(dir+"/a", []byte("1"), 0o600), os.Rename(dir+"/a", dir+"/"+long), os.Mkdir(dir+"/b", 0o700))
	want(t, w, Event{Watch: id, Name: "a", Added: true}, Event{Watch: id, Name: "a", Removed: true},
		Event{Watch: id, Name: long, Added: true}, Event{Watch: id, Name: "b", Added: true, IsDir: true})
	w.Remove(id)
	want(t, w, Event{Watch: id, Ended: true})
}

func TestContentsHasWritesAndModes(t *testing.T) {
	w, dir, id := watchFolder(t, Contents)
	check(t, os.WriteFile(dir+"/a", []byte("1"), 0o600))
	want(t, w, Event{Watch: id, Name: "a", Added: true}, Event{Watch: id, Name: "a"})
	check(t, os.Chmod(dir+"/a", 0o400))
	want(t, w, Event{Watch: id, Name: "a"})
}

func TestFileSeesAWriteThroughAnotherName(t *testing.T) {
	w, dir, _ := watchFolder(t, Names)
	other := t.TempDir() + "/b"
	check(t, os.WriteFile(other, nil, 0o600), os.Link(other, dir+"/a"))
	id, err := w.File(dir + "/a")
	drained(w)
	check(t, err, os.WriteFile(other, []byte("1"), 0o600))
	want(t, w, Event{Watch: id})
}

func TestOverflowIsTold(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	room, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || room > 1<<17 {
		t.Skip("the queue is too long to fill")
	}
	w, dir, _ := watchFolder(t, Contents)
	names := []string{dir + "/a", dir + "/b"} // in turn, since like events are merged
	check(t, os.Mkdir(names[0], 0o700), os.Mkdir(names[1], 0o700))
	for i := range room {
		check(t, os.Chmod(names[i%2], 0o700))
	}
	if events := drained(w); !events[len(events)-1].Lost {
		t.Fatalf("none of %d events says that some were lost", len(events))
	}
}

func TestWaitWakesForAnEventAndEndsWithClose(t *testing.T) {
	w, dir, _ := watchFolder(t, Names)
	names := make(chan string, 1)
	go func() {
		w.Wait(func() { w.Drain(func(e Event) { names <- e.Name }) })
		close(names)
	}()
	check(t, os.Mkdir(dir+"/a", 0o700))
	name := <-names
	w.Close()
	if _, more := <-names; name != "a" || more {
		t.Fatalf("got %q, and more is %v", name, more)
	}
}
