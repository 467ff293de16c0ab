package tree

// maxLooks bounds the wait for a writer to pause.
const maxLooks = 4

// gather brings differing up to date. Others write meanwhile, so it makes sure that each file
// was judged by the rules that were written before it, and each reference has its objects.
func (s *side) gather() {
	for range maxLooks {
		if s.catchUp(); len(s.differing) == 0 {
			return
		}
		age := s.rulesAge
		if s.drain(); s.blind || !s.rescan && age == s.rulesAge {
			break
		}
	}
	if s.blind || s.rescan {
		s.walkObjects()
		return
	}
	for looks := 0; looks < maxLooks && s.visitDirtyObjects(); looks++ {
		s.drain() // a loose object that has gone is in a pack
	}
}

func (s *side) visitDirtyObjects() (found bool) {
	for path, deep := range s.dirty {
		if classify(path).role == roleObject {
			delete(s.dirty, path)
			s.visit(path, deep)
			found = true
		}
	}
	return found
}

// walkObjects looks again at those of each repository in which a reference differs.
func (s *side) walkObjects() {
	dirs := map[string]bool{}
	for path := range s.differing {
		if git := classify(path); git.role.pointsToObjects() {
			dirs[git.common()] = true
		}
	}
	for dir := range dirs {
		s.visit(dir+"/objects", true)
	}
}
