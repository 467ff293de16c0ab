package container

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/wire"
)

// isSame reports whether a guest sees the file that was at source before the start.
func isSame(source string, before fs.FileInfo, seen wire.Sighting, guestBoot string) bool {
	if seen.Identity == hostpath.IdentityOf(before) {
		return true
	}
	// A file system that is mounted twice has two devices, and a virtual machine has its own inodes too.
	_, inode, _ := strings.Cut(hostpath.IdentityOf(before), ":")
	now, err := os.Lstat(source)
	return err == nil && os.SameFile(before, now) && seen.Identity != "" && (guestBoot != bootID() || strings.HasSuffix(seen.Identity, ":"+inode)) &&
		before.ModTime().Unix() <= seen.Modified && seen.Modified <= now.ModTime().Unix()
}

// explainUnseen returns nil unless the engine failed for want of a source.
func (p *place) explainUnseen(request *backend.Request, binds layout, failure error) error {
	said := failure.Error()
	if !slices.ContainsFunc([]string{"does not exist", "no such file", "is not shared"}, func(phrase string) bool { return strings.Contains(said, phrase) }) {
		return nil
	}
	var named bind
	for _, b := range binds {
		if len(b.source) > len(named.source) && strings.Contains(said, b.source) {
			named = b
		}
	}
	switch {
	case named.source == "":
		return nil
	case named.held:
		return errHoldChanged
	}
	return p.unseen(request, named.source, "has nothing at")
}

// unseen is the error for an engine that does not see a source as this process does.
func (p *place) unseen(request *backend.Request, source, what string) error {
	var places []string
	for _, path := range []string{source, request.Workspace, p.State} {
		if outer := outerPath(path); outer != path {
			places = append(places, fmt.Sprintf("%s here is %s outside", path, cmp.Or(outer, "nowhere")))
		}
	}
	why := "It may be on another machine, or not share that folder"
	if len(places) > 0 {
		why = "Creel has mounts of its own, as in a container: " + strings.Join(slices.Compact(places), "; ")
	}
	return fault.Sandbox.Errorf("%s (at %s) does not see Creel's files, so nothing was run: it %s %s. %s", p.Engine.Kind, p.Engine.Address(), what, source, why).
		WithFix("the engine must have %s and %s at those very paths: mount each into Creel's container at its path on the host, as by `-v /srv/work:/srv/work`, or use an engine on this machine",
			request.Workspace, p.State)
}
