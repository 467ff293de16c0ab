package confine

import "golang.org/x/sys/unix"

// Tighten adds the native sandbox's Landlock and seccomp to a thread that an engine has
// confined already, and that must execute a program next. The engine's mounts say what may
// be written, so Landlock adds only its bars to the host's sockets and to signals.
func Tighten(sockets []string) error {
	var allowed []int
	for _, path := range append([]string{"/"}, sockets...) {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		allowed = append(allowed, fd)
	}
	if err := restrictPaths(nil, allowed); err != nil {
		return err
	}
	return restrictSyscalls(unix.Geteuid() == 0)
}
