package guard

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/gitrepo/gittest"
)

// fixture is a host with a guarded workspace. $ROOT/mark is a script that
// leaves $ROOT/ran behind.
type fixture struct {
	*gittest.Host
	*Guard
	options Options
	changed chan struct{}
}

// newFixture runs setup, which must make the folder ws, or a link to the workspace.
func newFixture(t testing.TB, setup string, protect ...string) *fixture {
	f := &fixture{Host: gittest.New(t), changed: make(chan struct{}, 1)}
	f.Run(`printf '#!/bin/sh\ntouch "%s/ran"\n' "$ROOT" >mark; printf '#!/bin/sh\n' >benign; chmod +x mark benign` + "\n" + setup)
	f.options = Options{
		Workspace: strings.TrimSpace(f.Run("cd -P ws; pwd")), SeenAt: "/seen/inside",
		Home: f.Home, StateDir: f.Root + "/state", Protect: protect,
		OnChange: func() {
			select {
			case f.changed <- struct{}{}:
			default:
			}
		},
	}
	return f
}

func (f *fixture) tryOpen() (err error) {
	layout, err := gitrepo.Find(f.options.Workspace, f.Home)
	if err != nil {
		return err
	}
	f.options.GitDirs = layout.Outside
	g, err := Open(f.options)
	if err == nil {
		f.Guard = g
		f.T.Cleanup(func() { g.Close() })
	}
	return err
}

func (f *fixture) open() *fixture {
	f.T.Helper()
	if err := f.tryOpen(); err != nil {
		f.T.Fatal(err)
	}
	return f
}

// crash stops the guard with no last audit and nothing more saved.
func (f *fixture) crash() {
	f.mu.Lock()
	f.closed = true
	f.store.close()
	f.mu.Unlock()
	f.tree.close()
}

func (f *fixture) in(script string) string {
	f.T.Helper()
	return f.Run("cd -P ws\n" + script)
}

// call runs a script as a sandbox's, and returns the notices.
func (f *fixture) call(script string) string {
	f.T.Helper()
	f.Begin()
	defer f.End()
	f.in(script)
	return f.notices()
}

func (f *fixture) notices() string {
	return strings.Join(slices.DeleteFunc(f.Check(), func(notice string) bool { return strings.Contains(notice, "sysctl") }), "\n")
}

func (f *fixture) quietCall(script string) {
	f.T.Helper()
	if notices := f.call(script); notices != "" {
		f.T.Errorf("after %s\nunexpected notices: %s", script, notices)
	}
}

// runs reports whether the marker runs when the host runs script.
func (f *fixture) runs(script string) bool {
	_, _ = f.Try("cd -P ws\n" + script) // git may well fail in what a sandbox left
	return os.Remove(f.Root+"/ran") == nil
}

// held lists the holds at the next Begin, with a slash after each that is only pinned.
func (f *fixture) held() string {
	f.Begin()
	defer f.End()
	holds, _ := f.Holds()
	var names []string
	for _, hold := range holds {
		name := strings.TrimPrefix(strings.TrimPrefix(hold.Path, f.Root+"/"), "ws/")
		if !hold.ReadOnly {
			name += "/"
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func (f *fixture) eventually(script string) {
	f.T.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if _, err := f.Try("cd -P ws\n" + script); err == nil {
			return
		}
		if time.Now().After(deadline) {
			f.T.Fatalf("never true: %s", script)
		}
	}
}
