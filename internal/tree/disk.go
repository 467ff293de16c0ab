package tree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
)

// blockBytes is the unit in which a large file's changes cross.
const blockBytes = 64 << 10

var (
	errChanged  = errors.New("it was changed meanwhile")
	errSpecial  = errors.New("it is a socket, a pipe or a device")
	errTooLarge = fmt.Errorf("it is larger than %d GiB", maxFileBytes>>30)
	errTooLong  = fmt.Errorf("its path is longer than %d bytes", maxPathBytes)
)

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// openat starts again after a signal, as Go's own calls do.
func openat(dir int, name string, flags int, mode uint32) (int, error) {
	for {
		if fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// openByNames opens a folder beneath root, and follows no link on the way.
func openByNames(root int, path string) (int, error) {
	fd := root
	for name := range strings.SplitSeq(path, "/") {
		next, err := openat(fd, name, dirFlags, 0)
		if fd != root {
			unix.Close(fd)
		}
		if fd = next; err != nil {
			return -1, err
		}
	}
	return fd, nil
}

// isBlocked reports whether a path leads through something that is not a folder.
func isBlocked(err error) bool { return errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) }

func isMissing(err error) bool { return errors.Is(err, unix.ENOENT) || isBlocked(err) }

// isOvertaken reports whether something failed only because the tree was changed meanwhile.
func isOvertaken(err error) bool {
	return isMissing(err) || errors.Is(err, errChanged) || errors.Is(err, errStale)
}

// sight is what is at a path now. Its hash is known only once it has been read.
type sight struct {
	record
	seen     stamp
	uid, gid int
	linked   bool // it has another name
}

func sightOf(stat *unix.Stat_t) sight {
	s := sight{seen: stamp{int64(stat.Ino), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}, uid: int(stat.Uid), gid: int(stat.Gid), linked: stat.Nlink > 1}
	switch s.mode = uint16(stat.Mode & 0o777); stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.kind = regular
	case unix.S_IFDIR:
		s.kind = directory
		return s
	case unix.S_IFLNK:
		s.kind, s.mode = symlink, 0
	default:
		s.kind = special
	}
	if hostpath.Settled(time.Unix(0, s.seen.modified), time.Now()) {
		s.stamp = s.seen
	}
	return s
}

func lookAt(dir int, name string) (sight, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); isMissing(err) {
		return sight{}, nil
	} else if err != nil {
		return sight{}, err
	}
	return sightOf(&stat), nil
}

func lookAtOpen(fd int) (sight, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return sightOf(&stat), err
}

func isOpenAs(fd int, other *unix.Stat_t) bool {
	var open unix.Stat_t
	return unix.Fstat(fd, &open) == nil && open.Dev == other.Dev && open.Ino == other.Ino
}

func readLink(dir int, name string) (string, error) {
	var target [maxPathBytes]byte
	n, err := unix.Readlinkat(dir, name, target[:])
	return string(target[:max(n, 0)]), err
}

func list(dir int) ([]string, error) {
	var names []string
	var buffer [16 << 10]byte
	for {
		n, err := unix.ReadDirent(dir, buffer[:])
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// source is a regular file that is open for reading.
type source struct {
	fd int
	sight
}

// openSource never waits on a pipe that has been swapped in.
func openSource(dir int, name string) (s source, err error) {
	if s.fd, err = openat(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0); err != nil {
		return s, err
	}
	switch s.sight, err = lookAtOpen(s.fd); {
	case err != nil:
	case s.kind != regular:
		err = errChanged
	case s.seen.size > maxFileBytes:
		err = errTooLarge
	}
	if err != nil {
		s.close()
	}
	return s, err
}

func (s source) close() { unix.Close(s.fd) }

// readAt fills buffer, unless the file ends first. It stops at the size that the file had
// when it was opened, so that a growing one holds up nothing.
func (s source) readAt(buffer []byte, offset int64) ([]byte, error) {
	buffer = buffer[:max(min(int64(len(buffer)), s.seen.size-offset), 0)]
	for filled := 0; filled < len(buffer); {
		n, err := unix.Pread(s.fd, buffer[filled:], offset+int64(filled))
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return buffer[:filled], err
		}
		filled += n
	}
	return buffer, nil
}

// wasRewritten reports whether what was read may be a mix of two versions. To grow is not that.
func (s source) wasRewritten() bool {
	now, err := lookAtOpen(s.fd)
	return err != nil || now.seen.modified != s.seen.modified && now.seen.size <= s.seen.size
}

func readWhole(dir int, name string, limit int64) ([]byte, error) {
	file, err := openSource(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.close()
	if file.seen.size > limit {
		return nil, unix.EFBIG
	}
	return file.readAt(make([]byte, file.seen.size), 0)
}

func writeAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		data = data[max(n, 0):]
	}
	return nil
}

func hashOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:16])
}

// content works out a file's hash from its blocks.
type content struct {
	blocks []digest
	// isIndex says that it is git's index, and keep that the bytes are wanted.
	isIndex, keep bool
	kept          []byte
}

func contentFor(path string) content {
	isIndex := classify(path).role == roleIndex
	return content{isIndex: isIndex, keep: isIndex}
}

func (c *content) add(block []byte) digest {
	c.blocks = append(c.blocks, hashOf(block))
	if c.keep = c.keep && len(c.kept) < maxHeldBytes; c.keep {
		c.kept = append(c.kept, block...)
	}
	return c.blocks[len(c.blocks)-1]
}

// finish gives r its hashes. Git rewrites its index whenever it looks at the work tree, so
// only what is staged counts there.
func (c *content) finish(r *record) {
	if r.blocks = nil; !c.isIndex && len(c.blocks) == 1 {
		r.hash = c.blocks[0]
		return
	}
	whole := sha256.New()
	understood := c.isIndex && c.keep && gitrepo.ReadIndex(c.kept, func(name, identity []byte) {
		whole.Write(name)
		whole.Write([]byte{0})
		whole.Write(identity)
	})
	if !understood {
		for _, block := range c.blocks {
			whole.Write(block[:])
		}
		r.blocks = c.blocks
	}
	// The other half than a block's, so that no small file has a large one's hash.
	r.hash = digest(whole.Sum(nil)[16:])
}

// read passes each block to visit, which may be nil, and completes the sight.
func (s *source) read(path string, buffer []byte, visit func(i int, hash digest, block []byte)) error {
	c := contentFor(path)
	for i := 0; ; i++ {
		block, err := s.readAt(buffer, int64(i)*blockBytes)
		if err != nil {
			return err
		}
		if len(block) > 0 {
			if hash := c.add(block); visit != nil {
				visit(i, hash, block)
			}
		}
		if len(block) < blockBytes {
			c.finish(&s.record)
			return nil
		}
	}
}

// hasBlock reports whether the version has that block in that place.
func (r *record) hasBlock(i int, hash digest) bool {
	return r.kind == regular && (i < len(r.blocks) && r.blocks[i] == hash || i == 0 && r.hash == hash)
}

// cause is an error without the path and the call, which its reader knows.
func cause(err error) string {
	if pathError, ok := errors.AsType[*os.PathError](err); ok {
		err = pathError.Err
	} else if errors.Is(err, io.EOF) {
		return "the connection was closed"
	}
	return err.Error()
}
