package confine

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// openTree returns a copy of a host's tree that is mounted nowhere yet.
func openTree(m Mount, id Identity) (int, error) {
	// The path was checked with its links resolved; a link in it now is a swap.
	source, err := unix.Openat2(unix.AT_FDCWD, m.Source, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return -1, fmt.Errorf("opening %s: %w", m.Source, err)
	}
	defer unix.Close(source)
	attributes := uint64(unix.MOUNT_ATTR_NOSUID)
	if !strings.HasPrefix(m.Source, "/dev/") {
		attributes |= unix.MOUNT_ATTR_NODEV
	}
	if m.ReadOnly && !m.Private {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	tree, err := cloneTree(source, attributes)
	if err != nil {
		return -1, fmt.Errorf("copying the mount of %s: %w", m.Source, err)
	}
	// Unmapped, a read-only tree merely shows less.
	if err := own(tree, m, id); err != nil && (!m.ReadOnly || m.Private) {
		unix.Close(tree)
		return -1, fmt.Errorf("mapping the owner of %s: %w", m.Source, err)
	}
	return tree, nil
}

// cloneTree makes the copy private, or what is mounted in it would appear in the
// original too.
func cloneTree(source int, attributes uint64) (int, error) {
	tree, err := unix.OpenTree(source, "", cloneFlags)
	if err != nil {
		return -1, err
	}
	err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes, Propagation: unix.MS_PRIVATE})
	if err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

const (
	cloneFlags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	moveFlags  = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
)

func own(tree int, m Mount, id Identity) error {
	if !m.Owned || !id.leavesRoot() {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Fstat(tree, &stat); err != nil || int(stat.Uid) == id.HostUID && int(stat.Gid) == id.HostGID {
		return err
	}
	namespace, err := idmap{int(stat.Uid), int(stat.Gid), id.HostUID, id.HostGID}.namespace()
	if err != nil {
		return err
	}
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
		&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace.Fd())})
}

// leavesRoot reports whether root hands the sandbox to another host user, who
// cannot reach the sources of its mounts, so that root has to open them.
func (id Identity) leavesRoot() bool { return id.ForRoot && id.HostUID != 0 }

// newFilesystem returns a fresh file system that is mounted nowhere yet. Options
// are those of mount(8).
func newFilesystem(kind string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("making a %s: %w", kind, err)
	}
	defer unix.Close(context)
	attributes |= unix.MOUNT_ATTR_NOSUID
	for _, option := range options {
		switch key, value, hasValue := strings.Cut(option, "="); {
		case hasValue:
			err = unix.FsconfigSetString(context, key, value)
		case key == "noexec":
			attributes |= unix.MOUNT_ATTR_NOEXEC
		case key != "exec" && key != "nosuid" && key != "nodev":
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, fmt.Errorf("%s option %q: %w", kind, option, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, fmt.Errorf("making a %s: %w", kind, err)
	}
	tree, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
	if err != nil {
		return -1, fmt.Errorf("mounting a %s: %w", kind, err)
	}
	return tree, nil
}
