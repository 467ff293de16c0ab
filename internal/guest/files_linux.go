package guest

import (
	"cmp"
	"context"

	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/guest/files"
	"github.com/creel/creel/internal/wire"
)

func handleFiles(server *wire.Server, onHost bool) {
	handleFile(server, onHost, wire.ReadFile, func(ctx context.Context, read wire.Read, exchange *wire.Exchange) (reply wire.ReadReply, err error) {
		reply, exchange.ReplyBody, err = files.Read(ctx, read)
		return reply, err
	})
	handleFile(server, onHost, wire.WriteFile, func(ctx context.Context, write wire.Write, exchange *wire.Exchange) (wire.WriteReply, error) {
		return files.Write(ctx, write, exchange.Body)
	})
	handleFile(server, onHost, wire.StageFile, func(ctx context.Context, stage wire.Stage, exchange *wire.Exchange) (wire.WriteReply, error) {
		return files.Stage(ctx, stage, exchange.Body)
	})
	handleFile(server, onHost, wire.EditFile, func(ctx context.Context, edit wire.Edit, exchange *wire.Exchange) (reply wire.EditReply, err error) {
		reply, exchange.ReplyBody, err = files.Edit(ctx, edit)
		return reply, err
	})
	handleFile(server, onHost, wire.ApplyPatch, func(ctx context.Context, patch wire.Patch, exchange *wire.Exchange) (wire.PatchReply, error) {
		return files.Patch(ctx, patch, exchange.Body)
	})
	handleFile(server, onHost, wire.ListDir, func(ctx context.Context, list wire.List, _ *wire.Exchange) (wire.ListReply, error) {
		return files.List(ctx, list)
	})
}

// handleFile has the kernel hold a host's operation to its folders too. A sandbox on the
// same workspace could otherwise swap in a link after the path was checked.
func handleFile[Request interface{ Folders() []string }, Reply any](server *wire.Server, onHost bool, method wire.Method[Request, Reply],
	handler func(context.Context, Request, *wire.Exchange) (Reply, error),
) {
	method.Handle(server, func(ctx context.Context, request Request, exchange *wire.Exchange) (reply Reply, err error) {
		if !onHost || len(request.Folders()) == 0 {
			return handler(ctx, request, exchange)
		}
		unconfined := confine.Beneath(request.Folders(), func() { reply, err = handler(ctx, request, exchange) })
		return reply, cmp.Or(unconfined, err)
	})
}
