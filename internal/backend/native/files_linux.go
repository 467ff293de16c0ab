package native

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/confine"
)

const (
	gitConfigPath = "/.creel/gitconfig"
	gitIgnorePath = "/.creel/gitignore"
)

// userName is the caller's own, unless that is root, whom the sandbox is not.
var userName = sync.OnceValue(func() string {
	if os.Geteuid() != 0 {
		if account, err := user.Current(); err == nil {
			return account.Username
		}
	}
	return "sandbox"
})

// gitFiles are what the sandbox gets of the user's git settings.
type gitFiles struct{ config, ignore []byte }

// generatedFiles stand in for the host's, which name its users and its network.
func generatedFiles(plan *backend.Plan, id confine.Identity, git gitFiles) map[string][]byte {
	s := plan.Settings.(settings)
	name := userName()
	gitConfig := git.config
	if id.ForRoot {
		// Files have another owner inside, and git would read them all again to be sure.
		gitConfig = append(gitConfig, "\tcheckStat = minimal\n"...)
	}
	resolvers := "127.0.0.1"
	if s.Bridge {
		resolvers = cmp.Or(strings.Join(s.DNS, "\nnameserver "), bridgeResolver)
	}
	return map[string][]byte{
		"/etc/passwd": fmt.Appendf(nil, "root:x:0:0:root:/root:/bin/sh\n%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
			name, id.UID, id.GID, plan.Home),
		"/etc/group":       fmt.Appendf(nil, "root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", name, id.GID),
		"/etc/hostname":    []byte(backend.Hostname + "\n"),
		"/etc/hosts":       []byte(strings.Join(append([]string{"127.0.0.1 localhost " + backend.Hostname, "::1 localhost ip6-localhost"}, s.Hosts...), "\n") + "\n"),
		"/etc/resolv.conf": []byte("nameserver " + resolvers + "\n"),
		"/etc/environment": nil,
		gitConfigPath:      gitConfig,
		gitIgnorePath:      git.ignore,
	}
}

// devices are the parts of /dev that programs expect, and no others.
func devices(spec *confine.Spec) {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		spec.Mounts = append(spec.Mounts, confine.Mount{Kind: confine.Bind, Source: "/dev/" + name, Target: "/dev/" + name, ReadOnly: true})
	}
	spec.Links = append(spec.Links,
		confine.Link{Path: "/dev/ptmx", Target: "pts/ptmx"}, confine.Link{Path: "/dev/fd", Target: "/proc/self/fd"},
		confine.Link{Path: "/dev/stdin", Target: "fd/0"}, confine.Link{Path: "/dev/stdout", Target: "fd/1"}, confine.Link{Path: "/dev/stderr", Target: "fd/2"})
	// Keyrings belong to the user, whatever the namespace.
	spec.Mounts = append(spec.Mounts, confine.Mount{Kind: confine.Mask, Target: "/proc/keys"})
}

// rootOnly lists what a sandbox that stays the host's root could read although
// other users cannot.
func rootOnly() []string {
	var paths []string
	for _, top := range []string{"/etc", "/usr/local/etc", "/proc"} {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == top {
				return nil //nolint:nilerr // what root cannot list, the sandbox cannot either
			}
			info, err := entry.Info()
			secret := err == nil && info.Mode()&0o004 == 0
			if secret {
				paths = append(paths, path)
			}
			if entry.IsDir() && (secret || top == "/proc") {
				return fs.SkipDir
			}
			return nil
		})
	}
	return paths
}
