package tree

import (
	"iter"
	"strings"
)

// records are kept by folder, so that those in one can be found without a search.
type records struct {
	byDir map[string]map[string]record
	count int
	// files counts, for each Folder, the records that hold content.
	files map[string]int
}

func newRecords() *records {
	return &records{byDir: map[string]map[string]record{}, files: map[string]int{}}
}

func (r *records) get(path string) record {
	dir, name := split(path)
	return r.byDir[dir][name]
}

func (r *records) set(path string, to record) {
	dir, name := split(path)
	r.tally(dir, r.byDir[dir][name].entry, -1)
	r.tally(dir, to.entry, 1)
	switch {
	case to.kind == absent:
		if delete(r.byDir[dir], name); len(r.byDir[dir]) == 0 {
			delete(r.byDir, dir)
		}
	case r.byDir[dir] == nil:
		r.byDir[dir] = map[string]record{name: to}
	default:
		r.byDir[dir][name] = to
	}
}

func (r *records) tally(dir string, e entry, by int) {
	if e.kind != absent {
		r.count += by
	}
	if e.holdsContent() {
		name, _, _ := strings.Cut(dir, "/")
		r.files[name] += by
	}
}

func (r *records) all() iter.Seq2[string, record] {
	return func(yield func(string, record) bool) {
		for dir, names := range r.byDir {
			for name, record := range names {
				if !yield(dir+"/"+name, record) {
					return
				}
			}
		}
	}
}
