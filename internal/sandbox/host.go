package sandbox

import (
	"fmt"
	"os"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// HostWant names the guest that runs commands on this machine. It is kept and found
// again like a sandbox's, and there is one for each umask, which a process has only one of.
func (m *Manager) HostWant(umask int) *Want {
	name := fmt.Sprintf("host-%03o", umask)
	return &Want{
		host:    true,
		Origin:  Origin{Backend: backend.Host, Workspace: "/"},
		Request: backend.Request{Name: name, Dir: m.registry.runtime(name), Runtime: backend.Door(m.registry.runtime(name)), Access: backend.AccessNone, Umask: umask},
	}
}

func (r *Record) isHost() bool { return r.Backend == backend.Host }

type writablePaths struct {
	registryTime time.Time
	paths        []string
}

// Writable lists the paths of the host that any sandbox, running or stopped, can write.
// The caller must not change the list.
func (m *Manager) Writable() ([]string, error) {
	now := time.Now()
	info, err := os.Stat(string(m.registry))
	if err != nil {
		return nil, err
	}
	if known := m.writable.Load(); known != nil && known.registryTime.Equal(info.ModTime()) {
		return known.paths, nil
	}
	records, err := m.Records()
	if err != nil {
		return nil, fault.Sandbox.Errorf("cannot tell what the sandboxes can write, so nothing was run: %s", fault.From(err).Message).WithFix("%s", fault.From(err).Fix)
	}
	var paths []string
	for _, record := range records {
		paths = append(paths, record.Plan.Writable()...)
	}
	if paths = sortedSet(paths); hostpath.Settled(info.ModTime(), now) {
		m.writable.Store(&writablePaths{info.ModTime(), paths})
	}
	return paths, nil
}
