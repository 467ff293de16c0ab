package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
)

// commonFlags also undo what an image or the engine's own config may say otherwise.
func commonFlags(e *engine.Engine, info engine.Info, stateDir string) []string {
	flags := []string{
		"--label", labelState + "=" + stateDir, "--pull", "never", "--entrypoint", guestPath, "--workdir", "/", "--no-healthcheck", "--init=false",
		"--log-driver", "none", "--stop-signal", "SIGKILL", "--security-opt", "no-new-privileges", "--ipc", "private", "--cgroupns", "private",
	}
	if e.Kind == engine.Podman {
		flags = append(flags, "--uts", "private", "--http-proxy=false", "--passwd=false", "--systemd=false")
	}
	if info.SELinux {
		flags = append(flags, "--security-opt", "label=disable") // or the user's folders would have to be relabelled
	}
	if info.Remapped {
		flags = append(flags, "--userns", "host") // or no file could be its owner's
	}
	return flags
}

// order gathers the flags of one container, and the protection that they give.
type order struct {
	kind   string
	info   engine.Info
	docker config.Docker
	bounds backend.Bounds

	flags      []string
	protection []backend.Protection
}

func (o *order) add(flags ...string) { o.flags = append(o.flags, flags...) }

func (o *order) addEach(flag string, values []string) {
	for _, value := range values {
		o.add(flag, value)
	}
}

func (o *order) gives(protection ...backend.Protection) {
	o.protection = append(o.protection, protection...)
}

// isTight says that the config asks for no more than the defaults allow, so that the guest
// can add its own restrictions without taking back what the user gave.
func (o *order) isTight() bool {
	return slices.Contains(o.bounds.CapDrop, "ALL") && o.docker.SeccompProfile.Value == ""
}

func (o *order) confine(u user) error {
	docker := o.docker
	o.add(u.flags...)
	o.addEach("--cap-drop", o.bounds.CapDrop)
	o.add(fmt.Sprint("--read-only=", o.bounds.ReadOnlyRoot), "--oom-score-adj", "500")
	if o.kind == engine.Podman {
		o.add("--pid", "private", "--read-only-tmpfs=false")
	}
	for _, profile := range []struct {
		name    string
		setting config.Setting[string]
		offered bool
	}{{"seccomp", docker.SeccompProfile, o.info.Seccomp}, {"apparmor", docker.AppArmorProfile, o.info.AppArmor}} {
		detail := cmp.Or(profile.setting.Value, "the engine's profile")
		switch {
		case !profile.offered && profile.setting.Value != "":
			return fault.Policy.Errorf("this %s has no %s, and would pass over %s, so nothing was run", o.kind, profile.name, profile.setting.Source).
				WithFix("use an engine that has it, or take the key away")
		case !profile.offered:
			detail = "the engine has none"
		case profile.setting.Value != "":
			o.add("--security-opt", profile.name+"="+profile.setting.Value)
		}
		if profile.name == "seccomp" && o.isTight() {
			profile.offered, detail = true, detail+", and Creel's own filter"
		}
		o.gives(backend.Limit(profile.name, profile.setting, profile.offered, detail))
	}
	if o.info.SELinux {
		o.gives(backend.Protection{Name: "selinux", Detail: "it is off for this container, so that your folders need no new labels"})
	}
	namespaces, detail := "mount, pid, ipc, uts, network, cgroup", fmt.Sprint(u.uid, " inside and on the host")
	if o.info.Rootless {
		namespaces, detail = "user, "+namespaces, fmt.Sprint(u.uid, " inside, in a rootless engine")
	} else if o.info.Remapped {
		detail += "; the engine's userns-remap does not apply"
	}
	o.gives(
		backend.Protection{Name: "namespaces", Obtained: true, Detail: namespaces},
		backend.Limit("unprivileged user", docker.User, u.uid != 0 || o.info.Rootless, detail),
		backend.Limit("no capabilities", docker.CapDrop, slices.Contains(o.bounds.CapDrop, "ALL"), fmt.Sprint("dropped: ", o.bounds.CapDrop, "; no new privileges")),
		backend.Limit("read-only root", docker.ReadOnlyRoot, o.bounds.ReadOnlyRoot, "the image "+docker.Image.Value))
	return o.addGPUs()
}

