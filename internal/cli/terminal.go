package cli

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/creel/creel"
)

// isInteractive reports whether a person is at all three streams, so that nothing
// is lost by joining the command's two outputs in a terminal.
func isInteractive() bool { return isForeground() && term.IsTerminal(1) && term.IsTerminal(2) }

func isForeground() bool { return isForegroundOf(0) }

// isForegroundOf reports whether fd is this process's terminal, and its turn to read.
func isForegroundOf(fd int) bool {
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(0) // cannot fail for this process
	return err == nil && foreground == group
}

func windowSize() creel.WindowSize {
	for _, fd := range []int{1, 0, 2} {
		if columns, rows, err := term.GetSize(fd); err == nil && rows > 0 {
			return creel.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
		}
	}
	return creel.WindowSize{Rows: 24, Columns: 80}
}

// makeRaw leaves echo, line editing and Ctrl-C to the sandbox's terminal.
func makeRaw() (restore func()) {
	state, err := term.MakeRaw(0)
	if err != nil {
		return func() {} // input is no terminal
	}
	return func() { _ = term.Restore(0, state) }
}

// dropTyped discards what has been typed and not read. No read can do that for a line
// that has no Enter yet.
func dropTyped(terminal *os.File) {
	if raw, err := terminal.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = flushInput(int(fd)) }) // it may have hung up
	}
}

func isNullDevice(file *os.File) bool {
	info, err := file.Stat()
	null, _ := os.Stat(os.DevNull)
	return err != nil || os.SameFile(info, null)
}
