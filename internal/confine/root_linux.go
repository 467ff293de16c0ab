package confine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/hostpath"
)

// stagingDir holds the originals of masks, generated files and scratch folders.
const stagingDir = "/.creel"

// noMountPoint is how a failure reads, here and to explainRefusal, when a target is not there.
const noMountPoint = "lies in a folder of the host and cannot be made a mount point"

// rootBuilder assembles a sandbox's root while the host's is still in reach.
type rootBuilder struct {
	spec *Spec
	id   Identity
	root int
	// placed lists what is mounted so far; the last entry above a path holds it.
	placed  []placement
	scratch int
	staged  int
	// writable are the roots of the mounts that the sandbox may change.
	writable []int
	sealed   []int // mounts that turn read-only once set-up is done
}

type placement struct {
	Mount
	tree  int
	alias bool
}

// buildRoot mounts everything in spec, whose Bind mounts are open in trees, and
// makes it the root. It returns the writable mounts.
func buildRoot(spec *Spec, id Identity, trees []int) ([]int, error) {
	b := &rootBuilder{spec: spec, id: id}
	if err := b.begin(); err != nil {
		return nil, err
	}
	for _, p := range inMountOrder(spec.Mounts, trees) {
		if err := b.place(p); err != nil {
			return nil, fmt.Errorf("mounting %s: %w", p.Target, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Files)) {
		if err := b.addFile(name, spec.Files[name]); err != nil {
			return nil, fmt.Errorf("making %s: %w", name, err)
		}
	}
	for _, link := range spec.Links {
		if err := b.addLink(link); err != nil {
			return nil, fmt.Errorf("linking %s: %w", link.Path, err)
		}
	}
	return b.writable, b.enter()
}

func (b *rootBuilder) begin() (err error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if b.root, err = newFilesystem("tmpfs", unix.MOUNT_ATTR_NODEV, "mode=755"); err != nil {
		return err
	}
	if err := unix.MoveMount(b.root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mounting the root: %w", err)
	}
	b.placed = []placement{{Mount: Mount{Target: "/", Private: true}}}
	b.sealed = []int{b.root}
	size := strconv.FormatInt(b.spec.ScratchBytes, 10)
	if b.scratch, err = b.addFilesystem(stagingDir+"/scratch", "tmpfs", unix.MOUNT_ATTR_NODEV, "mode=755", "size="+size); err != nil {
		return err
	}
	terminals, err := b.addFilesystem("/dev/pts", "devpts", unix.MOUNT_ATTR_NOEXEC, "ptmxmode=0666", "mode=0620", "max=512")
	if err != nil {
		return err
	}
	proc, err := b.addFilesystem("/proc", "proc", unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC)
	b.writable = append(b.writable, b.scratch, terminals)
	if b.id.HostUID == 0 {
		b.sealed = append(b.sealed, proc) // the host's root owns its kernel settings
	} else {
		b.writable = append(b.writable, proc)
	}
	return err
}

func (b *rootBuilder) addFilesystem(target, kind string, attributes int, options ...string) (int, error) {
	tree, err := newFilesystem(kind, attributes, options...)
	if err != nil {
		return -1, err
	}
	return tree, b.attach(tree, target)
}

// inMountOrder puts parents first, but a mount with aliases before all that are
// not its own parents, and a mask after the mount that it lies in.
func inMountOrder(mounts []Mount, trees []int) []placement {
	var order []placement
	for i, m := range mounts {
		order = append(order, placement{Mount: m, tree: trees[i]})
		for _, m.Target = range m.Aliases {
			order = append(order, placement{Mount: m, tree: trees[i], alias: true})
		}
	}
	rank := func(p placement) int {
		depth := strings.Count(p.Target, "/")
		holdsAliased := func(m Mount) bool { return len(m.Aliases) > 0 && hostpath.Within(m.Target, p.Target) }
		if !p.alias && slices.ContainsFunc(mounts, holdsAliased) {
			return depth - unix.PathMax
		}
		return depth
	}
	slices.SortStableFunc(order, func(a, b placement) int { return cmp.Compare(rank(a), rank(b)) })
	return order
}

func (b *rootBuilder) place(p placement) (err error) {
	switch {
	case p.alias:
		p.tree, err = unix.OpenTree(p.tree, "", cloneFlags) // a peer of the original
	case p.Kind == Mask:
		return b.mask(p.Target)
	case p.Kind == Scratch:
		p.Private = true
		p.tree, err = b.stage(b.scratch, unix.S_IFDIR|0o1777, nil, 0)
	case p.Kind == Tmpfs:
		p.Private = true
		p.tree, err = newFilesystem("tmpfs", unix.MOUNT_ATTR_NODEV, p.Options...)
	}
	if err == nil {
		err = b.attach(p.tree, p.Target)
	}
	if err == nil && len(p.Aliases) > 0 && !p.alias {
		err = unix.MountSetattr(p.tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_SHARED})
	}
	switch {
	case !p.ReadOnly, strings.HasPrefix(p.Source, "/dev/"): // devices take writes on any mount
		b.writable = append(b.writable, p.tree)
	case p.Private:
		b.sealed = append(b.sealed, p.tree)
	}
	b.placed = append(b.placed, p)
	return err
}

