package patch

// automaton is an Aho-Corasick trie. Children are linked lists, so that memory
// is a few words for each byte of the needles. State 0 is the root.
type automaton struct {
	states []state
	first  [256]int32 // the root's children, which most bytes visit
}

type state struct {
	child, sibling int32
	fallback       int32 // the longest proper suffix that is also a state
	lastEnd        int32 // where in the text it was last reached
	label          byte
	visits         uint8 // counted up to 2
}

// soleOccurrencesAtOnce is soleOccurrences in one pass over the text.
func soleOccurrencesAtOnce(text string, needles []string) []int {
	a := automaton{states: make([]state, 1)}
	finals := make([]int32, len(needles))
	for i, needle := range needles {
		finals[i] = a.insert(needle)
	}
	byDepth := a.link()

	var s int32
	for i := range len(text) {
		s = a.step(s, text[i])
		a.states[s].visit(1, int32(i+1))
	}
	// Reaching a state reaches all its suffixes. Adding that up afterwards, from
	// the deepest, keeps needles that end in one another from costing extra.
	for i := len(byDepth) - 1; i > 0; i-- {
		if deep := a.states[byDepth[i]]; deep.visits > 0 {
			a.states[deep.fallback].visit(deep.visits, deep.lastEnd)
		}
	}

	places := make([]int, len(needles))
	for i, final := range finals {
		places[i] = -1
		if found := a.states[final]; found.visits == 1 {
			places[i] = int(found.lastEnd) - len(needles[i])
		}
	}
	return places
}

func (s *state) visit(times uint8, end int32) {
	s.visits, s.lastEnd = min(s.visits+times, 2), end
}

func (a *automaton) insert(needle string) (final int32) {
	for i := range len(needle) {
		next := a.child(final, needle[i])
		if next == 0 {
			next = int32(len(a.states))
			a.states = append(a.states, state{label: needle[i], sibling: a.states[final].child})
			a.states[final].child = next
			if final == 0 {
				a.first[needle[i]] = next
			}
		}
		final = next
	}
	return final
}

// link sets the fallbacks, and returns the states from shallow to deep.
func (a *automaton) link() []int32 {
	queue := make([]int32, 1, len(a.states))
	for i := 0; i < len(queue); i++ {
		parent := a.states[queue[i]]
		for c := parent.child; c != 0; c = a.states[c].sibling {
			if i > 0 {
				a.states[c].fallback = a.step(parent.fallback, a.states[c].label)
			}
			queue = append(queue, c)
		}
	}
	return queue
}

func (a *automaton) child(s int32, label byte) int32 {
	if s == 0 {
		return a.first[label]
	}
	c := a.states[s].child
	for c != 0 && a.states[c].label != label {
		c = a.states[c].sibling
	}
	return c
}

func (a *automaton) step(s int32, label byte) int32 {
	for {
		if next := a.child(s, label); next != 0 || s == 0 {
			return next
		}
		s = a.states[s].fallback
	}
}
