package config

import "math"

// The places where a command can run.
const (
	HostSandbox = "sandbox"
	HostGateway = "gateway"
	HostNode    = "node"
)

// HostValues lists what tools.exec.host can be.
func HostValues() []string { return []string{"auto", HostSandbox, HostGateway, HostNode} }

// SecurityValues lists what security and askFallback can be, in both files.
func SecurityValues() []string { return []string{"deny", "allowlist", "full"} }

// AskValues lists what ask can be, in both files.
func AskValues() []string { return []string{"off", "on-miss", "always"} }

func toolsRule() *rule {
	names := listOf(anyText().checked(checkToolName))
	allow := field{"allow", names, "", "Only these tools, groups or globs. An empty list allows all."}
	alsoAllow := field{"alsoAllow", names, "", "Tools to add to the profile, or to the default list."}
	deny := field{"deny", names, "", "Never these tools, groups or globs."}
	profile := field{"profile", oneOf("minimal", "coding", "messaging", "full"), "", "A base set of tools."}
	lists := object(allow, alsoAllow, deny).checked(checkAllowLists)
	sender := either(anyText(), number(math.Inf(-1)))

	return object(
		profile, allow, alsoAllow, deny,
		field{"byProvider", mapOf(text(), object(profile, allow, alsoAllow, deny).checked(checkAllowLists)).checked(doubtProviders), "",
			"Rules for one vendor's models. Creel cannot tell which model calls, so all of them apply."},
		field{"toolsBySender", mapOf(text(), lists), "", "Rules for one sender, as id:local, or for * (any other)."},
		field{"sandbox", object(field{"tools", lists, "", "Which tools a sandboxed session may call."}), "", "Rules for sandboxed sessions."},
		field{"elevated", object(
			field{"enabled", boolean(), `true`, "Let a sandboxed session ask to run a command on the host."},
			field{"allowFrom", mapOf(text(), listOf(sender)), "", "Who may ask, by channel. The channel local is the private socket."},
		), "", "Leaving the sandbox."},
		field{"exec", execRule(), "", "The exec, process and apply_patch tools."},
		field{"fs", object(
			field{"workspaceOnly", boolean(), `false`, "Keep the file tools inside the workspace."},
		), "", "The file tools."},
	).checked(checkAllowLists)
}

func execRule() *rule {
	safeBin := object(
		field{"minPositional", integer(0), "", "The fewest operands."},
		field{"maxPositional", integer(0), "", "The most operands."},
		field{"allowedValueFlags", texts(), "", "Flags that take a value."},
		field{"deniedFlags", texts(), "", "Flags that are refused."},
	)
	model := either(anyText(), object(
		field{"primary", anyText(), "", "The model to try first."},
		field{"fallbacks", texts(), "", "The models to try next."},
	))
	return object(
		field{"host", oneOf(HostValues()...), `"auto"`, "Where commands run."},
		field{"mode", oneOf("deny", "allowlist", "ask", "auto", "full"), "", "What may run on a host. With no policy at all: ask."},
		field{"security", oneOf(SecurityValues()...), "", "With ask, the older form of mode."},
		field{"ask", oneOf(AskValues()...), "", "When a person is asked."},
		field{"node", anyText(), "", "The node that host: node means."},
		field{"pathPrepend", listOf(anyText().withHome()), "", "Directories put at the front of PATH."},
		field{"safeBins", texts(), "", "Filters that need no allowlist entry."},
		field{"safeBinTrustedDirs", listOf(anyText().withHome()), "", "Further directories that may hold safe bins."},
		field{"safeBinProfiles", mapOf(text(), safeBin), "", "The arguments that each safe bin may take."},
		field{"strictInlineEval", boolean(), `false`, "Always ask about code given to an interpreter on its command line."},
		field{"commandHighlighting", boolean(), "", "Mark the parts of a command in approval prompts."},
		field{"unboundCode", oneOf("ask", "deny"), `"ask"`, "What becomes of a request to run code that cannot be tied to files, such as npm test."},
		field{"approvalTimeoutSeconds", integer(1), `1800`, "How long a request waits for a person's answer."},
		field{"grantExpiryDays", between(1, 3650), "", "How long a standing approval lasts."},
		field{"reviewer", object(
			field{"model", model, "", "The model that reviews."},
			field{"thinking", oneOf("minimal", "low", "medium", "high", "xhigh", "max"), "", "How hard it thinks."},
			field{"fastMode", boolean(), "", "Use its fast mode."},
			field{"timeoutMs", integer(1), "", "How long a review may take."},
		), "", "The reviewer of mode: auto."},
		field{"timeoutSeconds", integer(0), `1800`, "How long a command may run; 0 is no limit."},
		field{"backgroundMs", integer(1), `10000`, "How long exec waits before it leaves a command in the background."},
		field{"cleanupMs", integer(1), `1800000`, "How long a finished command's output is kept."},
		field{"approvalRunningNoticeMs", integer(0), `10000`, "When to say that an approved command still runs; 0 is never."},
		field{"notifyOnExit", boolean(), "", "Report the end of a background command."},
		field{"notifyOnExitEmptySuccess", boolean(), "", "Report it even if it succeeded in silence."},
		field{"applyPatch", object(
			field{"enabled", boolean(), `true`, "Offer the apply_patch tool."},
			field{"workspaceOnly", boolean(), `false`, "Keep patches inside the workspace."},
			field{"allowModels", texts().checked(doubtModels), "", "Only these models may patch. Creel cannot tell which model calls, so none may."},
		), "", "The apply_patch tool."},
	).checked(checkExecMode).redirects(map[string]string{"timeoutSec": "rename it to timeoutSeconds"})
}
