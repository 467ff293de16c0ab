package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/patch"
	"github.com/creel/creel/internal/wire"
)

// Write makes a file hold content, creating it and its directories if need be.
func Write(ctx context.Context, req wire.Write, content []byte) (wire.WriteReply, error) {
	var reply wire.WriteReply
	err := change(ctx, req.Paths, func(t *tree) error {
		e, abs, err := t.find(req.Path, true)
		if err != nil {
			return err
		}
		reply.Path, reply.Created = abs, e.now == nil
		var n *node
		if reply.Created {
			n, err = e.create(0o666)
		} else if n, err = t.writable(e); err == nil {
			content, reply.Note, err = patch.Overwrite(req.Path, n.content, content)
		}
		if err != nil {
			return err
		}
		changed, err := t.setContent(n, content)
		reply.Changed = changed || reply.Created
		return err
	})
	if err != nil {
		return wire.WriteReply{}, explain(err, req.Path)
	}
	return reply, nil
}

// Stage makes a new file, and never replaces one.
func Stage(ctx context.Context, req wire.Stage, content []byte) (wire.WriteReply, error) {
	var reply wire.WriteReply
	extension := filepath.Ext(req.Path)
	err := change(ctx, req.Paths, func(t *tree) error {
		for number, path := 2, req.Path; ; number++ {
			e, abs, err := t.find(path, false)
			reply.Path, path = abs, fmt.Sprint(strings.TrimSuffix(req.Path, extension), "-", number, extension)
			switch {
			case errors.Is(err, unix.EISDIR):
			case err != nil:
				return err
			case e.now == nil:
				reply.Created, reply.Changed = true, true
				n, err := e.create(0o666)
				if err == nil {
					_, err = t.setContent(n, content)
				}
				return err
			case e.now.mode.IsRegular() && e.now.info.Size() == int64(len(content)) && holds(e.path, content):
				return nil
			}
		}
	})
	if err != nil {
		return wire.WriteReply{}, explain(err, req.Path)
	}
	return reply, nil
}

func holds(path string, content []byte) bool {
	f, info, err := openRegular(path)
	if err != nil {
		return false
	}
	defer f.Close()
	there, err := readAll(f, info.Size(), wire.MaxFileBytes)
	return err == nil && bytes.Equal(there, content)
}
