package tree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// What changes with no call to carry it is sent once the tree is quiet.
const (
	quietPause = 100 * time.Millisecond
	// longestHold keeps a writer that never pauses from holding back everything.
	longestHold = time.Second
	// deletionPause is long, so that a folder which is being emptied is seen to have been.
	deletionPause = 2 * time.Second
)

// How many files a folder must have lost to count as emptied. A command may delete the only one.
const (
	anyFile      = 1
	severalFiles = 2
)

// ErrVanished says that a folder of the copy has been deleted or replaced.
var ErrVanished = errors.New("the sandbox's copy of the workspace is gone")

// Copy is the far side of a Mirror.
type Copy struct {
	side
	// forced are the paths that the host wants whole, whatever is known of them.
	forced map[string]bool
	// emptiedAt is the last batch that told of an emptied folder, and refilledFor the last that the host has answered.
	emptiedAt, refilledFor uint32

	timer                *time.Timer
	firstStir, lastEvent time.Time
}

// OpenCopy returns a Copy, whose Serve must be called.
func OpenCopy(options Options) (*Copy, error) {
	c := &Copy{forced: map[string]bool{}}
	if err := c.open(options); err != nil {
		return nil, err
	}
	c.watchesStaying = true
	return c, nil
}

// Serve answers the Mirror at the other end of stream until that ends, and then closes the
// Copy. boot names this run of the kernel.
func (c *Copy) Serve(stream io.ReadWriteCloser, boot string) {
	defer c.Close()
	c.connect(stream)
	c.out.before = c.journal.flush
	err := c.greet(boot)
	if err == nil {
		c.listen(c.onEvents)
	}
	for err == nil {
		err = c.applyBatch()
	}
	c.end(err)
}

// End makes Serve return.
func (c *Copy) End() { c.end(errClosed) }

// greet lists all that is here, unless the host's record is the same as this side's.
func (c *Copy) greet(boot string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.journal.boot != boot {
		// After a loss of power, a file can look untouched and have lost its content.
		for path, r := range c.known.all() {
			r.stamp = stamp{}
			c.agree(path, r)
		}
		c.journal.setBoot(boot)
	}
	c.catchUp()
	c.onEvents() // without a watcher, this begins the scans
	c.in.require(c.in.byte() == messageHello)
	hostsBoot, summary := c.in.text(), c.in.digest()
	if c.out.message(messageHello, boot); hostsBoot == boot && summary == c.summary() {
		c.out.number(0)
		return cmp.Or(c.in.err, c.out.flush())
	}
	c.out.number(1)
	for _, change := range c.take(nil) {
		if now, err := c.look(change.path); err != nil {
			c.failed(change.path, err)
		} else if now.kind != special {
			c.agree(change.path, now.record)
		}
	}
	for path, r := range c.mirrored() {
		c.out.message(messageListed, path)
		c.out.entry(r.entry)
	}
	c.out.message(messageEnd)
	return cmp.Or(c.in.err, c.out.flush())
}

