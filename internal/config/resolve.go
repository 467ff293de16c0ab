package config

import (
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/json5"
)

// agentView returns an agent's own entry. For one that is not listed it is the
// empty place where the entry would go.
func (c *Config) agentView(id string) view {
	entry, listed := c.roster.byID[id]
	if !listed {
		entry.key = keys("agents", "entries", mainAgent)
	}
	return view{[]place{entry}, c.view().get("agents", "entries", id).field}
}

// sandboxViews returns an agent's sandbox block, and that block as it applies to
// the place itself: a shared sandbox serves every agent, so none may shape it.
func (c *Config) sandboxViews(id string) (sandbox, shape view) {
	sandbox = c.view().get("agents", "defaults", "sandbox").under(c.agentView(id).get("sandbox"))
	if sandbox.get("scope").text().Value == "shared" {
		return sandbox, sandbox.general()
	}
	return sandbox, sandbox
}

// resolve merges the layers for a listed agent, or for "", the defaults.
func (c *Config) resolve(id string) (*Agent, error) {
	top, own := c.view(), c.agentView(id)
	sandbox, shape := c.sandboxViews(id)
	workspace := top.get("agents", "defaults", "workspace").under(own.get("workspace"))
	tools := top.get("tools").under(own.get("tools"))

	paths := append(c.remotePaths(sandbox.get("backend").text().Value, shape.get("ssh")), workspace.winner(), sandbox.get("workspaceRoot").winner())
	if err := c.usable(slices.Concat(paths, shape.get("docker", "binds").children(), tools.get("exec", "pathPrepend").winner().children())...); err != nil {
		return nil, err
	}
	agent := &Agent{
		Workspace:    workspace.text(),
		SessionScope: top.get("session", "scope").text(),
		Sandbox:      c.resolveSandbox(sandbox, shape),
		Skills:       c.resolveSkills(own),
		Tools: Tools{
			Global:          resolveRules(top.get("tools")),
			Agent:           resolveRules(own.get("tools")),
			Exec:            resolveExec(tools.get("exec")),
			WorkspaceOnly:   tools.get("fs", "workspaceOnly").flag(),
			ElevatedDefault: top.get("agents", "defaults", "elevatedDefault").text(),
		},
	}
	if agent.Sandbox.Skills = agent.Skills; agent.Sandbox.Scope.Value == "shared" {
		agent.Sandbox.Skills = c.resolveSkills(c.agentView(""))
	}
	// As in OpenClaw, so that agents do not share files unless told to.
	if id != "" && id != c.DefaultAgent() && agent.Workspace.Source.IsSet() && own.get("workspace").winner().node == nil {
		agent.Workspace.Value = filepath.Join(agent.Workspace.Value, id)
	}
	return agent, nil
}

// usable fails if any of these paths could not be filled in.
func (c *Config) usable(paths ...place) error {
	var problems []problem
	for _, p := range paths {
		if why, ok := c.unusable[p.node]; ok {
			problems = append(problems, why)
		}
	}
	if problems != nil {
		return report(problems)
	}
	return nil
}

func (c *Config) resolveSandbox(sandbox, shape view) Sandbox {
	return Sandbox{
		Mode:            sandbox.get("mode").text(),
		Scope:           sandbox.get("scope").text(),
		Backend:         resolveBackend(sandbox, shape),
		WorkspaceAccess: sandbox.get("workspaceAccess").text(),
		WorkspaceRoot:   sandbox.get("workspaceRoot").text(),
		Protect:         sandbox.get("protect").texts(),
		RequireLandlock: shape.get("native", "requireLandlock").flag(),
		IdleLimit:       shape.get("prune", "idleHours").duration(time.Hour),
		AgeLimit:        shape.get("prune", "maxAgeDays").duration(24 * time.Hour),
		Docker:          resolveDocker(shape.get("docker")),
		SSH:             resolveSSH(shape.get("ssh")),
		OpenShell:       resolveOpenShell(c.openShellView()),
		Sync:            Sync{Exclude: shape.get("sync", "exclude").texts(), Include: shape.get("sync", "include").texts()},
	}
}

