package tree

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
)

const (
	// A group is handed to a writer once it has this much, which spares the waking of one for each file.
	groupBytes = 512 << 10
	groupFiles = 64
	// maxHandedBytes bounds a file that waits in memory.
	maxHandedBytes = 2 << 20
	maxWriters     = 4
)

// writers make a batch's new files beside one another, which is most of the work of filling a
// copy. Nothing else may change the side's records until finish.
type writers struct {
	*side
	filling *group
	taken   []*arrival
	// spare has a group for each that may be written at a time.
	spare   chan *group
	working sync.WaitGroup
}

// group is files in the order of their paths, with their contents one after another in data.
type group struct {
	files []*arrival
	data  []byte
}

// take reads the rest of an arrival and has it made, unless it has to be made in its turn.
func (w *writers) take(a *arrival) bool {
	if a.kind != regular || a.from.kind != absent || a.size > maxHandedBytes || classify(a.path).role.pointsToObjects() {
		return false
	}
	if w.spare == nil {
		w.spare = make(chan *group, min(runtime.NumCPU(), maxWriters)+1)
		for range cap(w.spare) {
			w.spare <- new(group)
		}
	}
	if w.filling == nil {
		w.filling = <-w.spare
	}
	g := w.filling
	start := len(g.data)
	g.data = slices.Grow(g.data, a.size)
	a.held = g.data[start : start : start+a.size]
	w.readContent(a, nil)
	if w.in.err != nil || a.void {
		return true
	}
	g.data, g.files, w.taken = g.data[:start+len(a.held)], append(g.files, a), append(w.taken, a)
	if len(g.data) >= groupBytes || len(g.files) >= groupFiles {
		w.filling = nil
		w.working.Go(func() { w.write(g) })
	}
	return true
}

func (w *writers) write(g *group) {
	var p *spot
	var err error
	for i, a := range g.files {
		dir, name := split(a.path)
		if i == 0 || dir != parent(g.files[i-1].path) {
			if p != nil {
				p.close()
			}
			p, err = w.openSpot(a.path, true)
		}
		if a.err = err; err == nil {
			p.name, a.spot = name, p
			a.err = a.create()
		}
		a.held, a.spot, a.part = nil, nil, nil
	}
	if p != nil {
		p.close()
	}
	g.files, g.data = g.files[:0], g.data[:0]
	w.spare <- g
}

// create fails if the name is taken.
func (a *arrival) create() (err error) {
	if a.part, err = a.spot.newPart(a.mode); err != nil {
		return err
	}
	defer a.part.discard()
	if err := writeAll(a.part.fd, a.held); err != nil {
		return err
	}
	return a.put(sight{})
}

// finish tells done how each file that was taken has fared.
func (w *writers) finish(done func(*arrival, error)) {
	if w.filling != nil {
		w.write(w.filling)
	}
	w.working.Wait()
	for _, a := range w.taken {
		if errors.Is(a.err, errChanged) {
			now, err := w.look(a.path)
			a.err = cmp.Or(err, a.meet(now))
		}
		done(a, a.err)
	}
	w.filling, w.taken = nil, nil
}
