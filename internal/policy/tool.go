// Package policy decides what a call may do, and says which key decided it.
package policy

import (
	"fmt"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

// Verdict says whether a tool may be called.
type Verdict struct {
	Tool    string `json:"tool"`
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason"`
	// Source is the key that decided; it is the zero Source if a default did.
	Source config.Source `json:"source"`
	// ChangeWith is the key to edit for the opposite verdict.
	ChangeWith string `json:"changeWith"`
}

// Err returns nil if the tool is allowed, and otherwise a policy error.
func (v Verdict) Err() error {
	if v.Allowed {
		return nil
	}
	err := fault.Policy.Errorf("the tool %s is not allowed: %s (%s)", v.Tool, v.Reason, v.Source)
	switch v.ChangeWith[strings.LastIndex(v.ChangeWith, ".")+1:] {
	case "deny":
		return err.WithFix("take the entry that matches %s out of %s", v.Tool, v.ChangeWith)
	case "allow", "alsoAllow":
		return err.WithFix("add %q to %s", v.Tool, v.ChangeWith)
	}
	return err.WithFix("creel config unset '%s'", v.ChangeWith)
}

// Tool judges a call from the local sender. Each layer can only narrow what the
// others allow, and a deny entry is reported ahead of a missing allow entry,
// since adding that would not help.
func Tool(tools config.Tools, name string, sandboxed bool) Verdict {
	name = canonical(name)
	layers := layersOf(&tools, sandboxed)
	refuse := func(reason string, source config.Source, changeWith string) Verdict {
		return Verdict{Tool: name, Reason: reason, Source: source, ChangeWith: changeWith}
	}

	for _, l := range layers {
		if entry, found := match(l.deny.Value, name); found {
			return refuse(fmt.Sprintf("the %s deny list has %q%s", l.name, entry, l.note), l.deny.Source, l.deny.ChangeWith)
		}
	}
	verdict := Verdict{Tool: name, Allowed: true, Reason: "no rule forbids it", ChangeWith: tools.Global.Deny.ChangeWith}
	for _, l := range layers {
		if l.allow.Value == nil {
			continue
		}
		source, found := l.allows(name)
		if !found {
			return refuse(l.list+" does not include it"+l.note, l.allow.Source, l.allow.ChangeWith)
		}
		if source.IsSet() || !verdict.Source.IsSet() {
			verdict.Reason, verdict.Source = l.list+" includes it", source
		}
	}
	if name == "apply_patch" {
		if on := tools.Exec.PatchEnabled; on.Source.IsSet() && !on.Value {
			return refuse("it is turned off", on.Source, on.ChangeWith)
		}
		if models := tools.Exec.PatchModels; len(models.Value) > 0 {
			return refuse("it is kept for certain models"+unknownModel, models.Source, models.ChangeWith)
		}
	}
	return verdict
}
