package creel

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/config"
)

// usePause is the least time between two savings of last-used fields. Each rewrites the
// approvals file, which no command should wait for.
const usePause = time.Second

// useRecorder gathers the uses of rules, and saves them in the background.
type useRecorder struct {
	mu      sync.Mutex
	byAgent map[string]map[config.Rule]config.RuleUse
	saving  bool
}

func (u *useRecorder) add(r *Runtime, agent string, uses []config.RuleUse, secrets []string) {
	if len(uses) == 0 {
		return
	}
	u.mu.Lock()
	if u.byAgent == nil {
		u.byAgent = map[string]map[config.Rule]config.RuleUse{}
	}
	if u.byAgent[agent] == nil {
		u.byAgent[agent] = map[config.Rule]config.RuleUse{}
	}
	command := audit.Mask(uses[0].Command, secrets...)
	for _, use := range uses {
		use.Command = command
		u.byAgent[agent][use.Rule] = use
	}
	begin := !u.saving
	u.saving = true
	u.mu.Unlock()
	if begin {
		r.spawn(func() {
			for u.flush(r) {
				select {
				case <-time.After(usePause):
				case <-r.life.Done():
				}
			}
		})
	}
}

// flush reports whether there was anything to save.
func (u *useRecorder) flush(r *Runtime) bool {
	u.mu.Lock()
	byAgent := u.byAgent
	u.byAgent, u.saving = nil, byAgent != nil
	u.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for agent, uses := range byAgent {
		if err := config.RecordUses(ctx, r.state, agent, slices.Collect(maps.Values(uses)), time.Now()); err != nil {
			r.log.Warn("saving when rules were last used", "error", err)
		}
	}
	return byAgent != nil
}