// stage makes a folder or file in dir, and returns a mount of it.
func (b *rootBuilder) stage(dir int, mode uint32, content []byte, attributes uint64) (int, error) {
	b.staged++
	name := strconv.Itoa(b.staged)
	if dir == b.root {
		name = stagingDir[1:] + "/" + name
	}
	if err := create(dir, name, mode, content); err != nil {
		return -1, err
	}
	source, err := openPath(dir, name)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	return cloneTree(source, attributes)
}

func create(dir int, name string, mode uint32, content []byte) error {
	if mode&unix.S_IFDIR != 0 {
		return unix.Mkdirat(dir, name, mode)
	}
	fd, err := unix.Openat(dir, name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if len(content) > 0 {
		_, err = unix.Write(fd, content)
	}
	return err
}

// mask covers what is at target, if anything is.
func (b *rootBuilder) mask(target string) error {
	point, err := openPath(b.root, target)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(point)
	mode := uint32(0o444)
	if fileType(point) == unix.S_IFDIR {
		mode = unix.S_IFDIR | 0o555
	}
	return b.cover(point, mode, nil)
}

func (b *rootBuilder) cover(point int, mode uint32, content []byte) error {
	tree, err := b.stage(b.root, mode, content, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", point, "", moveFlags)
}

func (b *rootBuilder) addFile(name string, content []byte) error {
	if point, err := openPath(b.root, name); err == nil {
		defer unix.Close(point)
		return b.cover(point, 0o444, content)
	}
	if !b.isPrivate(name) {
		return nil // the host has no such file to stand in for
	}
	dir, err := b.mountPoint(path.Dir(name), unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return create(dir, path.Base(name), 0o444, content)
}

func (b *rootBuilder) addLink(link Link) error {
	if !b.isPrivate(link.Path) {
		return nil // the host's own is there
	}
	dir, err := b.mountPoint(path.Dir(link.Path), unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	name := path.Base(link.Path)
	if old, err := openPath(dir, name); err == nil {
		if fileType(old) == unix.S_IFLNK {
			_ = unix.Unlinkat(dir, name, 0)
		}
		_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) // an earlier mount point
		unix.Close(old)
	}
	if err := unix.Symlinkat(link.Target, dir, name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil // the sandbox has put something of its own there
}

func (b *rootBuilder) attach(tree int, target string) error {
	kind := uint32(unix.S_IFREG)
	if fileType(tree) == unix.S_IFDIR {
		kind = unix.S_IFDIR
	}
	point, err := b.mountPoint(target, kind)
	if err != nil {
		return err
	}
	defer unix.Close(point)
	return unix.MoveMount(tree, "", point, "", moveFlags)
}

// mountPoint opens target, making it if it lies in a private mount. It follows no
// link, since an earlier sandbox may have left one in the private home.
func (b *rootBuilder) mountPoint(target string, kind uint32) (int, error) {
	point, err := openPath(b.root, target)
	if err == nil {
		if found := fileType(point); found != unix.S_IFLNK && (found == unix.S_IFDIR) == (kind == unix.S_IFDIR) {
			return point, nil
		}
		unix.Close(point)
		err = unix.EEXIST
	}
	if !b.isPrivate(target) {
		return -1, fmt.Errorf("%s %s: %w", target, noMountPoint, err)
	}
	dir, err := b.mountPoint(path.Dir(target), unix.S_IFDIR)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	if mode := permissions(dir); mode&0o700 != 0o700 {
		_ = unix.Fchmodat(dir, ".", mode|0o700, 0) // if it fails, so does what follows
	}
	name := path.Base(target)
	if err = create(dir, name, kind|0o755, nil); errors.Is(err, unix.EEXIST) {
		if err = unix.Renameat(dir, name, dir, name+".moved"); err == nil {
			err = create(dir, name, kind|0o755, nil)
		}
	}
	if err != nil {
		return -1, err
	}
	return openPath(dir, name)
}

func (b *rootBuilder) isPrivate(target string) bool {
	for _, p := range slices.Backward(b.placed) {
		if strings.HasPrefix(target, strings.TrimSuffix(p.Target, "/")+"/") {
			return p.Private
		}
	}
	return false
}

// enter swaps the roots and lets go of the host's.
func (b *rootBuilder) enter() error {
	for _, tree := range b.sealed {
		if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("making the root read-only: %w", err)
		}
	}
	if err := unix.Fchdir(b.root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return os.NewSyscallError("unmounting the host's root", unix.Unmount(".", unix.MNT_DETACH))
}

// openPath opens a path beneath dir. If its last part is a link, it opens the link.
func openPath(dir int, name string) (int, error) {
	return unix.Openat2(dir, name, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS,
	})
}

func fileType(fd int) uint32    { return fileMode(fd) & unix.S_IFMT }
func permissions(fd int) uint32 { return fileMode(fd) &^ unix.S_IFMT }

func fileMode(fd int) uint32 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // cannot fail on an open descriptor
	return stat.Mode
}
