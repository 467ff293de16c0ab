package confine

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// ordinaryID is the sandbox's user where root started it. As 0 without
	// capabilities, tar and its like would try what only root can do, and fail.
	ordinaryID = 1000
	// unassignedID lies above the ranges of accounts and of containers.
	unassignedID = 2_000_000_000
	nobodyID     = 65534

	// idleName is the argv[0] of a process that only holds a user namespace.
	idleName = "creel-idmap"
)

// ChooseIdentity picks the user of a sandbox that must be able to write the given
// folders, the workspace first. With none, it guesses the most likely.
//
// Root's sandbox would otherwise read root-only files, write /proc/sys and ignore
// RLIMIT_NPROC, so it gets an unprivileged host id, and root's files through
// idmapped mounts. Where a file system cannot do those, it has to stay root.
func ChooseIdentity(owned []string) Identity {
	uid, gid := os.Geteuid(), os.Getegid()
	if uid != 0 {
		return Identity{UID: uid, GID: gid, HostUID: uid, HostGID: gid}
	}
	asRoot := Identity{UID: ordinaryID, GID: ordinaryID, ForRoot: true, HostGID: gid}
	id := asRoot
	id.HostUID, id.HostGID = unprivilegedID(), unprivilegedID()
	var workspace unix.Stat_t
	if len(owned) > 0 && unix.Stat(owned[0], &workspace) == nil && workspace.Uid != 0 && workspace.Gid != 0 {
		id.HostUID, id.HostGID = int(workspace.Uid), int(workspace.Gid)
	}
	if id.HostUID == 0 {
		return asRoot
	}
	for _, path := range owned {
		if !canOwn(path, id) {
			return asRoot
		}
	}
	return id
}

// idmappable remembers the devices that took an idmapped mount, since closing a
// trial mount waits for an RCU grace period.
var idmappable sync.Map

func canOwn(path string, id Identity) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return true // Start will say what is wrong with it
	}
	if _, known := idmappable.Load(stat.Dev); known {
		return true
	}
	tree, err := openTree(Mount{Source: path, Owned: true}, id)
	if err != nil {
		return false
	}
	if int(stat.Uid) != id.HostUID {
		idmappable.Store(stat.Dev, true)
	}
	go unix.Close(tree)
	return true
}

// unprivilegedID is 0 if this user namespace has no other id to give.
var unprivilegedID = sync.OnceValue(func() int {
	for _, id := range []int{unassignedID, nobodyID} {
		if mapped("/proc/self/uid_map", id) && mapped("/proc/self/gid_map", id) {
			return id
		}
	}
	return 0
})

func mapped(mapFile string, id int) bool {
	text, _ := os.ReadFile(mapFile)
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil && first <= id && id < first+count {
			return true
		}
	}
	return false
}

type idmap struct{ fromUID, fromGID, toUID, toGID int }

var idmaps struct {
	sync.Mutex
	namespaces map[idmap]*os.File
}

// namespace returns a user namespace that shows files of one owner as another's.
func (m idmap) namespace() (*os.File, error) {
	idmaps.Lock()
	defer idmaps.Unlock()
	if file := idmaps.namespaces[m]; file != nil {
		return file, nil
	}
	pid, err := syscall.ForkExec("/proc/self/exe", []string{idleName}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: m.fromUID, HostID: m.toUID, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: m.fromGID, HostID: m.toGID, Size: 1}},
		Pdeathsig:   unix.SIGKILL,
	}})
	if err != nil {
		return nil, err
	}
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", pid))
	_ = unix.Kill(pid, unix.SIGKILL)
	go func() { _, _ = unix.Wait4(pid, nil, 0, nil) }()
	if err != nil {
		return nil, err
	}
	if idmaps.namespaces == nil {
		idmaps.namespaces = map[idmap]*os.File{}
	}
	idmaps.namespaces[m] = file
	return file, nil
}
