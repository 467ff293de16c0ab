package container

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/wire"
)

// Where a container sees its share, and the guest in that. It has no parent that root could
// rename, to put another program at that path.
const (
	sharedAt  = backend.OwnDir + "-share"
	guestPath = sharedAt + "/" + wire.GuestName
)

// The names in a share.
const (
	handoverName = "handover.sock"
	entranceName = "entrance.json"
	baselineName = "baseline"
	emptyFolder  = "empty.d"
	emptyFile    = "empty"
)

// share is a folder of the host that one container sees read-only. Any user may read it,
// since the container's may be any; on the host, the folders above it are private.
type share struct{ dir string }

func (p *place) share() share { return share{string(p.Runtime) + ".d"} }

func (s share) path(name string) string { return filepath.Join(s.dir, name) }
func (s share) bind() bind              { return bind{source: s.dir, target: sharedAt, readOnly: true} }

// create replaces the share with one that holds the guest.
func (s share) create(guest string) error {
	if err := cmp.Or(os.RemoveAll(s.dir), os.MkdirAll(s.path(emptyFolder), 0o700)); err != nil {
		return err
	}
	return cmp.Or(os.Chmod(s.dir, 0o755), os.Chmod(s.path(emptyFolder), 0o555), s.write(emptyFile, nil), os.Link(guest, s.path(wire.GuestName)))
}

func (s share) write(name string, content []byte) error {
	return cmp.Or(os.WriteFile(s.path(name), content, 0o600), os.Chmod(s.path(name), 0o644))
}

func (s share) writeJSON(name string, value any) error {
	text, _ := json.Marshal(value) // plain data cannot fail
	return s.write(name, text)
}
