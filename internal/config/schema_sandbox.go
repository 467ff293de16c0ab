package config

// DefaultImage is the image of a container that names none.
const DefaultImage = "openclaw-sandbox:bookworm-slim"

// defaultProtect lists files whose contents a host program runs without being
// asked to. Files that agents must often edit, such as package.json, are not here.
const defaultProtect = `[
	"**/.mcp.json",
	"**/.claude/settings*.json", "**/.claude/hooks/**",
	"**/.vscode/{tasks,settings,launch,mcp}.json", "*.code-workspace",
	".cursor/{mcp,hooks,environment}.json", ".cursor/hooks/**",
	".codex/{config.toml,hooks.json}", ".gemini/settings.json", ".zed/{settings,tasks}.json",
	"opencode.{json,jsonc}", ".opencode/{plugin,plugins}/**",
	"**/.envrc", "{mise,.mise}{.toml,.local.toml}",
	".devcontainer.json", ".devcontainer/**/devcontainer.json",
	".pre-commit-config.yaml", "{lefthook,.lefthook,lefthook-local,.lefthook-local}.{yml,yaml,toml,json}", ".husky/**"
]`

func sandboxRule() *rule {
	return object(
		field{"mode", oneOf("off", "non-main", "all"), `"all"`, "Which sessions are sandboxed."},
		field{"scope", oneOf("agent", "session", "shared"), `"agent"`, "What gets a sandbox of its own."},
		field{"backend", oneOf("native", "docker", "podman", "kubernetes", "ssh", "openshell", "creel"), `"native"`,
			"What provides the sandbox. Unset or creel: native, or docker off Linux or when a key needs an engine."},
		field{"workspaceAccess", oneOf("none", "ro", "rw"), "",
			"What tools may do to the workspace. Unset: none for a configured workspace, else rw."},
		field{"workspaceRoot", hostPath(), "", "Where private workspaces are kept. Unset: in the state directory."},
		field{"protect", listOf(text().checked(checkProtectGlob)), defaultProtect,
			"Globs of workspace files that the host runs, and that tools may not change."},
		field{"sessionToolsVisibility", oneOf("spawned", "all"), "", "For OpenClaw's session tools; no effect here."},
		field{"native", object(
			field{"requireLandlock", boolean(), `true`, "Refuse to run on a kernel that has no Landlock."},
		), "", "The native backend."},
		field{"docker", dockerRule(), "", "Containers. Other backends honour the keys that mean something to them."},
		field{"ssh", sshRule(), "", "The ssh backend."},
		field{"sync", object(
			field{"exclude", listOf(text().checked(checkOneLine)), `[]`, "Gitignore patterns of files that stay on their own side."},
			field{"include", listOf(text().checked(checkOneLine)), `[]`, "Gitignore patterns of files that cross although git ignores them."},
		), "", "Which files go to a remote sandbox, and come back."},
		field{"browser", browserRule(), "", "The sandboxed browser."},
		field{"prune", object(
			field{"idleHours", number(0), `24`, "Remove a sandbox unused for this long; 0 is never."},
			field{"maxAgeDays", number(0), `7`, "Remove a sandbox this old; 0 is never."},
		), "", "When sandboxes are removed."},
	).redirects(map[string]string{"perSession": `replace it with scope: "session", or scope: "shared" if it is false`})
}

