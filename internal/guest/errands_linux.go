package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/cgroup"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/wire"
)

func survey(_ context.Context, paths wire.Strings, _ *wire.Exchange) (wire.Surveyed, error) {
	seen := wire.Surveyed{
		Version: wire.Version, Boot: confine.BootID(), Landlock: confine.LandlockVersion(), Files: make([]wire.Sighting, len(paths)),
		MemoryKills: cgroup.OOMKills([]string{"/sys/fs/cgroup", "/sys/fs/cgroup/memory"}),
	}
	for i, path := range paths {
		var stat unix.Statx_t
		_ = unix.Statx(unix.AT_FDCWD, path, 0, 0, &stat) // without it, the mask is empty
		if info, err := os.Stat(path); err == nil {
			mounted := (stat.Attributes|^stat.Attributes_mask)&unix.STATX_ATTR_MOUNT_ROOT != 0
			seen.Files[i] = wire.Sighting{Identity: hostpath.IdentityOf(info), Modified: info.ModTime().Unix(), Mounted: mounted}
		}
	}
	return seen, nil
}

func hold(path string) error {
	var holds []confine.Hold
	if err := readJSON(path, &holds); err != nil {
		return err
	}
	first, err := confine.OpenProcess(1)
	if err != nil {
		return err
	}
	return first.Hold(holds)
}

func chown(args []string) error {
	var uid, gid int
	if _, err := fmt.Sscanf(strings.Join(args, " "), "%d:%d", &uid, &gid); err != nil {
		return err
	}
	var failures error
	for _, dir := range args[1:] {
		failures = errors.Join(failures, hostpath.ChownBeneath(dir, uid, gid))
	}
	return failures
}

func printAccounts() error {
	// An image need have neither.
	users, _ := os.ReadFile("/etc/passwd")
	groups, _ := os.ReadFile("/etc/group")
	_, err := fmt.Printf("%s\x00%s", users, groups)
	return err
}

// nest makes the namespaces that bubblewrap needs.
func nest() error {
	child := exec.Command("/proc/self/exe")
	child.Args = []string{wire.GuestName, wire.DoAccounts}
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
	}
	return child.Run()
}