// addGPUs names Podman's by CDI, since before version 5 it takes --gpus and does nothing.
func (o *order) addGPUs() error {
	gpus := o.docker.GPUs
	devices, named := strings.CutPrefix(strings.Trim(gpus.Value, `"`), "device=")
	switch {
	case gpus.Value == "":
	case o.kind == engine.Docker:
		o.add("--gpus", gpus.Value)
	case named || devices == "all":
		for device := range strings.SplitSeq(devices, ",") {
			o.add("--device", "nvidia.com/gpu="+device)
		}
	default:
		return fault.Input.Errorf("Podman cannot choose GPUs by %q (%s)", gpus.Value, gpus.Source).WithFix(`write "all", or "device=ID,ID"`)
	}
	return nil
}

// checkNetwork refuses the host's network under any other name, such as its id.
func checkNetwork(ctx context.Context, e *engine.Engine, network config.Setting[string]) error {
	name := network.Value
	if name == "none" || name == "bridge" || strings.HasPrefix(name, "container:") || e.Kind == engine.Podman && (name == "slirp4netns" || name == "pasta") {
		return nil
	}
	driver, err := e.NetworkDriver(ctx, name)
	switch {
	case errors.Is(err, engine.ErrNotFound):
		return fault.Input.Errorf("%s has no network %q (%s)", e.Kind, name, network.Source).WithFix(`make it with `+"`%s network create`"+`, or use "none" or "bridge"`, e.Kind)
	case driver == "host":
		return fault.Policy.Errorf("the network %q (%s) is the host's own, and is refused", name, network.Source).WithFix(`use "bridge" or "none"`)
	}
	return err
}

func (o *order) connect() {
	network := o.docker.Network
	o.add("--network", network.Value)
	// One that joins another container has that one's names too.
	if !strings.HasPrefix(network.Value, "container:") {
		o.add("--hostname", backend.Hostname)
		for _, entry := range append([]string{backend.Hostname + ":127.0.0.1"}, o.docker.ExtraHosts.Value...) {
			o.add("--add-host", strings.Replace(entry, "=", ":", 1))
		}
		if network.Value != "none" {
			o.addEach("--dns", o.docker.DNS.Value)
		}
	}
	detail := "it is on the network " + network.Value
	if network.Value == "none" {
		detail = "only the sandbox's own loopback"
	}
	o.gives(backend.Limit("no network", network, network.Value == "none", detail))
}

