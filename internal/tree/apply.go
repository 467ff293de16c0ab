package tree

import (
	"errors"
	"sync"

	"github.com/creel/creel/internal/hostpath"
)

// applyChanges makes the changes of the host's batch, and returns why any were not made.
func (c *Copy) applyChanges(seen uint32) (rejected map[string]string) {
	rejected, missing := map[string]string{}, gaps{}
	done := func(a *arrival, err error) {
		switch {
		case isOvertaken(err):
			rejected[a.path], c.forced[a.path] = "", true
		case err != nil:
			rejected[a.path] = cause(err)
			missing.add(a.path, a.kind)
		case !a.void:
			if c.agree(a.path, a.record); a.kind == directory || decides(a.path) != "" {
				c.touch(a.path)
			}
			delete(c.differing, a.path)
		}
	}
	isAhead := sync.OnceValue(func() bool { return c.hasNewerPointers(seen) })
	writers := &writers{side: &c.side}
	defer writers.finish(done)
	for message := c.in.byte(); message != messageEnd && c.in.err == nil; message = c.in.byte() {
		if message == messageResend {
			c.forced[c.readPath()] = true
			continue
		}
		c.in.require(message == messageChange)
		if a := c.readArrival(); c.in.err == nil && !writers.take(a) {
			writers.finish(done)
			if undercutsPointers(a) && isAhead() {
				c.readContent(a, c.block[:])
				done(a, errChanged)
			} else if err := c.apply(a, missing); c.in.err == nil {
				done(a, err)
			}
		}
	}
	return rejected
}

// apply makes a change if what it replaces is the version that the host has seen.
func (c *Copy) apply(a *arrival, missing gaps) (err error) {
	defer a.release()
	a.spot, a.err = c.openSpot(a.path, a.kind != absent)
	if c.readContent(a, c.block[:]); c.in.err != nil || a.void {
		return nil
	}
	var now sight
	if a.spot != nil {
		now, err = c.lookIn(a.spot.dir, a.path)
	}
	switch {
	case err != nil:
		return err
	case now.entry == a.entry && (a.spot != nil || isMissing(a.err)),
		now.entry != a.from && now.kind != absent && (now.kind != directory || a.kind != directory):
		return a.meet(now)
	case a.err != nil:
		return a.err
	case missing.holdUp(a.path, a.kind):
		return errGap
	}
	return c.put(a, now)
}

// meet is for a change that has found something else than what it replaces.
func (a *arrival) meet(now sight) error {
	switch {
	case now.entry == a.entry:
		a.record = now.record
		return nil
	case now.kind == special:
		return errSpecial
	}
	return errChanged
}

func (c *Copy) put(a *arrival, now sight) error {
	err := a.put(now)
	if !errors.Is(err, errNotEmpty) {
		return err
	}
	// A folder stays for what is in it, and crosses again if that does.
	if c.mark(a.path, true); a.kind == absent {
		return nil
	}
	c.catchUp()
	for path := range c.differing {
		if hostpath.Within(parent(path), a.path) {
			return errChanged
		}
	}
	if c.known.anyBeneath(a.path, c.survives) {
		return errChanged
	}
	return err
}
