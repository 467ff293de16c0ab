package files

import (
	"context"

	"github.com/creel/creel/internal/patch"
	"github.com/creel/creel/internal/wire"
)

// Patch applies a patch, whole or not at all.
func Patch(ctx context.Context, req wire.Patch, input []byte) (wire.PatchReply, error) {
	const subject = "the patch"
	if len(input) > wire.MaxFileBytes {
		return wire.PatchReply{}, explain(tooLarge(wire.MaxFileBytes), subject)
	}
	ops, err := patch.Parse(input)
	if err != nil {
		return wire.PatchReply{}, err
	}
	p := patcher{
		reply:  wire.PatchReply{Added: []string{}, Modified: []string{}, Deleted: []string{}},
		listed: map[listing]bool{},
	}
	err = change(ctx, req.Paths, func(t *tree) error {
		p.tree = t
		for _, op := range ops {
			if err := ctx.Err(); err != nil {
				return err
			}
			op.Path = p.choose(op)
			if err := p.plan(&op); err != nil {
				return explain(err, op.Path)
			}
		}
		return nil
	})
	if err != nil {
		return wire.PatchReply{}, explain(err, subject)
	}
	return p.reply, nil
}

// patcher plans a patch's ops in a tree, and keeps the account of them.
type patcher struct {
	*tree
	reply  wire.PatchReply
	listed map[listing]bool
}

type listing struct {
	list *[]string
	path string
}

func (p *patcher) record(list *[]string, path string) {
	if l := (listing{list, path}); !p.listed[l] {
		p.listed[l] = true
		*list = append(*list, escape(path))
	}
}

// choose returns the first of the op's names that is a file.
func (p *patcher) choose(op patch.Op) string {
	if op.Action == patch.Add || len(op.Others) == 0 {
		return op.Path
	}
	for _, path := range append([]string{op.Path}, op.Others...) {
		if e, _, err := p.find(path, true); err == nil && e.now != nil {
			return path
		}
	}
	return op.Path
}

func (p *patcher) plan(op *patch.Op) error {
	switch op.Action {
	case patch.Add:
		return p.add(op, op.Path, &node{mode: 0o666})
	case patch.Delete:
		return p.delete(op)
	case patch.Move:
		return p.move(op)
	case patch.Copy:
		source, err := p.source(op.Path)
		if err != nil {
			return err
		}
		return p.add(op, op.To, source)
	}
	changed, err := p.update(op)
	if changed {
		p.record(&p.reply.Modified, op.Path)
	}
	return err
}

// source returns the file that path leads to, with its content.
func (p *patcher) source(path string) (*node, error) {
	e, _, err := p.find(path, true)
	if err != nil {
		return nil, err
	}
	return p.readable(e)
}

// add plans a new file at path that starts as a copy of like.
func (p *patcher) add(op *patch.Op, path string, like *node) error {
	e, _, err := p.find(path, false)
	if err != nil {
		return explain(err, path)
	}
	n, err := e.create(like.mode.Perm())
	if err != nil {
		return explain(err, path)
	}
	content := like.content
	if op.ReadsContent() {
		if content, err = op.Apply(op.Path, content); err != nil {
			return err
		}
	}
	if op.Executable != nil {
		p.setExecutable(n, *op.Executable)
	}
	p.record(&p.reply.Added, path)
	_, err = p.setContent(n, content)
	return err
}

// update plans the op's changes to the content and mode of what its path leads to.
func (p *patcher) update(op *patch.Op) (changed bool, err error) {
	if !op.ReadsContent() && op.Executable == nil {
		return false, nil
	}
	e, _, err := p.find(op.Path, true)
	if err != nil {
		return false, err
	}
	n, err := e.file()
	if err != nil {
		return false, err
	}
	if op.ReadsContent() {
		if n, err = p.writable(e); err != nil {
			return false, err
		}
		content, err := op.Apply(op.Path, n.content)
		if err != nil {
			return false, err
		}
		if changed, err = p.setContent(n, content); err != nil {
			return false, err
		}
	}
	return op.Executable != nil && p.setExecutable(n, *op.Executable) || changed, nil
}

// present returns the entry at path itself, be it a link.
func (p *patcher) present(path string) (*entry, error) {
	e, _, err := p.find(path, false)
	if err == nil && e.now == nil {
		err = e.missing()
	}
	return e, err
}

func (p *patcher) delete(op *patch.Op) error {
	e, err := p.present(op.Path)
	if err != nil {
		return err
	}
	if op.ReadsContent() {
		n, err := p.source(op.Path)
		if err != nil {
			return err
		}
		if _, err := op.Apply(op.Path, n.content); err != nil {
			return err
		}
	}
	e.now = nil
	p.record(&p.reply.Deleted, op.Path)
	return nil
}

func (p *patcher) move(op *patch.Op) error {
	from, err := p.present(op.Path)
	if err != nil {
		return err
	}
	if _, err := p.update(op); err != nil {
		return err
	}
	// It leaves first: the new path may be the old one, or lie under it.
	n := from.now
	from.now = nil
	to, _, err := p.find(op.To, false)
	if err == nil {
		err = to.put(n)
	}
	if err != nil {
		return explain(err, op.To)
	}
	p.record(&p.reply.Modified, op.To)
	if to != from {
		p.reply.Moved = append(p.reply.Moved, wire.Move{From: escape(op.Path), To: escape(op.To)})
	}
	return nil
}
