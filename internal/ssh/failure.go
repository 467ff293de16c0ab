package ssh

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/plaintext"
)

// step is how far a handshake has come, in the words of an error.
type step string

const (
	loggingIn step = "logging in"
	preparing step = "preparing its folder"
	uploading step = "uploading its guest"
	starting  step = "starting its guest"
)

// Exit statuses.
const (
	cannotExecute = 126 // a shell's
	sshFailed     = 255
)

// try is the advice for what only the remote account's owner can mend.
const try = "see that `echo ok | ssh HOST cat` prints ok and nothing else"

// failure is the error for a step that got no reply. It ends ssh.
func (h *handshake) failure(at step, err error) error {
	late, noisy := errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, errNoise)
	ended := !late && !noisy && h.conn.awaitEnd()
	h.conn.Close()
	why := func() *fault.Error {
		switch status := h.conn.status; {
		case noisy:
			return fault.Sandbox.Errorf("a profile on %s keeps printing", h.Target).WithFix("have it print only in interactive shells; " + try)
		case late && at == loggingIn:
			return fault.Sandbox.Errorf("%s did not run Creel's command in %s: a profile or a forced command there hangs or waits for input, or the login does", h.Target, h.patience()).
				WithFix("keep prompts and other shells out of non-interactive logins; " + try)
		case late:
			return fault.Sandbox.Errorf("%s stopped answering while Creel was %s", h.Target, at).
				WithFix("see that the disk of %s responds, and that no profile leaves a program reading the input", h.key("workspaceRoot"))
		case ended && status == sshFailed && at == loggingIn:
			return h.rejection(h.conn.Said())
		case status == sshFailed || status < 0 && at != starting || at == uploading:
			return fault.Sandbox.Errorf("the connection to %s was lost while Creel was %s", h.Target, at).WithFix("try again; if it persists, check the network and the host")
		case at == loggingIn:
			return fault.Sandbox.Errorf("%s did not run Creel's command (status %d): the account has no usable shell or a forced command, or the host is not Linux", h.Target, status).
				WithFix("name in %s an account that may run commands on a Linux host; "+try, h.key("target"))
		case at == preparing:
			return fault.Sandbox.Errorf("the shell on %s did not get Creel's script: a profile there closes or swallows the input", h.Target).
				WithFix("have it leave the input of non-interactive shells alone; " + try)
		case status == cannotExecute && strings.Contains(h.conn.Said(), "Permission denied"):
			return h.refusal("noexec", h.Root)
		default:
			return fault.Sandbox.Errorf("Creel's guest did not start on %s (status %d)", h.Target, status).
				WithFix("mend what it names; if it is damaged, remove .guest from %s there", h.Root)
		}
	}()
	if said := strings.TrimSpace(h.noise.String() + "\n" + h.conn.Said()); said != "" {
		why.Message += ":\n" + said
	}
	return why
}

// rejection is the error for a login that ssh gave up. Its status is the same for every
// cause, so only its words tell.
func (l *Login) rejection(said string) *fault.Error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	identity, knownHosts := l.key("identityFile"), l.key("knownHostsFile")
	if l.Identity != "" {
		identity = l.key("identityData")
	}
	if l.KnownHosts != "" {
		knownHosts = l.key("knownHostsData")
	} else if l.KnownHostsFile == "" {
		knownHosts = "your known_hosts (or " + knownHosts + ")"
	}
	// "Permission denied" alone may be a banner's, or a socket's.
	denied, unverified := says("Permission denied (", "Too many authentication failures"), says("Host key verification failed")
	switch {
	case unverified && says("HAS CHANGED", "has changed", "REVOKED"):
		return fault.Sandbox.Errorf("the host key of %s has changed or is revoked, so this may be another machine", l.Target).
			WithFix("ask its owner for the right key, and replace the old one in %s", knownHosts)
	case unverified:
		return fault.Sandbox.Errorf("the host key of %s is not known", l.Target).
			WithFix("check its fingerprint and add it to %s, as `ssh-keyscan` prints it; or set %s to false to trust any key", knownHosts, l.key("strictHostKeyChecking"))
	case denied && says("UNPROTECTED PRIVATE KEY FILE"):
		return fault.Input.Errorf("ssh will not use a private key that others can read").WithFix("run `chmod 600` on it, or change %s", identity)
	case denied && says(`Load key "`):
		return fault.Input.Errorf("ssh cannot read the private key").WithFix("give %s a whole private key in OpenSSH's or PEM format, not its public half", identity)
	case denied:
		return fault.Sandbox.Errorf("%s refused the login", l.Target).
			WithFix("check the user in %s, and that the host accepts the key in %s and any certificate; a key with a passphrase must be in ssh-agent, and no password can be asked for", l.key("target"), identity)
	case says("Could not resolve hostname"):
		return fault.Sandbox.Errorf("the host in %s cannot be resolved", l.Target).WithFix("check the name in %s, and your ssh_config if it is an alias", l.key("target"))
	case says("connect to host", "timed out", "not responding", "Connection closed", "Connection reset", "closed by remote host", "Broken pipe"):
		return fault.Sandbox.Errorf("%s cannot be reached", l.Target).WithFix("see that the host is up, and check the address and port in %s", l.key("target"))
	}
	return fault.Sandbox.Errorf("ssh could not log in to %s", l.Target).WithFix("mend what it names, in your ssh_config or in %s", l.Keys)
}

// refusal is the error for a word that launch.sh refuses with.
func (l *Login) refusal(word, detail string) *fault.Error {
	detail = plaintext.Line(fmt.Sprintf("%.1000s", detail))
	elsewhere := "name another folder in " + l.key("workspaceRoot")
	unsafe := func(what, fix string) *fault.Error {
		return fault.Policy.Errorf("Creel will not work in %s on %s, since %s %s", l.Root, l.Target, detail, what).WithFix("%s, or %s", fix, elsewhere)
	}
	switch word {
	case "link":
		return unsafe("is a symbolic link", "replace it with a folder")
	case "foreign":
		return unsafe("is owned by another user", "have it removed")
	case "open":
		return unsafe("is writable by other users", "check what is in it and run `chmod 700` on it")
	case "foreign-parent":
		return unsafe("is owned by another user, who could swap what lies beyond it", "give it to root or to this user")
	case "open-parent":
		return unsafe("is writable by other users, who could swap what is in it", "run `chmod go-w` or `chmod +t` on it")
	case "file":
		return fault.Sandbox.Errorf("%s on %s is not a folder", detail, l.Target).WithFix("remove it, or %s", elsewhere)
	case "homeless":
		return fault.Sandbox.Errorf("the account %s has no home for %s to lie in", l.Target, l.Root).WithFix("%s, by its absolute path", elsewhere)
	case "noexec":
		return fault.Sandbox.Errorf("programs cannot be run from %s on %s, as when it is mounted noexec", detail, l.Target).WithFix("%s", elsewhere)
	case "tool":
		return fault.Sandbox.Errorf("%s has no `%s` on its PATH", l.Target, detail).WithFix("install coreutils and findutils there, or BusyBox")
	}
	if strings.Contains(detail, "No space left") || strings.Contains(detail, "uota exceeded") {
		return fault.Sandbox.Errorf("the disk of %s on %s is full: %s", l.Root, l.Target, detail).WithFix("free some space there, or %s", elsewhere)
	}
	return fault.Sandbox.Errorf("cannot write to %s on %s: %s", l.Root, l.Target, detail).WithFix("see that this user may write there and that the disk is not full, or %s", elsewhere)
}
