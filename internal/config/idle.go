package config

import (
	"slices"
	"strings"
)

// idleKeys are accepted, and read by nothing in this build. Each is known by the end of
// its path, so that it is found in an agent's own blocks too.
func idleKeys() []string {
	return strings.Fields(`sandbox.sessionToolsVisibility sandbox.browser
		exec.node exec.reviewer exec.approvalRunningNoticeMs exec.notifyOnExit exec.notifyOnExitEmptySuccess
		secrets.egressProxy`)
}

// Idle returns the keys that are set and have no effect in this build: Creel's own, and
// those that belong to the rest of OpenClaw.
func (c *Config) Idle() (own, foreign []Source) {
	idle := idleKeys()
	var walk func(r *rule, p place)
	walk = func(r *rule, p place) {
		for _, child := range p.children() {
			f, known := r.field(child.key[len(child.key)-1])
			key := "." + child.key.String()
			switch {
			case key == ".$schema" || key == ".env": // for editors, and for ${NAME}
			case !known:
				foreign = append(foreign, child.source())
			case f.name != "" && slices.ContainsFunc(idle, func(end string) bool { return strings.HasSuffix(key, "."+end) }):
				own = append(own, child.source())
			default:
				walk(f.rule, child)
			}
		}
	}
	walk(schema(), place{node: c.written})
	return own, foreign
}

// Idle returns the keys that are set and that only OpenClaw reads.
func (a *Approvals) Idle() (foreign []Source) {
	for _, section := range (place{a.doc.Root.Get("agents"), keys("agents")}).children() {
		for _, p := range section.children() {
			if p.name() == "mcpTools" {
				foreign = append(foreign, p.source())
			}
		}
	}
	return foreign
}
