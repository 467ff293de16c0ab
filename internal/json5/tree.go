// Package json5 parses JSON5 into a tree that knows where each part was written,
// and edits a document by changing only the bytes that must change.
package json5

import (
	"fmt"
	"slices"
)

// Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// String names the kind as a message to a person would.
func (k Kind) String() string {
	return [...]string{"null", "true or false", "a number", "a string", "a list", "an object"}[k]
}

// Pos is a place in a document. Line and Column count from 1, in characters.
type Pos struct {
	File         string
	Line, Column int
	offset       int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Node is one value.
type Node struct {
	Kind   Kind
	Bool   bool
	Number float64
	// Text is a string's value, or the spelling of any other scalar.
	Text string
	// Members are an object's members or an array's elements, in order.
	Members []Member
	Pos     Pos

	end int
}

// Member is an entry of an object, or with no Key, of an array.
type Member struct {
	Key   string
	Value *Node
	Pos   Pos // of the key, or of the element

	comma int // the offset of the comma that follows, or 0
}

// Get returns the value of an object's member, or nil. A nil Node has none.
func (n *Node) Get(key string) *Node { return n.At(Path{Key(key)}) }

// At returns the value at path, or nil.
func (n *Node) At(path Path) *Node {
	if found, rest := n.Nearest(path); len(rest) == 0 {
		return found
	}
	return nil
}

// Nearest follows path as far as it exists, and returns the steps that remain.
func (n *Node) Nearest(path Path) (*Node, Path) {
	for ; len(path) > 0; path = path[1:] {
		i := n.Find(path[0])
		if i < 0 {
			break
		}
		n = n.Members[i].Value
	}
	return n, path
}

// Find returns the index in Members of what step names, or -1.
func (n *Node) Find(step Step) int {
	switch {
	case n == nil || n.Kind != step.into():
		return -1
	case n.Kind == Object:
		return slices.IndexFunc(n.Members, func(m Member) bool { return m.Key == step.Key })
	case step.Index < len(n.Members):
		return step.Index
	}
	return -1
}

// Step returns the step from n to its member at index i.
func (n *Node) Step(i int) Step {
	if n.Kind == Array {
		return Index(i)
	}
	return Key(n.Members[i].Key)
}

// Entries returns Members, or none for a nil Node.
func (n *Node) Entries() []Member {
	if n == nil {
		return nil
	}
	return n.Members
}
