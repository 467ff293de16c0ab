package tree

import "github.com/creel/creel/internal/hostpath"

// The host's gc deletes the objects that none of its own commits needs. A commit that the
// sandbox has made meanwhile may need them, so neither side lets the two pass each other.

func needsObjects(path string, k kind) bool {
	role := classify(path).role
	return k == regular && role.pointsToObjects() && role != roleState
}

// recallObjects asks for those that are deleted here and still there. References wait for them.
func (m *Mirror) recallObjects(in *incoming) {
	dir := in.git.common()
	if in.recalled[dir] {
		return
	}
	in.recalled[dir] = true
	m.catchUpDuring(in)
	recall := func(path string, now kind) {
		if now == absent && m.known.get(path).kind == regular && hostpath.Within(path, dir) && classify(path).role == roleObject {
			m.missing.add(path, regular)
			m.resend[path], in.askedAgain = true, true
			delete(m.differing, path)
		}
	}
	for path, now := range m.differing {
		recall(path, now.kind)
	}
	for path, r := range m.flight {
		recall(path, r.kind)
	}
}

// catchUpDuring is catchUp for the middle of a batch.
func (m *Mirror) catchUpDuring(in *incoming) {
	m.lookedInFlight = m.acked < m.sent && !in.acked
	m.catchUp()
}

// undercutsPointers is true of what gc does: it deletes objects, and packs references, which would hide
// from the host that a loose one clashes.
func undercutsPointers(a *arrival) bool {
	role := classify(a.path).role
	return role == roleRefStore || a.kind == absent && a.from.kind == regular && (role == roleObject || role == roleTable || role == roleRef)
}

// hasNewerPointers reports whether the host has yet to see a reference, when it had seen so many batches.
func (c *Copy) hasNewerPointers(seen uint32) bool {
	found := c.pointedAt > seen
	for path, now := range c.differing {
		found = found || needsObjects(path, now.kind)
	}
	for path := range c.forced {
		found = found || needsObjects(path, regular)
	}
	return found
}
