package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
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
	request.Workspace, request.Agent = origin.Workspace, origin.Agent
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

// Limits are those at which a sandbox is pruned.
func Limits(settings config.Sandbox) wire.Hello {
	return wire.Hello{IdleLimit: settings.IdleLimit.Value, AgeLimit: settings.AgeLimit.Value}
}

func (w *Want) limits() wire.Hello { return Limits(w.Request.Config) }

// isMetBy is the whole check on a warm call.
func (w *Want) isMetBy(l *live) bool {
	return l != nil && w.matched == l && w.waiting == "" && time.Since(w.matchedAt) < recheckAfter && hostpath.Identity(w.Origin.Workspace) == w.workspace
}

func (w *Want) match(l *live, plan *backend.Plan, workspace string) {
	l.touch()
	w.plan, w.workspace, w.matched, w.matchedAt = plan, workspace, l, time.Now()
}

// fields returns a digest of each field of a struct, by its name in JSON.
func fields(value any) map[string]string {
	var raw map[string]json.RawMessage
	text, _ := json.Marshal(value) // plain data cannot fail
	_ = json.Unmarshal(text, &raw)
	digests := map[string]string{}
	for name, field := range raw {
		digests[name] = digest(field)[:8]
	}
	return digests
}

func (w *Want) shape(plan *backend.Plan) map[string]string {
	shape := fields(plan.Settings)
	shape["backend"], shape["workdir"], shape["home"] = w.Origin.Backend, w.Request.Config.Docker.Workdir.Value, plan.Home
	shape["Creel's version"] = strconv.Itoa(wire.Version)
	return shape
}

// configured describes the mounts that a call must not run without, by their targets.
func configured(plan *backend.Plan) map[string]string {
	mounts := map[string]string{}
	for _, m := range plan.Mounts {
		if m.MayLag() {
			m.Identity = ""
		}
		if !m.Found() {
			mounts["the mount at "+m.Target] += fmt.Sprintf("%q %q %v;", []string{m.Role, m.Source, m.Options, m.Identity}, m.Aliases, m.ReadOnly)
		}
	}
	return mounts
}

// configHash covers all that the config says about a place.
func (w *Want) configHash(plan *backend.Plan) string {
	return digest([]any{w.shape(plan), configured(plan), plan.Bounds})
}

// changes names what keeps the recorded sandbox from meeting plan.
func (w *Want) changes(record *Record, plan *backend.Plan) string {
	if record.Shape["Creel's version"] != strconv.Itoa(wire.Version) {
		return "Creel's version"
	} else if record.Backend != w.Origin.Backend {
		return "backend"
	}
	var names []string
	for _, pair := range [][2]map[string]string{{record.Shape, w.shape(plan)}, {fields(record.Plan.Bounds), fields(plan.Bounds)}, {configured(record.Plan), configured(plan)}} {
		for _, side := range pair {
			for name := range side {
				if pair[0][name] != pair[1][name] {
					names = append(names, name)
				}
			}
		}
	}
	return firstFew(names)
}

func firstFew(names []string) string {
	names = sortedSet(names)
	return strings.Join(names[:min(len(names), 4)], ", ")
}

// lacking lists the toolchains, git directories, skills and read-only binds that plan has and running has not.
func lacking(running, plan *backend.Plan) []string {
	var paths []string
	for _, m := range plan.Mounts {
		if m.MayLag() && !slices.ContainsFunc(running.Mounts, func(have backend.Mount) bool {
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
