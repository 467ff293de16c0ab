package config

import (
	"sync"

	"github.com/creel/creel/internal/json5"
)

// schema is built on first use, so that a command with no config pays nothing.
// The keys, OpenClaw's own among them, are those of OpenClaw 2026.9.6.
var schema = sync.OnceValue(func() *rule {
	return object(
		field{"agents", agentsRule(), "", "The agents, and what they share."},
		field{"tools", toolsRule().beside(closed, `web github media links sessions loopDetection toolSearch codeMode
			swarm message agentToAgent subagents sessions_spawn updatePlan experimental`), "", "Which tools may be called, and how."},
		field{"session", sessionRule(), "", "How sessions are keyed."},
		field{"secrets", secretsRule(), "", "Where SecretRefs are looked up."},
		field{"skills", skillsRule(), "", "Where skills are found, and which are on."},
		field{"plugins", pluginsRule(), "", "Settings of the OpenShell backend."},
	).beside(shared, `$schema meta env wizard diagnostics logging update telemetry browser ui auth accessGroups acp
		models nodeHost worktreeRoot worktreeAcceleration security bindings broadcast attachments messages tts commands
		approvals cron transcripts hooks channels discovery talk gateway cloudWorkers desktop memory mcp surfaces proxy`)
})

// agentKeys are OpenClaw's keys of both agents.defaults and one agent.
const agentKeys = `params model utilityModel decisionModel models modelPolicy cwd contextInjection
	bootstrapMaxChars bootstrapTotalMaxChars experimental embeddedAgent thinkingDefault fastModeDefault verboseDefault
	toolProgressDetail reasoningDefault subagents contextLimits humanDelay typingMode heartbeat `

func agentsRule() *rule {
	workspace := field{"workspace", hostPath(), "", "The directory that the agent works on."}
	sandbox := field{"sandbox", sandboxRule(), "", "Where and how tools are confined."}
	elevated := field{"elevatedDefault", oneOf("off", "on", "ask", "full"), `"off"`, "Whether commands leave the sandbox unless they say otherwise, for a sender that tools.elevated.allowFrom lists."}
	skills := field{"skills", texts(), "", "The only skills that the agent has, by name."}
	defaults := object(workspace, sandbox, elevated, skills).beside(shared, agentKeys+`modelSelectionScope imageModel mediaModels voiceModel
		pdfModel pdfMaxMb pdfMaxPages silentReply repoRoot skipBootstrap skipOptionalBootstrapFiles userTimezone
		startupContext contextPruning compaction blockStreamingDefault blockStreamingBreak timeoutSeconds
		mediaMaxMb imageMaxDimensionPx imageQuality typingIntervalSeconds systemAgent authInheritance sessionStore
		maxConcurrent blockStreamingChunk blockStreamingCoalesce`)

	id := anyText().checked(checkAgentID)
	agent := object(
		field{"id", id, "", "The agent's name. In agents.entries, the key gives it."},
		field{"default", boolean(), "", "Use this agent when a call names none."},
		workspace,
		sandbox,
		skills,
		field{"tools", toolsRule().beside(closed, "codeMode swarm github loopDetection message"), "", "This agent's tool rules."},
	).beside(shared, agentKeys+"name description agentDir runtime memory tts skillsLimits identity groupChat")
	listed := *agent

	return object(
		field{"defaults", defaults, "", "What holds for every agent that does not say otherwise."},
		field{"entries", mapOf(id, agent), "", "The agents, by id."},
		field{"list", listOf(listed.requires("id")), "", "The agents, each with an id."},
	).beside(closed, "ownership")
}

func sessionRule() *rule {
	return object(
		field{"scope", oneOf("per-sender", "global"), `"per-sender"`, "With global, the main session's key is global."},
	).beside(shared, `dmScope groupScope notifyOnCreate identityLinks resetTriggers reset resetByType resetByChannel
		store mainKey sendPolicy threadBindings sharing maintenance`)
}

func pluginsRule() *rule {
	remoteDir := func() *rule { return anyText().checked(checkOpenShellDir) }
	settings := object(
		field{"mode", oneOf("mirror", "remote"), `"mirror"`, "Which side holds the true workspace: this one (mirror) or the sandbox."},
		field{"command", text().withHome(), `"openshell"`, "The OpenShell program."},
		field{"from", text(), `"openclaw"`, "What a new sandbox is made from."},
		field{"gateway", text(), "", "The OpenShell gateway's name."},
		field{"gatewayEndpoint", text(), "", "The OpenShell gateway's address."},
		field{"workspace", matching(`^[a-z0-9]+(-[a-z0-9]+)*$`, "team-1").checked(checkOpenShellName), "", "The OpenShell workspace to use."},
		field{"policy", hostPath(), "", "The YAML file that holds the policy of a new sandbox."},
		field{"providers", texts(), `[]`, "Credential providers attached to a new sandbox."},
		field{"gpu", boolean(), `false`, "Ask for a GPU."},
		field{"autoProviders", boolean(), `true`, "Let OpenShell create the providers that are missing."},
		field{"remoteWorkspaceDir", remoteDir(), `"/sandbox/workspace"`, "The writable workspace in the sandbox."},
		field{"remoteAgentWorkspaceDir", remoteDir(), `"/sandbox/agent"`, "Where the agent's workspace appears in the sandbox."},
		field{"timeoutSeconds", number(1), `120`, "How long one OpenShell command may take."},
	)
	openShell := object(
		field{"enabled", boolean(), `false`, "Whether the OpenShell backend may be used."},
		field{"config", settings, "", "How OpenShell is called."},
	).beside(closed, "hooks subagent llm")
	entries := object(field{"openshell", openShell, "", "The OpenShell backend."}).beside(named, "")
	return object(field{"entries", entries, "", "Plugins, by id."}).beside(shared, "enabled allow deny load slots installs")
}

// keys is a path of plain names.
func keys(names ...string) json5.Path {
	path := make(json5.Path, len(names))
	for i, name := range names {
		path[i] = json5.Key(name)
	}
	return path
}
