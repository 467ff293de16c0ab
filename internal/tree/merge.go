package tree

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/creel/creel/internal/hostpath"
)

// batch is what the host keeps while it takes in one batch.
type batch struct {
	acked, changedRules bool
	emptied             map[*folder]bool
	// held are the paths that must not change, folded. It is nil until the guard has been asked.
	held      map[string]bool
	guardDone func()
	// These are by git directory.
	clashed, removed, hosts map[string]bool
}

func newBatch() *batch {
	return &batch{emptied: map[*folder]bool{}, clashed: map[string]bool{}, removed: map[string]bool{}, hosts: map[string]bool{}}
}

func (b *batch) close() {
	if b.guardDone != nil {
		b.guardDone()
	}
	b.guardDone = nil
}

func (b *batch) holds(path string) bool {
	for path = fold(path); path != "" && len(b.held) > 0; path = parent(path) {
		if b.held[path] {
			return true
		}
	}
	return false
}

func (m *Mirror) askGuard(b *batch) (err error) {
	if b.held != nil || m.host.Guard == nil {
		return nil
	}
	var held []string
	held, b.guardDone, err = m.host.Guard()
	b.held = map[string]bool{}
	for _, f := range m.folders {
		for _, path := range held {
			if hostpath.Within(path, f.Path) {
				b.held[fold(hostpath.Rebase(path, f.Path, f.Name))] = true
			}
		}
	}
	return err
}

// leave is how far a change from the copy may go.
type leave byte

const (
	allowed leave = iota
	// besideOnly is for a file that the host runs. Its new content is kept under another name.
	besideOnly
	// undone is a change that goes nowhere. What the host has there is sent again.
	undone
	// waitsForRules is a change to a path that does not cross.
	waitsForRules
)

// incoming is an arrival at the host.
type incoming struct {
	*arrival
	*batch
	git   gitPath
	leave leave
	// aside is the path of its spot, if something that is not a folder is in the way of its own.
	aside string
}

func (m *Mirror) receiveChange(b *batch, buffer []byte) error {
	in := &incoming{arrival: m.readArrival(), batch: b}
	defer in.release()
	if m.in.err != nil {
		return nil
	}
	if err := m.askGuard(b); err != nil {
		return err
	}
	m.mu.Lock()
	count := m.known.count + len(m.untaken) + len(m.resend)
	m.prepare(in)
	m.mu.Unlock()
	if count > maxEntries {
		return fmt.Errorf("the sandbox has more than %d files to mirror", maxEntries)
	}
	if m.readContent(in.arrival, buffer); m.in.err == nil && !in.void {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.merge(in)
	}
	return nil
}

// prepare finds a spot for what is allowed one.
func (m *Mirror) prepare(in *incoming) {
	in.git = classify(in.path)
	switch isDir := in.kind == directory || in.kind == absent && m.known.get(in.path).kind == directory; {
	case m.folderOf(in.path).OneWay:
		in.leave = undone
	case m.judge(in.path, isDir).stays(), m.judge(in.path, !isDir).stays() && m.isOfKind(in.path, !isDir):
		in.leave = waitsForRules
	case m.forbidsInGit(in), in.holds(in.path) && (in.git.role != roleWork || !in.holdsContent() || in.holds(parent(in.path))):
		in.leave = undone
	case in.holds(in.path):
		in.leave = besideOnly
	}
	if in.leave > besideOnly {
		return
	}
	in.content.keep = in.content.keep || decides(in.path) != "" || in.git.role == roleRefStore || in.git.role == roleHead
	if in.spot, in.err = m.openSpot(in.path, in.kind != absent); isBlocked(in.err) && in.kind != absent {
		in.aside = m.asidePath(in.path)
		in.spot, in.err = m.openSpot(in.aside, true)
	}
}

// isOfKind reports whether there is a folder at path, or with isDir false, anything else.
func (m *Mirror) isOfKind(path string, isDir bool) bool {
	now, _ := m.look(path) // what cannot be seen cannot be replaced either
	return now.kind != absent && (now.kind == directory) == isDir
}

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

