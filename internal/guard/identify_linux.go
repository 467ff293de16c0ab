package guard

import "golang.org/x/sys/unix"

func identify(path string) identity {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return deviceIdentity(path)
	}
	return identity{stat.Ino, stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)}
}