func dockerRule() *rule {
	size := func(least float64) *rule { return either(anyText(), number(least)).checked(checkSize(least)) }
	ulimit := either(anyText(), integer(-1), object(
		field{"soft", integer(-1), "", "The limit in force."},
		field{"hard", integer(-1), "", "The most that a process may raise it to."},
	)).checked(checkUlimit)
	ulimitName := oneOf("core", "cpu", "data", "fsize", "locks", "memlock", "msgqueue", "nice", "nofile", "nproc",
		"rss", "rtprio", "rttime", "sigpending", "stack")
	return object(
		field{"image", text(), `"` + DefaultImage + `"`, "The container's image."},
		field{"containerPrefix", matching(`^([a-zA-Z0-9][\w.-]*)?$`, "openclaw-sbx-"), `"openclaw-sbx-"`, "What container names start with."},
		field{"workdir", text().checked(checkWorkdir), `"/workspace"`, "Where the workspace appears in the sandbox."},
		field{"readOnlyRoot", boolean(), `true`, "Keep the root file system read-only."},
		field{"tmpfs", listOf(text().checked(checkTmpfs)), `["/tmp", "/var/tmp", "/run"]`, "Writable scratch directories."},
		field{"network", text().checked(checkNetwork), `"none"`, "The network to join. host is refused."},
		field{"user", anyText(), "", "The user, or uid:gid, that commands run as."},
		field{"capDrop", texts(), `["ALL"]`, "Capabilities to drop."},
		field{"env", mapOf(matching(`^[^=\x00]+$`, "NAME"), secretRule()), "", "Variables for every command: text or SecretRefs."},
		field{"setupCommand", either(anyText(), texts()), "", "A command, or its lines, run once in a new container."},
		field{"pidsLimit", integer(1), "", "The most processes and threads."},
		field{"memory", size(0), "", "The most memory: bytes, or a size such as 512m."},
		field{"memorySwap", size(-1), "", "The most memory and swap together; -1 is no limit on swap."},
		field{"cpus", number(0.001), "", "How many CPUs' worth of time."},
		field{"gpus", text(), "", "The GPUs to expose, as for docker run --gpus."},
		field{"ulimits", mapOf(ulimitName, ulimit), "", "Resource limits: a number, soft:hard, or an object."},
		field{"seccompProfile", anyText().withHome().checked(checkConfined), "", "A seccomp profile's file."},
		field{"apparmorProfile", anyText().checked(checkConfined), "", "An AppArmor profile's name."},
		field{"dns", texts(), "", "Name servers."},
		field{"extraHosts", texts(), "", "Extra host names, each as name:address."},
		field{"binds", bindsRule(), "", "Host paths to mount, each as source:target[:ro|rw]."},
		field{"dangerouslyAllowReservedContainerTargets", boolean(), `false`, "Let a bind cover /workspace or /agent."},
		field{"dangerouslyAllowExternalBindSources", boolean(), `false`, "Let a bind come from outside the workspace."},
		field{"dangerouslyAllowContainerNamespaceJoin", boolean(), `false`, "Let network be container:NAME."},
	)
}

func bindsRule() *rule { return listOf(text().withHome().checked(checkBind)) }

func sshRule() *rule {
	return object(
		field{"target", text().checked(checkTarget), "", "The remote host, as [user@]host[:port] or an alias from ssh_config."},
		field{"mode", oneOf("remote", "mirror"), `"remote"`, "Which side holds the true workspace: the remote host, or this one (mirror)."},
		field{"command", text().withHome(), `"ssh"`, "The SSH client."},
		field{"workspaceRoot", text().checked(checkRemoteRoot), `"~/.creel/remote"`, "Where workspaces are kept on the remote host."},
		field{"strictHostKeyChecking", boolean(), `true`, "Refuse a host whose key is not known."},
		field{"updateHostKeys", boolean(), `true`, "Learn the further keys of a known host."},
		field{"identityFile", hostPath(), "", "The private key's file."},
		field{"certificateFile", hostPath(), "", "The certificate's file."},
		field{"knownHostsFile", hostPath(), "", "The file of known host keys."},
		field{"identityData", secretRule(), "", "The private key itself; wins over identityFile."},
		field{"certificateData", secretRule(), "", "The certificate itself; wins over certificateFile."},
		field{"knownHostsData", secretRule(), "", "The known host keys themselves; wins over knownHostsFile."},
	)
}

func browserRule() *rule {
	port := between(1, 65535)
	return object(
		field{"enabled", boolean(), `false`, "Offer the browser tool."},
		field{"image", text(), "", "The browser container's image."},
		field{"containerPrefix", anyText(), "", "What browser container names start with."},
		field{"network", text().checked(checkNetwork), "", "The network that the browser joins. host is refused."},
		field{"cdpPort", port, `9222`, "The DevTools port."},
		field{"cdpSourceRange", anyText(), "", "The addresses, in CIDR form, that may reach the DevTools port."},
		field{"vncPort", port, `5900`, "The VNC port."},
		field{"noVncPort", port, `6080`, "The noVNC port."},
		field{"headless", boolean(), `false`, "Run with no display."},
		field{"noVncEnabled", boolean(), `true`, "Let a person watch through noVNC."},
		field{"allowHostControl", boolean(), `false`, "Let a sandboxed session drive the host's browser."},
		field{"allowedControlUrls", texts(), "", "The URLs that a custom target may have."},
		field{"allowedControlHosts", texts(), "", "The hosts that a custom target may have."},
		field{"allowedControlPorts", listOf(port), "", "The ports that a custom target may have."},
		field{"autoStart", boolean(), `true`, "Start the browser when a call needs it."},
		field{"autoStartTimeoutMs", integer(1), `12000`, "How long to wait for it to start."},
		field{"binds", bindsRule(), "", "Mounts for the browser, in place of docker.binds."},
	)
}
