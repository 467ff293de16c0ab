package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/patch"
)

// Causes that have no errno. Like those that do, explain puts them in words.
var (
	errGone       = errors.New("deleted earlier")
	errRaced      = errors.New("changed meanwhile")
	errKernel     = errors.New("kernel file")
	errPrivileged = errors.New("setuid or setgid")
	errTooMuch    = errors.New("too much content")
)

type tooLarge int64 // the limit

func (tooLarge) Error() string { return "too large" }

type notRegular string // what it is instead

func (e notRegular) Error() string { return string(e) }

// explain turns what went wrong with a path into an error that a model can act on.
func explain(err error, path string) error {
	if typed, ok := errors.AsType[*fault.Error](err); ok {
		return typed
	}
	if path = patch.Shown(path); len(path) >= unix.PathMax {
		path = patch.Clip(path, 100) + "..."
	}
	if limit, ok := errors.AsType[tooLarge](err); ok {
		return fault.Limit.Errorf("%s is or would be larger than %d MiB, the most that this tool handles", path, limit>>20).
			WithFix("use a command through `exec`, such as `sed -i` to change a large file or `convert -resize` to shrink an image")
	}
	if what, ok := errors.AsType[notRegular](err); ok {
		return fault.Input.Errorf("%s is %s, not a regular file", path, string(what)).
			WithFix("use a command through `exec`, with a timeout")
	}
	culprit := path
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		culprit = pathErr.Path
	}
	is := func(target error) bool { return errors.Is(err, target) }
	switch {
	case is(unix.ENOENT):
		return notFound(path, culprit)
	case is(errGone):
		return fault.Input.Errorf("%s was deleted or moved earlier in the patch", path).
			WithFix("use its new path, or add it again first")
	case is(unix.EEXIST):
		return fault.Input.Errorf("%s already exists, and was not overwritten", path).
			WithFix("update it instead, choose another path, or delete it earlier in the same patch")
	case is(unix.EISDIR):
		return fault.Input.Errorf("%s names a directory, not a file", path).
			WithFix("name a file; `ls` lists a directory, and `exec` can make, move or remove one")
	case is(unix.ENOTDIR):
		return fault.Input.Errorf("%s is not a directory, or lies under something that is not", culprit).
			WithFix("check the path %s with `ls` on its parent; `read` shows a file", path)
	case is(unix.ELOOP):
		return fault.Input.Errorf("%s leads through a loop of symbolic links", path).WithFix("see where they point with `ls`")
	case is(unix.ENAMETOOLONG), is(unix.EILSEQ):
		return fault.Input.Errorf("%s is too long a name, or one that its file system cannot hold", path).
			WithFix("use a plainer path, with at most 255 bytes in each part")
	case is(errRaced):
		return fault.Input.Errorf("%s was changed by another process during the call, and was left as that made it", path).
			WithFix("wait for that process to finish, read the file again and repeat the call")
	case is(unix.EROFS):
		return fault.Policy.Errorf("%s is read-only in this sandbox", path).
			WithFix("write somewhere else, or ask the user: `sandbox.workspaceAccess`, `sandbox.docker.binds`, `sandbox.protect` and the guard on git's hooks and config decide what is read-only")
	case is(unix.EBUSY):
		return fault.Policy.Errorf("%s is a mount point, as read-only files are here, so it cannot be replaced, moved or deleted", path).
			WithFix("leave it, or ask the user to change it: `sandbox.protect` and the guard on git's hooks and config protect files that the host runs")
	case is(errKernel):
		return fault.Policy.Errorf("%s belongs to the kernel (/proc or /sys), which is read-only to the file tools", path).
			WithFix("write to an ordinary file instead")
	case is(errPrivileged):
		return fault.Policy.Errorf("%s would lose its setuid or setgid bit, which cannot be set again here", path).
			WithFix("if it may lose the bit, first run `chmod u-s,g-s` on it through `exec`")
	case is(fs.ErrPermission) && isAnothers(culprit):
		return fault.Policy.Errorf("permission denied for %s: it or its directory belongs to another user, and the sandbox acts as one user alone", path).
			WithFix("`chmod` cannot help here; if it is in the workspace, ask the user to `chown` it on the host to the workspace's owner")
	case is(fs.ErrPermission):
		return fault.Policy.Errorf("permission denied for %s: it or its directory is read-only, or closed to this user", path).
			WithFix("see the modes with `ls -ld` through `exec`; if it is yours and meant to change, `chmod u+w` it first")
	case is(unix.ENOSPC), is(unix.EDQUOT):
		return fault.Limit.Errorf("there is no space left on the disk for %s, and nothing was changed", path).
			WithFix("delete what is not needed (`df -h` and `du` show where), then repeat the call")
	case is(unix.EFBIG):
		return fault.Limit.Errorf("%s would pass the limit on file size (ulimit -f), and nothing was changed", path).
			WithFix("write a smaller file")
	case is(errTooMuch):
		return fault.Limit.Errorf("with %s, the files of this patch come to more than %d MiB before and after", path, maxHeld>>20).
			WithFix("split the patch")
	case is(os.ErrDeadlineExceeded):
		return fault.Input.Errorf("%s waits for events rather than ending", path).WithFix("read it through `exec`, with a timeout")
	case is(context.Canceled), is(context.DeadlineExceeded):
		return fault.Sandbox.Errorf("the call on %s was stopped, and nothing was changed: %w", path, err).WithFix("repeat it if it is still wanted")
	}
	return fault.Sandbox.Errorf("%s: %w", path, err).WithFix("try again; if it persists, look at the file with `stat` through `exec`")
}

// isAnothers reports whether path, or the nearest folder above it that exists, has another owner.
func isAnothers(path string) bool {
	if !filepath.IsAbs(path) || hostpath.Within(path, "/proc") {
		return false
	}
	var stat unix.Stat_t
	for unix.Stat(path, &stat) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return int(stat.Uid) != os.Geteuid()
}
