package container

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
)

// baseline is how a root that can be written looked before any work.
type baseline struct {
	// Changes sums up which paths differ from the image's, and Size is theirs.
	Changes string
	Size    int64
	// SetUpBy is a time, in Unix seconds, before which the setup command wrote all its files; 0 if there was none.
	SetUpBy int64
}

func (p *place) Ready(ctx context.Context, hadSetup bool) error {
	if !p.Kept {
		return nil
	}
	nextSecond := time.Now().Truncate(time.Second).Add(time.Second)
	root, err := p.measureRoot(ctx)
	if err != nil {
		return err
	}
	if hadSetup {
		// An archive's times are whole seconds, and a file's may be a tick behind the clock.
		time.Sleep(time.Until(nextSecond) + 20*time.Millisecond)
		root.SetUpBy = nextSecond.Unix()
	}
	return p.share().writeJSON(baselineName, root)
}

func (p *place) measureRoot(ctx context.Context) (baseline, error) {
	found, err := p.inspect(ctx, true)
	if err != nil {
		return baseline{}, err
	}
	changes, err := p.Engine.Output(ctx, "diff", p.ID)
	paths := strings.Join(slices.Sorted(strings.Lines(string(changes))), "")
	return baseline{Changes: fmt.Sprintf("%x", sha256.Sum256([]byte(paths))), Size: found.SizeRw}, err
}

// Work implements backend.Backend.
func (b *Backend) Work(ctx context.Context, raw json.RawMessage, thorough bool) (work backend.Work, err error) {
	err = b.ifOurs(raw, func(p *place) (err error) {
		work, err = p.work(ctx, thorough)
		return err
	})
	return work, err
}

func (p *place) work(ctx context.Context, thorough bool) (backend.Work, error) {
	if !p.Kept {
		return backend.Work{}, nil
	}
	now, err := p.measureRoot(ctx)
	var was baseline
	if p.Runtime != "" {
		text, _ := os.ReadFile(p.share().path(baselineName))
		_ = json.Unmarshal(text, &was) // without it, all is work
	}
	changed := now.Changes != was.Changes || now.Size != was.Size
	if err == nil && !changed && thorough && was.SetUpBy != 0 {
		changed, err = p.writtenSince(ctx, was.SetUpBy)
	}
	switch {
	case errors.Is(err, backend.ErrGone):
		return backend.Work{}, nil
	case err != nil || !changed:
		return backend.Work{}, err
	}
	return backend.Work{Kind: "root", Where: "the root of the container " + p.Name, Bytes: now.Size}, nil
}

// writtenSince finds an edit that left the size of one of the setup command's files as it
// was. No engine lists times, so the whole root is read.
func (p *place) writtenSince(ctx context.Context, moment int64) (bool, error) {
	export := p.Engine.Command(ctx, "export", p.ID)
	var stderr strings.Builder
	export.Stderr = &stderr
	output, err := export.StdoutPipe()
	if err = cmp.Or(err, export.Start()); err != nil {
		return false, err
	}
	written := false
	for archive := tar.NewReader(output); err == nil; {
		var file *tar.Header
		if file, err = archive.Next(); err == nil && file.Typeflag == tar.TypeReg && file.ModTime.Unix() >= moment {
			written = true
		}
	}
	_, _ = io.Copy(io.Discard, output) // the padding after its end
	if ended := export.Wait(); ended != nil || !errors.Is(err, io.EOF) {
		return false, p.Engine.Failure("export", cmp.Or(stderr.String(), cmp.Or(ended, err).Error()))
	}
	return written, nil
}

// Retire implements backend.Backend.
func (b *Backend) Retire(ctx context.Context, raw json.RawMessage, _ *backend.Plan) (retired json.RawMessage, err error) {
	err = b.ifOurs(raw, func(p *place) error {
		work, err := p.work(ctx, true)
		if err != nil {
			return err
		} else if work.Where == "" {
			return p.discard(ctx)
		}
		if err := b.Stop(ctx, raw); err != nil {
			return err
		}
		p.Name = fmt.Sprintf("%s-old-%.8s", p.Name, p.ID)
		if done, _ := p.Engine.Containers(ctx, false, p.Name); len(done) == 0 {
			if _, err := p.Engine.Output(ctx, "rename", p.ID, p.Name); err != nil {
				return err
			}
		}
		err = p.vacate(ctx)
		p.Runtime = ""
		retired = p.Handle()
		return err
	})
	return retired, err
}
