package native

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/fault"
)

// settings are the values, besides mounts and bounds, that a running sandbox cannot change.
type settings struct {
	Hosts []string `json:"extraHosts"` // lines of /etc/hosts
	DNS   []string `json:"dns"`
	// These follow from the bounds.
	Rlimits []confine.Rlimit `json:"-"`
	Bridge  bool             `json:"-"`
}

func settingsOf(sandbox config.Sandbox) (s settings, notes []string, err error) {
	docker := sandbox.Docker
	if notes, err = backend.WithoutEngine(docker, "native"); err != nil {
		return s, nil, err
	}
	s = settings{Bridge: docker.Network.Value == "bridge", DNS: docker.DNS.Value}
	if !s.Bridge && docker.Network.Value != "none" {
		return s, nil, fault.Policy.Errorf("the native backend cannot join the network %q (%s)", docker.Network.Value, docker.Network.Source).
			WithFix(`set %s to "none", or to "bridge" for a way out that spares the host's loopback`, docker.Network.ChangeWith)
	}
	for _, entry := range docker.ExtraHosts.Value {
		name, address, _ := strings.Cut(strings.Replace(entry, "=", ":", 1), ":")
		parsed, err := netip.ParseAddr(strings.Trim(address, "[]"))
		if err != nil || strings.ContainsAny(name, " \t\n") {
			return s, nil, fault.Input.Errorf("the host entry %q (%s) is not understood", entry, docker.ExtraHosts.Source).WithFix(`write it as "name:10.0.0.5"`)
		}
		s.Hosts = append(s.Hosts, parsed.String()+" "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(docker.Ulimits)) {
		limit := docker.Ulimits[name]
		resource := slices.Index(rlimitNames[:], name)
		if resource < 0 || name == "" {
			return s, nil, fault.Input.Errorf("the native backend has no limit %q (%s)", name, limit.Source).
				WithFix("use one of %s", strings.Join(strings.Fields(strings.Join(rlimitNames[:], " ")), ", "))
		}
		s.Rlimits = append(s.Rlimits, confine.Rlimit{Resource: resource, Soft: uint64(limit.Value.Soft), Hard: uint64(limit.Value.Hard)})
	}
	return s, notes, nil
}

// The limit on locks is left out: Linux ignores it, and the guest tags jobs with it.
var rlimitNames = [...]string{
	unix.RLIMIT_AS: "as", unix.RLIMIT_CORE: "core", unix.RLIMIT_CPU: "cpu", unix.RLIMIT_DATA: "data",
	unix.RLIMIT_FSIZE: "fsize", unix.RLIMIT_MEMLOCK: "memlock", unix.RLIMIT_MSGQUEUE: "msgqueue",
	unix.RLIMIT_NICE: "nice", unix.RLIMIT_NOFILE: "nofile", unix.RLIMIT_NPROC: "nproc", unix.RLIMIT_RSS: "rss",
	unix.RLIMIT_RTPRIO: "rtprio", unix.RLIMIT_RTTIME: "rttime", unix.RLIMIT_SIGPENDING: "sigpending", unix.RLIMIT_STACK: "stack",
}
