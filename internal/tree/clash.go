package tree

import (
	"cmp"
	"fmt"
	"unicode/utf8"
)

// asidePath gives another name to the first thing above path that is not a folder.
func (m *Mirror) asidePath(path string) string {
	blocker := parent(path)
	for dir := blocker; parent(dir) != ""; dir = parent(dir) {
		if m.isOfKind(dir, false) {
			blocker = dir
		}
	}
	dir, name := split(blocker)
	return dir + "/" + clashName(name, hashOf([]byte(blocker))) + path[len(blocker):]
}

// clashName is the same for the same content, so that a clash which is met twice is kept once.
func clashName(name string, hash digest) string {
	suffix := fmt.Sprintf(".conflict-%x", hash[:4])
	for len(name)+len(suffix) > maxNameBytes {
		_, size := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-size]
	}
	return name + suffix
}

// keptCopy is where the copy's version of a file was put.
type keptCopy struct {
	name string
	entry
}

// keepBoth puts the change beside what is here, under a name of its own.
func (m *Mirror) keepBoth(in *incoming, t topic) error {
	if in.err != nil {
		return in.err
	}
	dir, name := split(cmp.Or(in.aside, in.path))
	names := []string{clashName(name, in.hash), clashName(name, hashOf([]byte(partName())))}
	if in.kind == directory {
		names[0] = clashName(name, hashOf([]byte(dir+"/"+name)))
	}
	if in.aside != "" {
		names = append([]string{name}, names...)
	}
	defer func() { in.spot.name = name }()
	for _, in.spot.name = range names {
		there, err := m.lookIn(in.spot.dir, dir+"/"+in.spot.name)
		if there.kind == absent && err == nil {
			err = in.put(there)
		} else if there.kind != in.kind || there.hash != in.hash {
			continue
		}
		if in.stamp = (stamp{}); err != nil {
			return err
		}
		m.dropEarlierCopy(in, dir)
		if t == topicBranch {
			m.report.add(t, asReference(in.git, dir+"/"+in.spot.name), "")
		} else if in.kind != directory {
			m.report.add(t, in.path, "as "+show(dir+"/"+in.spot.name))
		}
		return nil
	}
	return errChanged
}

// dropEarlierCopy keeps a file that the sandbox goes on writing from leaving a trail of copies.
func (m *Mirror) dropEarlierCopy(in *incoming, dir string) {
	earlier := m.clashes[in.path]
	m.clashes[in.path] = keptCopy{in.spot.name, in.entry}
	if !earlier.holdsContent() || earlier.name == in.spot.name || in.git.role != roleWork || !in.holdsContent() {
		return
	}
	in.spot.name = earlier.name
	if there, err := m.lookIn(in.spot.dir, dir+"/"+earlier.name); err == nil && there.entry == earlier.entry {
		_ = in.spot.remove(there) // else there is one copy more
	}
	in.spot.name = m.clashes[in.path].name
}
