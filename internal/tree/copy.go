package tree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"time"
)

// What changes with no call to carry it is sent once the tree is quiet.
const (
	quietPause = 100 * time.Millisecond
	// longestHold keeps a writer that never pauses from holding back everything.
	longestHold = time.Second
	// deletionPause is long, so that a folder which is being emptied is seen to have been.
	deletionPause = 2 * time.Second
)

// ErrVanished says that a folder of the copy has been deleted or replaced.
var ErrVanished = errors.New("the sandbox's copy of the workspace is gone")

// Copy is the far side of a Mirror.
type Copy struct {
	side
	// forced are the paths that the host wants whole, whatever is known of them.
	forced map[string]bool
	unused bool
	// block is for what arrives, beside the buffer for what is here.
	block [blockBytes]byte
	// emptiedAt is the last batch that told of an emptied folder, and refilledFor the last that the host has answered.
	emptiedAt, refilledFor uint32
	// pointedAt is the last batch with a file that needs git's objects.
	pointedAt uint32

	timer                *time.Timer
	firstStir, lastEvent time.Time
}

// OpenCopy returns a Copy, whose Serve must be called.
func OpenCopy(options Options) (*Copy, error) {
	c := &Copy{forced: map[string]bool{}}
	if err := c.open(options); err != nil {
		return nil, err
	}
	c.isCopy, c.watchesStaying, c.unused = true, true, options.Unused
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
	seen, refilledFor, asked := uint32(c.in.count(math.MaxUint32)), uint32(c.in.count(math.MaxUint32)), c.in.count(1) == 1
	if c.in.err != nil {
		return c.in.err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// First, or what the host sends would pass for a file that has survived.
	if err := c.reportIfEmptied(); err != nil {
		return err
	}
	isFirst := c.unused && c.known.count == 0
	c.unused = false
	rejected := c.applyChanges(seen)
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
	c.acceptReplaced()
	if c.stirred.Broadcast(); c.drain() {
		c.onEvents() // those that were taken in here have woken nobody
	}
	err := c.finishBatch()
	if c.untouched = isFirst; isFirst {
		c.catchUp() // to watch the new folders
	}
	c.untouched = false
	return err
}

// write adds what differs to the batch, but for the changes that wait.
func (c *Copy) write(least int, wait func(*change) bool) {
	if c.writeReplaced() {
		c.emptiedAt, wait = c.sent+1, nil
	}
	for _, name := range c.emptied(least) {
		c.out.message(messageEmptied, name)
		c.emptiedAt, wait = c.sent+1, nil
		// Also those that do not cross now, or they would count as deleted once they do.
		c.known.anyBeneath(name, func(path string, r record) bool {
			if _, differs := c.differing[path]; !differs && r.holdsContent() {
				c.differing[path] = sight{}
			}
			return false
		})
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
	changes := c.take(wait)
	for _, change := range changes {
		if c.forced[change.path] {
			change.from = record{}
		}
	}
	c.sendAll(changes, c.buffer[:], func(path string, r record) {
		c.agree(path, r)
		if delete(c.forced, path); needsObjects(path, r.kind) {
			c.pointedAt = c.sent + 1
		}
	}, func(path string, err error) {
		if c.notSent(path, err); !isOvertaken(err) && !errors.Is(err, errGap) {
			delete(c.forced, path)
		}
	})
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
func (c *Copy) flush(wait func(*change) bool) error {
	if len(c.differing) == 0 && c.report.empty() && len(c.forced) == 0 && len(c.replaced) == 0 {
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
	if c.drain() {
		c.onEvents()
	}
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
	var err error
	switch {
	case len(c.emptied(severalFiles)) > 0:
		err = c.reportIfEmptied()
	case len(c.emptied(anyFile)) > 0: // the next mark or call will tell whether a command did it
	default:
		err = c.flush(func(change *change) bool {
			return quiet < deletionPause && (change.now.kind == absent || change.from.kind == directory && change.now.kind != directory)
		})
	}
	if c.drain(); len(c.dirty) > 0 {
		c.onEvents()
	} else if len(c.differing) > 0 || c.blind {
		c.lookAgainIn(max(deletionPause, 20*time.Since(began)))
	}
	return err
}
