package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

// List returns a page of a directory. Its memory depends on the page, not on the
// directory.
func List(ctx context.Context, req wire.List) (wire.ListReply, error) {
	if req.Limit < 0 {
		return wire.ListReply{}, fault.Input.Errorf("limit is %d", req.Limit).WithFix("give a positive number of entries, or leave it out")
	}
	abs, err := Resolve(req.Paths, req.Path)
	if err != nil {
		return wire.ListReply{}, err
	}
	limit := min(cmp.Or(req.Limit, wire.MaxEntries), wire.MaxEntries)
	// Listings show a directory with a slash, and callers copy that.
	found, err := firstNames(ctx, abs, strings.TrimSuffix(req.After, "/"), limit+1)
	if err != nil {
		return wire.ListReply{}, explain(err, cmp.Or(req.Path, abs))
	}
	reply := wire.ListReply{Path: abs, Entries: []wire.Entry{}}
	size := 0
	for _, name := range found[:min(len(found), limit)] {
		e := describe(abs, name)
		if size += len(e.Name) + len(e.Target); size > wire.MaxPageBytes {
			break
		}
		reply.Entries = append(reply.Entries, e)
	}
	reply.More = len(reply.Entries) < len(found)
	return reply, nil
}

// listed is a directory's entry under the name that callers see. Pages are
// ordered by that name, since it is what comes back as `after`.
type listed struct {
	fs.DirEntry
	shown string
}

// firstNames returns, in order, the first n entries of dir that follow after.
func firstNames(ctx context.Context, dir, after string, n int) ([]listed, error) {
	f, err := openDirectory(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var kept []listed
	ceiling := "" // once n are kept, the last of them
	trim := func() {
		slices.SortFunc(kept, func(a, b listed) int { return cmp.Compare(a.shown, b.shown) })
		if len(kept) >= n {
			kept, ceiling = kept[:n], kept[n-1].shown
		}
	}
	for ctx.Err() == nil {
		batch, err := f.ReadDir(1024)
		if err == io.EOF {
			trim()
			return kept, nil
		} else if err != nil {
			return nil, err
		}
		for _, e := range batch {
			if shown := escape(e.Name()); shown > after && (ceiling == "" || shown < ceiling) {
				kept = append(kept, listed{e, shown})
			}
		}
		if len(kept) > 2*n {
			trim()
		}
	}
	return nil, ctx.Err()
}

func openDirectory(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|openFlags, 0)
}

// describe gives what can be learnt of an entry, which may have gone by now.
func describe(dir string, l listed) wire.Entry {
	e := wire.Entry{Name: l.shown, Type: "other"}
	switch l.Type() {
	case 0:
		e.Type = "file"
		if info, err := l.Info(); err == nil {
			e.Size = info.Size()
		}
	case fs.ModeDir:
		e.Type = "directory"
	case fs.ModeSymlink:
		target, _ := os.Readlink(filepath.Join(dir, l.Name()))
		e.Type, e.Target = "symlink", escape(target)
	}
	return e
}

// escape writes the bytes of a name that JSON cannot carry as \xNN, which bash
// reads within $'...'.
func escape(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	var out strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, `\x%02x`, name[0])
		} else {
			out.WriteRune(r)
		}
		name = name[size:]
	}
	return out.String()
}
