package cgroup

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// create makes a real group, or skips the test where the machine gives none.
func create(t testing.TB, name string, want Limits) *Group {
	t.Helper()
	g := Create(name, want)
	t.Cleanup(func() {
		if err := Remove(g.Dirs); err != nil {
			t.Error(err)
		}
	})
	if g.Why != "" {
		if os.Getenv("CI") != "" && os.Geteuid() == 0 {
			t.Fatal(g.Why)
		}
		t.Skip(g.Why)
	}
	return g
}

// command prepares a script to run in the group as a sandbox does: for root,
// in a user namespace and as another user.
func command(t *testing.T, g *Group, script string) *exec.Cmd {
	t.Helper()
	unified, tasks, err := g.Entry()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, file := range append(tasks, unified) {
			file.Close()
		}
	})
	enter := []string{"echo 0 >&3", "echo 0 >&4", "echo 0 >&5"}[:len(tasks)]
	cmd := exec.Command("/bin/sh", "-ec", strings.Join(append(enter, script), "\n"))
	cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = "/", tasks, &syscall.SysProcAttr{}
	if unified != nil {
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(unified.Fd())
	}
	if os.Geteuid() == 0 {
		nobody := []syscall.SysProcIDMap{{HostID: 65534, Size: 1}}
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = nobody, nobody
		cmd.SysProcAttr.Credential = &syscall.Credential{NoSetGroups: true}
	}
	return cmd
}

func TestMemory(t *testing.T) {
	g := create(t, rand.Text(), Limits{Memory: 16 << 20})
	if out, err := command(t, g, "dd if=/dev/zero of=/dev/null bs=1M count=1").CombinedOutput(); err != nil || OOMKills(g.Dirs) != 0 {
		t.Fatalf("within the limit: %v, %d kills: %s", err, OOMKills(g.Dirs), out)
	}
	if err := command(t, g, "exec dd if=/dev/zero of=/dev/null bs=64M count=1").Run(); err == nil || OOMKills(g.Dirs) == 0 {
		t.Errorf("beyond the limit: %v, %d kills", err, OOMKills(g.Dirs))
	}
}

func TestPids(t *testing.T) {
	g := create(t, rand.Text(), Limits{Pids: 2})
	// Each trailing colon keeps the shell from saving a fork.
	out, err := command(t, g, "(echo two; (echo three; :); :); :").Output()
	if err == nil || string(out) != "two\n" {
		t.Errorf("got %q, %v; want the third process refused", out, err)
	}
}

func TestCPU(t *testing.T) {
	g := create(t, rand.Text(), Limits{CPUs: 0.1})
	script := `n=0; until grep -q '^nr_throttled [1-9]' "$0/cpu.stat"; do n=$((n+1)); [ $n -lt 2000 ]; done`
	cmd := command(t, g, script)
	cmd.Args = append(cmd.Args, g.Dirs[0])
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("a busy loop was never throttled: %v: %s", err, out)
	}
}

func TestHeldAndEntered(t *testing.T) {
	name, want := rand.Text(), Limits{Memory: 32 << 20, MemoryAndSwap: -1, Pids: 10, CPUs: 0.05}
	g := create(t, name, want)
	if g.Held.MemoryAndSwap > 0 { // the caller's own cap on swap
		want.MemoryAndSwap = g.Held.MemoryAndSwap
	}
	if g.Held != want {
		t.Errorf("held %+v, want %+v", g.Held, want)
	}
	out, err := command(t, g, "cat /proc/self/cgroup").Output()
	if err != nil || strings.Count(string(out), prefix+name) != len(g.Dirs) {
		t.Errorf("want the child in each of %v, got %v:\n%s", g.Dirs, err, out)
	}
	if err := Remove(g.Dirs); err != nil || exists(g.Dirs[0]) {
		t.Errorf("%s was not removed: %v", g.Dirs[0], err)
	}
	if _, _, err := g.Entry(); err == nil {
		t.Error("a removed group still has an entry")
	}
}

func TestNameInUse(t *testing.T) {
	name := rand.Text()
	create(t, name, Limits{Pids: 1})
	g := create(t, name, Limits{Pids: 5}) // the first was never entered, as after a crash
	cmd := command(t, g, "echo; read line")
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { stdin.Close(); _ = cmd.Wait() }()
	if _, err := stdout.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	second := Create(name, Limits{Pids: 9})
	if limit := number(words(g.Dirs[0], "pids.max"), 0); limit != 5 || len(second.Dirs) > 0 || !strings.Contains(second.Why, "in use") {
		t.Errorf("pids.max is %d after a second Create gave %+v", limit, second)
	}
}

func TestNothingMade(t *testing.T) {
	if g := Create("idle", Limits{}); len(g.Dirs) > 0 || g.Why != "" {
		t.Errorf("no limits gave %+v", g)
	}
	for _, name := range []string{"", "a/../b", "a\nb"} {
		if g := Create(name, Limits{Pids: 1}); len(g.Dirs) > 0 || g.Held != (Limits{}) || g.Why == "" {
			t.Errorf("the name %q gave %+v", name, g)
		}
	}
}

func TestEachLimitHasItsOwnReason(t *testing.T) {
	g := &Group{}
	g.explain(os.ErrPermission, memory, cpu)
	g.explain(os.ErrNotExist, pids)
	if got := g.WhyNot("swap", memory) + "; " + g.WhyNot(pids); got != "permission denied; file does not exist" {
		t.Errorf("the reasons are %q", got)
	}
}

func TestRemoveRefusesOtherFolders(t *testing.T) {
	for _, name := range []string{"other", prefix + "lookalike"} {
		dir := filepath.Join(t.TempDir(), name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := Remove([]string{dir}); err == nil || !exists(dir) {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
}

func TestTotalCapsMemory(t *testing.T) {
	for given, want := range map[Limits][2]int64{
		{Memory: 10}:                    {10, 0},
		{Memory: 10, MemoryAndSwap: 15}: {10, 5},
		{Memory: 10, MemoryAndSwap: 4}:  {4, 0},
		{MemoryAndSwap: 4}:              {4, 0},
		{Memory: 10, MemoryAndSwap: -1}: {10, -1},
	} {
		if got := given.normal(); got.Memory != want[0] || got.swap() != want[1] {
			t.Errorf("%+v: memory %d and swap %d, want %v", given, got.Memory, got.swap(), want)
		}
	}
}

func BenchmarkCreate(b *testing.B) {
	for name, want := range map[string]Limits{"pids": {Pids: 100}, "all": {Memory: 1 << 30, Pids: 100, CPUs: 1}} {
		b.Run(name, func(b *testing.B) {
			id := rand.Text()
			dirs := create(b, id, want).Dirs
			for b.Loop() {
				b.StopTimer()
				if err := Remove(dirs); err != nil {
					b.Fatal(err)
				}
				b.StartTimer()
				Create(id, want)
			}
		})
	}
}
