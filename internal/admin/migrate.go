package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/json5"
)

// migration brings one file up to date, and says what was old about it.
type migration func(*config.Change) ([]string, error)

func migrateApprovals(c *config.Change) ([]string, error) {
	d, err := c.Approvals()
	if err != nil {
		return nil, err
	}
	var older []string
	if dead := d.Remove(isDead); len(dead) > 0 {
		older = append(older, fmt.Sprintf("rules that approvals saved in an older form allow nothing, and their commands ask again: %d", len(dead)))
	}
	if count := d.PruneGrants(time.Now()); count > 0 {
		older = append(older, fmt.Sprintf("grants have ended: %d", count))
	}
	return append(older, d.Modernize()...), nil
}

// isDead is never true of a rule that a person wrote, which they may want to mend.
func isDead(e config.Entry) bool {
	return allows(e) && e.Source == config.SourceAllowAlways && flawOf(e) != ""
}

func migrateConfig(c *config.Change) ([]string, error) {
	d, err := c.Config()
	if err != nil {
		return nil, err
	}
	m := configMigration{Draft: d}
	m.sandboxScope(json5.Path{json5.Key("agents"), json5.Key("defaults")})
	for _, owner := range append([]json5.Path{nil}, d.AgentKeys()...) {
		m.mode(owner)
		m.timeout(owner)
		m.safeBinProfiles(owner)
		if owner != nil {
			m.sandboxScope(owner)
		}
	}
	return m.older, nil
}

// configMigration changes the blocks of an owner: the top of the config, or an agent.
type configMigration struct {
	*config.Draft
	older []string
}

func (m *configMigration) note(format string, args ...any) {
	m.older = append(m.older, fmt.Sprintf(format, args...))
}

func (m *configMigration) mode(owner json5.Path) {
	securityKey, askKey, modeKey := execKey(owner, "security"), execKey(owner, "ask"), execKey(owner, "mode")
	security, ask := m.Written(securityKey), m.Written(askKey)
	if security == nil || ask == nil {
		return
	}
	mode := exactMode(security.Text, ask.Text)
	if beside := m.Written(modeKey); mode == "" || beside != nil && beside.Text != mode {
		return
	}
	m.Unset(securityKey)
	m.Unset(askKey)
	m.Set(modeKey, json5.NewString(mode))
	m.note("%s and ask are the older form of mode: %q", securityKey, mode)
}

func (m *configMigration) timeout(owner json5.Path) {
	old, now := execKey(owner, "timeoutSec"), execKey(owner, "timeoutSeconds")
	if value := m.Written(old); value != nil && value.Kind == json5.Number && m.Written(now) == nil {
		m.Unset(old)
		m.Set(now, value)
		m.note("%s is the older name of timeoutSeconds", old)
	}
}

func (m *configMigration) sandboxScope(owner json5.Path) {
	old, now := owner.With(json5.Key("sandbox"), json5.Key("perSession")), owner.With(json5.Key("sandbox"), json5.Key("scope"))
	value := m.Written(old)
	if value == nil || value.Kind != json5.Bool || m.Written(now) != nil {
		return
	}
	scope := "shared"
	if value.Bool {
		scope = "session"
	}
	m.Unset(old)
	m.Set(now, json5.NewString(scope))
	m.note("%s is the older form of scope: %q", old, scope)
}

// safeBinProfiles gives each safe bin that lacks a profile the narrowest one.
func (m *configMigration) safeBinProfiles(owner json5.Path) {
	done := map[string]bool{}
	for _, bin := range m.Written(execKey(owner, "safeBins")).Entries() {
		name := strings.TrimSpace(bin.Value.Text)
		key := execKey(owner, "safeBinProfiles").With(json5.Key(name))
		if bin.Value.Kind != json5.String || done[name] || !needsProfile(name) || m.hasProfile(owner, name) || m.hasProfile(nil, name) {
			continue
		}
		profile := &json5.Node{Kind: json5.Object}
		profile.Put("maxPositional", json5.NewInteger(0))
		m.Set(key, profile)
		done[name] = true
		m.note("the safe bin %s has no profile; a scaffold at %s lets it run unasked with no arguments, for you to widen", name, key)
	}
}

func (m *configMigration) hasProfile(owner json5.Path, name string) bool {
	return m.Written(execKey(owner, "safeBinProfiles")).Get(name) != nil
}
