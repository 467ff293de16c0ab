package tree

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"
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
	if r, f := m.rulesOf(dir), m.folderOf(dir); in.holdsContent() && in.git.role == roleWork && f.Ignores && f.ignores(r, dir+"/"+name, false) && !f.ignores(r, dir+"/"+names[0], false) {
		return m.keepUnseen(in, dir, clashName(name, in.hash), t)
	}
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

// unseenFolder holds the copies of files that git ignores, such as .env, whose new name it would not. It never crosses.
const unseenFolder = ".creel-conflicts"

func (m *Mirror) keepUnseen(in *incoming, dir, name string, t topic) error {
	path := dir + "/" + unseenFolder + "/" + name
	if err := m.create(parent(path)+"/"+ignoreFile, "*\n"); err != nil {
		return err
	}
	p, err := m.openSpot(path, false)
	if err != nil {
		return err
	}
	defer p.close()
	switch {
	case in.kind == symlink:
		err = unix.Symlinkat(in.target, p.dir, name)
	case in.part.temporary == "":
		err = giveName(in.part.fd, p.dir, name)
	default:
		err = unix.Linkat(in.part.dir, in.part.temporary, p.dir, name, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) { // the name is that of the content
		return err
	}
	if uid, gid, needed := p.owner(sight{}); needed {
		_ = unix.Fchownat(p.dir, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW) // some file systems have no owners
	}
	m.report.add(t, in.path, "as "+show(path))
	return nil
}

// create makes a file of the host's own, unless there is one.
func (m *Mirror) create(path, text string) error {
	p, err := m.openSpot(path, true)
	if err != nil {
		return err
	}
	defer p.close()
	file := &arrival{spot: p, path: path, held: []byte(text), modified: time.Now().UnixNano(), record: record{entry: entry{kind: regular, mode: 0o644}}}
	if err := file.create(); !errors.Is(err, errChanged) {
		return err
	}
	return nil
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
