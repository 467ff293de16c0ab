package files

import (
	"context"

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
