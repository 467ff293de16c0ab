package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// host is what the choice of a v2 parent asks about this process and machine.
type host struct {
	systemd   bool
	writable  func(path string) bool
	delegated func(dir string) bool
}

// parent is the v2 cgroup to make a group in. One that holds processes cannot
// limit its children, so it is usually above the caller's own.
type parent struct {
	dir      string
	offers   []string // the wanted controllers that its children can have
	toEnable []string // those of them that it must first be given
	skipped  caps
	barrier  string // the cgroup whose cap ended the search, if one did
}

func thisHost() host {
	return host{systemd: exists("/run/systemd/system"), writable: writable, delegated: delegated}
}

// chooseParent returns the nearest cgroup that offers the most controllers.
func (h host) chooseParent(own place, wanted []string) parent {
	var best parent
	var skipped caps
	for dir := range own.upward() {
		if p := h.consider(dir, own.top, wanted); len(p.offers) > len(best.offers) {
			best, best.skipped = p, skipped
		}
		if len(best.offers) == len(wanted) || dir == own.top {
			break
		}
		if binds(dir) {
			best.barrier = dir
			break
		}
		skipped = skipped.with(dir)
	}
	return best
}

func (h host) consider(dir, top string, wanted []string) parent {
	// To move a process takes write access to cgroup.procs in the common
	// ancestor of where it is and where it goes, which is dir.
	if !h.writable(dir) || !h.writable(filepath.Join(dir, "cgroup.procs")) {
		return parent{}
	}
	// Only the machine's root cgroup has no type. A threaded one takes no process.
	kind := strings.Join(words(dir, "cgroup.type"), " ")
	if kind != "" && kind != "domain" {
		return parent{}
	}
	p := parent{dir: dir}
	lacking := without(wanted, words(dir, "cgroup.subtree_control"))
	containerRoot := dir == top && kind != "" && !h.systemd
	if len(lacking) > 0 && (containerRoot || h.delegated(dir) && !managed(dir)) {
		unavailable := without(lacking, words(dir, "cgroup.controllers"))
		p.toEnable, lacking = without(lacking, unavailable), unavailable
	}
	p.offers = without(wanted, lacking)
	return p
}

// obstacle says why no parent offers some controllers, and what would help.
func (h host) obstacle(own place, best parent, lacking []string) error {
	switch {
	case len(without(lacking, words(own.top, "cgroup.controllers"))) == len(lacking):
		return fmt.Errorf("%s does not have that controller", own.top)
	case best.barrier != "":
		return fmt.Errorf("a sandbox would escape the CPU set or I/O limit of %s; delegate that cgroup to Creel (Delegate=yes in its systemd unit)", best.barrier)
	case h.systemd && !h.writable(own.dir):
		return errors.New("this login's cgroup is not delegated to you; run `systemd-run --user --scope creel gateway restart`")
	case h.systemd && h.writable(own.top):
		return errors.New("systemd has not enabled that controller; run `systemd-run --scope -p Delegate=yes creel gateway restart`")
	case h.systemd:
		return fmt.Errorf("systemd has not enabled that controller for you; run `systemd-run --user --scope -p Delegate=yes creel gateway restart`, "+
			"after adding `Delegate=%s` to user@.service if that is not enough", strings.Join(lacking, " "))
	case h.writable(own.top):
		return fmt.Errorf("that controller is not enabled; run `echo +%s > %s/cgroup.subtree_control`", strings.Join(lacking, " +"), own.top)
	default:
		return fmt.Errorf("no cgroup with that controller is writable from %s up; in a container, set the limit on the container itself", own.dir)
	}
}

// delegated reports whether dir was handed to this user. A user's own systemd
// leaves all its cgroups in that user's name, and root owns the rest, so for
// those ownership says nothing; systemd marks a delegated unit instead.
func delegated(dir string) bool {
	if uid := os.Geteuid(); uid != 0 && !slices.Contains([]string{".slice", ".scope", ".service"}, filepath.Ext(dir)) {
		var stat unix.Stat_t
		return unix.Stat(filepath.Join(dir, "cgroup.subtree_control"), &stat) == nil && int(stat.Uid) == uid
	}
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(name string) bool {
		var value [1]byte
		_, err := unix.Getxattr(dir, name, value[:])
		return err == nil && value[0] == '1'
	})
}

// managed reports whether dir was delegated to another systemd, not to us.
func managed(dir string) bool { return exists(filepath.Join(dir, "init.scope")) }

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

// without returns the names that are not among others.
func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