func (o *order) limit(u user) error {
	docker, bounds, info := o.docker, o.bounds, o.info
	ulimits, memory := maps.Clone(bounds.Ulimits), bounds.MemoryOf(info.Memory)
	// The rlimit counts in each user namespace. One that is shared with the engine and its other containers will do for the default alone.
	byRlimit := !info.LimitsPids && info.Rootless && (u.ownNamespace || bounds.Pids == 0)
	processes := backend.Limit("processes", docker.PidsLimit, info.LimitsPids || byRlimit, fmt.Sprint(bounds.Tasks(), ", by cgroup"))
	if byRlimit {
		count := min(uint64(bounds.Tasks()), hardLimit(unix.RLIMIT_NPROC))
		if set, found := ulimits["nproc"]; found {
			count = min(count, uint64(set.Soft))
		}
		ulimits["nproc"], processes.Detail = config.Ulimit{Soft: int64(count), Hard: int64(count)}, fmt.Sprint(count, ", by rlimit")
	}
	// Given any limit, Podman forgets its config for these two, and asks for more than it may have.
	for name, resource := range map[string]int{"nproc": unix.RLIMIT_NPROC, "nofile": unix.RLIMIT_NOFILE} {
		if _, set := ulimits[name]; !set && len(ulimits) > 0 && o.kind == engine.Podman && runtime.GOOS == "linux" {
			ulimits[name] = config.Ulimit{Soft: int64(hardLimit(resource)), Hard: int64(hardLimit(resource))}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ulimits)) {
		o.add("--ulimit", fmt.Sprintf("%s=%d:%d", name, ulimits[name].Soft, ulimits[name].Hard))
	}
	for _, l := range []struct {
		backend.Protection
		wanted, required, offered bool
		flag                      string
		value                     any
	}{
		{processes, true, bounds.Pids > 0, info.LimitsPids, "--pids-limit", bounds.Tasks()},
		{backend.Limit("memory", docker.Memory, info.LimitsMemory, byCgroup(memory)), true, bounds.Memory > 0, info.LimitsMemory, "--memory", memory},
		{
			backend.Limit("memory and swap", docker.MemorySwap, info.LimitsSwap && bounds.MemorySwap > 0, byCgroup(bounds.MemorySwap)),
			bounds.MemorySwap > 0, bounds.MemorySwap > 0, info.LimitsSwap && bounds.MemorySwap != 0, "--memory-swap", bounds.MemorySwap,
		},
		{backend.Limit("cpus", docker.CPUs, info.LimitsCPUs && bounds.CPUs > 0, fmt.Sprintf("%g, by cgroup", bounds.CPUs)), bounds.CPUs > 0, bounds.CPUs > 0, info.LimitsCPUs && bounds.CPUs > 0, "--cpus", bounds.CPUs},
	} {
		if err := l.Unmet(l.wanted, l.required, "give "+o.kind+" that cgroup controller; a rootless engine needs cgroup v2, and systemd to delegate it"); err != nil {
			return err
		}
		if o.gives(l.Protection); l.offered {
			o.add(l.flag, fmt.Sprint(l.value))
		}
	}
	o.gives(backend.Limit("temporary space", docker.Memory, true,
		units.BytesSize(float64(o.scratchBytes("/tmp")))+" in /tmp, and "+units.BytesSize(float64(o.scratchBytes("")))+" in each other folder"))
	return nil
}

func hardLimit(resource int) uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(resource, &limit) // fails only for an unknown one
	// Podman begins by lowering its own to this.
	if text, err := os.ReadFile("/proc/sys/kernel/pid_max"); err == nil && resource == unix.RLIMIT_NPROC {
		most, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		return min(limit.Max, most)
	}
	return limit.Max
}

func byCgroup(bytes int64) string { return units.BytesSize(float64(bytes)) + ", by cgroup" }

// scratchBytes leaves room, since temporary files are memory that no kill frees.
func (o *order) scratchBytes(target string) int64 {
	memory := min(o.bounds.MemoryOf(o.info.Memory), o.info.Memory)
	if target == "/tmp" {
		return memory / 2
	}
	return memory / 8
}

func (o *order) mountFlags(binds layout) (flags []string) {
	for _, b := range binds {
		if b.source != "" {
			flags = append(flags, b.flag()...)
			continue
		}
		// Docker's default is noexec, on which few builds work.
		options := strings.FieldsFunc(b.options, func(r rune) bool { return r == ',' })
		for _, fallback := range []string{"exec", "mode=1777", fmt.Sprint("size=", o.scratchBytes(b.target))} {
			key, _, _ := strings.Cut(fallback, "=")
			if !slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(strings.TrimPrefix(option, "no"), key) }) {
				options = append(options, fallback)
			}
		}
		if o.kind == engine.Podman && !slices.Contains(options, "tmpcopyup") {
			options = append(options, "notmpcopyup")
		}
		flags = append(flags, "--tmpfs", b.target+":"+strings.Join(options, ","))
	}
	return flags
}
