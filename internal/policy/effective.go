package policy

import (
	"slices"

	"github.com/creel/creel/internal/config"
)

// The values of security and askFallback, and then those of ask.
const (
	securityDeny      = "deny"
	securityAllowlist = "allowlist"
	securityFull      = "full"

	askOff    = "off"
	askOnMiss = "on-miss"
	askAlways = "always"
)

type setting = config.Setting[string]

// Merge returns the policy that holds: for each field, the stricter of the layers that set it.
func Merge(exec config.Exec, rules *config.HostRules) Effective {
	if rules == nil {
		rules = &config.HostRules{}
	}
	security, ask := exec.Mode, exec.Mode
	security.Value, ask.Value = pairOf(exec.Mode.Value)
	if exec.Security.Value != "" {
		security = exec.Security
	}
	if exec.Ask.Value != "" {
		ask = exec.Ask
	}
	merged := Effective{
		Security:    stricter(security, rules.Security, securityAllowlist),
		Ask:         stricter(ask, rules.Ask, askOnMiss),
		AskFallback: rules.AskFallback,
	}
	if merged.AskFallback.Value == "" {
		merged.AskFallback.Value = securityDeny
	}
	merged.AskFallback = stricter(merged.AskFallback, merged.Security, "")
	return merged
}

// Mode returns the tools.exec.mode that equals a pair, if there is one.
func Mode(security, ask string) (mode string, ok bool) {
	for _, mode := range []string{"deny", "allowlist", "ask", "full"} {
		if s, a := pairOf(mode); s == security && a == ask {
			return mode, true
		}
	}
	if security == securityDeny {
		return "deny", true // nothing runs, so ask has no effect
	}
	return "", false
}

func pairOf(mode string) (security, ask string) {
	switch mode {
	case "":
		return "", ""
	case "allowlist":
		return securityAllowlist, askOff
	case "ask", "auto":
		return securityAllowlist, askOnMiss
	case "full":
		return securityFull, askOff
	}
	return securityDeny, askOff
}

// stricter returns the stricter of the settings that are set, and the first on a tie.
func stricter(first, second setting, unset string) setting {
	switch {
	case first.Value == "" && second.Value == "":
		first.Value = unset
	case second.Value != "" && (first.Value == "" || IsStricter(second.Value, first.Value)):
		return second
	}
	return first
}

// IsStricter compares two values of one field.
func IsStricter(a, b string) bool { return strictness(a) > strictness(b) }

func strictness(value string) int {
	return slices.Index([]string{securityFull, securityAllowlist, securityDeny, askOff, askOnMiss, askAlways}, value)
}

// What stands in a setting's ChangeWith when the command itself tightened it.
const (
	byCap  = "tools.elevated.allowFrom.local"
	byCall = "the call's ask parameter"
)

// tightened returns the policy for one command, which can make it stricter but no looser.
func (e Effective) tightened(c *Command) Effective {
	if c.Capped && e.Security.Value == securityFull {
		e.Security = setting{Value: securityAllowlist, ChangeWith: byCap}
		e.Ask = stricter(e.Ask, setting{Value: askOnMiss, ChangeWith: byCap}, "")
		e.AskFallback = stricter(e.AskFallback, e.Security, "")
	}
	// Where a miss is denied, asking about it would be looser.
	if c.Ask == askAlways || c.Ask == askOnMiss && e.Security.Value == securityFull {
		e.Ask = stricter(e.Ask, setting{Value: c.Ask, ChangeWith: byCall}, "")
	}
	return e
}
