// Package tree keeps folders of this machine and their copies on another in step.
//
// A [Mirror] runs on the host and a [Copy] on the other machine, joined by one compressed
// stream. Each sends batches of what has changed on its side. The Copy only reports, and
// replaces a file if it is the one that the host expects. The Mirror makes every decision,
// against its record of what the Copy has, and trusts nothing that arrives.
//
// No content is lost, whenever either side is killed, because a file is replaced or removed
// only while it holds a version that the other side has had and has itself replaced.
package tree

import (
	"path/filepath"
	"strings"
)

// The limits of a mirror, each far above a real project's.
const (
	maxEntries = 4 << 20
	// maxUntaken bounds the changes that are remembered in order to be asked for again.
	maxUntaken   = 1 << 17
	maxFileBytes = 4 << 30
	maxPathBytes = 4096
	maxNameBytes = 255
	// maxHeldBytes bounds a file that must be understood, as git's index.
	maxHeldBytes = 256 << 20
)

// Options say what is mirrored. Both sides get the same, but for their own paths.
type Options struct {
	Folders []Folder `json:"folders"`
	// Exclude and Include are gitignore patterns, for each folder that Ignores.
	Exclude []string `json:"exclude"`
	Include []string `json:"include"`
	// Unused says that nothing has run in the copy yet, so that what is first put there need not be looked at again.
	Unused bool `json:"unused,omitempty"`
	// Journal is the file in which a side keeps its record.
	Journal string `json:"-"`
}

// Folder is one tree. Everywhere in this package, a path begins with its folder's Name.
type Folder struct {
	Name string `json:"name"`
	// Path is the real path on this side.
	Path string `json:"-"`
	// OneWay has changes to the copy undone, rather than brought back.
	OneWay bool `json:"oneWay,omitempty"`
	// Skip lists paths, relative to it, that never cross.
	Skip []string `json:"skip,omitempty"`

	// Ignores says that what git ignores stays on its side.
	Ignores bool `json:"ignores,omitempty"`
	// Above are the ignore files that lie outside it, the weakest first.
	Above []IgnoreFile `json:"above,omitempty"`
	// Index is the path of its repository's index, if that lies in another folder, and
	// Prefix is how the names of its files begin there.
	Index  string `json:"index,omitempty"`
	Prefix string `json:"prefix,omitempty"`
}

// IgnoreFile holds patterns to which a folder's paths begin with Prefix.
type IgnoreFile struct {
	Prefix string `json:"prefix"`
	Text   []byte `json:"text"`
}

type kind byte

const (
	absent kind = iota
	regular
	directory
	symlink
	// special is a socket, pipe or device, which never crosses.
	special
)

type digest [16]byte

// entry is a version of a path, by which the two sides compare.
type entry struct {
	kind kind
	mode uint16
	hash digest // of a file's content or a link's target
}

// holdsContent reports whether to delete it could lose anything.
func (e entry) holdsContent() bool { return e.kind == regular || e.kind == symlink }

// stamp changes whenever a file does.
type stamp struct{ inode, size, modified, changed int64 }

// record is a version that both sides have had.
type record struct {
	entry
	// stamp is that of this side's file while it surely is that version, and else zero.
	stamp stamp
	// blocks are the hashes of a file's blocks, if it has several.
	blocks []digest
}

func split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

func parent(path string) string {
	dir, _ := split(path)
	return dir
}

// inFolder returns a path without its folder's name.
func inFolder(path string) string {
	_, rest, _ := strings.Cut(path, "/")
	return rest
}

// isPlain reports whether a path from the other side names something beneath a folder, in one way only.
func isPlain(path string) bool {
	return len(path) <= maxPathBytes && strings.Contains(path, "/") && !strings.Contains(path, "\x00") &&
		filepath.IsLocal(path) && filepath.Clean(path) == path
}
