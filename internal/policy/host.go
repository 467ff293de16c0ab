package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/shell"
)

// Host judges commands under one agent's policy. It is safe for concurrent use.
type Host struct {
	exec   config.Exec
	rules  *config.HostRules
	policy Effective
	home   string

	allow, deny, ask *ruleSet
	listings         sync.Map // by directory
	trustedDirs      []string
	shells           []shell.File
}

// NewHost returns the judge for a config and an approvals file.
func NewHost(exec config.Exec, rules *config.HostRules) *Host {
	if rules == nil {
		rules = &config.HostRules{}
	}
	h := &Host{exec: exec, rules: rules, policy: Merge(exec, rules)}
	if home, err := os.UserHomeDir(); err == nil {
		h.home = hostpath.Real(home)
	}
	h.allow = allowingRules(h.home, rules.Allowlist, rules.Grants)
	h.deny, h.ask = holdingRules(h.home, rules.Denylist), holdingRules(h.home, rules.Asklist)
	for _, dir := range append([]string{"/bin", "/usr/bin"}, exec.SafeBinTrustedDirs.Value...) {
		if dir = expandHome(strings.TrimSpace(dir), h.home); filepath.IsAbs(dir) {
			h.trustedDirs = append(h.trustedDirs, hostpath.Real(dir))
		}
	}
	var disk shell.Disk
	for _, path := range []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"} {
		if file := disk.Resolve(path); file.Regular {
			h.shells = append(h.shells, file)
		}
	}
	return h
}

func (h *Host) hasLists() bool { return len(h.rules.Denylist)+len(h.rules.Asklist) > 0 }

// Text is the command as a shell line.
func (c *Command) Text() string {
	if c.Line != "" {
		return c.Line
	}
	return shell.Join(c.Argv)
}

// canWrite reports whether a sandbox can change a file, or where its path leads.
func (c *Command) canWrite(file shell.File) bool {
	return hostpath.WithinAny(file.Real, c.Writable) || c.canRelink(file)
}

func (c *Command) canRelink(file shell.File) bool {
	return slices.ContainsFunc(file.Links, func(link string) bool { return hostpath.WithinAny(link, c.Writable) })
}

// bash returns the system's shell, or nothing if it has none that is out of a sandbox's reach.
func (h *Host) bash(c *Command) string {
	for _, file := range h.shells {
		if !c.canWrite(file) {
			return file.Path
		}
	}
	return ""
}

var ownPath = sync.OnceValue(func() string {
	path, _ := os.Executable()
	return path
})

var ownFile = sync.OnceValue(func() shell.FileID { return shell.Identify(ownPath()) })
