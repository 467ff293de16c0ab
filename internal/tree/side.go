package tree

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"iter"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/watcher"
)

var errClosed = errors.New("the mirror was closed")

// folder is a Folder that is open. All that is done in it goes through root.
type folder struct {
	Folder
	root  int
	above []gitrepo.Patterns
}

// side is what a Mirror and a Copy have in common: the folders, the record of what the
// copy has, and what differs from that record here.
type side struct {
	// isCopy says that the other side is the host, whose hashes are believed.
	isCopy           bool
	folders          map[string]*folder
	include, exclude gitrepo.Patterns
	// The stream is closed when life ends.
	life    context.Context
	cut     context.CancelFunc
	in      *decoder
	out     *encoder
	workers sync.WaitGroup

	mu      sync.Mutex
	stirred sync.Cond
	ended   error
	// sent and applied count the batches of each direction.
	sent, applied uint32

	known   *records
	journal *journal
	report  report
	buffer  [blockBytes]byte

	rules map[string]*rules
	// rulesAge counts the times that they were forgotten.
	rulesAge int
	tracked  map[string][]string
	kept     keptBackList
	proposal *proposal

	scanner
}

func (s *side) open(options Options) (err error) {
	s.stirred.L = &s.mu
	s.life, s.cut = context.WithCancel(context.Background())
	if err = s.openFolders(options, newScanner(watcher.New())); err != nil {
		return err
	}
	if s.journal, s.known, err = openJournal(options.Journal); err != nil {
		s.release()
	}
	return err
}

func (s *side) connect(stream io.ReadWriteCloser) {
	s.in, s.out = newDecoder(stream), newEncoder(stream)
	context.AfterFunc(s.life, func() { stream.Close() })
}

func (s *side) openFolders(options Options, scanner scanner) (err error) {
	s.scanner, s.folders, s.rules, s.tracked = scanner, map[string]*folder{}, map[string]*rules{}, map[string][]string{}
	s.include, s.exclude = parseLines(options.Include), parseLines(options.Exclude)
	for _, f := range options.Folders {
		opened := &folder{Folder: f}
		if opened.root, err = openReal(f.Path); err != nil {
			s.release()
			return &os.PathError{Op: "open", Path: f.Path, Err: err}
		}
		for _, file := range f.Above {
			opened.above = append(opened.above, gitrepo.ParsePatterns(file.Text))
		}
		s.folders[f.Name] = opened
	}
	return nil
}

func parseLines(lines []string) gitrepo.Patterns {
	return gitrepo.ParsePatterns([]byte(strings.Join(lines, "\n")))
}

// openReal fails if a link has been swapped into the path.
func openReal(path string) (int, error) {
	top, err := openat(unix.AT_FDCWD, "/", dirFlags, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(top)
	return openBeneath(top, strings.TrimPrefix(path, "/"))
}

// isInPlace reports whether its path still leads to the folder that is open.
func (f *folder) isInPlace() bool {
	var there unix.Stat_t
	return unix.Lstat(f.Path, &there) == nil && isOpenAs(f.root, &there)
}

// requireFolders ends the work, for the reason given, if a folder has been deleted or replaced.
func (s *side) requireFolders(reason error) error {
	for _, f := range s.folders {
		if s.ended == nil && !f.isInPlace() {
			s.ended = reason
			s.cut()
			s.stirred.Broadcast()
		}
	}
	return s.ended
}

// folderOf returns nil for a path in a folder that is not being mirrored.
func (s *side) folderOf(path string) *folder {
	name, _, _ := strings.Cut(path, "/")
	return s.folders[name]
}

func (s *side) openDir(path string) (int, error) {
	f := s.folderOf(path)
	if f == nil {
		return -1, unix.ENOENT
	}
	return openBeneath(f.root, cmp.Or(inFolder(path), "."))
}

// look returns what is at a path, with its hash.
func (s *side) look(path string) (sight, error) {
	dir, err := s.openDir(parent(path))
	if isMissing(err) {
		return sight{}, nil
	} else if err != nil {
		return sight{}, err
	}
	defer unix.Close(dir)
	return s.lookIn(dir, path)
}

func (s *side) lookIn(dir int, path string) (sight, error) {
	_, name := split(path)
	now, err := lookAt(dir, name)
	if err == nil {
		err = s.identify(dir, path, &now)
	}
	return now, err
}

// identify finds the hash, from the record if the file has not been touched since.
func (s *side) identify(dir int, path string, now *sight) error {
	_, name := split(path)
	switch known := s.known.get(path); {
	case !now.holdsContent():
	case known.stamp == now.seen && known.kind == now.kind:
		now.hash, now.blocks = known.hash, known.blocks
	case now.kind == symlink:
		target, err := readLink(dir, name)
		now.hash = hashOf([]byte(target))
		return err
	default:
		file, err := openSource(dir, name)
		if err != nil {
			return err
		}
		defer file.close()
		err = file.read(path, s.buffer[:], nil)
		*now = file.sight
		return err
	}
	return nil
}

// agree notes that the copy has this version.
func (s *side) agree(path string, r record) {
	s.known.set(path, r)
	s.journal.add(noteAgreed, path, r)
}

// summary is the same on both sides if their records are.
func (s *side) summary() (sum digest) {
	var text []byte
	for path, r := range s.mirrored() {
		text = appendEntry(append(text[:0], path...), r.entry)
		hash := hashOf(text)
		subtle.XORBytes(sum[:], sum[:], hash[:])
	}
	return sum
}

// mirrored yields the records of the folders that are open.
func (s *side) mirrored() iter.Seq2[string, record] {
	return func(yield func(string, record) bool) {
		for path, r := range s.known.all() {
			if s.folderOf(path) != nil && !yield(path, r) {
				return
			}
		}
	}
}

// waitLocked returns once done does, the stream has ended, or ctx has.
func (s *side) waitLocked(ctx context.Context, done func() bool) error {
	if s.ended != nil || done() {
		return s.ended
	}
	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stirred.Broadcast()
	})()
	for !done() {
		if err := cmp.Or(ctx.Err(), s.ended); err != nil {
			return err
		}
		s.stirred.Wait()
	}
	return nil
}

// end stops the work, for the first reason given.
func (s *side) end(reason error) {
	s.cut() // first, since a transfer may hold the lock
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = cmp.Or(s.ended, reason)
	s.stirred.Broadcast()
}

// Err returns why it has stopped, or nil while it works.
func (s *side) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended
}

// Close ends the stream and saves the record. It must be called once.
func (s *side) Close() {
	s.end(errClosed)
	s.workers.Wait()
	s.release()
}

func (s *side) release() {
	if s.watcher != nil {
		go s.watcher.Close() // the kernel takes many milliseconds over it
	}
	for _, f := range s.folders {
		unix.Close(f.root)
	}
	if s.journal != nil {
		s.journal.close()
	}
}
