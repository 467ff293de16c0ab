package tree

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// partPrefix begins the name of a file that is on its way in or out.
const partPrefix = ".creel-part-"

// lockPatience is how long a git of this side may keep a file locked.
const lockPatience = 250 * time.Millisecond

var (
	errNotEmpty = errors.New("it is a folder with files in it that do not cross")
	errLocked   = errors.New("git has it locked")
	isRoot      = os.Geteuid() == 0
)

// spot is a name in a folder that is open, and was reached through no link.
type spot struct {
	dir    int
	name   string
	holder sight
	opened bool // the folder is read-only, and has been made writable for now
}

// openSpot makes the folders above path if they are missing and it may.
func (s *side) openSpot(path string, mayMake bool) (*spot, error) {
	above, name := split(path)
	dir, err := s.openDir(above)
	if errors.Is(err, unix.ENOENT) && mayMake && parent(above) != "" {
		var p *spot
		if p, err = s.openSpot(above, true); err == nil {
			if err = p.makeFolder(cmp.Or(s.known.get(above).mode, p.holder.mode), sight{}); errors.Is(err, errChanged) {
				err = nil
			}
			p.close()
		}
		if err == nil {
			dir, err = s.openDir(above)
		}
	}
	if err != nil {
		return nil, err
	}
	p := &spot{dir: dir, name: name}
	if p.holder, err = lookAtOpen(dir); err != nil {
		p.close()
		return nil, err
	}
	p.opened = p.holder.mode&0o200 == 0 && !isRoot && changeMode(dir, p.holder.mode|0o200) == nil
	return p, nil
}

func (p *spot) close() {
	if p.opened {
		_ = changeMode(p.dir, p.holder.mode) // it has just worked
	}
	unix.Close(p.dir)
}

// changeMode keeps a folder's setgid and sticky bits, which do not cross.
func changeMode(dir int, mode uint16) error {
	var stat unix.Stat_t
	if err := unix.Fstat(dir, &stat); err != nil || uint16(stat.Mode&0o777) == mode {
		return err
	}
	return unix.Fchmod(dir, uint32(uint16(stat.Mode&(unix.S_ISGID|unix.S_ISVTX))|mode))
}

// owner is whom root must give a file to: that of the one that it replaces, else the folder's.
func (p *spot) owner(seen sight) (uid, gid int, needed bool) {
	if seen.kind == absent {
		seen = p.holder
	}
	return seen.uid, seen.gid, isRoot && (seen.uid != 0 || seen.gid != 0)
}

func taken(err error) error {
	if errors.Is(err, unix.EEXIST) {
		return errChanged
	}
	return err
}

func (p *spot) makeFolder(mode uint16, seen sight) error {
	if seen.kind == absent {
		if err := unix.Mkdirat(p.dir, p.name, uint32(mode|0o700)); err != nil {
			return taken(err)
		}
	}
	dir, err := openat(p.dir, p.name, dirFlags, 0)
	if errors.Is(err, unix.EACCES) && changeClosedFolder(p.dir, p.name, uint32(mode|0o700)) == nil {
		dir, err = openat(p.dir, p.name, dirFlags, 0)
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if uid, gid, needed := p.owner(seen); needed {
		_ = unix.Fchown(dir, uid, gid) // some file systems have no owners
	}
	return changeMode(dir, mode)
}

func partName() string { return partPrefix + strconv.FormatUint(rand.Uint64(), 36) }

// holds reports whether a name still has the file that was seen, which may have been renamed.
func (p *spot) holds(name string, seen sight) bool {
	now, err := lookAt(p.dir, name)
	return err == nil && now.isUnwrittenSince(seen)
}

func (s sight) isUnwrittenSince(earlier sight) bool {
	s.seen.changed = earlier.seen.changed
	return s.seen == earlier.seen && s.mode == earlier.mode
}

// isAt reports whether a spot is still in the folder that has this path.
func (s *side) isAt(p *spot, path string) bool {
	dir, err := s.openDir(path)
	if err != nil {
		return false
	}
	defer unix.Close(dir)
	var there unix.Stat_t
	return unix.Fstat(dir, &there) == nil && isOpenAs(p.dir, &there)
}

// remove takes a file out of everyone's way before it makes sure that it is the one that was seen.
func (p *spot) remove(seen sight) error {
	if seen.kind == directory {
		err := unix.Unlinkat(p.dir, p.name, unix.AT_REMOVEDIR)
		if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
			return errNotEmpty
		} else if isMissing(err) {
			return errChanged
		}
		return err
	}
	aside := partName()
	if err := unix.Renameat(p.dir, p.name, p.dir, aside); isMissing(err) {
		return errChanged
	} else if err != nil {
		return err
	}
	if p.holds(aside, seen) {
		return unix.Unlinkat(p.dir, aside, 0)
	}
	if p.rename(aside, p.name) != nil {
		p.rescue(aside)
	}
	return errChanged
}

