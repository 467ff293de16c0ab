package wire

// Limits of the file operations. Both ends hold to them.
const (
	// MaxFileBytes bounds a file that is written, edited or patched, and a patch.
	MaxFileBytes = 64 << 20
	// MaxPageBytes bounds one page of text from a file or a log.
	MaxPageBytes = 256 << 10
	// MaxImageBytes bounds an image that Read returns.
	MaxImageBytes = 16 << 20
	// MaxEntries bounds one page of a directory.
	MaxEntries = 5000
)

// Paths says how the paths of a file operation are understood.
type Paths struct {
	Workdir string `json:"workdir"` // relative paths start here
	Home    string `json:"home"`    // what a leading ~/ means
	// Within, if not empty, lists the only trees that the operation may touch,
	// judged after links are followed. Rule names the setting that says so.
	Within []string `json:"within,omitempty"`
	Rule   string   `json:"rule,omitempty"`
	// Never lists real paths of Creel's own, which the operation may not touch unless
	// the working directory, inside one of them, holds the file too.
	Never []string `json:"never,omitempty"`
	// Protect lists globs, relative to Workdir, of files and folders that may not change.
	Protect []string `json:"protect,omitempty"`
}

// Read asks for a page of a file. The reply is ReadReply, with the page as UTF-8
// or the image's bytes as its body.
type Read struct {
	Paths
	Path   string `json:"path"`
	Offset int    `json:"offset"` // first line, from 1
	Limit  int    `json:"limit"`  // lines; 0 is as many as fit a page
}

// The kinds of file that Read tells apart.
const (
	KindText   = "text"
	KindImage  = "image"
	KindBinary = "binary"
)

// ReadReply describes the body that comes with it.
type ReadReply struct {
	Path     string `json:"path"`
	Kind     string `json:"kind"`
	Size     int64  `json:"size"`
	MIMEType string `json:"mimeType,omitempty"`
	Encoding string `json:"encoding,omitempty"` // set unless the file is plain UTF-8
	Lines    int    `json:"lines"`              // in this page
	// NextOffset is the line at which the next page starts, or 0 at the end.
	NextOffset int `json:"nextOffset,omitempty"`
	// LineCut says that the page's only line is longer than a page.
	LineCut bool `json:"lineCut,omitempty"`
}

// Write asks for a file to hold the request's body. The reply is WriteReply.
type Write struct {
	Paths
	Path string `json:"path"`
}

// Stage asks for a new file that holds the request's body, byte for byte. If Path has
// other content, a number is added to its name. The reply is WriteReply.
type Stage Write

// WriteReply says what a Write did.
type WriteReply struct {
	Path    string `json:"path"`
	Changed bool   `json:"changed"`
	Created bool   `json:"created"`
	// Note is a sentence for the caller if the file's encoding was kept or its
	// line ends changed.
	Note string `json:"note,omitempty"`
}

// Edit asks for replacements in one file. The reply is EditReply, with a unified
// diff of at most MaxPageBytes as its body.
type Edit struct {
	Paths
	Path  string        `json:"path"`
	Edits []Replacement `json:"edits"`
}

// Replacement swaps the one place where OldText stands for NewText.
type Replacement struct {
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
}

// EditReply says what an Edit did.
type EditReply struct {
	Path    string `json:"path"`
	Changed bool   `json:"changed"`
	DiffCut bool   `json:"diffCut,omitempty"` // the body is only the start of the diff
}

// Patch asks for the patch in the request's body to be applied, whole or not at
// all. The reply is PatchReply.
type Patch struct {
	Paths
}

// PatchReply lists the paths that a Patch touched, as the patch spelled them.
type PatchReply struct {
	Added    []string `json:"added"`
	Modified []string `json:"modified"`
	Deleted  []string `json:"deleted"`
	// Moved says where files came from. Each is in Modified under its new path.
	Moved []Move `json:"moved,omitempty"`
}

// Move is a file that a Patch gave another path.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// List asks for a page of a directory, in byte order of names. The reply is
// ListReply.
type List struct {
	Paths
	Path  string `json:"path"`
	After string `json:"after,omitempty"`
	Limit int    `json:"limit"` // 0 is as many as fit a page
}

// ListReply is one page of a directory.
type ListReply struct {
	Path    string  `json:"path"`
	Entries []Entry `json:"entries"`
	More    bool    `json:"more,omitempty"`
}

// Entry is one name in a directory.
type Entry struct {
	Name   string `json:"name"` // with \xNN for each byte that is not UTF-8
	Type   string `json:"type"` // file, directory, symlink or other
	Size   int64  `json:"size"`
	Target string `json:"target,omitempty"` // of a symlink
}

// Folders returns Within, for code that takes any kind of file operation.
func (p Paths) Folders() []string { return p.Within }