func (c *Copy) applyBatch() error {
	c.in.require(c.in.byte() == messageBegin)
	refilledFor, asked := uint32(c.in.count(1<<32-1)), c.in.count(1) == 1
	if c.in.err != nil {
		return c.in.err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// First, or what the host sends would pass for a file that has survived.
	if err := c.reportIfEmptied(); err != nil {
		return err
	}
	rejected := map[string]string{}
	buffer := make([]byte, blockBytes)
	for message := c.in.byte(); message != messageEnd && c.in.err == nil; message = c.in.byte() {
		if message == messageResend {
			c.forced[c.readPath()] = true
			continue
		}
		c.in.require(message == messageChange)
		a := c.readArrival()
		if err := c.apply(a, buffer); errors.Is(err, errChanged) || errors.Is(err, errStale) || isBlocked(err) {
			rejected[a.path], c.forced[a.path] = "", true
		} else if err != nil {
			rejected[a.path] = cause(err)
		}
	}
	if c.in.err != nil {
		return c.in.err
	}
	for path, reason := range rejected {
		c.out.message(messageReject, path, reason)
	}
	c.out.message(messageAck)
	if asked || len(rejected) > 0 {
		c.gather()
		c.write(severalFiles, nil)
	}
	c.applied, c.refilledFor = c.applied+1, max(c.refilledFor, refilledFor)
	c.stirred.Broadcast()
	return c.finishBatch()
}

// apply makes a change if what it replaces is the version that the host has seen.
func (c *Copy) apply(a *arrival, buffer []byte) error {
	if c.in.err != nil {
		return nil
	}
	defer a.release()
	a.spot, a.err = c.openSpot(a.path, a.kind != absent)
	if c.readContent(a, buffer); c.in.err != nil || a.void {
		return nil
	}
	var now sight
	var err error
	if a.spot != nil {
		now, err = c.lookIn(a.spot.dir, a.path)
	}
	switch {
	case err != nil:
		return err
	case now.entry == a.entry && (a.spot != nil || isMissing(a.err)):
		a.record = now.record
	case now.kind == special:
		return errSpecial
	case now.entry != a.from && now.kind != absent && (now.kind != directory || a.kind != directory):
		return errChanged
	case a.err != nil:
		return a.err
	default:
		// A folder stays for what is in it, and crosses again if that does.
		if err := a.put(now); errors.Is(err, errNotEmpty) && a.kind != absent {
			c.mark(a.path, true)
			return err
		} else if err != nil && !errors.Is(err, errNotEmpty) {
			return err
		}
	}
	if c.agree(a.path, a.record); a.kind == directory || decides(a.path) != "" {
		c.touch(a.path)
	}
	delete(c.differing, a.path)
	return nil
}

// emptied returns the folders in which every file that the host knows of has been deleted, and not
// just moved. With fewer than least of them, that is an ordinary deletion.
func (c *Copy) emptied(least int) (names []string) {
	deleted := map[*folder]int{}
	for path, now := range c.differing {
		if !now.holdsContent() && c.known.get(path).holdsContent() {
			deleted[c.folderOf(path)]++
		}
	}
	for f, count := range deleted {
		if !f.OneWay && count >= least && count == c.known.files[f.Name] && !c.anyMoved(f) {
			names = append(names, f.Name)
		}
	}
	return names
}

func (c *Copy) anyMoved(f *folder) bool {
	gone := map[digest]bool{}
	for path := range c.differing {
		if known := c.known.get(path); c.folderOf(path) == f && known.holdsContent() {
			gone[known.hash] = true
		}
	}
	for path, now := range c.differing {
		if c.folderOf(path) == f && now.holdsContent() && now.seen.size > 0 {
			if now, _ := c.look(path); gone[now.hash] { // one that cannot be read has not been seen to move
				return true
			}
		}
	}
	return false
}

// reportIfEmptied is for when no call has done it, so that even one file counts.
func (c *Copy) reportIfEmptied() error {
	for _, f := range c.folders {
		var pinned, there unix.Stat_t
		if unix.Fstat(f.root, &pinned) != nil || unix.Lstat(f.Path, &there) != nil || pinned.Dev != there.Dev || pinned.Ino != there.Ino {
			c.cut()
			c.ended = cmp.Or(c.ended, ErrVanished)
			c.stirred.Broadcast()
			return ErrVanished
		}
	}
	if c.gather(); len(c.emptied(anyFile)) == 0 {
		return nil
	}
	c.write(anyFile, nil)
	return c.finishBatch()
}

// write adds what differs to the batch, but for the changes that wait.
func (c *Copy) write(least int, wait func(change) bool) {
	for _, name := range c.emptied(least) {
		c.out.message(messageEmptied, name)
		c.emptiedAt = c.sent + 1
	}
	for path := range c.forced {
		now, err := c.look(path)
		if err == nil && now.kind == special {
			err = errSpecial
		}
		if c.differing[path] = now; err != nil {
			c.failed(path, err)
			delete(c.forced, path)
		}
	}
	for _, change := range c.take(wait) {
		if c.forced[change.path] {
			change.from = record{}
		}
		if err := c.send(change, c.buffer[:], func(r record) { c.agree(change.path, r) }); err != nil {
			if c.failed(change.path, err); errors.Is(err, errChanged) {
				continue
			}
		}
		delete(c.forced, change.path)
	}
	for t, items := range c.report.items {
		for path, detail := range items {
			c.out.message(messageNotice, path[:min(len(path), maxPathBytes)], detail)
			c.out.number(uint64(t))
		}
		c.report.items[t] = nil
	}
}

func (c *Copy) finishBatch() error {
	c.out.message(messageEnd)
	c.sent++
	return cmp.Or(c.out.flush(), c.journal.tidy(c.known))
}

// flush sends a batch if there is anything to put in it.
func (c *Copy) flush(wait func(change) bool) error {
	if len(c.differing) == 0 && c.report.empty() && len(c.forced) == 0 {
		return nil
	}
	c.write(severalFiles, wait)
	return c.finishBatch()
}

// Await implements wire.Barrier. It also holds a call back from an emptied folder until that is filled.
func (c *Copy) Await(ctx context.Context, count uint32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.waitLocked(ctx, func() bool { return c.applied >= count })
	if err == nil {
		err = c.reportIfEmptied()
	}
	if err == nil {
		err = c.waitLocked(ctx, func() bool { return c.refilledFor >= c.emptiedAt })
	}
	return err
}

// Mark implements wire.Barrier.
func (c *Copy) Mark(context.Context) (uint32, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended != nil {
		return 0, c.ended
	}
	c.gather()
	err := c.flush(nil)
	return c.sent, err
}

func (c *Copy) onEvents() {
	if c.lastEvent = time.Now(); c.firstStir.IsZero() {
		c.firstStir = c.lastEvent
		c.lookAgainIn(quietPause)
	}
}

func (c *Copy) lookAgainIn(pause time.Duration) {
	if c.timer != nil {
		c.timer.Stop()
	}
	c.timer = time.AfterFunc(pause, func() {
		if err := c.flushIfQuiet(); err != nil {
			c.end(err)
		}
	})
}

// flushIfQuiet sends what a process in the background has changed.
func (c *Copy) flushIfQuiet() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	quiet := time.Since(c.lastEvent)
	if c.ended != nil {
		return nil
	} else if quiet < quietPause && time.Since(c.firstStir) < longestHold {
		c.lookAgainIn(quietPause - quiet)
		return nil
	}
	began := time.Now()
	c.gather()
	c.firstStir = time.Time{}
	switch {
	case len(c.emptied(severalFiles)) > 0:
		return c.reportIfEmptied()
	case len(c.emptied(anyFile)) > 0: // the next mark or call will tell whether a command did it
		return nil
	}
	err := c.flush(func(change change) bool {
		return quiet < deletionPause && (change.now.kind == absent || change.from.kind == directory && change.now.kind != directory)
	})
	if len(c.differing) > 0 || c.blind {
		c.lookAgainIn(max(deletionPause, 20*time.Since(began)))
	}
	return err
}
