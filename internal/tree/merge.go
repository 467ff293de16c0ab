package tree

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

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
	m.refreshRules(b)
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

// refreshRules has a batch judged by the ignore files as they are when it begins.
func (m *Mirror) refreshRules(b *batch) {
	if !b.begun {
		m.drain()
	}
	if !b.begun && (m.blind || m.rescan) || len(m.rules) > maxDirty {
		m.forgetRules()
	}
	b.begun = true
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
	default:
		in.leave = allowed
	}
	if in.leave > besideOnly {
		return
	}
	in.content.keep = in.content.keep || decides(in.path) != "" || in.git.role == roleRefStore || in.git.role == roleHead || in.git.isRebasePlan(in.path)
	in.spot, in.err = m.openSpot(in.path, in.kind != absent)
	// What an earlier clash has put aside may be in the way too.
	for tries := strings.Count(in.path, "/") + maxLooks; isBlocked(in.err) && in.kind != absent && tries > 0; tries-- {
		in.aside = m.asidePath(cmp.Or(in.aside, in.path))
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

// merge decides what becomes of a change. To agree to it without making it is to have this
// side's version sent in its place.
func (m *Mirror) merge(in *incoming) {
	defer m.mark(in.path, false)
	triedBefore := m.untaken[in.path]
	delete(m.untaken, in.path)
	delete(m.missing, in.path)
	if delete(m.waiting, in.path); in.kind == absent {
		delete(m.clashes, in.path)
	}
	// An object that is known is sent again only if it may be needed again.
	isKnown := (in.entry == m.known.get(in.path).entry || m.journal.wasSent(in.path, in.entry)) && (in.git.role != roleObject || in.kind != regular)
	isKept := in.kind == absent && m.host.KeepFiles && in.git.role == roleWork
	if isKept && !isKnown && m.isOfKind(in.path, false) {
		m.report.add(topicNotDeleted, in.path, "")
	}
	if isKnown || isKept || in.kind == absent && in.emptied[m.folderOf(in.path)] {
		m.agree(in.path, in.record)
		return
	}
	if in.leave == waitsForRules {
		m.refuse(in)
		return
	}
	if in.leave == allowed && needsObjects(in.path, in.kind) {
		m.recallObjects(in)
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
