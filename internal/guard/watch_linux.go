package guard

import (
	"encoding/binary"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// Folders report only names, so that writing to a file makes no event.
	folderEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR
	// A watch on the file itself also sees a write through another hard link.
	fileEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DONT_FOLLOW

	largestEvent = unix.SizeofInotifyEvent + unix.NAME_MAX + 1
	// maxReads keeps a process that never stops making events from holding up
	// a call. It is enough for a full queue of the default size, four times over.
	maxReads = 1024
)

type watcher struct {
	fd     int
	file   *os.File
	buffer [16 << 10]byte
}

// newWatcher returns nil if the user has no inotify instance left.
func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, file: os.NewFile(uintptr(fd), "inotify")}
}

// watchFolder goes by descriptor, since the path may lead elsewhere by now.
func (w *watcher) watchFolder(fd int) (int, error) {
	return unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(fd), folderEvents|unix.IN_MASK_ADD)
}

func (w *watcher) watchFile(path string) (int, error) {
	return unix.InotifyAddWatch(w.fd, path, fileEvents|unix.IN_MASK_ADD)
}

func (w *watcher) unwatch(watch int) {
	_, _ = unix.InotifyRmWatch(w.fd, uint32(watch)) // fails if the folder is already gone
}

// drain hands over the queued events without blocking.
func (w *watcher) drain(handle func(event)) {
	for range maxReads {
		n, _ := unix.Read(w.fd, w.buffer[:])
		for rest := w.buffer[:max(n, 0)]; len(rest) > 0; {
			mask := binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			handle(event{
				watch:   int(int32(binary.NativeEndian.Uint32(rest))),
				name:    unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]),
				isDir:   mask&unix.IN_ISDIR != 0,
				removed: mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0,
				ended:   mask&unix.IN_IGNORED != 0,
				lost:    mask&unix.IN_Q_OVERFLOW != 0,
			})
			rest = rest[end:]
		}
		if n <= len(w.buffer)-largestEvent {
			return
		}
	}
	handle(event{lost: true})
}

// wait calls ready whenever events may be queued, until close.
func (w *watcher) wait(ready func()) {
	if conn, err := w.file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { ready(); return false }) // returns only when closed
	}
}

func (w *watcher) close() { w.file.Close() }
