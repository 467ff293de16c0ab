package tree

import (
	"iter"
)

// records are kept by folder, so that those in one can be found without a search. A folder
// that has none of its own is listed as absent while anything beneath it has one.
type records struct {
	byDir map[string]map[string]record
	// count is how many there are, and weight what they cost in memory.
	count, weight int
}

func newRecords() *records { return &records{byDir: map[string]map[string]record{}} }

// weightOf counts a long path as several entries.
func weightOf(path string) int { return 1 + len(path)/128 }

func (r *records) get(path string) record {
	dir, name := split(path)
	return r.byDir[dir][name]
}

func (r *records) set(path string, to record) {
	dir, name := split(path)
	names, listed := r.byDir[dir]
	if from, had := names[name]; had {
		r.tally(path, from, -1)
	}
	if to.kind == absent && r.byDir[path] == nil {
		if delete(names, name); len(names) == 0 {
			delete(r.byDir, dir)
		}
	} else {
		if !listed {
			r.byDir[dir] = map[string]record{}
		}
		r.byDir[dir][name] = to
		r.tally(path, to, 1)
	}
	if listed != (r.byDir[dir] != nil) && parent(dir) != "" {
		r.set(dir, r.get(dir))
	}
}

func (r *records) tally(path string, of record, by int) {
	if r.weight += by * (weightOf(path) + len(of.blocks)/8); of.kind != absent {
		r.count += by
	}
}

// anyBeneath stops at the first record that passes.
func (r *records) anyBeneath(dir string, passes func(string, record) bool) bool {
	for name, record := range r.byDir[dir] {
		if path := dir + "/" + name; record.kind != absent && passes(path, record) || r.anyBeneath(path, passes) {
			return true
		}
	}
	return false
}

func (r *records) all() iter.Seq2[string, record] {
	return func(yield func(string, record) bool) {
		for dir, names := range r.byDir {
			for name, record := range names {
				if record.kind != absent && !yield(dir+"/"+name, record) {
					return
				}
			}
		}
	}
}
