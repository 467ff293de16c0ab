package container

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/wire"
)

// relayed is a connection through the engine's program, which ends with it.
type relayed struct {
	io.Reader
	io.Writer
	end func()
}

func (r *relayed) Close() error {
	r.end()
	return nil
}

// dialRelay reaches a guest that could not be handed a socket. ctx bounds only the wait for that.
func (p *place) dialRelay(ctx context.Context) (io.ReadWriteCloser, error) {
	life, kill := context.WithCancel(context.Background())
	command := p.Engine.Command(life, "exec", "--interactive", p.ID, guestPath, wire.DoRelay, wire.RelayAddress(p.RelayKey))
	var stderr bytes.Buffer
	command.Stderr = &stderr
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := cmp.Or(inputErr, outputErr, command.Start()); err != nil {
		kill()
		if errors.Is(err, os.ErrNotExist) {
			err = backend.ErrGone
		}
		return nil, err
	}
	conn := &relayed{output, input, sync.OnceFunc(func() {
		input.Close()
		kill()
		_ = command.Wait() // how it ended is in stderr, if it matters
	})}
	stopWatching := context.AfterFunc(ctx, conn.end)
	var first [1]byte
	_, err := input.Write(p.RelayKey)
	if err == nil {
		_, err = io.ReadFull(output, first[:])
	}
	if stopWatching() && err == nil && first[0] == wire.Connected {
		return conn, nil
	}
	conn.end()
	if failure := p.Engine.Failure("exec", stderr.String()); ctx.Err() != nil || errors.Is(failure, engine.ErrDown) {
		return nil, cmp.Or[error](ctx.Err(), failure)
	} else if found, _ := p.inspect(ctx, false); found.State.Running || found.State.Paused {
		return nil, failure
	}
	return nil, backend.ErrGone
}