// merge decides what becomes of a change. To agree to it without making it is to have this
// side's version sent in its place.
func (m *Mirror) merge(in *incoming) {
	m.mark(in.path, false)
	_, triedBefore := m.untaken[in.path]
	delete(m.untaken, in.path)
	if doubt, doubted := m.journal.doubted[in.path]; in.entry == m.known.get(in.path).entry || doubted && in.entry == doubt {
		m.agree(in.path, in.record)
		return
	}
	if in.leave == waitsForRules {
		m.untaken[in.path] = true
		m.reportRefused(in)
		return
	}
	err := m.decide(in)
	for tries := 1; errors.Is(err, errChanged) && tries < maxLooks; tries++ {
		err = m.decide(in)
	}
	switch {
	case err == nil:
		m.agree(in.path, in.record)
		delete(m.journal.doubted, in.path)
		delete(m.report.told, in.path)
	case errors.Is(err, errStays):
		m.untaken[in.path] = true
	case errors.Is(err, errStale) && !triedBefore:
		m.resend[in.path], m.untaken[in.path] = true, false
	default:
		m.untaken[in.path], m.triedAt = false, time.Now()
		m.report.add(topicFailed, in.path, cause(err))
	}
}

func (m *Mirror) reportRefused(in *incoming) {
	top, v := in.path, m.judge(in.path, in.kind == directory)
	for dir := parent(top); m.rulesOf(dir).verdict.stays(); dir = parent(dir) {
		top = dir + "/"
	}
	if v.stays() && v != skipped && in.kind != absent {
		m.report.add(topicOf(v).there(), top, "")
	}
}

var errStays = errors.New("it stays in the sandbox")

func (m *Mirror) decide(in *incoming) error {
	known := m.known.get(in.path)
	now, err := m.look(in.path)
	switch {
	case err != nil:
		return err
	case now.entry == in.entry:
		in.record = now.record
		return nil
	case in.kind == absent && in.emptied[m.folderOf(in.path)]:
		return nil
	case in.leave == undone:
		return m.undo(in, now)
	case now.kind == special:
		return errSpecial
	case in.leave == besideOnly:
		return m.keepBoth(in, topicProtected)
	case in.git.role != roleWork:
		if settled, err := m.decideInGit(in, known, now); settled || err != nil {
			return err
		}
	}
	unchanged := now.entry == known.entry
	switch {
	case in.aside != "":
		return m.keepBoth(in, topicClash)
	case unchanged || now.kind == absent:
		if !unchanged && in.holdsContent() && in.git.role == roleWork {
			m.report.add(topicEditOverDelete, in.path, "")
		}
		// A folder stays for what is in it, and crosses again if that does.
		if err := m.put(in, now); !errors.Is(err, errNotEmpty) {
			return err
		} else if in.kind == absent {
			return nil
		}
	case in.kind == absent:
		if now.holdsContent() {
			m.report.add(topicEditOverDelete, in.path, "")
		}
		return nil
	case now.kind == in.kind && now.hash == in.hash: // only the modes differ
		return nil
	}
	return m.keepBoth(in, topicClash)
}

func (m *Mirror) undo(in *incoming, now sight) error {
	// What `git init` makes in every repository is not worth a word.
	name := in.path[strings.LastIndexByte(in.path, '/')+1:]
	quiet := in.kind == directory || in.git.role != roleWork && (strings.HasSuffix(name, ".sample") || name == "description" || name == "exclude")
	if now.kind != absent || m.folderOf(in.path).OneWay {
		if now.kind != directory && in.kind != directory {
			m.report.add(topicUndone, in.path, "")
		}
		return nil
	}
	if !quiet {
		m.report.add(topicStaysThere, in.path, "")
	}
	return errStays
}

func (m *Mirror) put(in *incoming, now sight) error {
	if in.err != nil {
		return in.err
	}
	if decides(in.path) != "" && in.git.role == roleWork || in.git.role == roleIndex {
		if err := m.keepBack(in); err != nil {
			return err
		}
		in.changedRules = true
		defer m.touch(in.path)
	}
	return in.put(now)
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
		names[0] = clashName(name, hashOf([]byte(in.path)))
	}
	if in.aside != "" {
		names = append([]string{name}, names...)
	}
	for _, in.spot.name = range names {
		there, err := m.lookIn(in.spot.dir, dir+"/"+in.spot.name)
		if there.kind == absent && err == nil {
			err = in.put(there)
		} else if there.kind != in.kind || there.hash != in.hash {
			continue
		}
		if in.stamp = (stamp{}); err != nil {
			in.spot.name = name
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
