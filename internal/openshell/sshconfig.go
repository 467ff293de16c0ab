package openshell

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"unicode"

	"github.com/creel/creel/internal/fault"
)

var (
	// hostBlock leaves out the warnings around it, and takes no alias that could pass for a flag.
	hostBlock    = regexp.MustCompile(`(?m)^Host[ \t]+(\w[\w.-]*)[ \t]*\n(?:[ \t]+\S.*\n)+`)
	proxyCommand = regexp.MustCompile(`(?m)^[ \t]+ProxyCommand[ \t].*`)
)

// SSHConfig returns an ssh config file, and the host in it that leads to the sandbox.
// The gateway is not asked, so success does not mean that the sandbox exists.
func (c *CLI) SSHConfig(ctx context.Context, name string) (config, alias string, err error) {
	output, err := c.about(ctx, "ssh-config", name)
	if err != nil {
		return "", "", err
	}
	block := hostBlock.FindStringSubmatch(output + "\n")
	if block == nil || !proxyCommand.MatchString(block[0]) {
		return "", "", notUnderstood("sandbox ssh-config", output)
	}
	endpoint := cmp.Or(c.Endpoint, c.Env["OPENSHELL_GATEWAY_ENDPOINT"])
	if strings.ContainsFunc(endpoint, unicode.IsControl) {
		return "", "", fault.Input.Errorf("the OpenShell endpoint %q is not a URL", endpoint).WithFix("correct %s.gatewayEndpoint", keys)
	}
	return proxyCommand.ReplaceAllStringFunc(block[0], func(line string) string {
		// The program quotes for the shell only, but ssh first expands percent signs.
		return strings.ReplaceAll(withServer(line, endpoint), "%", "%%")
	}), block[1], nil
}

// withServer tells the proxy where the gateway is. By itself it looks the gateway up
// among the registered ones, and fails for an endpoint that is not.
func withServer(line, endpoint string) string {
	if endpoint == "" || strings.Contains(line, " --server") {
		return line
	}
	return line + " --server='" + strings.ReplaceAll(endpoint, "'", `'\''`) + "'"
}
