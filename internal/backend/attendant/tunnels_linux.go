package attendant

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/statefile"
	"github.com/creel/creel/internal/tree"
	"github.com/creel/creel/internal/wire"
)

const (
	// handOver is how long another attendant gets to let go of a mirror by itself.
	handOver = 500 * time.Millisecond
	// lockPatience covers one that is stuck on the disk.
	lockPatience = 30 * time.Second
)

// openGuest passes calls on, each after the changes that were sent before it.
func (p *place) openGuest() (func(io.ReadWriteCloser), error) {
	p.mu.Lock()
	given := p.given()
	p.mu.Unlock()
	barrier := func() (wire.Barrier, error) {
		if !given.intact() {
			return nil, tree.ErrVanished
		}
		return &callBarrier{Barrier: site.Unmirrored{}, mirror: p.mirror.Load()}, nil
	}
	conn, err := p.door().Dial(context.Background())
	if err != nil {
		return nil, err
	}
	guest, err := wire.NewClient(conn)
	return func(tunnel io.ReadWriteCloser) {
		defer guest.Close()
		go func() {
			<-guest.Ended()
			tunnel.Close()
		}()
		(&wire.Server{Next: guest, Barrier: barrier}).Serve(wire.Distant(tunnel))
	}, err
}

// callBarrier is the mirror, if the call turns out to wait for one.
type callBarrier struct {
	wire.Barrier
	mirror *tree.Copy
}

func (b *callBarrier) Await(ctx context.Context, count uint32) error {
	if count == site.NoMirror {
		return nil
	} else if b.mirror == nil {
		return errors.New("the mirror has stopped")
	}
	b.Barrier = b.mirror
	return b.mirror.Await(ctx, count)
}

// lockMirror ends the site's mirror. The host has only one at a time, so another attendant
// that keeps it has a connection that is dead, though its sshd may not know for hours.
func (p *place) lockMirror() (unlock func(), err error) {
	if own := p.mirror.Load(); own != nil {
		own.End()
	}
	path := p.file("journal.lock")
	defer time.AfterFunc(handOver, func() {
		text, _ := os.ReadFile(path)
		if pid, err := strconv.Atoi(string(text)); err == nil && pid != os.Getpid() && isAttendant(pid) {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have just ended
		}
	}).Stop()
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if unlock, err = statefile.Lock(ctx, path); err == nil {
		_ = os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o600) // on a full disk, a site must still be removable
	}
	return unlock, err
}

func isAttendant(pid int) bool {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm")
	return string(name) == processName+"\n"
}

func (p *place) openMirror(options tree.Options) (func(io.ReadWriteCloser), error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.load(); err != nil {
		return nil, err
	}
	for i, f := range options.Folders {
		if p.Copies[f.Name] == nil {
			return nil, tree.ErrVanished
		}
		options.Folders[i].Path = p.Copies[f.Name].Path
	}
	options.Journal = p.file("journal")
	unlock, err := p.lockMirror()
	if err != nil {
		return nil, err
	}
	mirror, err := tree.OpenCopy(options)
	if err != nil {
		unlock()
		return nil, err
	}
	p.mirror.Store(mirror)
	p.mirroring.Add(1)
	return func(tunnel io.ReadWriteCloser) {
		defer p.mirroring.Done()
		defer unlock()
		mirror.Serve(tunnel, confine.BootID())
	}, nil
}
