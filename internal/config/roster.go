package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/spelling"
)

const (
	mainAgent  = "main"
	maxIDSize  = 64
	fixAgentID = "use up to 64 letters, digits, _ and -, starting with a letter or digit"
)

// roster is the agents that a config lists.
type roster struct {
	ids       []string // in the order written
	byID      map[string]place
	defaultID string
}

func listAgents(root *json5.Node, found *findings) roster {
	r := roster{byID: map[string]place{}, defaultID: mainAgent}
	var marked *place
	for _, group := range root.Get("agents").Entries() {
		if group.Key != "list" && group.Key != "entries" {
			continue
		}
		for i, m := range group.Value.Members {
			agent := place{m.Value, keys("agents", group.Key).With(group.Value.Step(i))}
			id := r.add(agent, m, found)
			if mark := agent.node.Get("default"); id == "" || mark == nil || !mark.Bool {
				continue
			}
			if marked != nil {
				found.fail(m.Pos, agent.key, "is a second default agent, after "+marked.key.String(), "keep default: true on one")
				continue
			}
			marked, r.defaultID = &agent, id
		}
	}
	if marked == nil && len(r.ids) > 0 {
		r.defaultID = r.ids[0]
	}
	return r
}

// add lists an agent and returns its id, or "" if it has no valid one.
func (r *roster) add(agent place, m json5.Member, found *findings) string {
	id := normalizeID(m.Key)
	if inner := agent.node.Get("id"); inner != nil {
		if id != "" && id != normalizeID(inner.Text) {
			found.fail(inner.Pos, agent.key.With(json5.Key("id")), "differs from the entry's key", "remove it: the key is the id")
			return ""
		}
		id = normalizeID(inner.Text)
	}
	if first, twice := r.byID[id]; twice {
		found.fail(m.Pos, agent.key, fmt.Sprintf("the agent %q is listed twice", id),
			fmt.Sprintf("merge it with %s (%s), or rename one", first.key, first.node.Pos))
		return ""
	}
	if id != "" {
		r.ids, r.byID[id] = append(r.ids, id), agent
	}
	return id
}

// normalizeID gives an id the form that OpenClaw gives it, which is safe in a
// path and a session key. It returns "" if nothing is left.
func normalizeID(id string) string {
	id = fold(id)
	if validID(id) {
		return id
	}
	words := strings.FieldsFunc(id, func(r rune) bool { return !isIDRune(r) })
	id = strings.Trim(strings.Join(words, "-"), "-")
	return id[:min(len(id), maxIDSize)]
}

func validID(id string) bool {
	return id != "" && id[0] != '-' && len(id) <= maxIDSize && !strings.ContainsFunc(id, func(r rune) bool { return !isIDRune(r) })
}

func isIDRune(r rune) bool {
	return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

// DefaultAgent returns the agent marked default, else the first listed, else "main".
func (c *Config) DefaultAgent() string { return c.roster.defaultID }

// AgentIDs returns the agents that are listed, in the order written.
func (c *Config) AgentIDs() []string { return slices.Clone(c.roster.ids) }

// AgentKey returns where an agent is listed, or would be.
func (c *Config) AgentKey(id string) string {
	if entry, listed := c.roster.byID[id]; listed {
		return entry.key.String()
	}
	return keys("agents", "entries", id).String()
}

// Exec returns an agent's tools.exec, which for one that is not listed, or "", is the
// global one; and whether the agent has a block of its own.
func (c *Config) Exec(id string) (exec Exec, own bool) {
	block := c.agentView(id).get("tools", "exec")
	return resolveExec(c.view().get("tools", "exec").under(block)), block.winner().node != nil
}

// Sets reports whether a file gives a value at the key of these names.
func (c *Config) Sets(names ...string) bool { return c.root.At(keys(names...)) != nil }

// Agent returns the settings of the agent with this id, or for "", of the default
// one. Where agents are listed, an id that is not one of them nor "main" is an
// error, so that a slip cannot dodge an agent's restrictions.
func (c *Config) Agent(id string) (*Agent, error) {
	if id == "" {
		id = c.DefaultAgent()
	}
	name := normalizeID(id)
	_, listed := c.roster.byID[name]
	cacheKey := name
	switch {
	case listed:
	case !validID(fold(id)):
		return nil, fault.Input.Errorf("%.80q is not an agent id", id).WithFix(fixAgentID)
	case name != mainAgent && len(c.roster.ids) > 0:
		best, _ := spelling.Nearest(name, c.roster.ids)
		return nil, fault.Input.Errorf("%s lists no agent %q; the nearest is %q", c.file, name, best).
			WithFix("use that, or add the agent: creel config set agents.entries.%s {}", name)
	default:
		cacheKey = "" // one entry serves all unlisted ids, however many are tried
	}
	cached, ok := c.agents.Load(cacheKey)
	if !ok {
		resolved, err := c.resolve(cacheKey)
		if err != nil {
			return nil, err
		}
		cached, _ = c.agents.LoadOrStore(cacheKey, resolved)
	}
	agent := *cached.(*Agent)
	agent.ID = name
	return &agent, nil
}
