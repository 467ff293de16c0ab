package ssh

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/creel/creel/internal/wire"
)

// dollar is a variable that holds "$", since an option has no other way to spell "${".
const dollar = "CREEL_DOLLAR"

func (l *Login) environment() []string { return append(wire.Environment(l.Env), dollar+"=$") }

// arguments overrules the user's ssh_config only where it would break the stream, outlive
// it, or lend the remote host something of this one.
func (l *Login) arguments(f *files, command string) []string {
	seconds := int(l.probeEvery().Seconds())
	options := []string{
		// Clients before 8.7 lack the next three. A list here would replace the user's own.
		"IgnoreUnknown=*", "SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no",
		"BatchMode=yes", "RemoteCommand=none", "PermitLocalCommand=no",
		"ClearAllForwardings=yes", "Tunnel=no", "ControlMaster=no", "AddKeysToAgent=no",
		"LogLevel=INFO", // the least at which ssh gives every cause
		fmt.Sprint("ConnectTimeout=", 2*seconds), fmt.Sprint("ServerAliveInterval=", seconds), "ServerAliveCountMax=3",
	}
	// A master that the user has opened gets past a password or a second factor. But it has
	// logged in by other keys than any that are named here.
	if f.identity+f.certificate+f.knownHosts+f.config != "" {
		options = append(options, "ControlPath=none")
	}
	if f.identity != "" {
		options = append(options, "IdentityFile="+quotePath(f.identity), "IdentitiesOnly=yes")
	}
	if f.certificate != "" {
		options = append(options, "CertificateFile="+quotePath(f.certificate))
	}
	// No terminal; and no agent, X11 display or Kerberos ticket is forwarded.
	args := []string{"-T", "-a", "-x", "-k"}
	if f.config != "" {
		args = append(args, "-F", f.config)
	} else {
		options = append(options, l.hostKeyOptions(f.knownHosts)...)
	}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	return append(append(args, destination(l.Target)...), command)
}

func (l *Login) hostKeyOptions(knownHosts string) []string {
	word := map[bool]string{true: "yes", false: "no"}
	// A key that nobody checked must neither become one that the user's own ssh trusts, nor
	// vouch for others. And a file made from data is gone by the time of an update.
	update := l.UpdateHostKeys && l.StrictHostKeyChecking && l.KnownHosts == ""
	if !l.StrictHostKeyChecking {
		knownHosts = cmp.Or(knownHosts, os.DevNull)
	}
	options := []string{"StrictHostKeyChecking=" + word[l.StrictHostKeyChecking], "UpdateHostKeys=" + word[update]}
	if knownHosts != "" {
		options = append(options, "UserKnownHostsFile="+quotePath(knownHosts))
	}
	return options
}

// quotePath keeps ssh from splitting a path, or expanding tokens and variables in it.
func quotePath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "${", "${"+dollar+"}{").Replace(path) + `"`
}

// destination gives only the parts that the target has, so that an alias keeps its own.
func destination(target string) (args []string) {
	if at := strings.LastIndex(target, "@"); at >= 0 {
		args, target = []string{"-l", target[:at]}, target[at+1:]
	}
	if host, port, err := net.SplitHostPort(target); err == nil {
		args, target = append(args, "-p", port), host
	}
	return append(args, "--", strings.Trim(target, "[]"))
}
