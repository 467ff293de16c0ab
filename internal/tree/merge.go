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
	acked, askedAgain bool
	emptied           map[*folder]bool
	// held are the paths that must not change, folded. It is nil until the guard has been asked.
	// The folders above them are in it as false.
	held      map[string]bool
	guardDone func()
	// These are by git directory.
	clashed, hosts map[string]bool
}

func newBatch() *batch {
	return &batch{emptied: map[*folder]bool{}, clashed: map[string]bool{}, hosts: map[string]bool{}}
}

func (b *batch) close() {
	if b.guardDone != nil {
		b.guardDone()
	}
	b.guardDone = nil
}

func (b *batch) hold(path string) {
	path = fold(path)
	b.held[path] = true
	for dir := parent(path); dir != "" && !b.held[dir]; dir = parent(dir) {
		b.held[dir] = false
	}
}

// leadsToHeld reports whether a link at path would decide what a held path is.
func (b *batch) leadsToHeld(path string) bool {
	held, listed := b.held[fold(path)]
	return listed && !held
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
				b.hold(hostpath.Rebase(path, f.Path, f.Name))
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
	isDir bool // or was, if it is deleted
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
	tooMany := m.known.weight > maxEntries || len(m.untaken) > maxUntaken
	if len(m.rules) > maxDirty {
		clear(m.rules)
	}
	m.prepare(in)
	m.mu.Unlock()
	if tooMany {
		return fmt.Errorf("the sandbox has more than %d files to mirror, or %d that cannot be", maxEntries, maxUntaken)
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
	in.isDir = in.kind == directory || in.kind == absent && m.known.get(in.path).kind == directory
	switch {
	case m.folderOf(in.path).OneWay:
		in.leave = undone
	case m.refuses(in.path, in.isDir):
		in.leave = waitsForRules
	case m.forbidsInGit(in), in.kind == symlink && in.leadsToHeld(in.path),
		in.holds(in.path) && (in.git.role != roleWork || !in.holdsContent() || in.holds(parent(in.path))):
		in.leave = undone
	case in.holds(in.path):
		in.leave = besideOnly
	}
	if in.leave > besideOnly {
		return
	}
	in.content.keep = in.content.keep || decides(in.path) != "" || in.git.role == roleRefStore || in.git.role == roleHead || in.git.isRebasePlan(in.path)
	if in.spot, in.err = m.openSpot(in.path, in.kind != absent); isBlocked(in.err) && in.kind != absent {
		in.aside = m.asidePath(in.path)
		in.spot, in.err = m.openSpot(in.aside, true)
	}
}

// refuses reports whether the rules keep a change out, or keep what it would replace.
func (m *Mirror) refuses(path string, isDir bool) bool {
	return m.judge(path, isDir).stays() || m.judge(path, !isDir).stays() && m.isOfKind(path, !isDir)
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
	triedBefore := m.untaken[in.path]
	delete(m.untaken, in.path)
	delete(m.missing, in.path)
	if delete(m.waiting, in.path); in.kind == absent {
		delete(m.clashes, in.path)
	}
	if in.entry == m.known.get(in.path).entry || m.journal.wasSent(in.path, in.entry) || in.kind == absent && in.emptied[m.folderOf(in.path)] {
		m.agree(in.path, in.record)
		return
	}
	if in.leave == waitsForRules {
		m.refuse(in)
		return
	}
	err := m.decide(in)
	for tries := 1; errors.Is(err, errChanged) && tries < maxLooks; tries++ {
		err = m.decide(in)
	}
	if err == nil {
		m.agree(in.path, in.record)
		delete(m.journal.doubted, in.path)
		delete(m.report.told, in.path)
	} else if !errors.Is(err, errStays) {
		m.askAgain(in, err, triedBefore)
	}
}

// askAgain does so at once, at the next call, or after a pause, as the failure is likely to last.
func (m *Mirror) askAgain(in *incoming, err error, triedBefore bool) {
	m.untaken[in.path] = true
	m.missing.add(in.path, in.kind)
	switch {
	case isOvertaken(err) && !triedBefore:
		m.resend[in.path], in.askedAgain = true, true
	case errors.Is(err, errGap):
		if in.askedAgain {
			m.resend[in.path] = true
		}
	default:
		if m.report.add(topicFailed, in.path, cause(err)); errors.Is(err, errLocked) || isOvertaken(err) {
			m.triedAt = time.Time{}
		} else {
			m.triedAt = time.Now()
		}
	}
}

func (m *Mirror) refuse(in *incoming) {
	if len(m.waiting) < maxUntaken { // the others are asked for when the mirror is next opened
		m.waiting[in.path] = in.isDir
	}
	top, v := in.path, m.judge(in.path, in.isDir)
	if dir := m.topStaying(parent(in.path)); dir != "" {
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
	case in.leave == undone, in.misleadsGit():
		return m.undo(in, now)
	case in.spot != nil && !m.isAt(in.spot, parent(cmp.Or(in.aside, in.path))):
		return errStale
	case m.missing.holdUp(in.path, in.kind):
		return errGap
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
	_, name := split(in.path)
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