// rescue gives a lasting name to a version that was written just as its name was being taken.
func (p *spot) rescue(name string) {
	_ = p.rename(name, clashName(p.name, hashOf([]byte(name)))) // nothing more can be done
}

func isUnsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

// rename replaces nothing.
func (p *spot) rename(from, to string) error {
	err := renameExclusive(p.dir, from, to)
	if !isUnsupported(err) {
		return taken(err)
	}
	if now, err := lookAt(p.dir, to); err != nil || now.kind != absent {
		return cmp.Or(err, errChanged)
	}
	return unix.Renameat(p.dir, from, p.dir, to)
}

// lockAsGit keeps git from changing the file, in git's own way.
func (p *spot) lockAsGit() (unlock func(), err error) {
	dir, lock := p.dir, p.name+".lock"
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		switch fd, err := openat(dir, lock, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600); {
		case err == nil:
			unix.Close(fd)
			return func() { _ = unix.Unlinkat(dir, lock, 0) }, nil // if it is gone, so much the better
		case !errors.Is(err, unix.EEXIST):
			return nil, err
		case time.Since(began) > lockPatience:
			return nil, errLocked
		}
	}
}

// part is a file or link that is not in place yet. Where it can be, it has no name, and so
// goes with the process that is killed while writing it.
type part struct {
	*spot
	fd        int
	temporary string
}

func (p *spot) newPart(mode uint16) (_ *part, err error) {
	made := &part{spot: p}
	if made.fd, err = openUnnamed(p.dir, uint32(mode)); err != nil {
		made.temporary = partName()
		if made.fd, err = openat(p.dir, made.temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, uint32(mode)); err != nil {
			return nil, err
		}
	}
	return made, nil
}

func (p *spot) newLink(target string) (*part, error) {
	made := &part{spot: p, fd: -1, temporary: partName()}
	if err := unix.Symlinkat(target, p.dir, made.temporary); err != nil {
		return nil, err
	}
	return made, nil
}

var zeros [blockBytes]byte

// append leaves a hole for a block of zeros, so that a sparse file fills no disk.
func (p *part) append(block []byte) error {
	if !bytes.Equal(block, zeros[:]) {
		return writeAll(p.fd, block)
	}
	end, err := unix.Seek(p.fd, blockBytes, io.SeekCurrent)
	if err != nil {
		return err
	}
	return unix.Ftruncate(p.fd, end)
}

// commit puts it in place of what was seen.
func (p *part) commit(seen sight) error {
	// Some file systems have no owners.
	if uid, gid, needed := p.owner(seen); needed && p.fd >= 0 {
		_ = unix.Fchown(p.fd, uid, gid)
	} else if needed {
		_ = unix.Fchownat(p.dir, p.temporary, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
	}
	switch {
	case seen.kind == absent && p.temporary == "":
		return taken(giveName(p.fd, p.dir, p.name))
	case seen.kind == absent:
		return p.rename(p.temporary, p.name)
	case p.temporary == "":
		p.temporary = partName()
		if err := giveName(p.fd, p.dir, p.temporary); err != nil {
			return err
		}
	}
	startWriting(p.fd)
	ours, err := lookAt(p.dir, p.temporary)
	if err != nil || !p.holds(p.name, seen) {
		return cmp.Or(err, errChanged)
	}
	// Exchanged, so that a version which is saved at this very moment can be put back.
	switch err := exchange(p.dir, p.temporary, p.name); {
	case isUnsupported(err):
		return unix.Renameat(p.dir, p.temporary, p.dir, p.name)
	case isMissing(err):
		return errChanged
	case err != nil || p.holds(p.temporary, seen):
		return err
	}
	if exchange(p.dir, p.temporary, p.name) != nil || !p.holds(p.temporary, ours) {
		p.rescue(p.temporary)
		return errLocked
	}
	return errChanged
}

func (p *part) discard() {
	if p.temporary != "" {
		_ = unix.Unlinkat(p.dir, p.temporary, 0) // it may have been renamed
	}
	if p.fd >= 0 {
		unix.Close(p.fd)
	}
}
