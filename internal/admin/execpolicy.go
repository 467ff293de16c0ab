package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/policy"
	"github.com/creel/creel/internal/spelling"
)

// ExecPolicy is what to set in both files. A field that is empty stays as it is.
type ExecPolicy struct {
	Host        string `json:"host,omitempty"`
	Security    string `json:"security,omitempty"`
	Ask         string `json:"ask,omitempty"`
	AskFallback string `json:"askFallback,omitempty"`
}

// Preset returns the policy of this name.
func Preset(name string) (ExecPolicy, error) {
	switch name {
	case "yolo":
		return ExecPolicy{config.HostGateway, "full", "off", "full"}, nil
	case "cautious":
		return ExecPolicy{config.HostGateway, "allowlist", "on-miss", "deny"}, nil
	case "deny-all":
		return ExecPolicy{config.HostGateway, "deny", "off", "deny"}, nil
	}
	return ExecPolicy{}, fault.Input.Errorf("there is no preset %.80q", name).WithFix("%s", spelling.Advice(name, []string{"yolo", "cautious", "deny-all"}))
}

// PolicyReport is the policy in force, in the shape of OpenClaw's exec-policy.
type PolicyReport struct {
	Preset          string           `json:"preset,omitempty"`
	Applied         *ExecPolicy      `json:"applied,omitempty"`
	ConfigPath      string           `json:"configPath"`
	ApprovalsPath   string           `json:"approvalsPath"`
	ApprovalsExists bool             `json:"approvalsExists"`
	Effective       *EffectivePolicy `json:"effectivePolicy"`
	// Warnings say where exec leaves the sandbox, and what overrides that which was set.
	Warnings []string `json:"warnings"`
}

// ExecPolicy returns the policy in force.
func (a Admin) ExecPolicy() (*PolicyReport, error) {
	loaded, err := config.Load(a.State.Config, a.Env)
	if err != nil {
		return nil, err
	}
	approvals, err := config.LoadApprovals(a.State)
	if err != nil {
		return nil, err
	}
	report := &PolicyReport{ConfigPath: loaded.File(), ApprovalsPath: approvals.File(), ApprovalsExists: approvals.Exists(), Effective: effectivePolicy(loaded, approvals)}
	report.Warnings = leavesSandbox(report.Effective.Scopes)
	return report, nil
}

func leavesSandbox(scopes []Scope) []string {
	warnings, seen := []string{}, map[config.Source]bool{}
	for _, scope := range scopes {
		if scope.Host.Effective != config.HostGateway || seen[scope.Host.Winner] {
			continue
		}
		key := scope.Host.Winner.Key
		undo := "creel exec-policy set --host auto"
		if seen[scope.Host.Winner] = true; key != "tools.exec.host" {
			undo = "creel config set '" + key + "' auto"
		}
		warnings = append(warnings, fmt.Sprintf("%s is gateway, so exec leaves the sandbox: commands go to this host under this policy, "+
			"even in a sandboxed session. To keep them in the sandbox: %s", key, undo))
	}
	return warnings
}

