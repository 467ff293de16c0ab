// Package config reads Creel's config, which is OpenClaw's, and says what it
// means for each agent and where every value came from.
//
// Load merges the files (include.go), checks them against the schema (schema.go,
// validate.go) and lists the agents (roster.go). Config.Agent then lays an agent's
// overrides on the defaults (resolve.go). Get, Set and Unset edit the files.
//
// The same rules and checker serve exec-approvals.json (approvals*.go), and Update
// changes both as one.
package config

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
)

// The files that may hold the config; the first that exists is used.
const (
	creelFile    = "creel.json"
	openClawFile = "openclaw.json"
)

// Config is a valid config. It never changes, and is safe for concurrent use.
type Config struct {
	file     string
	files    []*snapshot
	absent   []string          // files whose creation would change the config
	vars     map[string]string // the caller's variables that were consulted
	warnings []string

	written *json5.Node // the files merged
	root    *json5.Node // Creel's part of it, with variables and paths filled in
	// unusable holds the paths that could not be filled in. They fail only the
	// agents that need them.
	unusable map[*json5.Node]problem
	roster   roster

	agents  sync.Map // id, or "" for the defaults, to *Agent
	secrets sync.Map // a request for a secret to its *secretCache
}

// Load reads creel.json in stateDir, else openclaw.json, else gives the defaults.
func Load(stateDir string, env Env) (*Config, error) {
	l, err := loadDir(stateDir, env, nil)
	if err != nil {
		return nil, err
	}
	return l.config()
}

// Parse reads a config held in memory. Its name appears in messages, and its
// includes and relative paths start from the directory in that name.
func Parse(name string, data []byte, env Env) (*Config, error) {
	l, err := newLoader(filepath.Dir(name), env, nil)
	if err != nil {
		return nil, err
	}
	if err := l.start(name, data); err != nil {
		return nil, err
	}
	return l.config()
}

func (l *loader) config() (*Config, error) {
	c := l.check()
	if len(l.problems) > 0 {
		return nil, report(l.problems)
	}
	return c, nil
}

// check builds the Config from whatever is valid, and adds the rest to l.problems.
func (l *loader) check() *Config {
	checker := checker{findings: &l.findings, top: schema(), vars: l.vars, dir: l.dir, unusable: map[*json5.Node]problem{}}
	c := &Config{file: l.file, files: l.files, absent: l.absent, written: l.root, unusable: checker.unusable}
	l.vars.inline = inlineVars(l.root)
	c.root = checker.value(schema(), l.root, nil)
	c.roster = listAgents(c.root, &l.findings)
	c.checkNetworks(&l.findings)
	c.checkOpenShellDirs(&l.findings)
	c.vars = l.vars.consulted
	for _, warning := range l.warnings {
		c.warnings = append(c.warnings, warning.String()+"; "+warning.fix)
	}
	return c
}

// File returns the file in use, or where it would be created.
func (c *Config) File() string { return c.file }

// Files returns every file that was read: the main one, then its includes.
func (c *Config) Files() []string {
	paths := make([]string, len(c.files))
	for i, file := range c.files {
		paths[i] = file.path
	}
	return paths
}

// Warnings returns what is allowed but probably not meant, one line each.
func (c *Config) Warnings() []string { return slices.Clone(c.warnings) }

// Current reports whether loading again with env would give the same config.
// It costs one stat a file.
func (c *Config) Current(env Env) bool {
	for name, value := range c.vars {
		if env[name] != value {
			return false
		}
	}
	return !slices.ContainsFunc(c.absent, exists) && !slices.ContainsFunc(c.files, (*snapshot).changed)
}

func absDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", fault.Input.Errorf("cannot locate %s: %w", dir, err).WithFix("give an absolute path")
	}
	return abs, nil
}
