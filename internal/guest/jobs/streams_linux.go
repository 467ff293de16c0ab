package jobs

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/wire"
)

// streams are the two ends of a job's input and output.
type streams struct {
	child   [3]uintptr
	opened  []int      // the descriptors among child, once each
	input   *os.File   // nil if there is none; the terminal, if there is one
	outputs []*os.File // stdout, and stderr if it is kept apart
}

func openStreams(start wire.Start) (*streams, error) {
	s := new(streams)
	var err error
	if start.Terminal != nil {
		err = s.openTerminal(*start.Terminal)
	} else {
		err = s.openPipes(start)
	}
	if err != nil {
		s.closeChildEnds()
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *streams) openPipes(start wire.Start) (err error) {
	if start.Stdin {
		s.input, err = s.pipe(0)
	} else {
		// Not an empty pipe: ripgrep and its like would search that, not the folder.
		var null int
		if null, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			s.give(null, 0)
		}
	}
	// One pipe for both streams keeps a log in the order that it was written.
	groups := [][]int{{1, 2}}
	if start.Attached {
		groups = [][]int{{1}, {2}}
	}
	for _, numbers := range groups {
		if err != nil {
			break
		}
		var output *os.File
		if output, err = s.pipe(numbers...); err == nil {
			s.outputs = append(s.outputs, output)
		}
	}
	return err
}

// pipe gives the child one end, as the numbered descriptors, and returns the other.
func (s *streams) pipe(numbers ...int) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	ours, theirs := ends[0], ends[1]
	if slices.Contains(numbers, 0) {
		ours, theirs = theirs, ours
	}
	s.give(theirs, numbers...)
	_, err := unix.FcntlInt(uintptr(ours), unix.F_SETFL, unix.O_NONBLOCK)
	return os.NewFile(uintptr(ours), "pipe"), err
}

// openTerminal gets the child's end from the master itself, not by a path that
// another process in the sandbox could race for. The master stays non-blocking,
// so that an idle terminal holds no thread.
func (s *streams) openTerminal(size wire.WindowSize) error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: "/dev/ptmx", Err: err}
	}
	s.input = os.NewFile(uintptr(master), "terminal")
	s.outputs = []*os.File{s.input}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return errno
	}
	s.give(int(peer), 0, 1, 2)
	return s.resize(size)
}

func (s *streams) give(fd int, numbers ...int) {
	s.opened = append(s.opened, fd)
	for _, number := range numbers {
		s.child[number] = uintptr(fd)
	}
}

func (s *streams) resize(size wire.WindowSize) error {
	return control(s.input, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

func (s *streams) closeChildEnds() {
	for _, fd := range s.opened {
		unix.Close(fd)
	}
}

func (s *streams) close() {
	for _, file := range append(s.outputs, s.input) {
		file.Close()
	}
}

func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// maxPipeBytes is the most that a pipe holds, unless root enlarges it.
const maxPipeBytes = 1 << 20

// pump copies output to sink until nobody can write to it any more. It calls
// caughtUp at that point or, after interrupt, as soon as it has copied what was
// waiting: a child left in the background must neither delay the job's result
// nor die of a broken pipe.
func pump(output *os.File, sink io.Writer, caughtUp func()) {
	defer output.Close()
	caughtUp = sync.OnceFunc(caughtUp)
	defer caughtUp()
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	for {
		n, err := output.Read(buffer[:])
		if n > 0 {
			_, _ = sink.Write(buffer[:n]) // with the reader gone, output is dropped
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = control(output, func(fd int) error {
				for copied := 0; copied < maxPipeBytes; copied += n {
					if n, _ = unix.Read(fd, buffer[:]); n <= 0 {
						break
					}
					_, _ = sink.Write(buffer[:n])
				}
				return output.SetReadDeadline(time.Time{})
			})
			caughtUp()
		}
		if err != nil {
			return
		}
	}
}

func (s *streams) interrupt() {
	for _, output := range s.outputs {
		_ = output.SetReadDeadline(time.Unix(1, 0)) // fails if the pump has finished
	}
}
