package container

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/image"
	"github.com/creel/creel/internal/statefile"
)

// infoLife is how long what an engine says of itself is trusted. Podman takes longer to say
// it than to start a container.
const infoLife = 2 * time.Minute

// facts are what a start needs to know of an engine and an image.
type facts struct {
	Info  engine.Info
	Image engine.Image
	// Accounts is what wire.DoAccounts prints, once that has been run.
	Accounts []byte
}

func (f *facts) differ(last *facts) bool {
	return last == nil || f.Info != last.Info || f.Image.ID != last.Image.ID
}

type datedInfo struct {
	engine.Info
	at time.Time
}

func (b *Backend) ask(ctx context.Context, e *engine.Engine, name config.Setting[string]) (*facts, error) {
	f := new(facts)
	var asking sync.WaitGroup
	var infoErr, err error
	if known, ok := b.infos.Load(e.Key()); ok && time.Since(known.(datedInfo).at) < infoLife {
		f.Info = known.(datedInfo).Info
	} else {
		asking.Go(func() {
			if f.Info, infoErr = e.Info(ctx); infoErr == nil {
				b.infos.Store(e.Key(), datedInfo{f.Info, time.Now()})
			}
		})
	}
	if f.Image, err = e.Image(ctx, name.Value); errors.Is(err, engine.ErrNoImage) {
		fix := fmt.Sprintf("get it with `%[1]s pull %[2]s` or `%[1]s build`; Creel pulls nothing by itself", b.kind, name.Value)
		if command := image.BuildCommand(b.kind, name.Value); command != "" {
			fix = "build it with `" + command + "`"
		}
		err = fault.Sandbox.Errorf("%s has no image %s (%s), so nothing was run", b.kind, name.Value, name.Source).WithFix("%s", fix)
	}
	asking.Wait()
	return f, cmp.Or(infoErr, err)
}

// factsFile is a cache, which may be deleted or go stale at any time.
func (b *Backend) factsFile(e *engine.Engine, imageName string) string {
	return filepath.Join(b.stateDir, "images", fmt.Sprintf("%.12x", sha256.Sum256([]byte(e.Kind+"\x00"+e.Address()+"\x00"+imageName))))
}

func (b *Backend) recall(e *engine.Engine, imageName string) *facts {
	f := new(facts)
	if text, err := os.ReadFile(b.factsFile(e, imageName)); err != nil || json.Unmarshal(text, f) != nil || f.Accounts == nil {
		return nil
	}
	return f
}

func (b *Backend) remember(e *engine.Engine, imageName string, f *facts) {
	path := b.factsFile(e, imageName)
	if text, err := json.Marshal(f); err == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = statefile.Write(path, text) // without it, the next start asks first
	}
}
