package guard

// event says that a name in a watched folder came or went, or, with no name,
// that a watched file changed.
type event struct {
	watch   int
	name    string
	isDir   bool
	removed bool // the name went
	ended   bool // the watch is gone
	lost    bool // the kernel's queue overflowed
}
