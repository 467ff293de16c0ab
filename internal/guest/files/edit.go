package files

import (
	"context"

	"github.com/creel/creel/internal/patch"
	"github.com/creel/creel/internal/wire"
)

// Edit makes replacements in a file, all or none, and returns them as a unified diff.
func Edit(ctx context.Context, req wire.Edit) (reply wire.EditReply, diff []byte, err error) {
	edits := make([]patch.Replacement, len(req.Edits))
	for i, e := range req.Edits {
		edits[i] = patch.Replacement(e)
	}
	err = change(ctx, req.Paths, func(t *tree) error {
		e, abs, err := t.find(req.Path, true)
		if err != nil {
			return err
		}
		n, err := t.writable(e)
		if err != nil {
			return err
		}
		edited, err := patch.Edit(req.Path, n.content, edits, wire.MaxPageBytes)
		if err != nil {
			return err
		}
		reply.Path, reply.DiffCut, diff = abs, edited.DiffCut, []byte(edited.Diff)
		reply.Changed, err = t.setContent(n, edited.File)
		return err
	})
	if err != nil {
		return wire.EditReply{}, nil, explain(err, req.Path)
	}
	return reply, diff, nil
}
