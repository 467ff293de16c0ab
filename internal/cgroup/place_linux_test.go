package cgroup

import (
	"maps"
	"testing"
)

func TestPlaces(t *testing.T) {
	tests := map[string]struct {
		mountinfo, membership string
		want                  map[string]place
	}{
		"unified": {
			"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
			"0::/user.slice/a:b.scope\n",
			map[string]place{unifiedKey: {"/sys/fs/cgroup/user.slice/a:b.scope", "/sys/fs/cgroup"}},
		},
		"hybrid, with controllers that share a hierarchy": {
			"31 30 0:27 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n32 30 0:28 / /cg/my\\040v2 rw - cgroup2 none rw\n",
			"3:pids:/\n2:cpu,cpuacct:/a\n0::/\n",
			map[string]place{cpu: {"/cg/cpu,cpuacct/a", "/cg/cpu,cpuacct"}, "cpuacct": {"/cg/cpu,cpuacct/a", "/cg/cpu,cpuacct"}, unifiedKey: {"/cg/my v2", "/cg/my v2"}},
		},
		"a container that is shown its own subtree": {
			"31 30 0:27 /docker/ab /cg/memory rw - cgroup cgroup rw,memory\n32 30 0:28 /docker/ab /cg/pids rw - cgroup cgroup rw,pids\n",
			"2:memory:/docker/ab\n1:pids:/docker/abc\n",
			map[string]place{memory: {"/cg/memory", "/cg/memory"}},
		},
		"a mount over another": {
			"31 30 0:27 / /cg rw - cgroup2 none rw\n32 31 0:27 /a /cg rw - cgroup2 none rw\n",
			"0::/a/b\n",
			map[string]place{unifiedKey: {"/cg/b", "/cg"}},
		},
		"outside the cgroup namespace": {"31 30 0:27 / /cg rw - cgroup2 none rw\n", "0::/../other\n", nil},
	}
	for name, test := range tests {
		if got := parsePlaces(test.membership, parseMounts(test.mountinfo)); !maps.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
