package config

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/json5"
)

// This file checks and resolves the keys of the backends that run on another machine.

func checkTarget(n *json5.Node) *flaw {
	const fix = `write it as "user@host", "user@host:2222", "user@[2001:db8::1]:2222", or an alias from your ssh_config`
	target := asTrimmed(n)
	// ssh puts the user and the host into a ProxyCommand, which a shell runs.
	if strings.ContainsAny(target, " '\"`$;&|<>(){}*?,") || strings.ContainsFunc(target, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return wrong("holds a space, or a character that no user or host has", fix+"; ssh's options belong in your ssh_config")
	}
	parts := compiled(`^(?:[^-@:][^:]*@)?(?:\[([^]]+)]|[^-@:[\]\\][^@:[\]\\]*)(?::(\d+))?$`).FindStringSubmatch(target)
	if parts == nil {
		return wrong("is not [user@]host[:port]", fix)
	}
	if address, _ := netip.ParseAddr(parts[1]); parts[1] != "" && !address.IsValid() {
		return wrong("has no IP address in its brackets", fix)
	}
	if port, err := strconv.ParseUint(parts[2], 10, 16); parts[2] != "" && (err != nil || port == 0) {
		return wrong("has a port that is not from 1 to 65535", fix)
	}
	return nil
}

func checkRemoteRoot(n *json5.Node) *flaw {
	const fix = "name a folder for Creel alone on the remote host, as /srv/creel or ~/creel"
	root := asTrimmed(n)
	switch inHome := strings.TrimPrefix(root, "~"); {
	case inHome != "" && !path.IsAbs(inHome):
		return wrong("starts with neither / nor ~/", fix)
	case slices.Contains(strings.Split(root, "/"), ".."):
		return wrong("has a .. part", fix)
	case path.Clean("/"+inHome) == "/":
		return wrong("is the whole of the remote host, or of its home", fix)
	}
	return checkOneLine(n)
}

func checkOneLine(n *json5.Node) *flaw {
	if strings.ContainsFunc(n.Text, unicode.IsControl) {
		return wrong("holds a line break or another control character", "remove it")
	}
	return nil
}

func checkOpenShellDir(n *json5.Node) *flaw {
	if !hostpath.WithinAny(asCleanPath(n), []string{"/sandbox", "/agent"}) {
		return wrong("is outside the directories that OpenShell manages", "use an absolute path under /sandbox or /agent")
	} else if hostpath.Within(asCleanPath(n), "/sandbox/.creel") {
		return wrong("is where Creel keeps its own files", "use another, such as /sandbox/workspace")
	}
	return checkOneLine(n)
}

func checkOpenShellName(n *json5.Node) *flaw {
	if len(n.Text) > 19 {
		return wrong("is longer than the 19 characters that OpenShell allows", "use a shorter name")
	}
	return nil
}

func (c *Config) openShellView() view { return c.view().get("plugins", "entries", "openshell") }

// checkOpenShellDirs needs the defaults, since either key may be set to the other's.
func (c *Config) checkOpenShellDirs(found *findings) {
	settings := c.openShellView().get("config")
	workspace, agent := settings.get("remoteWorkspaceDir"), settings.get("remoteAgentWorkspaceDir")
	if at := workspace.under(agent).winner(); at.node != nil && setting(workspace, asCleanPath).Value == setting(agent, asCleanPath).Value {
		found.fail(at.node.Pos, at.key, "remoteWorkspaceDir and remoteAgentWorkspaceDir are the same directory",
			"give each its own, as /sandbox/workspace and /sandbox/agent")
	}
}

// remotePaths returns the local paths that a backend cannot do without.
func (c *Config) remotePaths(backend string, ssh view) (paths []place) {
	block, names := ssh, []string{"command", "identityFile", "certificateFile", "knownHostsFile"}
	if backend == "openshell" {
		block, names = c.openShellView().get("config"), []string{"command", "policy"}
	} else if backend != "ssh" {
		return nil
	}
	for _, name := range names {
		if stem, isFile := strings.CutSuffix(name, "File"); !isFile || block.get(stem+"Data").winner().node == nil {
			paths = append(paths, block.get(name).winner())
		}
	}
	return paths
}

// identityFiles returns every agent's key, since no sandbox should read another's.
func (c *Config) identityFiles() (files []place) {
	files = append(files, c.view().get("agents", "defaults", "sandbox", "ssh", "identityFile").winner())
	for _, id := range c.roster.ids {
		files = append(files, c.agentView(id).get("sandbox", "ssh", "identityFile").winner())
	}
	return files
}

func resolveSSH(ssh view) SSH {
	secret := func(name string) Setting[Secret] {
		data := ssh.get(name)
		return setting(data, func(*json5.Node) Secret { return secretAt(data.winner()) })
	}
	return SSH{
		Target:                setting(ssh.get("target"), asTrimmed),
		Command:               ssh.get("command").text(),
		WorkspaceRoot:         setting(ssh.get("workspaceRoot"), asCleanPath),
		Mode:                  ssh.get("mode").text(),
		IdentityFile:          ssh.get("identityFile").text(),
		CertificateFile:       ssh.get("certificateFile").text(),
		KnownHostsFile:        ssh.get("knownHostsFile").text(),
		StrictHostKeyChecking: ssh.get("strictHostKeyChecking").flag(),
		UpdateHostKeys:        ssh.get("updateHostKeys").flag(),
		IdentityData:          secret("identityData"),
		CertificateData:       secret("certificateData"),
		KnownHostsData:        secret("knownHostsData"),
	}
}

func resolveOpenShell(plugin view) OpenShell {
	settings := plugin.get("config")
	return OpenShell{
		Enabled:                 plugin.get("enabled").flag(),
		Mode:                    settings.get("mode").text(),
		Command:                 settings.get("command").text(),
		From:                    setting(settings.get("from"), asTrimmed),
		Gateway:                 setting(settings.get("gateway"), asTrimmed),
		GatewayEndpoint:         setting(settings.get("gatewayEndpoint"), asTrimmed),
		Workspace:               settings.get("workspace").text(),
		Policy:                  settings.get("policy").text(),
		RemoteWorkspaceDir:      setting(settings.get("remoteWorkspaceDir"), asCleanPath),
		RemoteAgentWorkspaceDir: setting(settings.get("remoteAgentWorkspaceDir"), asCleanPath),
		Providers:               setting(settings.get("providers"), asDistinctNames),
		GPU:                     settings.get("gpu").flag(),
		AutoProviders:           settings.get("autoProviders").flag(),
		Timeout:                 settings.get("timeoutSeconds").duration(time.Second),
	}
}

func asTrimmed(n *json5.Node) string   { return strings.TrimSpace(n.Text) }
func asCleanPath(n *json5.Node) string { return path.Clean(asTrimmed(n)) }

func asDistinctNames(n *json5.Node) (names []string) {
	for _, m := range n.Entries() {
		if name := asTrimmed(m.Value); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
