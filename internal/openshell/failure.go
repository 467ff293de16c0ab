package openshell

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/plaintext"
)

// ErrNotFound is in the error for a sandbox that the gateway says it does not have.
var ErrNotFound = errors.New("the gateway has no such sandbox")

var (
	errDuplicate = errors.New("the gateway has that sandbox already")
	errUsage     = errors.New("this openshell does not know the request")
)

const (
	usageStatus = 2
	// maxWords bounds what a message quotes of the program.
	maxWords = 2 << 10

	recreateFix = "`creel sandbox recreate` deletes it, with the files that are only there, and the next call makes a new one; " +
		"if that fails too, check " + keys + ".from, .policy and .gpu"
)

var (
	escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)
	drawing = regexp.MustCompile(`(Error:\s*)?×|[\x{2500}-\x{257f}▶]`)
)

// clean makes one harmless line of what the program drew for a terminal.
func clean(text string) string {
	text = drawing.ReplaceAllString(escapes.ReplaceAllString(text, ""), " ")
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxWords {
		text = "…" + strings.ToValidUTF8(text[len(text)-maxWords:], "")
	}
	return plaintext.Line(text)
}

// failure is the error for a run that failed with these words. Nearly every cause
// has the same exit status, so only the words tell.
func failure(what, said string, status int) *fault.Error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	because := func(cause error) *fault.Error {
		return fault.Sandbox.Errorf("openshell %s failed, as %w: %s", what, cause, said)
	}
	usage := status == usageStatus || says("unexpected argument", "unrecognized subcommand")
	switch {
	case usage && says("'--workspace"):
		return because(errors.New("this openshell is too old to have workspaces")).
			WithFix("install OpenShell 0.0.88 or later, or remove %s.workspace", keys)
	case usage:
		return because(errUsage).WithFix("update OpenShell, and see that %s.command names it", keys)
	case says(`message: "sandbox not found"`):
		return because(ErrNotFound).WithFix("the next call makes a new one; if it should be there, check %s.gateway and .workspace", keys)
	case says("workspace '") && says("' not found"):
		return because(errors.New("the gateway has no such workspace")).WithFix("create it in OpenShell, or change %s.workspace", keys)
	case says("sandbox '") && says("' already exists"):
		return because(errDuplicate).WithFix("try again")
	case says("entered error phase"):
		return because(errors.New("the sandbox did not come up")).WithFix(recreateFix)
	case says("valid authentication credentials", "missing authorization header", "missing client certificate", "invalid token"):
		return because(errors.New("the gateway does not accept this user")).
			WithFix("log in to it, until `openshell sandbox list` works; %s.gateway chooses the gateway", keys)
	case says("No active gateway", "Unknown gateway", "failed to read TLS CA"):
		return because(errors.New("the gateway is not set up on this machine")).
			WithFix("register it with openshell and name it in %s.gateway, or set .gatewayEndpoint", keys)
	case says("transport error", "tcp connect error", "Connection refused", "failed to connect to gateway"):
		return because(errors.New("the gateway cannot be reached")).WithFix("start it, or correct %s.gateway or .gatewayEndpoint", keys)
	}
	return fault.Sandbox.Errorf("openshell %s failed: %s", what, said).WithFix("mend what it names; its settings are under %s", keys)
}

func notUnderstood(what, output string) error {
	return fault.Sandbox.Errorf("the answer of openshell %s is not understood: %q", what, clean(output)).
		WithFix("see that %s.command names OpenShell's program", keys)
}
