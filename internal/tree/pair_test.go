package tree

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// patience turns a hang into a failure.
const patience = time.Minute

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tap is one end of a stream. It counts what is read, and can act when it gets to a byte.
type tap struct {
	net.Conn
	read atomic.Int64
	trap atomic.Pointer[trap]
}

type trap struct {
	at  int64
	act func()
}

func (e *tap) after(bytes int, act func()) { e.trap.Store(&trap{e.read.Load() + int64(bytes), act}) }

func (e *tap) Read(into []byte) (int, error) {
	if trap := e.trap.Load(); trap != nil {
		if left := trap.at - e.read.Load(); left > 0 {
			into = into[:min(int64(len(into)), left)]
		} else if e.trap.CompareAndSwap(trap, nil) {
			trap.act()
		}
	}
	n, err := e.Conn.Read(into)
	e.read.Add(int64(n))
	return n, err
}

func socketPair(t testing.TB) (ends [2]*tap) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	check(t, err)
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "stream")
		conn, err := net.FileConn(file)
		check(t, err)
		file.Close()
		ends[i] = &tap{Conn: conn}
	}
	return ends
}

// pair is a Mirror of the folder here and its Copy in the folder there.
type pair struct {
	t           testing.TB
	dir         string
	here, there string
	// options are for both sides. The paths of folders are relative to here and there.
	options Options
	host    Host
	boot    string
	blind   [2]bool

	mirror *Mirror
	copy   *Copy
	// ends are the host's and the copy's.
	ends    [2]*tap
	serving sync.WaitGroup
}

func newPair(t testing.TB) *pair {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	p := &pair{t: t, dir: dir, here: dir + "/here", there: dir + "/there", boot: "first", host: Host{KeptBack: dir + "/kept-back"}}
	p.options.Folders = []Folder{{Name: "work", Ignores: true}}
	check(t, os.Mkdir(p.here, 0o755))
	check(t, os.Mkdir(p.there, 0o755))
	t.Cleanup(p.close)
	return p
}

// another returns a second sandbox of the same folder.
func (p *pair) another() *pair {
	other := newPair(p.t)
	other.here, other.host = p.here, p.host
	return other
}

func (p *pair) optionsFor(root string) Options {
	options := p.options
	options.Folders, options.Journal = slices.Clone(options.Folders), p.dir+"/journal-"+filepath.Base(root)
	for i, f := range options.Folders {
		options.Folders[i].Path = filepath.Join(root, f.Path)
		check(p.t, os.MkdirAll(options.Folders[i].Path, 0o755))
	}
	return options
}

// open calls prepare, if it is not nil, before anything has crossed.
func (p *pair) open(ctx context.Context, prepare func()) (err error) {
	p.ends = socketPair(p.t)
	if prepare != nil {
		prepare()
	}
	c, err := OpenCopy(p.optionsFor(p.there))
	check(p.t, err)
	p.copy, c.blind = c, c.blind || p.blind[1]
	p.serving.Go(func() { c.Serve(p.ends[1], p.boot) })
	if p.mirror, err = Open(ctx, p.optionsFor(p.here), p.host, p.ends[0]); err == nil && p.blind[0] {
		p.mirror.locked(func() { p.mirror.blind = true })
	}
	return err
}

func (s *side) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (p *pair) close() {
	if p.mirror != nil {
		p.mirror.Close()
	}
	p.serving.Wait()
	p.mirror, p.copy = nil, nil
}

// try makes a call. sent runs while the host's changes are on their way.
func (p *pair) try(sent, command func()) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if p.mirror == nil {
		if err := p.open(ctx, nil); err != nil {
			return err
		}
	}
	count, err := p.mirror.Mark(ctx)
	if err != nil {
		return err
	}
	sent()
	if err := p.copy.Await(ctx, count); err != nil {
		return err
	}
	command()
	if count, err = p.copy.Mark(ctx); err != nil {
		return err
	}
	return p.mirror.Await(ctx, count)
}

// call returns the notices.
func (p *pair) call(command func()) string {
	p.t.Helper()
	check(p.t, p.try(func() {}, command))
	return strings.Join(p.mirror.Notices(), "\n")
}

func (p *pair) sync() string {
	p.t.Helper()
	return p.call(func() {})
}

func (p *pair) skipRetryPause() {
	if p.mirror != nil {
		p.mirror.locked(func() { p.mirror.triedAt = time.Time{} })
	}
}

func (p *pair) crossed() int64 { return p.ends[0].read.Load() + p.ends[1].read.Load() }

type node struct {
	mode    fs.FileMode
	content string
}

func (n node) String() string { return fmt.Sprintf("%v %.40q (%d)", n.mode, n.content, len(n.content)) }

// snapshot leaves out what goes while it looks.
func snapshot(root string) map[string]node {
	nodes := map[string]node{}
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != root {
			if content, ok := contentOf(path); ok || info.IsDir() {
				nodes[path[len(root)+1:]] = node{info.Mode(), content}
			}
		}
		return nil
	})
	return nodes
}

func contentOf(path string) (string, bool) {
	if target, err := os.Readlink(path); err == nil {
		return target, true
	}
	text, err := readWhole(unix.AT_FDCWD, path, maxHeldBytes)
	return string(text), err == nil
}

func differences(a, b map[string]node) (lines []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if a[path] != b[path] {
			lines = append(lines, fmt.Sprintf("%q: %v, but %v\n", path, a[path], b[path]))
		}
	}
	return lines
}

func (p *pair) wantSame() {
	p.t.Helper()
	if lines := differences(snapshot(p.here), snapshot(p.there)); lines != nil {
		p.t.Fatalf("here and there differ:\n%s", lines)
	}
}
