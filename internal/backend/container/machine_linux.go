package container

import (
	"net"

	"github.com/moby/sys/mountinfo"

	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/socket"
)

func bootID() string { return confine.BootID() }

// peerOf is zero if the process is out of this one's sight.
func peerOf(conn *net.UnixConn) confine.Mark {
	process, err := confine.OpenProcess(socket.PeerProcess(conn))
	if err != nil {
		return confine.Mark{}
	}
	defer process.Release()
	return process.Mark
}

// holdFromHere works for root, and for the user of a rootless engine.
func holdFromHere(guest confine.Mark, holds []confine.Hold) error {
	process, err := confine.Find(guest)
	if err != nil {
		return err
	}
	defer process.Release()
	return process.Hold(holds)
}

// outerPath returns where path lies on its own file system, or "" if that is a container's.
func outerPath(path string) string {
	mounts, _ := mountinfo.GetMounts(mountinfo.ParentsFilter(path)) // without them, nothing more is known
	holder := &mountinfo.Info{Root: "/"}
	for _, m := range mounts {
		if hostpath.Within(path, m.Mountpoint) && len(m.Mountpoint) >= len(holder.Mountpoint) {
			holder = m
		}
	}
	switch {
	case holder.Root != "/":
		return hostpath.Rebase(path, holder.Mountpoint, holder.Root)
	case holder.FSType == "overlay":
		return ""
	}
	return path
}
