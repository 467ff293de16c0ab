package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/skill"
	"github.com/creel/creel/internal/wire"
)

// recheckAfter is how long a plan is trusted not to have been outdated by the host,
// as by a newly installed toolchain. A changed config makes a new Want at once.
const recheckAfter = time.Second

// Want is the sandbox that one caller needs under one version of the config.
type Want struct {
	Origin  Origin
	Request backend.Request
	// Skills, if set, lists the agent's skills as they are now.
	Skills func() []skill.Skill
	// Env completes the environment of a setup command.
	Env  func(ctx context.Context, base map[string]string) (map[string]string, error)
	host bool // HostWant made it

	// The manager's last look, under the lock of the sandbox's entry.
	plan      *backend.Plan
	workspace string // its identity
	matched   *live
	matchedAt time.Time
	waiting   string // tells the caller that its settings are not yet in force
}

// NewWant names the sandbox, which is keyed by scope and workspace, and completes
// request with what follows from that. root holds the sandboxes' own folders.
func (m *Manager) NewWant(origin Origin, root string, request backend.Request) *Want {
	key, label := "agent:"+origin.Agent, origin.Agent
	switch origin.Scope {
	case "session":
		key += "\x00" + origin.Session
	case "shared":
		key, label = "shared", "shared"
	}
	request.Workspace = origin.Workspace
	request.Name = slug(label) + "-" + slug(filepath.Base(origin.Workspace)) + "-" + digest([]string{key, origin.Workspace})[:12]
	request.Dir = filepath.Join(root, request.Name)
	request.Runtime, request.Writable = backend.Door(m.registry.runtime(request.Name)), m.Writable
	return &Want{Origin: origin, Request: request}
}

// slug makes text safe in a file name and a host name, and short.
func slug(text string) string {
	safe := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(text))
	if safe = strings.Trim(safe[:min(len(safe), 16)], "-"); safe == "" {
		return "x"
	}
	return safe
}

func digest(value any) string {
	text, _ := json.Marshal(value) // plain data cannot fail
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

func (w *Want) limits() wire.Hello {
	return wire.Hello{IdleLimit: w.Request.Config.IdleLimit.Value, AgeLimit: w.Request.Config.AgeLimit.Value}
}

// isMetBy is the whole check on a warm call.
func (w *Want) isMetBy(l *live) bool {
	return l != nil && w.matched == l && w.waiting == "" && time.Since(w.matchedAt) < recheckAfter && hostpath.Identity(w.Origin.Workspace) == w.workspace
}

func (w *Want) shape(plan *backend.Plan) string {
	return digest([]any{w.Origin.Backend, w.Request.Config.Docker.Workdir.Value, plan.Home, plan.Settings, wire.Version})
}

// configHash covers all that the config says about a place.
func (w *Want) configHash(plan *backend.Plan) string {
	var mounts []backend.Mount
	for _, m := range plan.Mounts {
		if m.SetBy = (config.Source{}); !m.Found() {
			mounts = append(mounts, m)
		}
	}
	return digest([]any{w.shape(plan), mounts, plan.Bounds})
}

// lacking lists the toolchains, git directories and skills that plan has and running has not.
func lacking(running, plan *backend.Plan) []string {
	var paths []string
	for _, m := range plan.Mounts {
		if m.Found() && !slices.ContainsFunc(running.Mounts, func(have backend.Mount) bool {
			return have.Source == m.Source && have.Target == m.Target && have.Identity == m.Identity
		}) {
			if m.Role == backend.RoleSkills {
				m.Source = "the skills"
			}
			paths = append(paths, m.Source)
		}
	}
	for path, target := range plan.Links {
		if running.Links[path] != target {
			paths = append(paths, path)
		}
	}
	return paths
}

// withToolchainsOf returns plan with the toolchains of an earlier one too, so that two
// callers with different PATHs do not take turns at replacing their sandbox.
func withToolchainsOf(earlier, plan *backend.Plan) *backend.Plan {
	merged := *plan
	merged.Mounts, merged.Links = slices.Clone(plan.Mounts), map[string]string{}
	for _, m := range earlier.Mounts {
		covered := slices.ContainsFunc(plan.Mounts, func(have backend.Mount) bool {
			return have.Role == backend.RoleToolchain && hostpath.Within(m.Target, have.Target)
		})
		if m.Role == backend.RoleToolchain && !covered && hostpath.Identity(m.Source) == m.Identity {
			merged.Mounts = append(merged.Mounts, m)
		}
	}
	maps.Copy(merged.Links, earlier.Links)
	maps.Copy(merged.Links, plan.Links)
	return &merged
}
