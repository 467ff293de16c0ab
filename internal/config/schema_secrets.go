package config

// The bounds that OpenClaw puts on a provider's settings.
const (
	maxProviderMs    = 120_000
	maxProviderBytes = 20 << 20
)

func providerName() *rule { return matching(`^[a-z][a-z0-9_-]{0,63}$`, "vault") }
func variableName() *rule { return matching(`^[A-Z][A-Z0-9_]{0,127}$`, "API_TOKEN") }

// fromSource is an object whose source key selects it among alternatives.
func fromSource(source string, fields ...field) *rule {
	tag := field{sourceKey, oneOf(source), "", "The kind of place that holds the secret."}
	return object(append([]field{tag}, fields...)...)
}

// secretRule is text, or a SecretRef.
func secretRule() *rule {
	ref := func(source string, id *rule, doc string) *rule {
		return fromSource(source,
			field{"provider", providerName(), "", "An entry of secrets.providers. Unset: the one in secrets.defaults."},
			field{"id", id, "", doc},
		).requires(sourceKey, "id")
	}
	return either(
		anyText().checked(checkNoNUL),
		ref("env", variableName(), "The variable's name."),
		ref("file", matching(`^(value|(/([^/~]|~[01])*)+)$`, "/github/token"), "A JSON pointer, or value for a whole file."),
		ref("exec", matching(`^[A-Za-z0-9][A-Za-z0-9._:/#-]{0,255}$`, "github/token").checked(checkNoDotSegment), "What the program is asked for."),
		ref("store", variableName(), "A name in OpenClaw's own store, which Creel cannot read."),
	)
}

func secretsRule() *rule {
	wait, size := between(1, maxProviderMs), between(1, maxProviderBytes)
	provider := either(
		fromSource("env",
			field{"allowlist", listOf(variableName()), "", "The only variables that may be read."},
		).requires(sourceKey),
		fromSource("file",
			field{"path", hostPath(), "", "A private file that you own."},
			field{"mode", oneOf("json", "singleValue"), `"json"`, "Whether the file is a JSON object or one secret."},
			field{"timeoutMs", wait, `5000`, "How long reading may take."},
			field{"maxBytes", size, `1048576`, "The file's largest size."},
		).requires(sourceKey, "path"),
		fromSource("exec",
			field{"command", text().withHome().checked(checkAbsolute), "", "A program that you own, by its real, absolute path."},
			field{"args", texts(), "", "Its arguments."},
			field{"timeoutMs", wait, `5000`, "How long it may run."},
			field{"noOutputTimeoutMs", wait, "", "How long it may be silent. Unset: timeoutMs."},
			field{"maxOutputBytes", size, `1048576`, "The most that it may print."},
			field{"jsonOnly", boolean(), `true`, "With false, output that is not a JSON object is the secret."},
			field{"env", mapOf(text(), anyText()), "", "Variables to set for it."},
			field{"passEnv", listOf(variableName()), "", "The caller's variables that it gets."},
			field{"trustedDirs", listOf(hostPath()), "", "The directories that command must be in."},
			field{"pluginIntegration", object(
				field{"pluginId", text(), "", "The plugin."},
				field{"integrationId", text(), "", "Its integration."},
			), "", "An OpenClaw plugin in place of command, which Creel cannot run."},
		).requires(sourceKey).checked(checkExecProvider),
		fromSource("store").requires(sourceKey),
	)
	return object(
		field{"providers", mapOf(providerName(), provider), "", "The providers, by name."},
		field{"defaults", object(
			field{"env", providerName(), `"default"`, "For source: env."},
			field{"file", providerName(), `"default"`, "For source: file."},
			field{"exec", providerName(), `"default"`, "For source: exec."},
			field{"store", providerName(), `"default"`, "For source: store."},
		), "", "The provider of a SecretRef that names none."},
		field{"egressProxy", object(
			field{"enabled", boolean().checked(doubtEgressProxy), "", "Start OpenClaw's proxy."},
			field{"allowedHosts", texts(), "", "The hosts that it lets through."},
			field{"bypassHosts", texts(), "", "The hosts that it tunnels to unread."},
		), "", "OpenClaw's proxy for its own secret store; no effect here."},
	).beside(closed, "resolution")
}
