package config_test

import (
	"strconv"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

func inSSH(keys string) string { return inSandbox("ssh: {" + keys + "}") }

func inOpenShell(keys string) string {
	return "{plugins: {entries: {openshell: {enabled: true, config: {" + keys + "}}}}}"
}

func TestRemoteDefaults(t *testing.T) {
	s := agent(t, parse(t, "", home), "").Sandbox
	ssh, o := s.SSH, s.OpenShell
	want(t, "ssh ~/.creel/remote remote true true false", ssh.Command.Value, ssh.WorkspaceRoot.Value, ssh.Mode.Value,
		ssh.StrictHostKeyChecking.Value, ssh.UpdateHostKeys.Value, ssh.IdentityData.Source.IsSet())
	want(t, "false mirror openshell openclaw /sandbox/workspace /sandbox/agent [] false true 2m0s", o.Enabled.Value, o.Mode.Value, o.Command.Value,
		o.From.Value, o.RemoteWorkspaceDir.Value, o.RemoteAgentWorkspaceDir.Value, o.Providers.Value, o.GPU.Value, o.AutoProviders.Value, o.Timeout.Value)
	want(t, "agents.defaults.sandbox.ssh.target plugins.entries.openshell.enabled [] []", ssh.Target.ChangeWith, o.Enabled.ChangeWith, s.Sync.Exclude.Value, s.Sync.Include.Value)
}

func TestSSHOverrides(t *testing.T) {
	const own = `ssh: {target: "b", mode: "mirror", identityFile: "keys/b", identityData: {source: "env", id: "KEY"}}, sync: {exclude: ["b/"]}`
	c := parse(t, `{agents: {
		defaults: {sandbox: {ssh: {target: " me@a:22 ", workspaceRoot: "~//boxes/", identityFile: "~/a"}, sync: {exclude: ["a/"], include: [".env"]}}},
		entries: {own: {sandbox: {`+own+`}}, shared: {sandbox: {scope: "shared", `+own+`}}},
	}}`, home)
	for id, printed := range map[string]string{
		"own":    "b mirror ~/boxes /state/keys/b [b/] [.env] secret",
		"shared": "me@a:22 remote ~/boxes /home/u/a [a/] [.env]",
	} {
		s := agent(t, c, id).Sandbox
		key, err := c.Reveal(t.Context(), s.SSH.IdentityData.Value, config.Env{"KEY": "secret"})
		must(t, err)
		want(t, printed, s.SSH.Target.Value, s.SSH.Mode.Value, s.SSH.WorkspaceRoot.Value, s.SSH.IdentityFile.Value, s.Sync.Exclude.Value, s.Sync.Include.Value, key)
	}
	want(t, "[/home/u/a /state/keys/b]", c.SecretFiles())
	idle, _ := c.Idle()
	want(t, "[]", idle)
}

func TestOpenShellValuesAreTidied(t *testing.T) {
	o := agent(t, parse(t, inOpenShell(`providers: [" a", "b", "a ", ""], policy: "p/strict.yaml", command: "~/bin/os", from: " base ",
		remoteWorkspaceDir: "/sandbox/", remoteAgentWorkspaceDir: "/sandbox/../agent//x", timeoutSeconds: 1.5`), home), "").Sandbox.OpenShell
	want(t, "true [a b] /state/p/strict.yaml /home/u/bin/os base /sandbox /agent/x 1.5s", o.Enabled.Value, o.Providers.Value, o.Policy.Value,
		o.Command.Value, o.From.Value, o.RemoteWorkspaceDir.Value, o.RemoteAgentWorkspaceDir.Value, o.Timeout.Value)
}

func TestTargets(t *testing.T) {
	for _, target := range []string{"box", "my_alias.lab-1", "me@box:65535", "me@corp.example@box", `CORP\me@box`, "[::1]", "me@[fe80::1%eth0]:22", "192.0.2.1:22"} {
		want(t, target, agent(t, parse(t, inSSH("target: "+strconv.Quote(target)), nil), "").Sandbox.SSH.Target.Value)
	}
	for _, target := range []string{
		"-v", "me@-v", "-me@box", "box -p 22", "me@box\nx", "a\u00a0b", "@box", "me@", "box:", "box:0", "box:65536", "box:ssh", "box:/srv",
		"::1", "me@2001:db8::1", "[box]:22", "[::1", "ssh://me@box", "me:secret@box", "a;b", "$(a)@box",
	} {
		_, err := config.Parse("creel.json", []byte(inSSH("target: "+strconv.Quote(target))), nil)
		wantFault(t, err, fault.Input, "creel.json:1:46: agents.defaults.sandbox.ssh.target", "user@host:2222")
	}
}

func TestRemoteProblems(t *testing.T) {
	for text, part := range map[string]string{
		inSSH("workspaceRoot: 'boxes'"):                                "neither / nor ~/",
		inSSH("workspaceRoot: '~me/boxes'"):                            "neither / nor ~/",
		inSSH("workspaceRoot: '//.'"):                                  "the whole of",
		inSSH("workspaceRoot: '~'"):                                    "the whole of",
		inSSH("workspaceRoot: '~/a/../..'"):                            ".. part",
		inSSH(`workspaceRoot: '/a\nb'`):                                "line break",
		inSSH("mode: 'miror'"):                                         `"mirror"`,
		inSandbox("sync: {exclude: 'dist/'}"):                          "square brackets",
		inSandbox(`sync: {include: ['a\nb']}`):                         "line break",
		inOpenShell("remoteWorkspaceDir: '/sandbox/../etc'"):           "/sandbox or /agent",
		inOpenShell("remoteAgentWorkspaceDir: '/agents'"):              "/sandbox or /agent",
		inOpenShell("remoteWorkspaceDir: '/sandbox/agent/'"):           "config.remoteWorkspaceDir: remoteWorkspaceDir and",
		inOpenShell("remoteAgentWorkspaceDir: '/sandbox/./workspace'"): "the same directory",
		inOpenShell("workspace: 'a-name-of-twenty-one'"):               "19 characters",
		inOpenShell("workspace: 'a--b'"):                               "team-1",
	} {
		_, err := config.Parse("creel.json", []byte(text), home)
		wantFault(t, err, fault.Input, "creel.json:1:", part)
	}
}

func TestAKeyFileThatCannotBeFoundStopsOnlyThoseWhoNeedIt(t *testing.T) {
	c := parse(t, `{agents: {defaults: {sandbox: {ssh: {identityFile: "${KEYS}/id"}}}, entries: {
		local: {}, remote: {sandbox: {backend: "ssh"}}, inline: {sandbox: {backend: "ssh", ssh: {identityData: "key"}}},
	}}}`, home)
	want(t, "local inline []", agent(t, c, "local").ID, agent(t, c, "inline").ID, c.SecretFiles())
	_, err := c.Agent("remote")
	wantFault(t, err, fault.Input, "ssh.identityFile", "${KEYS}")
}
