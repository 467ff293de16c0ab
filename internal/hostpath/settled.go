package hostpath

import "time"

// Settled reports whether a file whose time was changed, as seen at now, cannot change again
// without that time showing it.
func Settled(changed, now time.Time) bool {
	// FAT counts in steps of 2 s, and others in whole seconds.
	tick := 3 * time.Second
	if changed.Nanosecond() != 0 {
		tick = 20 * time.Millisecond
	}
	return now.Sub(changed).Abs() > tick
}
