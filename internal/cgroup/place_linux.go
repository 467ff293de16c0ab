package cgroup

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// unifiedKey stands for the v2 hierarchy, whose line in /proc/self/cgroup
// names no controller.
const unifiedKey = ""

// mount is a cgroup file system that shows the subtree root at point.
type mount struct {
	root, point string
	controllers []string
}

// place is the process's own cgroup in one hierarchy.
type place struct {
	dir string
	top string // the highest cgroup in sight
}

// upward yields the process's own cgroup and then each one above it.
func (p place) upward() iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := p.dir; yield(dir) && dir != p.top; {
			dir = filepath.Dir(dir)
		}
	}
}

// Mounts are read once, since the table is slow to produce and cgroups are
// mounted at boot.
var mounts = sync.OnceValues(func() ([]mount, error) {
	text, err := read("/proc/self/mountinfo")
	return parseMounts(text), err
})

// ownPlaces is read anew each time, since a process can be moved.
func ownPlaces() (map[string]place, error) {
	mounted, err := mounts()
	if err != nil {
		return nil, err
	}
	text, err := read("/proc/self/cgroup")
	return parsePlaces(text, mounted), err
}

func parseMounts(mountinfo string) []mount {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var found []mount
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - cgroup")
		version, _, _ := strings.Cut(after, " ")
		if after == "" || (version != "" && version != "2") {
			continue
		}
		head, tail := strings.Fields(before), strings.Fields(after)
		if len(head) < 5 || len(tail) == 0 {
			continue
		}
		m := mount{root: unescape.Replace(head[3]), point: unescape.Replace(head[4]), controllers: []string{unifiedKey}}
		if version == "" {
			m.controllers = strings.Split(tail[len(tail)-1], ",")
		}
		// A later mount at the same point covers the earlier one.
		found = slices.DeleteFunc(found, func(old mount) bool { return old.point == m.point })
		found = append(found, m)
	}
	return found
}

// parsePlaces finds the process's folder for each v1 controller and unifiedKey.
func parsePlaces(membership string, mounted []mount) map[string]place {
	places := map[string]place{}
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		// A cgroup outside the process's cgroup namespace starts with "/..".
		if len(fields) < 3 || strings.HasPrefix(fields[2]+"/", "/../") {
			continue
		}
		for controller := range strings.SplitSeq(fields[1], ",") {
			for _, m := range mounted {
				below, inside := strings.CutPrefix(fields[2]+"/", strings.TrimSuffix(m.root, "/")+"/")
				if inside && slices.Contains(m.controllers, controller) {
					places[controller] = place{dir: filepath.Join(m.point, below), top: m.point}
					break
				}
			}
		}
	}
	return places
}
