package cgroup

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	all     = "cpu memory pids"
	user    = "user.slice/user-1000.slice"
	manager = user + "/user@1000.service"
	apps    = manager + "/app.slice"
	tab     = apps + "/tab.scope"
)

// desktop is a systemd host, as each cgroup's cgroup.subtree_control.
var desktop = map[string]string{
	".": all, "user.slice": all, user: all, user + "/session-3.scope": "",
	manager: all, manager + "/init.scope": "", apps: "memory pids", tab: "",
}

// tree lays out cgroups as plain folders, with files added or replaced.
func tree(t *testing.T, cgroups, files map[string]string) string {
	t.Helper()
	top := t.TempDir()
	contents := map[string]string{"cgroup.controllers": all}
	for dir, enabled := range cgroups {
		contents[filepath.Join(dir, "cgroup.subtree_control")] = enabled
		if dir != "." {
			contents[dir+"/cgroup.type"] = "domain"
			contents[dir+"/cgroup.controllers"] = cgroups[filepath.Dir(dir)]
		}
	}
	maps.Copy(contents, files)
	for name, text := range contents {
		path := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func TestChooseParent(t *testing.T) {
	bare := map[string]string{".": ""}
	inContainer := map[string]string{"cgroup.type": "domain"}
	tests := map[string]struct {
		cgroups, files map[string]string
		noSystemd      bool
		own, wanted    string
		writable       string // all from here down
		delegated      string

		parent, offers, toEnable, why string
	}{
		"the nearest with the controllers": {cgroups: desktop, own: tab, writable: manager, wanted: "memory pids", parent: apps, offers: "memory pids"},
		"further up for one more":          {cgroups: desktop, own: tab, writable: manager, wanted: all, parent: manager, offers: all},
		"root, in a login":                 {cgroups: desktop, own: user + "/session-3.scope", writable: ".", wanted: all, parent: user, offers: all},
		"a user, over ssh":                 {cgroups: desktop, own: user + "/session-3.scope", writable: manager, wanted: all, why: "`systemd-run --user --scope creel gateway restart`"},
		"a delegated scope": {
			cgroups: desktop, own: tab, writable: manager, delegated: tab, wanted: "memory",
			parent: tab, offers: "memory", toEnable: "memory",
		},
		"the user's systemd keeps what was delegated to it": {
			cgroups: desktop, files: map[string]string{manager + "/cgroup.subtree_control": "memory pids"},
			own: tab, writable: manager, delegated: manager, wanted: all,
			parent: apps, offers: "memory pids", why: "Delegate=cpu",
		},
		"a CPU set is not escaped": {
			cgroups: desktop, files: map[string]string{tab + "/cpuset.cpus": "0-1"},
			own: tab, writable: manager, wanted: all, why: "would escape",
		},
		"a threaded cgroup takes no process": {
			cgroups: desktop, files: map[string]string{apps + "/cgroup.type": "domain threaded"},
			own: tab, writable: manager, wanted: "pids", parent: manager, offers: "pids",
		},
		"a container's root":    {cgroups: bare, files: inContainer, noSystemd: true, own: ".", writable: ".", wanted: all, parent: ".", offers: all, toEnable: all},
		"systemd's container":   {cgroups: bare, files: inContainer, own: ".", writable: ".", wanted: all, why: "Delegate=yes"},
		"a read-only container": {cgroups: bare, files: inContainer, noSystemd: true, own: ".", writable: "nothing", wanted: all, why: "on the container itself"},
		"the machine's root":    {cgroups: bare, noSystemd: true, own: ".", writable: ".", wanted: "pids", why: "echo +pids"},
		"no such controller":    {cgroups: bare, files: map[string]string{"cgroup.controllers": ""}, own: ".", writable: ".", wanted: "cpu", why: "does not have"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			top := tree(t, test.cgroups, test.files)
			h := host{
				systemd:   !test.noSystemd,
				writable:  func(path string) bool { return strings.HasPrefix(path, filepath.Join(top, test.writable)) },
				delegated: func(dir string) bool { return test.delegated != "" && dir == filepath.Join(top, test.delegated) },
			}
			own, wanted := place{filepath.Join(top, test.own), top}, strings.Fields(test.wanted)
			got := h.chooseParent(own, wanted)
			if test.parent != "" && got.dir != filepath.Join(top, test.parent) ||
				!slices.Equal(got.offers, strings.Fields(test.offers)) || !slices.Equal(got.toEnable, strings.Fields(test.toEnable)) {
				t.Fatalf("got %+v, want %s to offer %q after enabling %q", got, test.parent, test.offers, test.toEnable)
			}
			if lacking := without(wanted, got.offers); len(lacking) > 0 {
				if why := h.obstacle(own, got, lacking).Error(); !strings.Contains(why, test.why) {
					t.Errorf("the reason %q lacks %q", why, test.why)
				}
			}
		})
	}
}

func TestSkippedCapsAreCarriedOver(t *testing.T) {
	top := tree(t, desktop, map[string]string{
		tab + "/memory.max": "1000", tab + "/memory.swap.max": "50", tab + "/pids.max": "max",
		apps + "/memory.max": "4000", apps + "/pids.max": "20", apps + "/cpu.max": "25000 50000",
		manager + "/pids.max": "5", // above the group, so it applies by itself
	})
	h := host{writable: func(string) bool { return true }, delegated: func(string) bool { return false }}
	skipped := h.chooseParent(place{filepath.Join(top, tab), top}, strings.Fields(all)).skipped
	for want, held := range map[Limits]Limits{
		{Memory: 2000, Pids: 99, CPUs: 2}:                       {Memory: 1000, Pids: 20, CPUs: 0.5},
		{Memory: 500, MemoryAndSwap: 510, Pids: 10, CPUs: 0.25}: {Memory: 500, MemoryAndSwap: 510, Pids: 10, CPUs: 0.25},
		{Memory: 500, MemoryAndSwap: -1}:                        {Memory: 500, MemoryAndSwap: 550, Pids: 20, CPUs: 0.5},
		{Memory: 2000, MemoryAndSwap: 3000}:                     {Memory: 1000, MemoryAndSwap: 1050, Pids: 20, CPUs: 0.5},
	} {
		if got := skipped.clamp(want); got != held {
			t.Errorf("%+v became %+v, want %+v", want, got, held)
		}
	}
}
