package json5

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// NewString returns a string to put in a tree.
func NewString(text string) *Node { return &Node{Kind: String, Text: text} }

// NewInteger returns a number to put in a tree.
func NewInteger(n int64) *Node {
	return &Node{Kind: Number, Number: float64(n), Text: strconv.FormatInt(n, 10)}
}

// Clone returns a deep copy. One of a document's root can be changed at will, and
// given to Rewrite.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Members = slices.Clone(n.Members)
	for i, m := range clone.Members {
		clone.Members[i].Value = m.Value.Clone()
	}
	return &clone
}

// Put sets a member of an object. A new one goes last.
func (n *Node) Put(key string, value *Node) {
	if i := n.Find(Key(key)); i >= 0 {
		n.Members[i].Value = value
	} else {
		n.Members = append(n.Members, Member{Key: key, Value: value})
	}
}

// Ensure returns a member of an object, adding an empty one of this kind if need be.
func (n *Node) Ensure(key string, kind Kind) *Node {
	if n.Get(key) == nil {
		n.Put(key, &Node{Kind: kind})
	}
	return n.Get(key)
}

// Append adds an element to an array.
func (n *Node) Append(value *Node) { n.Members = append(n.Members, Member{Value: value}) }

// Delete removes the members that unwanted picks, and counts them. A nil Node has none.
func (n *Node) Delete(unwanted func(Member) bool) int {
	before := len(n.Entries())
	if before > 0 {
		n.Members = slices.DeleteFunc(n.Members, unwanted)
	}
	return before - len(n.Entries())
}

// Drop removes a member of an object, if it is there.
func (n *Node) Drop(key string) { n.Delete(func(m Member) bool { return m.Key == key }) }

// Set puts value at path. It adds the objects and arrays that are missing on the
// way; an index just past the end of an array appends.
func (n *Node) Set(path Path, value *Node) error {
	n, missing := n.Nearest(path)
	if len(missing) == 0 {
		*n = *value
		return nil
	}
	step := missing[0]
	switch {
	case n.Kind != step.into():
		return fmt.Errorf("the value at %s is %s, not %s", n.Pos, n.Kind, step.into())
	case step.Index > len(n.Members):
		return fmt.Errorf("the next free index of the list at %s is %d", n.Pos, len(n.Members))
	}
	for _, outer := range slices.Backward(missing[1:]) {
		if outer.Index > 0 {
			return errors.New("a new list starts at index 0")
		}
		value = &Node{Kind: outer.into(), Members: []Member{{Key: outer.Key, Value: value}}}
	}
	n.Members = append(n.Members, Member{Key: step.Key, Value: value})
	return nil
}

// Remove takes out the member or element at path.
func (n *Node) Remove(path Path) error {
	if len(path) == 0 || n.At(path) == nil {
		return fmt.Errorf("%s has no member %s", n.Pos.File, path)
	}
	parent := n.At(path[:len(path)-1])
	i := parent.Find(path[len(path)-1])
	parent.Members = slices.Delete(parent.Members, i, i+1)
	return nil
}
