package hostpath

import "time"

// SettleTime is longer than the coarsest timestamp tick in use, FAT's 2 s. A file
// that is younger could change again and look the same.
const SettleTime = 3 * time.Second

// Settled reports whether a file whose time was changed, as seen at now, cannot change again
// without that time showing it.
func Settled(changed, now time.Time) bool {
	tick := SettleTime
	if changed.Nanosecond() != 0 {
		tick = 20 * time.Millisecond
	}
	return now.Sub(changed).Abs() > tick
}