func resolveBackend(sandbox, shape view) Setting[string] {
	backend := sandbox.get("backend").text()
	if backend.Source.IsSet() && backend.Value != "creel" {
		return backend
	}
	backend.Value = "native"
	if needs := engineKeys(shape.get("docker")); len(needs) > 0 {
		backend.Value, backend.Source = "docker", needs[0].source()
	} else if runtime.GOOS != "linux" {
		backend.Value = "docker"
	}
	return backend
}

// engineKeys returns the keys that are set and ask for something that only a
// container engine can give.
func engineKeys(docker view) []place {
	var needs []place
	for _, name := range []string{"image", "setupCommand", "gpus", "user", "seccompProfile", "apparmorProfile", "readOnlyRoot"} {
		p := docker.get(name).winner()
		if p.node != nil && !p.node.Bool && (strings.TrimSpace(p.node.Text) != "" || len(p.node.Members) > 0) {
			needs = append(needs, p)
		}
	}
	return needs
}

func resolveDocker(docker view) Docker {
	trimmed := func(name string) Setting[string] {
		return setting(docker.get(name), func(n *json5.Node) string { return strings.TrimSpace(n.Text + strings.Join(asTexts(n), "\n")) })
	}
	d := Docker{
		Image:                trimmed("image"),
		ContainerPrefix:      trimmed("containerPrefix"),
		User:                 trimmed("user"),
		SetupCommand:         trimmed("setupCommand"),
		GPUs:                 trimmed("gpus"),
		ReadOnlyRoot:         docker.get("readOnlyRoot").flag(),
		CapDrop:              setting(docker.get("capDrop"), asCapabilities),
		SeccompProfile:       trimmed("seccompProfile"),
		AppArmorProfile:      trimmed("apparmorProfile"),
		Workdir:              setting(docker.get("workdir"), func(n *json5.Node) string { return path.Clean(n.Text) }),
		Network:              trimmed("network"),
		Tmpfs:                docker.get("tmpfs").texts(),
		DNS:                  docker.get("dns").texts(),
		ExtraHosts:           docker.get("extraHosts").texts(),
		Env:                  map[string]Setting[Secret]{},
		Ulimits:              map[string]Setting[Ulimit]{},
		PidsLimit:            docker.get("pidsLimit").count(),
		Memory:               docker.get("memory").count(),
		MemorySwap:           docker.get("memorySwap").count(),
		CPUs:                 setting(docker.get("cpus"), func(n *json5.Node) float64 { return n.Number }),
		AllowReservedTargets: docker.get("dangerouslyAllowReservedContainerTargets").flag(),
		AllowExternalSources: docker.get("dangerouslyAllowExternalBindSources").flag(),
		EngineOnly:           map[string]Source{},
	}
	if profile := &d.SeccompProfile; profile.Value != "" {
		profile.Value = fromDir(filepath.Dir(profile.Source.File), profile.Value)
	}
	for _, p := range docker.get("binds").children() {
		d.Binds = append(d.Binds, settingAt(p, asText))
	}
	for _, p := range docker.get("env").children() {
		d.Env[p.name()] = settingAt(p, func(*json5.Node) Secret { return secretAt(p) })
	}
	for _, p := range docker.get("ulimits").children() {
		d.Ulimits[p.name()] = settingAt(p, func(n *json5.Node) Ulimit {
			limit, _ := parseUlimit(n)
			return limit
		})
	}
	for _, p := range docker.children() {
		d.Set = append(d.Set, p.source())
	}
	for _, p := range engineKeys(docker) {
		d.EngineOnly[p.name()] = p.source()
	}
	return d
}

func asCapabilities(n *json5.Node) []string {
	names := asTexts(n)
	for i, name := range names {
		names[i] = strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "CAP_")
	}
	return names
}

// checkNetworks refuses joining another container's network without leave. It
// needs the layers merged, since the two keys may be set in different ones.
func (c *Config) checkNetworks(found *findings) {
	reported := map[*json5.Node]bool{}
	for _, id := range append([]string{""}, c.roster.ids...) {
		if id != "" && c.roster.byID[id].node.Get("sandbox") == nil {
			continue
		}
		_, shape := c.sandboxViews(id)
		for _, block := range []string{"docker", "browser"} {
			network := shape.get(block, "network").winner()
			if network.node == nil || reported[network.node] || !strings.HasPrefix(fold(network.node.Text), "container:") {
				continue
			}
			if leave := shape.get("docker", "dangerouslyAllowContainerNamespaceJoin").flag(); !leave.Value {
				reported[network.node] = true
				found.fail(network.node.Pos, network.key, "joining another container's network is refused",
					"use a bridge network; or, if you trust that container, set "+leave.ChangeWith+" to true")
			}
		}
	}
}

