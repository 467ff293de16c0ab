package tree

import "github.com/creel/creel/internal/hostpath"

// replacement is a git directory of the copy that is not the one it was. By their files alone,
// `rm -rf .git; git init` would pass for the deletion of every branch.
type replacement struct {
	stamp stamp
	// toldAt is the batch that told the host, or 0.
	toldAt uint32
}

// stampGitDir returns the stamp to record, which stays the old one until the host has answered.
func (s *side) stampGitDir(dir int, path string, now sight) stamp {
	was, is := s.known.get(path).stamp, stamp{inode: now.seen.inode, changed: birthOf(dir, ".git")}
	if was == (stamp{}) || was == is {
		return is
	}
	if s.replaced[path].stamp != is {
		s.replaced[path] = replacement{stamp: is}
	}
	return was
}

func (s *side) isInReplaced(path string) bool {
	for dir := range s.replaced {
		if hostpath.Within(path, dir) {
			return true
		}
	}
	return false
}

// writeReplaced reports whether there was any to tell of.
func (c *Copy) writeReplaced() (told bool) {
	for dir, r := range c.replaced {
		if r.toldAt == 0 {
			c.out.message(messageEmptied, dir)
			c.replaced[dir], told = replacement{r.stamp, c.sent + 1}, true
		}
	}
	return told
}

// acceptReplaced takes those that the host has filled again for the true ones.
func (c *Copy) acceptReplaced() {
	for dir, r := range c.replaced {
		if r.toldAt == 0 || r.toldAt > c.refilledFor {
			continue
		}
		if known := c.known.get(dir); known.kind == directory {
			known.stamp = r.stamp
			c.agree(dir, known)
		}
		delete(c.replaced, dir)
	}
}

// holdReplaced has the host's own repository stand, as after a clash.
func (m *Mirror) holdReplaced(dir string, b *batch) {
	if b.refill = true; m.isHosts(&incoming{batch: b, git: gitPath{dir: dir}}) {
		b.clashed[dir] = true
		m.report.add(topicUndone, dir, "")
	}
}