// SetExecPolicy changes tools.exec and the defaults of the approvals file, both or neither.
func (a Admin) SetExecPolicy(ctx context.Context, p ExecPolicy) (*PolicyReport, error) {
	if err := p.clean(); err != nil {
		return nil, err
	}
	var toConfig, toApprovals []string
	saved, err := config.Update(ctx, a.State, a.Env, func(c *config.Change) error {
		loaded, err := config.Load(a.State.Config, a.Env)
		if err != nil {
			return err
		}
		exec, _ := loaded.Exec("")
		if cmp.Or(p.Host, exec.Host.Value) == config.HostNode {
			return fault.Input.Errorf("with host node, the node's own approvals file decides, and this command changes only the files of this machine").
				WithFix("run `creel approvals set` on the node; or give --host auto, sandbox or gateway")
		}
		draft, err := c.Config()
		if err != nil {
			return err
		}
		approvals, err := c.Approvals()
		if err != nil {
			return err
		}
		toConfig = p.request(draft, exec)
		for _, s := range [][2]string{{"security", p.Security}, {"ask", p.Ask}, {"askFallback", p.AskFallback}} {
			if name, value := s[0], s[1]; value != "" {
				approvals.SetDefault(name, value)
				toApprovals = append(toApprovals, "set defaults."+name+" to "+value)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := a.recordSaved(saved, toConfig, toApprovals); err != nil {
		return nil, err
	}
	report, err := a.ExecPolicy()
	if err != nil {
		return nil, err
	}
	report.Applied, report.Warnings = &p, append(report.Warnings, p.overrides(report.Effective.Scopes)...)
	return report, nil
}

func (p *ExecPolicy) clean() error {
	for _, f := range []struct {
		name  string
		value *string
		valid []string
	}{
		{"host", &p.Host, config.HostValues()}, {"security", &p.Security, config.SecurityValues()},
		{"ask", &p.Ask, config.AskValues()}, {"askFallback", &p.AskFallback, config.SecurityValues()},
	} {
		if *f.value = strings.ToLower(strings.TrimSpace(*f.value)); *f.value != "" && !slices.Contains(f.valid, *f.value) {
			return fault.Input.Errorf("%.80q is not a value of %s", *f.value, f.name).WithFix("%s", spelling.Advice(*f.value, f.valid))
		}
	}
	if *p == (ExecPolicy{}) {
		return fault.Input.Errorf("there is nothing to set").WithFix("give at least one of --host, --security, --ask and --ask-fallback")
	}
	return nil
}

func execKey(under json5.Path, name string) json5.Path {
	return under.With(json5.Key("tools"), json5.Key("exec"), json5.Key(name))
}

// request writes the config's share of p: a mode where one says the same, else the pair.
func (p ExecPolicy) request(d *config.Draft, now config.Exec) (changes []string) {
	put := func(name, value string) {
		if value == "" {
			d.Unset(execKey(nil, name))
			return
		}
		d.Set(execKey(nil, name), json5.NewString(value))
		changes = append(changes, "set tools.exec."+name+" to "+value)
	}
	if p.Host != "" {
		put("host", p.Host)
	}
	if p.Security == "" && p.Ask == "" {
		return changes
	}
	// The field that was not given stays unset if it was, and so keeps having no say.
	written := func(s setting) string {
		if s.Source.IsSet() {
			return s.Value
		}
		return ""
	}
	old := policy.Merge(now, nil)
	security, ask := cmp.Or(p.Security, written(old.Security)), cmp.Or(p.Ask, written(old.Ask))
	mode := exactMode(security, ask)
	if mode != "" {
		security, ask = "", ""
	}
	put("mode", mode)
	put("security", security)
	put("ask", ask)
	return changes
}

// exactMode returns the mode that sets just this pair, or "". Under deny, ask still
// counts for an agent that overrides only security.
func exactMode(security, ask string) string {
	mode, _ := policy.Mode(security, ask)
	if pair := policy.Merge(config.Exec{Mode: setting{Value: mode}}, nil); pair.Security.Value != security || pair.Ask.Value != ask {
		return ""
	}
	return mode
}

// overrides says where an agent's own setting keeps p from applying.
func (p ExecPolicy) overrides(scopes []Scope) (warnings []string) {
	seen := map[config.Source]bool{}
	for _, scope := range scopes {
		for _, s := range []struct {
			name, set string
			Field
		}{{"host", p.Host, scope.Host}, {"security", p.Security, scope.Security}, {"ask", p.Ask, scope.Ask}, {"askFallback", p.AskFallback, scope.AskFallback}} {
			for _, layer := range s.layers {
				if s.set == "" || s.Effective == s.set || layer.Value == s.set || !strings.HasPrefix(layer.Source.Key, "agents") || seen[layer.Source] {
					continue
				}
				seen[layer.Source] = true
				warnings = append(warnings, fmt.Sprintf("For agent %s, %s is still %s and not %s: %s overrides what was set. Remove that key for the agent to follow.",
					scope.Agent, s.name, s.Effective, s.set, layer.Source))
			}
		}
	}
	return warnings
}