func resolveRules(tools view) ToolRules {
	rules := ToolRules{
		Profile:         tools.get("profile").text(),
		ToolLists:       resolveLists(tools),
		Sandbox:         resolveLists(tools.get("sandbox", "tools")),
		ElevatedEnabled: tools.get("elevated", "enabled").flag(),
		ElevatedAllowFrom: setting(tools.get("elevated", "allowFrom"), func(n *json5.Node) map[string][]string {
			senders := map[string][]string{}
			for _, m := range n.Members {
				senders[m.Key] = asTexts(m.Value)
			}
			return senders
		}),
	}
	for _, p := range tools.get("byProvider").children() {
		entry := tools.get("byProvider", p.name())
		rules.ByProvider = append(rules.ByProvider, ProviderRules{p.name(), entry.get("profile").text(), resolveLists(entry)})
	}
	for _, p := range slices.Backward(tools.get("toolsBySender").children()) { // the first for a sender wins
		switch fold(p.name()) {
		case "*":
			rules.AnySender = new(resolveLists(tools.get("toolsBySender", p.name())))
		case "id:local", "local", "channel:local:local":
			rules.LocalSender = new(resolveLists(tools.get("toolsBySender", p.name())))
		}
	}
	return rules
}

func resolveLists(v view) ToolLists {
	return ToolLists{Allow: v.get("allow").texts(), AlsoAllow: v.get("alsoAllow").texts(), Deny: v.get("deny").texts()}
}

func asSafeBinProfile(n *json5.Node) SafeBinProfile {
	profile := SafeBinProfile{ValueFlags: asTexts(n.Get("allowedValueFlags")), DeniedFlags: asTexts(n.Get("deniedFlags"))}
	if least := n.Get("minPositional"); least != nil {
		profile.MinPositional = int(min(least.Number, maxExact))
	}
	if most := n.Get("maxPositional"); most != nil {
		profile.MaxPositional = new(int(min(most.Number, maxExact)))
	}
	return profile
}

func resolveExec(exec view) Exec {
	// A mode sets security and ask both, so it hides those of the layer below.
	pair := exec
	if own := exec.places[1:]; own[0].node.Get("mode") != nil {
		pair.places = own
	}
	profiles := map[string]Setting[SafeBinProfile]{}
	for _, p := range exec.get("safeBinProfiles").children() {
		profiles[p.name()] = settingAt(p, asSafeBinProfile)
	}
	return Exec{
		Host:        exec.get("host").text(),
		Mode:        exec.get("mode").text(),
		Security:    pair.get("security").text(),
		Ask:         pair.get("ask").text(),
		Timeout:     exec.get("timeoutSeconds").duration(time.Second),
		Yield:       exec.get("backgroundMs").duration(time.Millisecond),
		Retention:   exec.get("cleanupMs").duration(time.Millisecond),
		PathPrepend: exec.get("pathPrepend").texts(),

		SafeBins:            exec.get("safeBins").texts(),
		SafeBinTrustedDirs:  exec.get("safeBinTrustedDirs").texts(),
		SafeBinProfiles:     profiles,
		StrictInlineEval:    exec.get("strictInlineEval").flag(),
		CommandHighlighting: exec.get("commandHighlighting").flag(),
		UnboundCode:         exec.get("unboundCode").text(),
		ApprovalTimeout:     exec.get("approvalTimeoutSeconds").duration(time.Second),
		GrantExpiry:         exec.get("grantExpiryDays").duration(24 * time.Hour),

		PatchEnabled:       exec.get("applyPatch", "enabled").flag(),
		PatchWorkspaceOnly: exec.get("applyPatch", "workspaceOnly").flag(),
		PatchModels:        exec.get("applyPatch", "allowModels").texts(),
	}
}
