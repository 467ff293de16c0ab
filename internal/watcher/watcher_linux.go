package watcher

import (
	"encoding/binary"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	nameEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR
	// A write through a mapping shows only when the file is closed.
	contentEvents = nameEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_EXCL_UNLINK
	// A watch on the file itself also sees a write through another hard link.
	fileEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DONT_FOLLOW

	largestEvent = unix.SizeofInotifyEvent + unix.NAME_MAX + 1
	// maxReads keeps a process that never stops making events from holding up
	// a call. It is enough for a full queue of the default size, four times over.
	maxReads = 1024
)

// Watcher is one queue of events.
type Watcher struct {
	fd     int
	file   *os.File
	buffer [16 << 10]byte
}

// New returns nil if the user has no inotify instance left.
func New() *Watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &Watcher{fd: fd, file: os.NewFile(uintptr(fd), "inotify")}
}

// Sees reports whether every change to the file system of fd passes through this kernel.
func Sees(fd int) bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(fd, &stat) != nil {
		return false
	}
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC:
		return false
	}
	return true
}

// Folder goes by descriptor, since the path may lead elsewhere by now.
func (w *Watcher) Folder(fd int, detail Detail) (int, error) {
	events := [...]uint32{Names: nameEvents, Contents: contentEvents}[detail]
	return unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(fd), events|unix.IN_MASK_ADD)
}

// File watches the file at path, by whichever of its names it is written.
func (w *Watcher) File(path string) (int, error) {
	return unix.InotifyAddWatch(w.fd, path, fileEvents|unix.IN_MASK_ADD)
}

// Remove ends a watch.
func (w *Watcher) Remove(watch int) {
	_, _ = unix.InotifyRmWatch(w.fd, uint32(watch)) // fails if the folder is already gone
}

// Drain hands over the queued events without blocking.
func (w *Watcher) Drain(handle func(Event)) {
	for range maxReads {
		n, _ := unix.Read(w.fd, w.buffer[:])
		for rest := w.buffer[:max(n, 0)]; len(rest) > 0; {
			mask := binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			handle(Event{
				Watch:   int(int32(binary.NativeEndian.Uint32(rest))),
				Name:    unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]),
				IsDir:   mask&unix.IN_ISDIR != 0,
				Added:   mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0,
				Removed: mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0,
				Ended:   mask&unix.IN_IGNORED != 0,
				Lost:    mask&unix.IN_Q_OVERFLOW != 0,
			})
			rest = rest[end:]
		}
		if n <= len(w.buffer)-largestEvent {
			return
		}
	}
	handle(Event{Lost: true})
}

// Wait calls ready whenever events may be queued, until Close.
func (w *Watcher) Wait(ready func()) {
	if conn, err := w.file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { ready(); return false }) // returns only when closed
	}
}

// Close ends all watches.
func (w *Watcher) Close() { w.file.Close() }
