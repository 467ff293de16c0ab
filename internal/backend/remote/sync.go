package remote

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/backend/site"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/statefile"
	"github.com/creel/creel/internal/tree"
	"github.com/creel/creel/internal/wire"
)

// lockPatience lets a mirror that is being closed let go.
const lockPatience = 5 * time.Second

// opening is what a mirror is opened for.
type opening struct{ folders, include, exclude []string }

func (o opening) hasRulesOf(other opening) bool {
	return slices.Equal(o.include, other.include) && slices.Equal(o.exclude, other.exclude)
}

// filledMark is this machine's own note that a copy was complete.
func (h *handle) filledMark(name string) string { return h.own("filled-" + name) }

// unmirroredMark says that the copy has been changed with no thought of this machine.
func (h *handle) unmirroredMark() string { return h.own("unmirrored") }

// unfilled lists the copies whose first filling has not been seen to end. A sandbox without
// namespaces could erase the site's note of that, and this machine's could be lost, so either will do.
func (p *place) unfilled() (names []string) {
	for _, f := range p.Folders {
		if !slices.Contains(p.filled, f.Name) && (p.Mode == backend.Mirror || f.OneWay || hostpath.Identity(p.filledMark(f.Name)) == "") {
			names = append(names, f.Name)
		}
	}
	return names
}

func (p *place) Sync(ctx context.Context, guest *wire.Client, order backend.SyncOrder) error {
	p.syncing.Lock()
	defer p.syncing.Unlock()
	rules := order.Rules
	if rules == nil {
		_, settings, err := p.link.backend.callerOf(ctx, p.Agent).settings()
		if err != nil || p.mirror != nil {
			return err
		}
		rules = &settings.Sync
	}
	wanted := opening{include: rules.Include.Value, exclude: rules.Exclude.Value}
	switch working := p.mirror != nil && p.mirror.Err() == nil; {
	case p.settled && (p.opened.folders == nil || working && p.opened.hasRulesOf(wanted)):
		return nil
	case p.settled && working && !order.Alone:
		return fault.Sandbox.Errorf("sandbox.sync has changed while another call is under way, so nothing was run").WithFix("make the call again when that one has ended")
	}
	for p.settled = false; ; {
		unfilled := p.unfilled()
		wanted.folders = nil
		for _, f := range p.Folders {
			if p.Mode == backend.Mirror || f.Name == copySkills || slices.Contains(unfilled, f.Name) {
				wanted.folders = append(wanted.folders, f.Name)
			}
		}
		err := p.open(ctx, guest, wanted, order.Guard)
		if p.settled = err == nil && len(unfilled) == 0; p.settled || err == nil && order.Rules == nil {
			return nil
		} else if err == nil {
			err = p.fill(ctx, unfilled)
		}
		if err != nil {
			return p.explainSync(ctx, guest, err)
		}
	}
}

// explainSync drops the guest's connection if the mirror is gone, so that the next try looks at the site anew.
func (p *place) explainSync(ctx context.Context, guest *wire.Client, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	} else if p.link.client.Closed() {
		guest.Close() // it may not have noticed yet
		return p.link.explain(err)
	}
	failure, cause := fault.From(err), errors.New("nothing was run")
	if p.mirror == nil || p.mirror.Err() != nil {
		guest.Close()
		cause = wire.ErrTurnedAway
	}
	if _, named := errors.AsType[*fault.Error](err); !named {
		failure.Fix = "make room there, or name what cannot be copied in sandbox.sync.exclude; the next call goes on from here"
	}
	return fault.Sandbox.Errorf("the workspace could not be copied to %s (%s), so %w", p.Route, failure.Message, cause).WithFix("%s", failure.Fix)
}

func (p *place) fill(ctx context.Context, names []string) error {
	if err := p.mirror.Fill(ctx); err != nil {
		return err
	}
	if _, _, err := site.MarkFilled.Call(ctx, p.link.client, site.Filled{Site: p.Site, Copies: names}, nil); err != nil {
		return err
	}
	p.filled = append(p.filled, names...)
	for _, name := range names {
		if err := os.WriteFile(p.filledMark(name), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (p *place) open(ctx context.Context, guest *wire.Client, wanted opening, guard func() ([]string, func(), error)) (err error) {
	if p.mirror != nil && p.mirror.Err() == nil && p.opened.hasRulesOf(wanted) && slices.Equal(p.opened.folders, wanted.folders) {
		return nil
	}
	guest.SetBarrier(site.Unmirrored{})
	if p.closeMirror(); len(wanted.folders) == 0 {
		p.opened = wanted
		return nil
	}
	patient, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if err := os.MkdirAll(p.own(""), 0o700); err != nil {
		return err
	}
	if p.unlock, err = statefile.Lock(patient, p.own("journal.lock")); errors.Is(err, context.DeadlineExceeded) {
		return fault.Sandbox.Errorf("another process is mirroring it").WithFix("stop that one, as with `creel gateway stop`, or give this one its own state directory")
	} else if err != nil {
		return err
	}
	options := p.options(wanted)
	stream, err := site.Mirror.Open(ctx, p.link.client, site.Mirroring{Site: p.Site, Options: options})
	var mirror *tree.Mirror
	if err == nil {
		mirror, err = tree.Open(ctx, options, tree.Host{KeptBack: filepath.Join(p.link.backend.scratch(), "kept-back"), Guard: guard, KeepFiles: p.Mode == backend.Mirror && hostpath.Identity(p.unmirroredMark()) != ""}, stream)
	}
	if err != nil {
		p.closeMirror()
		return err
	}
	if p.Mode == backend.Mirror {
		os.Remove(p.unmirroredMark())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mirror, p.opened = mirror, wanted
	guest.SetBarrier(mirror)
	return nil
}

func (p *place) closeMirror() {
	if p.mirror != nil {
		p.mirror.Close()
		notices := p.Notices()
		p.mu.Lock()
		p.mirror, p.notices = nil, append(notices, p.notices...)
		p.mu.Unlock()
	}
	if p.unlock != nil {
		p.unlock()
	}
	p.unlock = nil
}

func (p *place) options(wanted opening) tree.Options {
	options := tree.Options{Include: wanted.include, Exclude: wanted.exclude, Journal: p.own("journal")}
	options.Unused = p.Mode == backend.Mirror && len(p.filled) == 0
	for _, f := range p.Folders {
		if slices.Contains(wanted.folders, f.Name) {
			f.Path, f.OneWay, f.Skip = f.Source, f.OneWay || p.Mode == backend.Remote, slices.Concat(f.Skip, p.Started.Skip[f.Name])
			if f.Ignores {
				f.Above = p.ignoreFilesAbove(f)
			}
			options.Folders = append(options.Folders, f.Folder)
		}
	}
	return options
}

// ignoreFilesAbove are the user's own, and those of a repository that the folder does not hold.
func (p *place) ignoreFilesAbove(f folder) (files []tree.IgnoreFile) {
	add := func(path, prefix string) {
		if text, ok := gitrepo.ReadFile(os.OpenFile, path); ok {
			files = append(files, tree.IgnoreFile{Prefix: prefix, Text: text})
		}
	}
	for dir := f.Source; f.Top != "" && dir != f.Top; {
		dir = filepath.Dir(dir)
		add(filepath.Join(dir, ".gitignore"), prefixOf(f.Source, dir))
	}
	if f.Common != "" {
		add(filepath.Join(f.Common, "info", "exclude"), f.Prefix)
	}
	add(p.own("gitignore"), f.Prefix)
	slices.Reverse(files)
	return files
}
